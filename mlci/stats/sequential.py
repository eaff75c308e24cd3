"""An exact test of one rate that stops early and never reads more than a known number of trials.

It tells a rate at or below `low` from one at or above `high`. A likelihood ratio gives the early
exits, whose errors Ville's inequality bounds; a binomial tail decides at the cap.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mlci.stats.search import least_integer

# The share of each error that pays for stopping early. More would stop sooner and raise the cap.
EARLY_SHARE = 0.25


class Stop(NamedTuple):
    """A sequential test's verdict, and how many values it read."""

    passed: bool
    used: int


@dataclass(frozen=True)
class Hypotheses:
    """Pass a mean ≤ `low` with chance at most `alpha`; fail one ≥ `high` with at most `beta`."""

    low: float
    high: float
    alpha: float
    beta: float


@dataclass(frozen=True)
class RateTest:
    """Passes once `needed` of the first `cap` trials succeed, or sooner on strong evidence."""

    hypotheses: Hypotheses
    cap: int
    needed: int

    def run(self, successes: NDArray[np.bool_]) -> Stop | None:
        """The verdict on the trials so far, or None if it takes more."""
        if self.needed == 0 or self.needed > self.cap:
            return Stop(self.needed == 0, 0)
        won = np.cumsum(successes[: self.cap], dtype=np.int64)
        passes, fails = self.exits(won, np.arange(1, len(won) + 1))
        stops = np.flatnonzero(passes | fails)
        return Stop(bool(passes[stops[0]]), int(stops[0]) + 1) if len(stops) else None

    def exits(
        self, won: NDArray[np.int64], trials: NDArray[np.int64] | int
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Where these counts pass and where they fail. Where both hold, the test passes."""
        h, lost = self.hypotheses, trials - won
        passes, fails = won >= self.needed, lost > self.cap - self.needed
        if h.low < h.high:
            # With rates of 0 and 1, counts that both rule out come only after an earlier exit.
            with np.errstate(invalid="ignore"):
                log_ratio = (special.xlogy(won, h.high) + special.xlog1py(lost, -h.high)) - (
                    special.xlogy(won, h.low) + special.xlog1py(lost, -h.low)
                )
            passes |= log_ratio >= -math.log(EARLY_SHARE * h.alpha)
            fails |= log_ratio <= math.log(EARLY_SHARE * h.beta)
        return passes, fails


@lru_cache(maxsize=4096)
def rate_test(hypotheses: Hypotheses, available: int | None = None) -> RateTest:
    """The test with the least cap that keeps both errors.

    If that takes more than the `available` trials, the cap is cut to them. The chance of a false
    pass is then still kept, and that of a false fail is not.
    """
    if available is not None and not _coin_flip_test_suffices(hypotheses, available):
        cap = available
    else:
        cap = _least_cap(hypotheses)
        cap = cap if available is None else min(cap, available)
    return RateTest(hypotheses, cap, successes_needed(hypotheses, cap))


def successes_needed(hypotheses: Hypotheses, trials: int) -> int:
    """The least count that passes once all the trials are read; `trials + 1` if none does."""
    level = (1 - EARLY_SHARE) * hypotheses.alpha
    return least_integer(lambda k: _at_least(k, trials, hypotheses.low) <= level, 0, trials + 1)


def surely_suffice(hypotheses: Hypotheses, trials: float) -> bool:
    """Whether the cap is at most `trials`, erring towards no.

    The cap jumps about as the rates change, because counts are whole. This allows for the worst
    rounding, one whole success, so that it changes smoothly and can be searched.
    """
    if hypotheses.low >= hypotheses.high:
        return False
    level, low, high = (1 - EARLY_SHARE) * hypotheses.alpha, 0.0, trials + 1
    while high - low > 1e-3:
        middle = (low + high) / 2
        if _at_least(middle, trials, hypotheses.low) <= level:
            high = middle
        else:
            low = middle
    return _fewer_than(high + 1, trials, hypotheses.high) <= (1 - EARLY_SHARE) * hypotheses.beta


def chance_of_passing(test: RateTest, rate: float) -> float:
    """Leaves out the early exits, which seldom change a verdict."""
    return _at_least(test.needed, test.cap, rate)


def _least_cap(h: Hypotheses) -> int:
    # Whether a size suffices is not monotone in the size, so scan from one that bounds them all.
    first = least_integer(lambda trials: _coin_flip_test_suffices(h, trials), 1)
    block, stride = np.arange(32), 1
    while True:
        for _ in range(32):
            sizes = first + stride * block
            needed = _successes_needed_by_size(h, sizes)
            missed = special.betaincc(needed, sizes - needed + 1, h.high)
            suffices = (needed <= sizes) & (missed <= (1 - EARLY_SHARE) * h.beta)
            if suffices.any():
                return int(sizes[suffices.argmax()])
            first = int(sizes[-1]) + 1
        stride *= 64  # Only caps of many millions get here, where the very least does not matter.


def _successes_needed_by_size(h: Hypotheses, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    # One more trial asks for at most one more success, which brackets the whole block.
    low = np.full_like(sizes, successes_needed(h, int(sizes[0])))
    high: NDArray[np.int64] = low + sizes - sizes[0]
    while (low < high).any():
        middle = (low + high) // 2
        rare = special.betainc(middle, sizes - middle + 1, h.low) <= (1 - EARLY_SHARE) * h.alpha
        low, high = np.where(rare | (low == high), low, middle + 1), np.where(rare, middle, high)
    return high


def _coin_flip_test_suffices(h: Hypotheses, trials: int) -> bool:
    """Neyman and Pearson's best test, which flips a coin at one success short, keeps both."""
    if h.low >= h.high:
        return False
    needed = successes_needed(h, trials)
    above, with_edge = _at_least(needed, trials, h.low), _at_least(needed - 1, trials, h.low)
    flip = ((1 - EARLY_SHARE) * h.alpha - above) / (with_edge - above)
    missed = (1 - flip) * _fewer_than(needed, trials, h.high)
    missed += flip * _fewer_than(needed - 1, trials, h.high)
    return missed <= (1 - EARLY_SHARE) * h.beta


# Each tail is worked out directly: one minus the other would lose levels below 1e-16.
def _at_least(count: float, trials: float, rate: float) -> float:
    if not 0 < count < trials + 1:
        return float(count <= 0)
    return float(special.betainc(count, trials - count + 1, rate))


def _fewer_than(count: float, trials: float, rate: float) -> float:
    if not 0 < count < trials + 1:
        return float(count > 0)
    return float(special.betaincc(count, trials - count + 1, rate))
