"""Split-conformal prediction: its cut-off, and the law of its coverage on new rows."""

import math
from fractions import Fraction

import numpy as np
from scipy import special

from mlci.stats.distributions import Floats


def rank(rows: int, coverage: float) -> int:
    """Which of the calibration scores, from 1, is the cut-off. Above `rows`, none will do."""
    return math.ceil((rows + 1) * Fraction(str(coverage)))


def fewest_rows(coverage: float) -> int:
    share = Fraction(str(coverage))
    return math.ceil(share / (1 - share))


def cut_off(scores: Floats, coverage: float) -> float:
    """A new score is at most this with a chance of at least `coverage`."""
    k = rank(len(scores), coverage)
    return math.inf if k > len(scores) else float(np.partition(scores, k - 1)[k - 1])


def chance_of_at_most(calibration_rows: int, coverage: float, rows: int) -> Floats:
    """For 0 to `rows`, the chance that no more new rows are covered. Ties only lower it.

    The cut-off's own coverage is a beta variable, so the count is beta-binomial.
    """
    covered, k = np.arange(rows + 1), rank(calibration_rows, coverage)
    if k > calibration_rows:
        return np.where(covered == rows, 1.0, 0.0)
    a, b = k, calibration_rows + 1 - k
    ways = -math.log(rows + 1) - special.betaln(rows - covered + 1, covered + 1)
    each = ways + special.betaln(covered + a, rows - covered + b) - special.betaln(a, b)
    chances: Floats = np.cumsum(np.exp(each))
    return chances
