"""Intervals against SciPy's, and their coverage in simulation."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sk
from support import measured

import mlci
from mlci import column, metrics
from mlci.stats import gaps
from mlci.stats.intervals import quantile_ranks, rate_interval


@pytest.mark.parametrize(("hits", "rows"), [(0, 10), (3, 10), (10, 10), (850, 1_000)])
def test_a_rate_has_the_exact_interval(hits, rows):
    table = pl.DataFrame({"y": 1, "p": [1] * hits + [0] * (rows - hits)})
    found = measured(table, metrics.accuracy(), label="y", prediction="p")
    assert found.interval == pytest.approx(tuple(stats.binomtest(hits, rows).proportion_ci()))


def test_a_mean_has_students_interval():
    values = np.random.default_rng(0).normal(size=30)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert measured(pl.DataFrame({"x": values}), column("x").mean()).interval == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("count", "q"), [(4, 0.5), (50, 0.5), (200, 0.9), (1_000, 0.01)])
def test_quantile_ranks(count, q):
    expected = stats.quantile_test(np.arange(count), p=q).confidence_interval()
    low, high = quantile_ranks(count, q, 0.025)
    assert (low, high) == tuple(np.where(np.isnan(expected), [-1, count], expected))


@pytest.mark.parametrize("rates", [[0.5] * 8, [0.2, 0.3], [0.1, 0.1, 0.6, 0.6]])
@pytest.mark.parametrize("size", [10, 2_000])
def test_comparisons_of_groups_cover(rates, size):
    random = np.random.default_rng(0)
    truths = {
        gaps.gap_interval: max(rates) - min(rates),
        gaps.ratio_interval: min(rates) / max(rates),
        gaps.lowest_interval: min(rates),
        gaps.highest_interval: max(rates),
    }
    misses = np.zeros((len(truths), 2))
    for draw in random.binomial(size, rates, (600, len(rates))):
        groups = [lambda level, hits=hits: rate_interval(hits, size, level) for hits in draw]
        for i, (interval, truth) in enumerate(truths.items()):
            low, high = interval(groups, 0.05)
            misses[i] += [truth < low, truth > high]
    assert misses.max() <= stats.binom.ppf(0.999, 600, 0.05)


def population(random, rows):
    signal = random.normal(size=rows)
    columns = {
        "y": (signal + random.normal(size=rows) > 0.5).astype(int),
        "new": stats.norm.cdf(signal - 0.4 + random.normal(0, 0.2, rows)),
        "old": stats.norm.cdf(signal - 0.4 + random.normal(0, 0.3, rows)),
    }
    return pl.DataFrame(columns).sort("new")  # an order that would fool parts taken in turn


def test_model_intervals_cover():
    random = np.random.default_rng(0)
    y, new, old = population(random, 1_000_000).to_numpy().T
    truths = {
        metrics.f1(): sk.f1_score(y, new >= 0.5),
        metrics.f1(average="macro"): sk.f1_score(y, new >= 0.5, average="macro"),
        metrics.auc(): sk.roc_auc_score(y, new),
        metrics.average_precision(): sk.average_precision_score(y, new),
        metrics.log_loss(): sk.log_loss(y, new),
        metrics.r2(): sk.r2_score(y, new >= 0.5),
        column("new").std(): new.std(),
        metrics.auc().change(): sk.roc_auc_score(y, new) - sk.roc_auc_score(y, old),
        metrics.brier().change(): sk.brier_score_loss(y, new) - sk.brier_score_loss(y, old),
        metrics.accuracy().change(): np.mean((new >= 0.5) == y) - np.mean((old >= 0.5) == y),
    }
    checks = [measure > -9 for measure in truths]
    model, baseline = (mlci.Model(lambda b, n=n: {"score": b[n]}) for n in ("new", "old"))
    trials, misses = 150, np.zeros(len(truths))
    for _ in range(trials):
        data = mlci.Data(population(random, 600), label="y")
        results = mlci.Suite(data, model=model, checks=checks).run(baseline=baseline).results
        pairs = zip(results, truths.values(), strict=True)
        misses += [not found.interval[0] <= truth <= found.interval[1] for found, truth in pairs]
    assert misses.max() <= stats.binom.ppf(0.999, trials, 0.05), misses


def test_a_change_is_paired_and_never_certain():
    table = population(np.random.default_rng(1), 20_000)
    same = {"model": lambda b: {"score": b["new"]}, "baseline": lambda b: {"score": b["new"]}}
    low, high = measured(table, metrics.accuracy().change(), label="y", **same).interval
    # Rows on which the models differ could make up 3.7 in 20,000 and none be seen.
    assert -low == high == pytest.approx(np.log(40) / 20_000)
