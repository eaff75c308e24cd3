"""Labels that one commit needs: the exact method against the best of the ease.ml/ci paper's.

python benchmarks/labels.py [--runs 400]
"""

import argparse
import time
from typing import NamedTuple

import numpy as np

from mlci.gate.condition import parse
from mlci.gate.deciding import decide
from mlci.gate.levels import Level
from mlci.gate.planning import compare_methods
from mlci.stats.concentration import bennett_size


class Case(NamedTuple):
    condition: str
    reliability: float
    adaptivity: str = "none"
    steps: int = 1
    disagreement: float | None = None
    pool: int | None = None


MILLION = 1_000_000
CASES = [
    Case("n > 0.8 +/- 0.01", 0.99),
    Case("n > 0.8 +/- 0.01", 0.9999, "full", 32),
    Case("n > 0.9 +/- 0.01", 0.9999, "none", 32),
    Case("n - o > -0.01 +/- 0.01", 0.99, "none", 1, 0.02, MILLION),
    Case("n - o > 0 +/- 0.01", 0.99, "none", 32, 0.05, MILLION),
    Case("n - o > 0.02 +/- 0.01", 0.9999, "none", 1, 0.1, MILLION),
    Case("n - o > 0.02 +/- 0.01", 0.9999, "full", 32, 0.1, MILLION),
]
# Rates near a half leave no variance to save, and small pools leave the disagreement uncertain.
HARD_CASES = [
    Case("n > 0.5 +/- 0.01", 0.99),
    Case("n > 0.5 +/- 0.01", 0.9999, "full", 32),
    Case("n - o > -0.02 +/- 0.01", 0.99, "none", 1, 0.1, 10_000),
    Case("n - o > 0.02 +/- 0.01", 0.9999, "none", 1, 0.1, 25_000),
    Case("n - o > 0.02 +/- 0.01", 0.9999, "full", 32, 0.1, 100_000),
]
COLUMNS = [
    "Condition",
    "δ",
    "Steps",
    "Pool",
    "Hoeffding",
    "Paper's best",
    "Cap",
    "Middle",
    "Margin",
    "Clear",
]


def mean_labels(case: Case, value: float, rows: int, runs: int) -> float:
    """Over fresh test sets, for a model at this true value, after the worst history."""
    level = Level(case.reliability, case.adaptivity, case.steps).worst()
    random, labels, used = np.random.default_rng(0), np.ones(rows, dtype=bool), []
    for seed in range(runs):
        draws = random.random(rows)
        if case.disagreement is None:
            new, old = draws < value, None
        else:
            wins = (case.disagreement + min(value, case.disagreement)) / 2
            new, old = (draws < wins) | (draws >= case.disagreement), draws >= wins
        decision = decide(case.condition, new=new, old=old, labels=labels, seed=seed, **vars(level))
        used.append(decision.labels_used)
    return float(np.mean(used))


def measure(case: Case, runs: int) -> tuple[list[str], float]:
    """A row of the table, and the seconds that planning took."""
    started = time.perf_counter()
    sizes = compare_methods(**case._asdict())
    seconds = time.perf_counter() - started
    low, high = map(float, parse(case.condition).clauses[0].window("fp-free"))
    if sizes["bennett"]:
        bennett = sizes["bennett"]["labels"]
    else:
        # The paper can also bound one accuracy's variance by its error rate. It gets that free.
        error = Level(case.reliability, case.adaptivity, case.steps).paper_error
        bennett = bennett_size((high - low) / 2, error / 4, mean_square=1 - low)
    hoeffding, exact = sizes["hoeffding"]["labels"], sizes["exact"]
    best = min(hoeffding, bennett)
    values = (low + high) / 2, high, high + (high - low)
    ours = [exact["labels"], *(mean_labels(case, value, exact["rows"], runs) for value in values)]
    return [
        f"`{case.condition}`" + (f", d = {case.disagreement}" if case.disagreement else ""),
        f"{1 - case.reliability:.0e}".replace("e-0", "e-"),
        f"{case.steps} {case.adaptivity}" if case.steps > 1 else "1",
        f"{case.pool:,}" if case.pool else "",
        f"{hoeffding:,}",
        f"{best:,}",
        *(f"{labels:,.0f} ({best / labels:.2f}×)" for labels in ours),
    ], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="test sets drawn for each mean")
    runs, slowest = parser.parse_args().runs, 0.0
    for title, cases in (("Typical cases", CASES), ("Where the gain is least", HARD_CASES)):
        print(f"{title}:\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
        for case in cases:
            cells, seconds = measure(case, runs)
            slowest = max(slowest, seconds)
            print(f"| {' | '.join(cells)} |", flush=True)
        print()
    print(f"The slowest plan took {slowest:.3f} s for all three methods.")


if __name__ == "__main__":
    main()
