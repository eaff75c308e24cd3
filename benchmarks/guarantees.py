"""The figures of the fairness, behaviour and uncertainty pages that come from public data.

python benchmarks/guarantees.py FOLDER   # it holds adult/ and label_errors/, as for the tests
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import mlci
from mlci import behaviour, conformal, remedies

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from public_tables import adult, income_model

SEEDS = 101


def thresholds(test, model) -> None:
    scored = test.assign(score=model.predict_proba(test.drop(columns="income"))[:, 1])
    found = []
    for seed in range(SEEDS):
        rows = scored.sample(frac=1, random_state=seed)
        fit, held = (
            mlci.Data(r, label="income", score="score") for r in (rows[:8_000], rows[8_000:])
        )
        accuracy, gap = remedies.thresholds(fit, "sex", held_out=held).effect[:2].rows(named=True)
        found.append([gap["before"], gap["after"], accuracy["before"] - accuracy["after"]])
    print("Adult, median gap before and after, and accuracy lost:", np.median(found, axis=0))
    print("Seeds with a gap under 0.05:", sum(after < 0.05 for _, after, _ in found), "of", SEEDS)


def coverage(table: pl.DataFrame) -> None:
    roles = {"id": "id", "label": "label", "score": [f"p{i}" for i in range(10)]}
    print("\n| Promised | Mean coverage | Mean size | `covers()` failed |\n|---|---|---|---|")
    for promised in (0.9, 0.95, 0.99):
        found = []
        for seed in range(SEEDS):
            rows = table.sample(fraction=1, shuffle=True, seed=seed)
            sets = conformal.sets(mlci.Data(rows[:5_000], **roles), coverage=promised)
            suite = mlci.Suite(
                mlci.Data(rows[5_000:], **roles), checks=[sets.covers(), sets.size() > 0]
            )
            covers, size = suite.run().results
            found.append([covers.value, size.value, covers.blocks])
        share, size, failed = np.mean(found, axis=0)
        print(f"| {promised} | {share:.4f} | {size:.2f} | {failed * SEEDS:.0f} of {SEEDS} |")


def neighbours(test, model) -> None:
    """How many of the rows that fire with their true 10 nearest neighbours the search finds."""
    features = test.drop(columns=["income", "sex"])
    score = model.predict_proba(test.drop(columns="income"))[:, 1]
    numbers = features.select_dtypes("number").to_numpy(float)
    numbers = numbers / np.ptp(numbers, axis=0)
    codes = np.transpose([c.cat.codes for _, c in features.select_dtypes("category").items()])
    exact = set()
    for row in range(0, len(test), 10):
        apart = abs(numbers - numbers[row]).sum(axis=1) + (codes != codes[row]).sum(axis=1)
        near = np.argpartition(apart, 11)[:11]
        if (abs(score[near] - score[row]) > 5 * apart[near] / features.shape[1] + 1e-9).any():
            exact.add(row)
    check = behaviour.individual_fairness(5, ignore="sex").named("near")
    data = mlci.Data(test.assign(score=score), label="income", score="score")
    found = mlci.Suite(data, checks=[check]).run().failing_rows("near")["position"]
    print(
        f"\nOf {len(exact)} rows that an exact search fires on, {len(exact & {*found})} are found"
    )


def seconds(test, model) -> None:
    checks = [
        mlci.metrics.accuracy() > 0,
        behaviour.invariance("sex"),
        behaviour.monotonic("age", "increasing"),
        behaviour.robust_to_missing(),
        behaviour.individual_fairness(5, ignore="sex"),
        behaviour.proxies("sex") < 1,
    ]
    print(f"\n| Check | Seconds on {len(test):,} rows |\n|---|---|")
    for check in checks:
        suite = mlci.Suite(mlci.Data(test, label="income"), model=mlci.Model(model), checks=[check])
        start = time.perf_counter()
        print(f"| `{suite.run().results[0].name}` | {time.perf_counter() - start:.2f} |")


if __name__ == "__main__":
    train, test = adult(Path(sys.argv[1], "adult"))
    model = income_model(train)
    thresholds(test, model)
    coverage(pl.read_csv(Path(sys.argv[1], "label_errors", "cifar10_test_probs.csv.gz")))
    neighbours(test, model)
    seconds(test, model)
