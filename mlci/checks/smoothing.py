"""The chance that a row is truly A and not B, from what the rows around it say.

The truth is taken to switch at a steady rate, and each prediction to be noisy evidence of it: a
hidden Markov chain with two states. Its passes run over a few blocks of time on each side of a
row, so that all rows are worked out at once, however dense they are.
"""

from itertools import pairwise

import numpy as np

from mlci.checks.certainty import chance_of, log_odds
from mlci.checks.timeline import Array, Timeline, changes

_EDGES = (4, 2, 1, 1 / 2, 1 / 4, 1 / 8, 0)
"""Of the blocks, in multiples of `within`."""
_WEIGHT, _CAUTION = 0.6, 0.8
"""Neighbours' errors go together, so each row and then their sum count for less than they claim.
These two gave the best log loss on simulated chains."""
_UNSCORED = 0.85
"""The certainty that is taken for a value without a score."""
_PARTS = 2**20
"""Times and evidence are summed as whole numbers, which no order of rows rounds differently."""


class Votes:
    def __init__(self, line: Timeline, classes: Array, certain: Array | None, within: float):
        count = len(classes)
        self._classes, self._entity = classes.astype(np.int64), np.cumsum(line.first) - 1
        since = line.time - line.time[line.first][self._entity]
        self._periods = since // within
        gaps = np.diff(np.rint(since / within * _PARTS), prepend=0)
        out_of_reach = (_EDGES[0] + 1) * _PARTS
        gaps[line.first] = out_of_reach
        self._clock = np.cumsum(gaps.clip(0, out_of_reach).astype(np.int64))

        sure = np.full(count, _UNSCORED) if certain is None else certain[line.positions]
        self._order = np.argsort(classes, kind="stable")
        self._keys = self._classes[self._order] * count + self._order
        evidence = np.rint(log_odds(sure[self._order]) * _PARTS).astype(np.int64)
        self._sums = np.append(0, np.cumsum(evidence))

    def chance(self, rows: Array, others: Array) -> Array:
        """That each of these rows truly has the value of the other, and not its own."""
        if not len(rows):
            return np.zeros(0)
        now, rate = self._clock[rows], self._switches_a_period()
        theirs, own = (self._classes[at] * len(self._classes) for at in (others, rows))

        def edge(step: int, distance: float) -> tuple[Array, Array]:
            """Where the rows this far away end, and the lead of the other value up to there."""
            limit = now + step * (int(distance * _PARTS) + 1)
            at = np.searchsorted(self._clock, limit, "right" if step > 0 else "left")
            sums = (self._sums[np.searchsorted(self._keys, base + at)] for base in (theirs, own))
            return at, next(sums) - next(sums)

        def evidence(one: tuple[Array, Array], other: tuple[Array, Array]) -> Array:
            size = other[0] - one[0]
            lead = np.sign(size) * (other[1] - one[1]) / _PARTS
            return np.asarray(_WEIGHT * lead / np.sqrt(np.maximum(np.abs(size), 1)))

        odds, innermost = np.zeros(len(rows)), []
        for step in (-1, 1):
            belief, outer = np.zeros(len(rows)), edge(step, _EDGES[0])
            for far, near in pairwise(_EDGES):
                inner = edge(step, near)
                belief += evidence(outer, inner)
                belief = 2 * np.arctanh(np.exp(-2 * rate * (far - near)) * np.tanh(belief / 2))
                outer = inner
            odds += belief
            innermost.append(outer)
        return chance_of(_CAUTION * (odds + evidence(*innermost)))

    def _switches_a_period(self) -> float:
        """How often the leading value differs between one period of `within` and the next."""
        opens = changes(self._entity) | changes(self._periods)
        period, classes = (np.cumsum(opens) - 1)[self._order], self._classes[self._order]
        starts = np.flatnonzero(changes(period) | changes(classes))
        totals = np.diff(self._sums[np.append(starts, len(period))])
        period, classes = period[starts], classes[starts]
        best = np.full(opens.sum(), totals.min())
        np.maximum.at(best, period, totals)
        leads = totals == best[period]
        leader = np.zeros_like(best)
        leader[period[leads]] = classes[leads]
        clear = np.bincount(period[leads]) == 1
        follows = (np.diff(self._periods[opens]) == 1) & (np.diff(self._entity[opens]) == 0)
        follows &= clear[1:] & clear[:-1]
        switches = (leader[1:] != leader[:-1])[follows]
        return float((switches.sum() + 1) / (len(switches) + 10))
