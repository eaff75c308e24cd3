"""Test sets drawn from populations whose true accuracies are known."""

import numpy as np
from scipy import stats


def one_model(random, rows, accuracy):
    return {"new": (random.random(rows) < accuracy).astype(int), "labels": np.ones(rows, int)}


def two_models(random, rows, gain, disagreement, *, both_wrong=0.0, both_right=0.85):
    """`n - o` is `gain`. On a share `both_wrong` of all rows they differ and neither is right."""
    decisive = disagreement - both_wrong
    agree = 1 - disagreement
    shares = [(decisive + gain) / 2, (decisive - gain) / 2, both_wrong, agree * both_right]
    kind = np.searchsorted(np.cumsum(shares), random.random(rows), side="right")
    return {
        "new": np.array([1, 0, 0, 1, 0])[kind],
        "old": np.array([0, 1, 2, 1, 0])[kind],
        "labels": np.ones(rows, int),
    }


def assert_rate_at_most(count, runs, bound):
    """Fails when `count` is too high to put down to the simulation's own noise."""
    assert stats.binom.sf(count - 1, runs, bound) > 1e-3, f"{count} of {runs} exceeds {bound}"
