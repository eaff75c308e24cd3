"""`mlci plan`."""

import json
import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from mlci.cli.options import AsJson


def plan(
    condition: Annotated[str, typer.Argument(help="Such as 'n - o > -0.02 +/- 0.01'.")],
    reliability: Annotated[float, typer.Option(help="The chance that no verdict is wrong.")],
    mode: Annotated[str, typer.Option(help="fp-free or fn-free.")] = "fp-free",
    adaptivity: Annotated[
        str | None, typer.Option(help="none (the default), firstChange or full.")
    ] = None,
    steps: Annotated[int, typer.Option(help="How many commits the test set must judge.")] = 1,
    disagreement: Annotated[
        float | None, typer.Option(help="The most that two models differ, as a share of rows.")
    ] = None,
    pool: Annotated[int | None, typer.Option(help="The rows at hand, labelled or not.")] = None,
    rows: Annotated[int | None, typer.Option(help="Also say what so many rows can prove.")] = None,
    as_json: AsJson = False,
) -> None:
    """Work out the rows and labels that a gate needs."""
    from mlci.cli.output import write
    from mlci.gate import planning
    from mlci.gate.capacity import capacity
    from mlci.reporting.terminal import new_table

    options: dict[str, Any] = {"reliability": reliability, "mode": mode, "steps": steps}
    options |= {"adaptivity": adaptivity or "none", "disagreement": disagreement}
    exact = planning.plan(condition, pool=pool, **options)
    sizes = planning.compare_methods(condition, pool=pool, **options)
    provable = None if rows is None else capacity(condition, rows=rows, **options)
    if as_json:
        about = ("condition", "window", "disagreement", "equal_model_passes")
        found = {name: getattr(exact, name) for name in about} | sizes
        print(json.dumps(found | ({"capacity": asdict(provable)} if provable else {}), indent=2))
        return
    table = new_table("method", "rows", "labels")
    table.columns[1].justify = table.columns[2].justify = "right"
    for method, size in sizes.items():
        table.add_row(method, *([f"{count:,}" for count in size.values()] if size else "--"))
    write(f"{exact}\n", sys.stdout)
    write(table, sys.stdout)
    if exact.disagreement == 1:
        hint = "This allows for models that differ on every row; --disagreement 0.1 is more usual."
        write(f"\n{hint}", sys.stdout)
    if adaptivity is None and steps > 1:
        hint = "This is for hidden verdicts. A Gate shows them by default: add --adaptivity full."
        write(f"\n{hint}", sys.stdout)
    if provable:
        write(f"\n{provable}", sys.stdout)
