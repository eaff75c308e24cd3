"""Rows after which a mean exceeds its expectation by `tolerance` with chance at most `level`."""

import math


def hoeffding_size(tolerance: float, level: float, *, width: float = 1.0) -> int:
    """For values in an interval of this width."""
    return math.ceil(width**2 * -math.log(level) / (2 * tolerance**2))


def bennett_size(tolerance: float, level: float, *, mean_square: float) -> int:
    """For values in [−1, 1] whose square has an expectation of at most `mean_square`."""
    ratio = tolerance / mean_square
    return math.ceil(-math.log(level) / (mean_square * ((1 + ratio) * math.log1p(ratio) - ratio)))
