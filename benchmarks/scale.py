"""Time and peak memory on Parquet files that are larger than memory, here or on a Dask cluster.

python benchmarks/scale.py FOLDER [--rows N] [--cluster] [CASE ...]

It writes the table to FOLDER unless it is there, which takes 110 bytes a row, and leaves it.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import table

import mlci
from mlci import column, fairness, metrics

FILE_ROWS = 5_000_000
FEATURES = ["number1", "number2"]


def write(folder: Path, rows: int) -> None:
    """The table of the data checks with a label, a user and a time, and a file that fails."""
    folder.mkdir(parents=True)
    starts = range(0, rows, FILE_ROWS)
    files = [(f"good{i:04}", at, min(FILE_ROWS, rows - at)) for i, at in enumerate(starts)]
    for name, start, height in [*files, ("worse", rows - 10, 1_000)]:
        random, position = np.random.default_rng(start), np.arange(start, start + height)
        made = table.make_table(height, broken=name == "worse", seed=start)
        chance = 1 / (1 + np.exp((50 - made["number1"].to_numpy()) / 10))
        made.with_columns(
            id=position * 0x9E3779B1 % 2**40,
            label=(random.random(height) < chance).astype(np.int8),
            user=random.integers(0, rows // 100, height),
            time=position,
        ).write_parquet(folder / f"{name}.parquet")
    write_predictions(folder)


def write_predictions(folder: Path) -> None:
    files = sorted(folder.glob("good*.parquet"), reverse=True)  # not in the table's order
    scores = pl.scan_parquet(files).select("id", score=(pl.col("number1") / 100).clip(0, 1))
    scores.sink_parquet(folder / "predictions.parquet")


def model(batch):
    return {"score": 1 / (1 + np.exp((50 - batch["number1"]) / 10))}


def baseline(batch):
    return {"score": 1 / (1 + np.exp((100 - batch["number1"] - batch["number2"]) / 10))}


def cases(folder: Path) -> dict[str, list]:
    return {
        "passing": table.checks(),
        "failing": table.checks(),
        "unique": [column("id").unique()],
        "distinct": [column("number2").distinct() >= 1_000],
        "quantile": [column("number2").quantile(0.99) <= 100],
        "values_per": [column("text2").values_per("user") <= 5],
        "duplicates": [mlci.no_duplicate_rows()],
        "model": [
            metrics.accuracy() >= 0.6,
            metrics.log_loss() <= 0.7,
            fairness.equalized_odds(by="text2") <= 0.1,
        ],
        "change": [metrics.accuracy().change() >= 0.5],
        "auc": [metrics.auc() >= 0.7],
        "precision": [metrics.average_precision() >= 0.7],
        "independence": [fairness.independence(by="text2") <= 0.1],
        "predictions": [metrics.accuracy() >= 0.6],
        "gate": [mlci.row_count() > 0],
        "flicker": [mlci.flicker(within=1_000).violation_rate() <= 0.01],
        "drift": [mlci.drift(mlci.Data(folder / "good0000.parquet"))],
    }


def run(folder: Path, case: str, client) -> tuple[float, mlci.Report]:
    files = folder / ("[gw]*.parquet" if case == "failing" else "good*.parquet")  # with "worse"
    data = mlci.Data(files, id="id", label="label", entity="user", time="time")
    new, old = (mlci.Model(function, features=FEATURES) for function in (model, baseline))
    if case == "predictions":
        new = mlci.Model(folder / "predictions.parquet")
    if case == "gate":  # while it lives, every other table is searched for its rows
        sealed = mlci.Data(table.make_table(20_000, broken=False, seed=1), id="id")
        _gate = mlci.Gate("n > 0.6 +/- 0.05", data=sealed, model=new, reliability=0.99)
    suite = mlci.Suite(data, model=new, checks=cases(folder)[case])
    start = time.perf_counter()
    report = suite.run(baseline=old, client=client)
    return time.perf_counter() - start, report


def peak() -> float:
    """Of this process, in GB."""
    unit = 1 if sys.platform == "darwin" else 1_024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(folder: Path, case: str, *, on_cluster: bool) -> None:
    if on_cluster:
        from distributed import Client

        here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        size = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "4GB"}
        with Client(**here, **size, scheduler_kwargs={"dashboard": False}) as client:
            seconds, report = run(folder, case, client)
            memory = f"{peak():.2f} GB here, {max(client.run(peak).values()):.2f} GB a worker"
            cpu = time.process_time() + sum(client.run(time.process_time).values())
    else:
        seconds, report = run(folder, case, None)
        memory, cpu = f"{peak():.2f} GB", time.process_time()
    blocking = [result for result in report.results if result.blocks]
    counts = f"{len(blocking)} of {len(report.results)}"
    print(f"| {case} | {seconds:.0f} s | {cpu:.0f} s | {memory} | {counts} |")
    for result in blocking:
        print(f"{result.status}: {result.message}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--cluster", action="store_true", help="two workers on this machine")
    parser.add_argument("--step", choices=["write", "measure"], help=argparse.SUPPRESS)
    given = parser.parse_intermixed_args()
    folder = given.folder.resolve()
    if given.step == "write":
        write(folder, given.rows)
    elif given.step == "measure":
        measure(folder, given.cases[0], on_cluster=given.cluster)
    else:  # a process for each step, so that no peak is another step's
        again = [sys.executable, __file__, folder, f"--rows={given.rows}"]
        again += ["--cluster"] * given.cluster
        if not folder.exists():
            subprocess.run([*again, "--step=write"], check=True)
        print(
            "| Case | Time | CPU | Peak memory | Checks that block |\n|---|---|---|---|---|",
            flush=True,
        )
        for case in given.cases or cases(folder):
            subprocess.run([*again, case, "--step=measure"], check=True)


if __name__ == "__main__":
    main()
