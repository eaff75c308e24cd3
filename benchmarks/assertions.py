"""The speed of model assertions through `suite.run()`, on shuffled rows that make them fire.

python benchmarks/assertions.py [--rows 10000000] [--detections 500000]
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import polars as pl

import mlci
from mlci import boxes

random = np.random.default_rng(0)


def seconds(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def timed(data: mlci.Data, *checks: mlci.Assertion) -> tuple[float, float]:
    suite = mlci.Suite(data, checks=checks)
    assert "error" not in {result.status for result in suite.run().results}
    return seconds(suite.run), seconds(suite.propose_labels, 1)


def series(count: int) -> None:
    at = random.permutation(count)
    rows = pl.DataFrame({"who": at // 1000, "t": at % 1000, "p": (random.random(count) < 0.05) * 1})
    texts = rows.with_columns(
        pl.format("device {}", "who"),
        pl.col("t") * 1.37,
        pl.col("p").replace_strict({0: "cat", 1: "dog"}),
    )
    cases = {
        "flicker": (rows, mlci.flicker(within=5)),
        "flicker, text and float times": (texts, mlci.flicker(within=5)),
        "flicker, tied times": (rows.with_columns(pl.col("t") // 2), mlci.flicker(within=5)),
        "consistent": (rows, mlci.consistent()),
        "transitions": (rows, mlci.transitions({0: [1]})),
        "max_jump": (rows, mlci.max_jump(0.5)),
    }
    print(f"{count:,} rows: seconds to run, and to propose")
    for name, (table, check) in cases.items():
        run, propose = timed(mlci.Data(table, entity="who", time="t", prediction="p"), check)
        print(f"  {name:32}{run:6.2f}{propose:7.2f}")


def detections(count: int, in_frame: int) -> None:
    """Objects that last 100 frames and are missed in 5% of them, and 3% stray boxes."""
    which, age = np.divmod(np.arange(count), 100)
    start, speed = random.uniform(0, [1900, 1000], (count, 2)), random.normal(0, 2, (count, 2))
    corner = start[which] + speed[which] * age[:, None] + random.normal(0, 1, (count, 2))
    corner = np.where(random.random((count, 1)) < 0.03, start, corner)
    frame = which * 100 // in_frame + age
    rows = pl.DataFrame(corner, ["x", "y"]).with_columns(
        w=40, h=90, video=frame // 2000, frame=frame, s=random.uniform(0.5, 1, count)
    )
    rows = rows.sample(fraction=0.95, shuffle=True, seed=0)
    data = mlci.Data(rows, entity="video", time="frame", box=[*"xywh"], score="s")
    three = boxes.flicker(within=10), boxes.appear(within=10), boxes.multibox()
    other = mlci.Data(
        rows.sample(fraction=0.9, seed=0), entity="video", time="frame", box=[*"xywh"]
    )
    print(f"{rows.height:,} detections, {in_frame} a frame: a second, to run and to propose")
    for name, checks in (("flicker, appear and multibox", three), ("agree", [boxes.agree(other)])):
        run, propose = timed(data, *checks)
        print(f"  {name:32}{rows.height / run:10,.0f}{rows.height / propose:12,.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--detections", type=int, default=500_000)
    options = parser.parse_args()
    if options.rows:
        series(options.rows)
    for crowd in (10, 200) if options.detections else ():
        detections(options.detections, crowd)
