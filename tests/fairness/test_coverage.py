"""Each criterion's interval in simulation, through the plans that a suite runs."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import mlci
from mlci import fairness
from mlci.checks import groups
from mlci.checks.plan import rate
from mlci.engine.scan import scan
from mlci.standalone import opened

SIZES = [(10, 10, 10), (10, 10_000, 10_000), (10_000, 10_000, 10_000)]


def assert_covers(intervals, truth):
    lows, highs = np.transpose(intervals)
    allowed = stats.binom.ppf(0.999, len(intervals), 0.025)
    assert max((truth < lows - 1e-12).sum(), (truth > highs + 1e-12).sum()) <= allowed


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("rates", [(0.5, 0.5, 0.5), (0.2, 0.5, 0.7)], ids=str)
def test_gaps_and_ratios_of_rates(sizes, rates):
    draws = np.random.default_rng(0).binomial(sizes, rates, (1_000, 2, 3))
    found = {"gap": [], "ratio": [], "odds": []}
    for draw in draws:
        both = [
            {
                i: rate(hits, n, n, 0)
                for i, (hits, n) in enumerate(zip(d.tolist(), sizes, strict=True))
            }
            for d in draw
        ]
        gaps = {i: groups.gap(each, None) for i, each in enumerate(both)}
        found["gap"].append(gaps[0].interval(0.025))
        found["odds"].append(groups.extreme(gaps, highest=True)[1].interval(0.025))
        found["ratio"].append(groups.ratio(both[0], None).interval(0.025))
    assert_covers(found["gap"], max(rates) - min(rates))
    assert_covers(found["odds"], max(rates) - min(rates))
    assert_covers(found["ratio"], min(rates) / max(rates))
    assert min(sizes) == 10 or np.ptp(found["gap"], axis=1).max() < 0.06


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("shift", [0, 0.2])
def test_whole_criteria(sizes, shift):
    """Scores are uniform on five levels, moved by the label and the group."""
    random, group = np.random.default_rng(0), np.repeat(range(3), sizes)
    label = np.arange(len(group)) % 2
    truths = {
        fairness.independence("g"): 2 * shift,
        fairness.separation("g", reference=1): shift,
        fairness.equalized_odds("g", reference=1): shift,
        fairness.demographic_parity("g"): 2 * shift,
    }
    intervals = []
    for _ in range(25 if max(sizes) > 10 else 100):
        score = 0.25 + (random.integers(0, 5, len(group)) + label + group * shift * 5) / 16
        rows = pl.DataFrame({"g": group, "y": label, "s": score})
        table = opened(mlci.Data(rows, label="y", score="s"))
        plans = [measure.plan(table, None) for measure in truths]
        outcomes = iter(scan([t for plan in plans for t in plan.tallies], in_memory=True))
        estimates = [plan.finish(*(next(outcomes) for _ in plan.tallies)) for plan in plans]
        intervals.append([estimate.interval(0.025) for estimate in estimates])
    for i, truth in enumerate(truths.values()):
        assert_covers([each[i] for each in intervals], truth)
