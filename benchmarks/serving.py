"""The monitor's memory over a long stream, and what it adds to a service's latency.

python -m benchmarks.serving stream [ROWS] [ROWS_A_SECOND]
python -m benchmarks.serving latency [SECONDS] [REQUESTS_A_SECOND]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import mlci
from benchmarks.drift import features
from examples import income
from examples.serving.running import call, connection, release, service
from mlci import column, metrics


def served(seed: int, count: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    rows = features(random, count).with_row_index("id")
    score = expit(2 * rows["number1"].to_numpy() + rows["number2"].to_numpy())
    return rows.with_columns(
        score=score, prediction=(score > 0.5) * 1, y=(random.random(count) < score) * 1
    )


def monitor(folder: str) -> mlci.Monitor:
    """Rows wait for labels that never come, which is the most that a stream can cost in memory."""
    data = mlci.Data(served(0, 20_000), id="id", label="y", prediction="prediction", score="score")
    checks = [
        *(column(f"number{i}").between(-10, 10) for i in range(4)),
        column("text0").presence() >= 0.9,
        metrics.accuracy() >= 0.7,
        mlci.drift(data),
        mlci.concept_shift(data),
    ]
    suite = mlci.Suite(data, checks=checks)
    return mlci.Monitor(suite, directory=folder, reference=suite.profile())


def stream(total: str = "10000000", rate: str = "50000") -> None:
    rows = served(1, 100_000).drop("y").to_dicts()
    print(f"with the rows to send, before the monitor: {_resident()} MB resident")
    with tempfile.TemporaryDirectory() as folder, monitor(folder) as watching:
        began = time.monotonic()
        for sent in range(int(total)):
            row = rows[sent % len(rows)]
            row["id"] = sent
            watching.observe(row)
            if sent % 500 == 0:
                time.sleep(max(began + sent / int(rate) - time.monotonic(), 0))
            if (sent + 1) % (int(total) // 10) == 0:
                disk = sum(
                    entry.stat().st_size
                    for entry in list(os.scandir(Path(folder, "data")))
                    if Path(entry).exists()
                )
                print(
                    f"{sent + 1:,} rows: {_resident()} MB resident, {disk >> 20} MB on disk",
                    flush=True,
                )
        watching.flush()
        print(f"{int(total) / (time.monotonic() - began):,.0f} rows a second", watching.counts())
        print(len(watching.alerts()), "alerts")


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 >> 20


def latency(seconds: str = "40", rate: str = "100") -> None:
    """The two services take turns, so that a busy machine slows both alike."""
    people = iter(income.people(2 * int(seconds) * int(rate), 10**6).drop("high_income").to_dicts())
    with tempfile.TemporaryDirectory() as folder:
        release(home := Path(folder))
        with service(home, MONITOR="off") as plain, service(home) as watched:
            taken = {plain: [], watched: []}
            for _ in range(int(seconds) // 10):
                for port, times in taken.items():
                    with connection(port) as one, connection(port) as other:
                        began = time.monotonic()
                        for sent in range(5 * int(rate)):
                            time.sleep(max(began + sent / int(rate) - time.monotonic(), 0))
                            start = time.perf_counter()
                            call((one, other)[sent % 2], "/predict", next(people))
                            times.append(time.perf_counter() - start)
                    time.sleep(1.2)  # for the monitor's last turn
    for name, times in zip(("without", "with"), taken.values(), strict=True):
        median, tail = np.quantile(times, [0.5, 0.99]) * 1e3
        print(
            f"{name} the monitor: median {median:.2f} ms, p99 {tail:.2f} ms, {len(times):,} calls"
        )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (stream, latency)}
    jobs[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else print(__doc__)
