"""The detector's guarantee, simulated where it is tightest."""

import numpy as np
import pytest
from scipy import signal, stats

from mlci.stats.dependence import design_effect, slowest_scores
from mlci.stats.watching import (
    Detector,
    interval_evidence,
    margin,
    share_evidence,
    upper_limits,
    weight,
)


def test_weights_sum_to_at_most_one():
    total = sum(map(weight, range(1, 100_000)))
    assert total == pytest.approx(1 - 5 / (5 + np.log(100_000)))


@pytest.mark.parametrize("limit", [0.001, 0.1, 0.5, 0.97])
def test_an_e_value_has_mean_one_at_the_limit_and_less_below(limit):
    hits = np.arange(41)
    values = np.exp(share_evidence(hits / 40, np.full(41, limit), 40))
    assert stats.binom.pmf(hits, 40, limit) @ values == pytest.approx(1)
    assert (stats.binom.pmf(hits, 40, limit * 0.9) @ values < 1).all()


def test_an_interval_gives_e_values():
    scores = np.linspace(-8, 20, 1401)
    values = [np.exp(interval_evidence(lambda p, z=z: z > stats.norm.isf(p))) for z in scores]
    means = stats.norm.pdf(scores) @ np.array(values) * 0.02
    assert (means <= 1).all()
    assert (means > 0.8).all()


def test_limits_agree_with_scipy():
    exact = stats.binomtest(30, 200, alternative="less").proportion_ci(0.99).high
    assert upper_limits(np.array([0.15, 1.0]), 200, 0.01) == pytest.approx([exact, 1])
    assert stats.ksone.sf(margin(500, 0.01), 500) <= 0.01


def test_false_alerts_stay_within_the_level_with_the_truth_on_the_limit():
    random, runs = np.random.default_rng(0), 1_000
    detector, alerted = Detector([1] * runs, 0.1), set()
    for _ in range(500):
        shares = random.binomial(200, 0.3, runs) / 200
        alerted |= detector.update(share_evidence(shares, np.full(runs, 0.3), 200))[0].keys()
    assert 0 < len(alerted) <= 0.1 * runs


def test_an_episode_opens_once_and_clears_after_the_change_ends():
    random, detector, events = np.random.default_rng(1), Detector([1], 0.01), []
    for window, share in enumerate([0.2] * 50 + [0.36] * 100 + [0.2] * 50):
        was_open = detector.is_open
        seen = random.binomial(500, share, 1) / 500
        _, cleared = detector.update(share_evidence(seen, np.array([0.28]), 500))
        events += [window] if cleared or detector.is_open != was_open else []
    assert len(events) == 2
    assert 50 <= events[0] <= 54
    assert 150 <= events[1] <= 154


def test_a_saved_state_goes_on_where_it_stopped():
    evidence = share_evidence(np.array([0.34]), np.array([0.3]), 500)
    whole, parts = Detector([1], 0.01), Detector([1], 0.01)
    for _ in range(12):
        parts = Detector([1], 0.01, parts.state.copy())
        assert parts.update(evidence) == whole.update(evidence)
    assert parts.is_open


@pytest.mark.parametrize("memory", [0.5, 0.8, 0.95])
def test_the_design_effect_of_an_autoregression_is_near_the_formula(memory):
    noise = np.random.default_rng(2).normal(size=(20, 20_000))
    found = [design_effect(row) for row in signal.lfilter([1], [1, -memory], noise)]
    assert 0.9 < np.median(found) / ((1 + memory) / (1 - memory)) < 1.5


def test_independent_sorted_and_stepped_rows_have_no_design_effect():
    noise = np.random.default_rng(3).normal(size=(200, 5_000))
    assert np.mean([design_effect(row) > 1 for row in noise]) <= 0.01
    assert design_effect(np.sort(noise[0])) < 50
    assert design_effect(noise[0] + 3 * (np.arange(5_000) > 2_000)) == 1


@pytest.mark.parametrize("size", [10, 1_000])
def test_categories_that_follow_each_other_have_a_design_effect_in_any_order(size):
    random = np.random.default_rng(4)
    series = signal.lfilter([0.6], [1, -0.8], random.normal(size=20_000))
    codes = random.permutation(size)[(stats.norm.cdf(series) * size).astype(int)]
    scores = np.linspace(0, 1, size)
    assert design_effect(slowest_scores(codes, scores)) > 6
    assert design_effect(slowest_scores(random.permutation(codes), scores)) == 1
