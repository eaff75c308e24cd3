"""Intervals for single measures. `level` is always the chance of a miss on each side."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from mlci.stats.binomial import lower_bound, upper_bound

Interval = tuple[float, float]
UNBOUNDED: Interval = (-math.inf, math.inf)


def rate_interval(successes: float, trials: float, level: float) -> Interval:
    return lower_bound(successes, trials, level), upper_bound(successes, trials, level)


def mean_interval(mean: float, spread: float, count: int, level: float) -> Interval:
    """Student's interval, from the sum of squared deviations."""
    if count < 2 or not math.isfinite(spread):
        return UNBOUNDED
    half = -float(special.stdtrit(count - 1, level)) * math.sqrt(spread / (count - 1) / count)
    return mean - half, mean + half


def fold_interval(value: float, folds: Sequence[float], step: float, level: float) -> Interval:
    """An interval for any smooth measure, from its values on random, disjoint parts of the rows.

    The parts say nothing of a kind of row that the table happens to lack. About ln(1/level) such
    rows could have been missed, and each would move the measure by at most `step`.
    """
    spread = float(np.var(folds)) * len(folds)
    low, high = mean_interval(value, spread, len(folds), level)
    unseen = step * math.log(1 / level)
    return low - unseen, high + unseen


def auc_interval(auc: float, smaller_class: int, level: float) -> Interval:
    """Hoeffding's relative-entropy bound for a two-sample U-statistic: it holds at any size."""
    allowed = math.log(1 / level) / smaller_class

    def edge(outside: float) -> float:
        inside = auc
        for _ in range(50):
            middle = (inside + outside) / 2
            if special.rel_entr(auc, middle) + special.rel_entr(1 - auc, 1 - middle) > allowed:
                outside = middle
            else:
                inside = middle
        return outside

    return edge(0.0), edge(1.0)


def calibration_interval(
    error: float, squared: float, count: int, bins: int, level: float
) -> Interval:
    """For a binned calibration error, from the sum of squared residuals. It holds at any size.

    The error is the largest mean residual that giving each bin a sign can make. The upper bound
    needs only the true signs, and the lower one pays for all 2^bins. Each is Maurer and Pontil's
    empirical Bernstein bound on values between -1 and 1.
    """
    if count < 2:
        return UNBOUNDED

    def slack(choices: float) -> float:
        nats = math.log(2 / level) + choices
        return math.sqrt(2 * squared / (count - 1) * nats / count) + 14 * nats / (3 * (count - 1))

    return error - slack(bins * math.log(2)), error + slack(0)


def quantile_ranks(count: int, q: float, level: float) -> tuple[int, int]:
    """The order statistics (from 0) that enclose the true quantile; -1 or `count` if none does."""

    def ranks_below(share: float) -> int:
        # The largest r with P(Binomial(count, share) < r) <= level.
        low, high = 0, count
        while low < high:
            middle = (low + high + 1) // 2
            if special.betaincc(middle, count - middle + 1, share) <= level:
                low = middle
            else:
                high = middle - 1
        return low

    return ranks_below(q) - 1, count - ranks_below(1 - q)
