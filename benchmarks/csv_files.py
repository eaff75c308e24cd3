"""A suite on a CSV file, beside polars' own reader followed by the same suite.

python benchmarks/csv_files.py [ROWS ...]
"""

import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from table import checks, make_table

import mlci

ROUNDS = 7


def compare(path: Path) -> tuple[float, float]:
    """The median seconds of each, taking turns so that a busy machine slows both alike."""
    suites = [
        mlci.Suite(mlci.Data(source), checks=checks())
        for source in (path, lambda: pl.read_csv(path))
    ]
    for ours, theirs in zip(*(suite.run().results for suite in suites), strict=True):
        assert ours.status == theirs.status, ours.name
        assert math.isclose(ours.value, theirs.value, rel_tol=1e-12), ours.name
    seconds = [[], []]
    for _ in range(ROUNDS):
        for suite, taken in zip(suites, seconds, strict=True):
            start = time.perf_counter()
            suite.run()
            taken.append(time.perf_counter() - start)
    return statistics.median(seconds[0]), statistics.median(seconds[1])


def main() -> None:
    print("| Rows | Quotes | mlci reads | polars reads | Ratio |\n|---|---|---|---|---|")
    for rows in [int(rows) for rows in sys.argv[1:]] or [10_000, 1_000_000]:
        table = make_table(rows, broken=False)
        for quotes, style in (("none", "necessary"), ("around text", "non_numeric")):
            with tempfile.TemporaryDirectory() as folder:
                table.write_csv(path := Path(folder, "table.csv"), quote_style=style)
                ours, theirs = compare(path)
            print(
                f"| {rows:,} | {quotes} | {ours * 1e3:,.0f} ms | {theirs * 1e3:,.0f} ms "
                f"| {ours / theirs:.1f}× |"
            )


if __name__ == "__main__":
    main()
