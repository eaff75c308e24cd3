"""How far a slice's mean is above zero, allowing for all the slices that were tried."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from mlci.explain.binning import Binned, conjunction_counts
from mlci.explain.search import Floats, totals_of

LEVEL = 0.01
"""The chance that noise gives any finding at all."""


def share_of_level(columns: Sequence[Binned], max_depth: int) -> list[float]:
    """By depth. Single conditions share half of the chance of error, pairs a quarter, and so on."""
    counts = conjunction_counts(columns, max_depth)
    return [0.5**depth / max(count, 1.0) for depth, count in enumerate(counts)]


@dataclass(frozen=True)
class Evidence:
    """Student's test on values whose standard deviation over all rows is 1.

    A slice's own deviation is never taken as less than that. A few rows that happen to agree then
    prove nothing, and subtracting a mean that was estimated from the same rows stays safe.
    """

    shares: Sequence[float]
    min_support: int

    def score(self, sizes: Floats, sums: Floats, squares: Floats, depth: int) -> Floats:
        """The lower confidence bound of the mean, or something below 0 where that is."""
        level, error = LEVEL * self.shares[depth], _standard_error(sizes, sums, squares)
        quantile = np.full(len(sizes), special.ndtri(level))
        promising = sums / sizes + quantile * error > 0  # Student's quantile is slow to find
        quantile[promising] = special.stdtrit(sizes[promising] - 1, level)
        return sums / sizes + quantile * error

    def hurdle(self, score: float, depth: int) -> tuple[float, float]:
        level = LEVEL * max(self.shares[depth:])
        return score, -float(special.ndtri(level)) * math.sqrt(self.min_support)

    def p_value(self, inside: Floats, depth: int) -> float:
        if len(inside) < 2:
            return 1.0
        statistic = inside.mean() / _standard_error(*totals_of(inside))[0]
        return min(1.0, float(special.stdtr(len(inside) - 1, -statistic)) / self.shares[depth])


def effect_size(values: Floats, inside: Floats) -> float:
    """Slice Finder's: the slice's mean minus the other rows', over their typical deviation."""
    rest = len(values) - len(inside)
    if not rest:
        return 0.0
    rest_mean = (values.sum() - inside.sum()) / rest
    # Not `@`, whose threads wait for each other on a busy machine.
    squares = np.einsum("i,i", values, values) - np.einsum("i,i", inside, inside)
    rest_variance = squares / rest - rest_mean**2
    variance = (inside.var() + max(rest_variance, 0.0)) / 2
    gap = float(inside.mean() - rest_mean)
    if variance < 1e-12:
        return math.inf if gap > 1e-9 else 0.0
    return gap / math.sqrt(variance)


def _standard_error(sizes: Floats, sums: Floats, squares: Floats) -> Floats:
    variance = (squares - sums**2 / sizes) / (sizes - 1)
    return np.sqrt(np.maximum(variance, 1.0) / sizes)
