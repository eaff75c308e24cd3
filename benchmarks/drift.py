"""Drift: its false alerts, and its delay beside river's ADWIN.

python benchmarks/drift.py quiet WINDOW RUNS [MEMORY]    # MEMORY: of an AR(1) series, 0 to 1
python benchmarks/drift.py shift [RUNS]
python benchmarks/drift.py concept [RUNS]
python benchmarks/drift.py delay [RUNS]                  # pip install river
"""

import itertools
import statistics
import sys
from collections import Counter

import numpy as np
import polars as pl
from scipy import signal
from scipy.special import expit

import mlci
from mlci.serving.references import watch_for

REFERENCE, WINDOWS = 20_000, 1_000
SIZES = [2, 3, 5, 10, 30, 100, 300, 1_000]
NAMES = pl.Series([f"value {i}" for i in range(max(SIZES))])


def features(random, rows: int, memory: float = 0.0) -> pl.DataFrame:
    """12 columns of numbers and 8 of text, with 2% missing in every third."""
    noise = random.normal(size=(20, rows))
    if memory:
        noise = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)
    columns = [pl.Series(f"number{i}", noise[i]) for i in range(12)]
    for i, size in enumerate(SIZES):
        codes = np.minimum((expit(1.7 * noise[12 + i]) * size).astype(int), size - 1)
        columns.append(NAMES.gather(codes).alias(f"text{i}"))
    for column in columns[::3]:
        column.scatter(np.flatnonzero(random.random(rows) < 0.02), None)
    return pl.DataFrame(columns)


def watch(reference: pl.DataFrame, check, window: int, **roles):
    """The monitor's judging, without its thread and its folder."""
    data = mlci.Data(reference, **roles)
    return watch_for(mlci.Suite(data, checks=[check(data)]), None, window)


def quiet(window: str, runs: str, memory: str = "0") -> None:
    size, alerted = int(window), 0
    together = max(100_000 // size, 1)
    for run in range(int(runs)):
        random = np.random.default_rng([size, run])
        watching = watch(features(random, REFERENCE, float(memory)), mlci.drift, size)
        for _ in range(WINDOWS // together):
            watching.add(features(random, size * together, float(memory)))
        assert watching.memory.state.windows == WINDOWS
        alerted += bool(watching.memory.state.alerts)
        print(f"{alerted} of {run + 1} runs of {WINDOWS:,} windows of {size:,} alerted", flush=True)


def shift(runs: str = "100") -> None:
    for age in (0, 100):
        delays = []
        for run in range(int(runs)):
            random = np.random.default_rng([age, run])
            watching, name = (
                watch(features(random, REFERENCE), mlci.drift, 500),
                f"number{run % 12}",
            )
            if age:
                watching.add(features(random, 500 * age))
            watching.add(features(random, 10_000).with_columns(pl.col(name) + 0.3))
            (alert,) = watching.memory.state.alerts
            assert alert.column == name
            delays.append(alert.window - age + 1)
        print(f"after {age} windows, runs by delay: {sorted(Counter(delays).items())}")


TRUTHS = [
    lambda x: 2 * x[0] - x[1] + 0.5 * x[2],
    lambda x: 2 * x[0] * x[1] + x[2],
    lambda x: 2 * np.sin(2 * x[0]) + x[1],
    lambda x: 1.5 * x[0] ** 2 - 1.5 + x[1],
    lambda x: 0.4 * x.sum(axis=0) + x[0] * x[1],
]


def concept(runs: str = "3") -> None:
    """The model is a fixed linear one, and so is wrong for every truth."""

    def rows(random, count, truth, is_class, moved=(0, 0)):
        x = random.normal(size=(10, count))
        x[:2] += np.array(moved)[:, None]
        line, noise = x[:3].sum(axis=0), random.logistic(size=count)
        outcome = {"y": (truth(x) > noise) * 1, "score": expit(line)}
        outcome = outcome if is_class else {"y": truth(x) + noise / 3, "prediction": line}
        return pl.DataFrame({f"x{i}": row for i, row in enumerate(x)} | outcome)

    false, caught = [], []
    for run, truth, is_class in itertools.product(range(int(runs)), TRUTHS, (True, False)):
        random, output = np.random.default_rng(run), "score" if is_class else "prediction"
        data = mlci.Data(rows(random, REFERENCE, truth, is_class), label="y", **{output: output})
        suite = mlci.Suite(data, checks=[mlci.concept_shift(data)])
        profile = suite.profile()

        def alerts(stream, suite=suite, profile=profile) -> bool:
            found = mlci.replay(suite, mlci.Data(stream), reference=profile)
            return any(alert.kind == "concept-shift" for alert in found)

        for moved in ((1, 0), (1, 1), (-1.5, 1.5), (2, 2), (0, -2.5)):
            false.append(alerts(rows(random, 30_000, truth, is_class, moved)))
        for changed in (lambda x, f=truth: f(x) + 1, lambda x, f=truth: f(x) + 1.5 * x[7]):
            caught.append(alerts(rows(random, 5_000, changed, is_class)))
    print(f"moved inputs, 30,000 rows: concept shift in {sum(false)} of {len(false)}")
    print(f"changed relations, 5,000 rows: concept shift in {sum(caught)} of {len(caught)}")


def delay(runs: str = "100") -> None:
    from river.drift import ADWIN

    def labelled(wrong: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame({"y": wrong * 1, "prediction": np.zeros(len(wrong), int)})

    print("| Labels before | Error rate | mlci | ADWIN | Ratio |\n|---|---|---|---|---|")
    for before, rate in itertools.product((2_000, 5_000, 20_000), (0.15, 0.3)):
        ours, theirs = [], []
        for run in range(int(runs)):
            random = np.random.default_rng([before, run])
            data = mlci.Data(
                labelled(random.random(REFERENCE) < 0.1), label="y", prediction="prediction"
            )
            suite = mlci.Suite(data, checks=[mlci.row_count() > 0])
            watching = watch_for(suite, suite.profile(), 250)
            start = before + int(random.integers(25))
            wrong = random.random(start + 50_000) < np.repeat([0.1, rate], [start, 50_000])
            watching.add(labelled(wrong[:before]))
            assert not watching.memory.state.alerts
            for end in range(before + 25, len(wrong), 25):
                watching.add(labelled(wrong[end - 25 : end]))
                watching.peek()
                if watching.memory.state.alerts:
                    break
            ours.append(end - start)
            peer = ADWIN()
            for at, error in enumerate(wrong.tolist()):
                peer.update(error)
                if peer.drift_detected and at >= start:
                    break
            theirs.append(at + 1 - start)
        a, b = statistics.median(ours), statistics.median(theirs)
        print(
            f"| {before:,} | 0.10 to {rate:.2f} | {a:,.0f} | {b:,.0f} | {a / b:.2f}× |", flush=True
        )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (quiet, shift, concept, delay)}
    jobs[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else print(__doc__)
