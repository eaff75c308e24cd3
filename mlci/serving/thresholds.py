"""The evidence that one window gives against a check's bound."""

import math
from functools import partial

import numpy as np

from mlci.checks.bound import COMPARISONS
from mlci.checks.check import Check
from mlci.checks.plan import Estimate
from mlci.data.values import NUMBER, kind_of
from mlci.stats.intervals import rate_interval
from mlci.stats.watching import Floats, interval_evidence, share_evidence


def evidence_against(check: Check, estimate: Estimate) -> Floats | None:
    """Log e-values for each side of the bound. None where one window settles it by itself.

    That is so for an assertion, for a rate that must be 0 or 1, and without an interval.
    """
    bound = check.bound
    if check.expectation or bound.direction == "one_of" or bound.kinds != {NUMBER}:
        return None
    if estimate.bounds is None or kind_of(estimate.value) != NUMBER:
        return None
    if _is_plain_rate(estimate):
        sides = [(estimate.value, float(limit), "<" in sign) for sign, limit in bound.sides]
        shares, limits = np.array([(v, x) if up else (1 - v, 1 - x) for v, x, up in sides]).T
        return share_evidence(shares, limits, estimate.judged) if limits.min() > 0 else None
    if not check.measure.has_interval or not math.isfinite(estimate.value):
        return None

    def excludes(sign: str, limit: float, level: float) -> bool:
        low, high = estimate.interval(level)
        nearest = low if "<" in sign else high
        return not (math.isnan(nearest) or COMPARISONS[sign](nearest, limit))

    return np.stack([interval_evidence(partial(excludes, *side)) for side in bound.sides])


def _is_plain_rate(estimate: Estimate) -> bool:
    """Exact counts show more than an interval does, above all for rare events."""
    if not estimate.trials or not 0 <= estimate.value <= 1:
        return False
    hits = round(estimate.value * estimate.trials)
    return estimate.interval(0.1) == rate_interval(hits, estimate.trials, 0.1)
