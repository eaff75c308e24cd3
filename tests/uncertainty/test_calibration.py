"""The calibration error against scikit-learn's curve, and its interval in simulation."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from support import measured

from mlci import metrics
from mlci.errors import DeclarationError
from mlci.stats.intervals import calibration_interval


def expected_error(came_true, scores, bins):
    rates, means = calibration_curve(came_true, scores, n_bins=bins)
    sizes = np.bincount(np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], scores))
    return np.average(abs(rates - means), weights=sizes[sizes > 0]), rates, means


@pytest.mark.parametrize("bins", [1, 10, 15])
def test_the_reliability_table_is_scikit_learns(bins):
    random = np.random.default_rng(0)
    scores = np.r_[random.beta(1, 3, 2_000), 0, 0.5, 1]
    labels = random.random(len(scores)) < scores**1.5
    table = pl.DataFrame({"y": labels, "s": scores})
    found = measured(table, metrics.calibration_error(bins=bins), label="y", score="s")
    error, rates, means = expected_error(labels, scores, bins)
    assert found.value == pytest.approx(error, abs=1e-12)
    assert [row["rate"] for row in found.details["reliability"]] == pytest.approx(rates)
    assert [row["score"] for row in found.details["reliability"]] == pytest.approx(means)


def test_a_bin_holds_its_upper_edge():
    table = pl.DataFrame({"y": 0, "s": np.arange(101) / 100})
    found = measured(table, metrics.calibration_error(bins=100), label="y", score="s")
    assert [row["rows"] for row in found.details["reliability"]] == [2] + [1] * 99


def test_several_classes_are_judged_by_the_best():
    random = np.random.default_rng(0)
    scores, labels = random.dirichlet([0.4] * 3, 900), random.integers(0, 3, 900)
    table = pl.DataFrame(scores, ["a", "b", "c"]).with_columns(y=labels)
    roles = {"label": "y", "score": ["a", "b", "c"]}
    best = expected_error(scores.argmax(axis=1) == labels, scores.max(axis=1), 10)[0]
    assert measured(table, metrics.calibration_error(), **roles).value == pytest.approx(best)
    one = measured(table, metrics.calibration_error(positive=2), **roles).value
    assert one == pytest.approx(expected_error(labels == 2, scores[:, 2], 10)[0])


def test_unlabelled_rows_are_left_out():
    table = pl.DataFrame({"y": [1, None, 0, None], "s": [0.75, 0.79, 0.75, 0.1]})
    found = measured(table, metrics.calibration_error(), label="y", score="s")
    assert (found.value, found.rows, found.missing) == (0.25, 4, 2)


def test_bad_input():
    table = pl.DataFrame({"y": [1, 0], "s": [3.0, -1.0]})
    found = measured(table, metrics.calibration_error(), label="y", score="s")
    assert "not probabilities" in found.message
    with pytest.raises(DeclarationError, match="bins"):
        metrics.calibration_error(bins=0)


@pytest.mark.parametrize("rows", [10, 10_000])
@pytest.mark.parametrize("shift", [0, 0.04])
def test_the_interval_covers(rows, shift):
    random, trials, misses = np.random.default_rng(0), 1_000, np.zeros(2)
    scores = np.arange(10) / 10 + 0.05
    for sizes in random.multinomial(rows, [0.1] * 10, trials):
        hits = random.binomial(sizes, scores + shift)
        error = abs(hits - sizes * scores).sum() / rows
        squared = (hits * (1 - scores) ** 2 + (sizes - hits) * scores**2).sum()
        low, high = calibration_interval(error, squared, rows, 10, 0.025)
        misses += [shift < low, shift > high]
    assert misses.max() <= stats.binom.ppf(0.999, trials, 0.025)
    assert rows == 10 or high - low < 0.05
