"""What a model gains from proposals, and from labels that the bandit picks.

MLCI_TEST_DATA=FOLDER python benchmarks/learning.py [--seeds 5]

Each seed holds out a random quarter of the rows for the test.
"""

import argparse

import numpy as np
import pandas as pd
import polars as pl
from proposals import eeg, flickering, occupancy
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import mlci
from mlci.labels.review import Review
from mlci.labels.selection import Round, select
from mlci.labels.sheets import Export

FIRST, BUDGET, ROUNDS = 200, 200, 6


def scores(inputs: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    model = HistGradientBoostingClassifier(max_iter=60, early_stopping=False, random_state=0)
    return model.fit(inputs[rows], labels).predict_proba(inputs)[:, 1]


def split(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.default_rng(seed).permutation(count)
    return order[: count // 4], order[count // 4 :]


def retraining(inputs: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, float]:
    test, pool = split(len(labels), seed)
    known, rest = np.split(pool, [len(labels) // 10])
    first = scores(inputs, known, labels[known])
    proposals = flickering(rest, first[rest]).propose_labels()
    rows, proposed = proposals["time"].to_numpy(), proposals["proposed"].to_numpy()
    both = np.append(known, rows)
    found = {
        "before": first,
        "with the proposals": scores(inputs, both, np.append(labels[known], proposed)),
        "with those rows' true labels": scores(inputs, both, labels[both]),
    }
    accuracy = {name: ((s[test] >= 0.5) == labels[test]).mean() for name, s in found.items()}
    return accuracy | {"proposals": len(rows)}


def by_bandit(
    pool: np.ndarray, known: np.ndarray, score: np.ndarray, rounds: list[Round], seed: int
) -> np.ndarray:
    """As `suite.select_labels`, with the rounds in a list and not in a ledger."""
    rows = pl.DataFrame({"t": pool, "s": score[pool]})
    rows = rows.with_columns(y=pl.when(pl.col("t").is_in(known.tolist())).then(0))
    checks = [mlci.flicker(within=10), mlci.max_jump(0.5, column="score")]
    data = mlci.Data(rows, time="t", score="s", label="y", positive=1)
    with Review.of(mlci.Suite(data, checks=checks)) as review:
        export = Export((), None, pl.repeat(False, len(pool), eager=True))
        picked, done = select(review.findings, BUDGET, rounds, export, seed, by_uncertainty=True)
    rounds.append(done)
    return picked["time"].to_numpy()


def labelling(inputs: np.ndarray, labels: np.ndarray, seed: int, method: str) -> list[float]:
    test, pool = split(len(labels), seed)
    known, accuracies, rounds = pool[:FIRST], [], []
    for _ in range(ROUNDS + 1):
        score = scores(inputs, known, labels[known])
        accuracies.append(((score[test] >= 0.5) == labels[test]).mean())
        rest = pool[~np.isin(pool, known)]
        if method == "uncertainty":
            rest = rest[np.argsort(np.abs(score[rest] - 0.5))]
        elif method == "bandit":
            rest = by_bandit(pool, known, score, rounds, seed)
        known = np.append(known, rest[:BUDGET])
    return accuracies


def report(name: str, inputs: np.ndarray, labels: np.ndarray, seeds: range) -> None:
    runs = pd.DataFrame(retraining(inputs, labels, seed) for seed in seeds)
    print(f"{name}: accuracy from a tenth of the labels\n{runs.agg(['mean', 'sem']).round(4)}\n")
    sizes = FIRST + BUDGET * np.arange(ROUNDS + 1)
    curves = {
        method: pd.DataFrame(
            [labelling(inputs, labels, seed, method) for seed in seeds], columns=sizes
        )
        for method in ("random", "uncertainty", "bandit")
    }
    table = pd.DataFrame({method: runs.mean() for method, runs in curves.items()}).T
    goal = table.loc["random", sizes[-1]]
    needed = [
        np.interp(goal, np.maximum.accumulate(curve), sizes, right=np.nan)
        for curve in table.to_numpy()
    ]
    table["sem at the end"] = [runs[sizes[-1]].sem() for runs in curves.values()]
    table["labels to reach random's end"] = np.round(needed)
    print(f"{name}: accuracy by the number of labels\n{table.round(4).to_string()}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    with threadpool_limits(1):
        report("EEG Eye State", *eeg(), seeds)
        report("Occupancy", *occupancy(), seeds)
