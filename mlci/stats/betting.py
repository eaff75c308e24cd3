"""A sequential test of the mean of any bounded values, by betting.

One gambler bets that the mean is above `low` and multiplies their wealth by 1 + λ(x − low); another
bets that it is below `high`, by 1 − λ(x − high). By Ville's inequality a gambler who is wrong ever
reaches 1/level with chance at most that level. Each divides their money among stakes λ that are
fixed before any value is seen.

The two cannot both stay poor for long: a weighted sum of their log wealths grows by a known amount
on every row, whatever its value. That is what bounds the rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlci.stats.sequential import EARLY_SHARE, Hypotheses, Stop

Floats = NDArray[np.float64]

_MOST_AT_RISK = 0.9  # The share of wealth that the boldest stake loses on the worst value.
_BLOCK = 2048  # Values read at a time, so that an early verdict costs little.


@dataclass(frozen=True)
class BettingTest:
    """Values lie in `bounds`; all but a share of them, the `spread`, lie in the narrower `calm`."""

    hypotheses: Hypotheses
    bounds: tuple[float, float]
    calm: tuple[float, float]

    def run(self, values: Floats, *, rows: int) -> Stop | None:
        """The verdict on the first values of `rows` in all, or None if it takes more."""
        h = self.hypotheses
        stakes, shares = self._portfolio(rows)
        above = below = np.log(shares)[:, None]
        for start in range(0, len(values), _BLOCK):
            block = values[start : start + _BLOCK]
            above = above[:, -1:] + np.log1p(np.outer(stakes, block - h.low)).cumsum(axis=1)
            below = below[:, -1:] + np.log1p(np.outer(stakes, h.high - block)).cumsum(axis=1)
            passes, fails = _reaches(above, h.alpha), _reaches(below, h.beta)
            stops = np.flatnonzero(passes | fails)
            if len(stops):
                return Stop(not fails[stops[0]], start + int(stops[0]) + 1)
        return None

    def rows_needed(self, spread: float) -> int:
        """The fewest rows that are sure to give a verdict at this spread."""
        by_stake = self._rows_by_stake(self._candidates, 1 - EARLY_SHARE, spread)
        return math.ceil(float(by_stake.min()))

    def rows_read(self, spread: float, *, rows: int) -> int:
        """How many of `rows` the verdict can take, if every stretch of them has this spread."""
        return math.ceil(min(rows, self._rows_by_stake(*self._portfolio(rows), spread).min()))

    def largest_spread(self, rows: int) -> float:
        """The largest spread at which these rows are sure to give a verdict; 0 if at none."""
        goal, calm_gain, wild_gain = self._growth(self._candidates, 1 - EARLY_SHARE)
        spare = calm_gain - goal / rows
        spreads = spare / np.maximum(calm_gain - wild_gain, 1e-300)
        return float(np.clip(spreads.max(), 0, 1))

    @cached_property
    def _candidates(self) -> Floats:
        h, (least, most) = self.hypotheses, self.bounds
        boldest = _MOST_AT_RISK / max(h.low - least, most - h.high, h.high - h.low)
        # Just under the best stake for values of the largest possible variance.
        meekest = min((h.high - h.low) / (most - least) ** 2, boldest / 2)
        return np.geomspace(meekest, boldest, 256)

    def _portfolio(self, rows: int) -> tuple[Floats, Floats]:
        """The stakes, and the share of the money on each.

        Most goes on the stake that lets these rows judge the largest spread. The rest goes on its
        doubles and halves, one of which suits the values that actually come and stops early.
        """
        candidates = self._candidates
        needed = self._rows_by_stake(candidates, 1 - EARLY_SHARE, self.largest_spread(rows))
        main = candidates[needed.argmin()]
        halvings = math.ceil(math.log2(main / candidates[0]))
        doublings = math.ceil(math.log2(candidates[-1] / main))
        powers = np.arange(-halvings, doublings + 1)
        shares = np.where(powers == 0, 1 - EARLY_SHARE, EARLY_SHARE / (len(powers) - 1))
        return np.clip(main * 2.0**powers, candidates[0], candidates[-1]), shares

    def _rows_by_stake(self, stakes: Floats, shares: Floats | float, spread: float) -> Floats:
        goal, calm_gain, wild_gain = self._growth(stakes, shares)
        gain = (1 - spread) * calm_gain + spread * wild_gain
        return np.divide(goal, gain, out=np.full_like(gain, np.inf), where=gain > 0)

    def _growth(self, stakes: Floats, shares: Floats | float) -> tuple[Floats, Floats, Floats]:
        """The weighted log wealth that forces a verdict, and its least gain on each kind of row."""
        h, (least, most) = self.hypotheses, self.bounds

        def above(value: float) -> Floats:
            return np.log1p(stakes * (value - h.low))

        def below(value: float) -> Floats:
            return np.log1p(stakes * (h.high - value))

        # The gain is concave in the value, so it is least at an end. This weight evens the ends.
        rise, fall = above(most) - above(least), below(least) - below(most)
        weight = fall / (rise + fall)

        def gain(value: float) -> Floats:
            return weight * above(value) + (1 - weight) * below(value)

        goal = -weight * math.log(h.alpha) - (1 - weight) * math.log(h.beta) - np.log(shares)
        return goal, np.minimum(*map(gain, self.calm)), gain(least)


def _reaches(log_wealth: Floats, level: float) -> NDArray[np.bool_]:
    # One stake at the goal is enough, so cutting off there loses nothing and cannot overflow.
    wealth: Floats = np.exp(np.minimum(log_wealth + math.log(level), 0)).sum(axis=0)
    return wealth >= 1
