"""`mlci labels`: the options. mlci.cli.reviewing does the work."""

from pathlib import Path
from typing import Annotated

import typer

from mlci.cli.options import AsJson, NewClasses, OneSuite, Push

app = typer.Typer(
    help="Propose labels, pick rows to label, and take labels back.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Out = Annotated[Path, typer.Option(help="The file to write: CSV, or Parquet by its suffix.")]
Include = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Add this input column; repeatable.")
]
Truth = Annotated[
    str | None,
    typer.Option(metavar="FILES", help="True boxes of some frames: MOT, COCO, or a table."),
]
From = Annotated[
    Path | None,
    typer.Option("--from", metavar="DIR", help="Use the rows that a monitor kept in this folder."),
]


@app.command()
def propose(
    out: Out = Path("proposals.csv"),
    min_confidence: Annotated[
        float | None, typer.Option(help="From 0 to 1. Default: only what is likely right.")
    ] = None,
    include: Include = None,
    truth: Truth = None,
    folder: From = None,
    which: OneSuite = None,
    as_json: AsJson = False,
) -> None:
    """Write the labels that assertions propose, most confident first."""
    from mlci.cli import reviewing

    with reviewing.review(which, folder, truth) as review:
        summary = reviewing.propose(review, out, min_confidence, include or [])
    summary.print(as_json)


@app.command()
def select(
    budget: Annotated[int, typer.Option(help="How many rows, or frames, to pick.")],
    out: Out = Path("to-label.csv"),
    seed: int = 0,
    fallback: Annotated[
        str, typer.Option(help="uncertainty or random: for when no assertion's firing fell.")
    ] = "uncertainty",
    include: Include = None,
    truth: Truth = None,
    folder: From = None,
    which: OneSuite = None,
    push: Push = False,
    as_json: AsJson = False,
) -> None:
    """Pick rows for people to label, and record the round in the ledger."""
    from mlci.cli import reviewing

    with reviewing.review(which, folder, truth, push=push) as review:
        summary = reviewing.select(review, out, budget, seed, fallback, include or [])
    summary.print(as_json)


@app.command("import")
def import_labels(
    sheet: Annotated[Path, typer.Argument(help="Proposals or picked rows, as a person left them.")],
    out: Annotated[Path, typer.Option(help="The Parquet file to add to.")] = Path("labels.parquet"),
    new_classes: NewClasses = False,
    folder: From = None,
    which: OneSuite = None,
    as_json: AsJson = False,
) -> None:
    """Read an edited CSV file, and keep its labels with their types."""
    from mlci.cli import reviewing

    with reviewing.review(which, folder) as review:
        summary = reviewing.take(review, sheet, out, new_classes=new_classes)
    summary.print(as_json)
