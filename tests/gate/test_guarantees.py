"""The contract, simulated over whole lives of test sets."""

import numpy as np
import pytest
from gate.samples import assert_rate_at_most, one_model, two_models

from mlci.gate.condition import parse
from mlci.gate.deciding import decide, judge
from mlci.gate.evidence import Evidence, Scoring
from mlci.gate.levels import Level
from mlci.gate.planning import plan

MODES = ["fp-free", "fn-free"]
METHODS = ["exact", "hoeffding", "bennett"]


def with_window(expression, low, high, mode):
    return f"{expression} > {low if mode == 'fp-free' else high} +/- {(high - low) / 2}"


@pytest.mark.parametrize("adaptivity", ["none", "full", "firstChange"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("expression", "method"),
    [("n", "exact"), ("n", "hoeffding"), *(("n - o", method) for method in METHODS)],
)
def test_both_errors_over_a_test_sets_life(expression, method, mode, adaptivity):
    low, high = (0.5, 0.6) if expression == "n" else (-0.02, 0.08)
    condition = with_window(expression, low, high, mode)
    terms = {"reliability": 0.8, "mode": mode, "method": method, "adaptivity": adaptivity}
    rows = plan(condition, steps=2, disagreement=0.4, **terms).rows
    random, lives = np.random.default_rng(1), 100

    def commit(value):
        if expression == "n":
            return one_model(random, rows, value)
        return two_models(random, rows, value, 0.3, both_wrong=0.05)

    def life_has_an_error(value, is_good):
        for step in range(1 if is_good and adaptivity == "firstChange" else 2):
            history = {"passes" if is_good else "fails": step}
            if decide(condition, **commit(value), steps=2, **terms, **history).passed != is_good:
                return True
        return False

    for value, is_good in ((low, False), (high, True)):
        assert_rate_at_most(
            sum(life_has_an_error(value, is_good) for _ in range(lives)), lives, 0.2
        )


@pytest.mark.parametrize("method", METHODS)
def test_several_clauses_with_each_at_its_edge(method):
    condition = "n - o > 0 +/- 0.04 and d < 0.3 +/- 0.04 and n > 0.733 +/- 0.04"
    options = {"reliability": 0.85, "method": method}
    rows, random, runs = plan(condition, **options).rows, np.random.default_rng(2), 200

    def passes(gain, disagreement):
        commits = (two_models(random, rows, gain, disagreement) for _ in range(runs))
        return sum(decide(condition, **commit, **options).passed for commit in commits)

    # n = 0.85 * (1 − 0.22) + (0.22 + 0.08) / 2 = 0.813
    assert_rate_at_most(runs - passes(0.08, 0.22), runs, 0.15)
    assert_rate_at_most(passes(0.0, 0.1), runs, 0.15)
    assert_rate_at_most(passes(0.25, 0.3), runs, 0.15)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", MODES)
def test_a_model_that_differs_too_much_passes_only_on_its_evidence(method, mode):
    condition, options = with_window("n - o", -0.04, 0, mode), {"mode": mode, "method": method}
    rows = plan(condition, reliability=0.9, disagreement=0.05, **options).rows
    random, runs = np.random.default_rng(3), 150

    def passes(gain):
        commits = (two_models(random, rows, gain, 0.8) for _ in range(runs))
        return sum(decide(condition, **c, reliability=0.9, **options).passed for c in commits)

    assert_rate_at_most(passes(-0.04), runs, 0.1)
    assert passes(0.4) == runs


def wild_scores(random, rows, n, o):
    """Scores of the largest variance that are still not 0 or 1, for predictions that all agree."""
    draws = random.random(rows)
    return 0.01 + 0.98 * (draws < (n - 0.01) / 0.98), 0.01 + 0.98 * (1 - draws < (o - 0.01) / 0.98)


def smooth_scores(random, rows, n, o):
    return random.beta(4 * n, 4 - 4 * n, rows), random.beta(4 * o, 4 - 4 * o, rows)


def binary_scores(random, rows, n, o):
    return 1.0 * (random.random(rows) < n), 1.0 * (random.random(rows) < o)


@pytest.mark.parametrize("method", ["exact", "hoeffding"])
@pytest.mark.parametrize(("expression", "offset"), [("n", 0), ("n - o", 0.5), ("n - 1.2 * o", 0.6)])
@pytest.mark.parametrize(
    ("scores", "scoring"),
    [
        (wild_scores, Scoring(binary=False)),
        (smooth_scores, Scoring(binary=False, every_row_counts=False)),
        (binary_scores, Scoring(every_row_counts=False)),
        (binary_scores, Scoring()),
    ],
    ids=["loss", "loss of some rows", "recall", "accuracy"],
)
def test_both_errors_for_other_metrics(scores, scoring, expression, offset, method):
    condition = parse(f"{expression} > 0.5 - {offset} +/- 0.06")
    rows = plan(condition, reliability=0.9, method=method, scoring=scoring).rows
    rows *= 1 if scoring.every_row_counts else 3
    random, runs = np.random.default_rng(4), 100

    def passes(n):
        new, old = scores(random, rows, n, 0.5)
        counts = None if scoring.every_row_counts else random.random(rows) < 0.4
        if counts is not None:
            new[~counts] = n == 0.5  # Rows that do not count would sway it the wrong way.
        differs = (new != old) & scoring.binary
        evidence = Evidence(
            new=new, old=old, differs=differs, coins=random.random(rows) < 0.5, counts=counts
        )
        options = {"mode": "fp-free", "method": method, "level": Level(0.9), "scoring": scoring}
        return judge(condition, evidence, **options).passed

    assert_rate_at_most(sum(passes(0.5) for _ in range(runs)), runs, 0.1)
    assert_rate_at_most(sum(not passes(0.62) for _ in range(runs)), runs, 0.1)


def overfitter_succeeds(random, adaptivity):
    """Learns the test set from 31 verdicts, then commits a model whose true accuracy is 0.45."""
    condition = "n > 0.45 +/- 0.05"
    terms = {"reliability": 0.99, "adaptivity": adaptivity, "steps": 32}
    rows = plan(condition, **terms).rows
    labels, votes, passes = np.ones(rows, int), np.zeros(rows, int), 0
    for step in range(31):
        # A guess lies in the middle of the window, so its verdict tells how lucky it was.
        guess = random.integers(2, size=rows)
        history = {"passes": passes, "fails": step - passes}
        passed = decide(condition, new=guess, labels=labels, **terms, **history).passed
        votes += guess if passed else 1 - guess
        passes += passed
    # On fresh rows the majority is right half the time; spoiling a tenth leaves 0.45.
    model = (votes > 15) & (random.random(rows) < 0.9)
    history = {"passes": passes, "fails": 31 - passes}
    return decide(condition, new=model, labels=labels, **terms, **history).passed


def test_an_adaptive_developer_beats_an_even_budget_but_not_ours():
    random, lives = np.random.default_rng(5), 80
    # Showing the verdicts of a set declared "none" is exactly the budget of δ / steps.
    assert sum(overfitter_succeeds(random, "none") for _ in range(lives)) > 0.15 * lives
    assert sum(overfitter_succeeds(random, "full") for _ in range(lives)) <= 0.01 * lives
