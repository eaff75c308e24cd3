"""A suite on a CSV file, beside polars' own reader followed by the same suite.

python benchmarks/csv_files.py [ROWS ...]
python benchmarks/csv_files.py ROWS --large FILE

The second gives time and peak memory on a file that is larger than memory. It writes FILE unless it
is there, which takes 300 bytes a row, and leaves it.
"""

import argparse
import math
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import polars as pl
from scale import peak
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


def write(path: Path, rows: int) -> None:
    with path.open("xb") as file:
        for start in range(0, rows, 1_000_000):
            made = make_table(min(1_000_000, rows - start), broken=False, seed=start)
            made = made.with_columns(id=(pl.col("id") + start) * 0x9E3779B1 % 2**40)
            made.write_csv(file, include_header=not start)


def large(path: Path, rows: int) -> None:
    if not path.exists():  # in another process, whose peak is its own
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write, path, rows).result()
    start = time.perf_counter()
    report = mlci.Suite(mlci.Data(path), checks=[*checks(), mlci.row_count() >= rows]).run()
    seconds = time.perf_counter() - start
    print(f"{seconds:.0f} s, {time.process_time():.0f} s of CPU, {peak():.2f} GB")
    report.raise_if_blocked()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", type=int, nargs="*", default=[10_000, 1_000_000])
    parser.add_argument("--large", type=Path, metavar="FILE")
    given = parser.parse_args()
    if given.large:
        large(given.large.resolve(), given.rows[-1])
        return
    print("| Rows | Quotes | mlci reads | polars reads | Ratio |\n|---|---|---|---|---|")
    for rows in given.rows:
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
