"""One tool on one case, in a process of its own. It does the work once for each line of input.

It runs in the peers' environments too, so it imports nothing of theirs or mlci's until it is asked.
"""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.case import Case


class Lap(NamedTuple):
    """Work that must leave a part of itself untimed returns one of these itself."""

    seconds: float
    answer: Any


def read(folder: Path, kind: str, name: str = "table") -> Any:
    """As `polars`, `pandas`, or pandas with its text in `objects`."""
    path = folder / f"{name}.parquet"
    if kind == "polars":
        import polars as pl

        return pl.read_parquet(path)
    import pandas as pd

    table = pd.read_parquet(path)
    if kind == "objects":
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), object))
    return table


def main(tool: str, interface: str, folder: str, fields: str) -> None:
    case = Case(*json.loads(fields))
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some peers print
    if tool == "mlci":
        from benchmarks.speed.interfaces import prepare
    else:
        module = "validators" if case.feature == "data" else "peers"
        prepare = getattr(
            import_module(f"benchmarks.speed.{module}"), tool.lower().replace("-", "_")
        )
    work = prepare(case, interface, Path(folder))
    print("ready", file=answers, flush=True)
    for _ in sys.stdin:
        began = time.perf_counter()
        found = work()
        lap = found if isinstance(found, tuple) else Lap(time.perf_counter() - began, found)
        print(json.dumps(lap), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
