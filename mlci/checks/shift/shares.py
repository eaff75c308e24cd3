"""Shares of rows, in the reference and now: what each comparison with one comes down to."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from mlci.stats.watching import Floats, margin, upper_limits, weight


@dataclass(frozen=True)
class Shares:
    """Each is tested for a rise. A fall is the rise of the other rows' share."""

    family: Literal["cuts", "counts", "means", "chosen"]
    """Of one distribution function; of events; of values from 0 to 1; of a set picked by data."""
    expected: Floats
    observed: Floats
    reference_rows: float
    rows: float
    """Both counts are of independent rows."""
    tolerance: Floats | float
    say: Callable[[int], str]
    """Puts one share's change into words."""

    def excess(self, level: float) -> Floats:
        """One look: how far each share has risen, or 0 unless that is both real and large."""
        rise = self.observed - self.expected
        old, new = self.reference_rows, self.rows
        if not (old and new):
            return np.zeros(len(rise))
        if self.family == "cuts":
            is_real = rise > self.visible(level)
        else:
            pooled = (old * self.expected + new * self.observed) / (old + new)
            surprise = old * _divergence(self.expected, pooled)
            surprise += new * _divergence(self.observed, pooled)
            is_real = surprise > math.log(len(rise) / level)
        return np.where(is_real & (rise > self.tolerance), rise, 0.0)

    def visible(self, level: float) -> float:
        """The least distance between distribution functions that one look calls real."""
        old, new = self.reference_rows, self.rows
        return margin(old * new / (old + new), level / 2) if old and new else math.inf

    def limits(self, level: float, window: float = 1) -> Floats:
        """What the true shares stay under, if they are within the tolerance of the reference's."""
        rows, count = self.reference_rows, len(self.expected)
        if not rows:
            return np.ones(count)
        if self.family == "counts":
            highest = upper_limits(self.expected, rows, level / count)
        elif self.family == "cuts":
            # The second bound, which holds for all ranks at once, is the tighter in the tails.
            by_rank = upper_limits(self.expected, rows, level / 4 / max(rows, 1))
            highest = np.minimum(self.expected + margin(rows, level / 4), by_rank)
        else:
            part = weight(window) if self.family == "chosen" else 1 / count
            highest = self.expected + margin(rows, level * part)
        return np.asarray(highest + self.tolerance)


def both_ways(shares: Floats) -> Floats:
    return np.concatenate([shares, 1 - shares])


def share_tolerance(shares: Floats, min_effect: float) -> Floats:
    """Smaller for a rare event, or a fraud rate going from 0.5% to 4% would never count."""
    return np.asarray(min_effect * np.maximum(2 * np.sqrt(shares * (1 - shares)), 1 / 8))


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.095 <= share < 0.99 or share in (0, 1) else f"{share:.1%}"


def went(old: float, new: float) -> str:
    return f"{'rose' if new > old else 'fell'} from {percent(old)} to {percent(new)}"


def _divergence(shares: Floats, pooled: Floats) -> Floats:
    shares, pooled = np.clip(shares, 0, 1), np.clip(pooled, 1e-15, 1 - 1e-15)
    return special.rel_entr(shares, pooled) + special.rel_entr(1 - shares, 1 - pooled)
