"""The chance that a row is truly A and not B, from what the rows around it say.

The truth is taken to switch at a steady rate, and each prediction to be noisy evidence of it: a
hidden Markov chain with two states. Its passes run over a few blocks of time on each side of a
row, so that all rows are worked out at once, however dense they are.

That chain is wrong where states are short and the scores wander slowly: a brief state is then
often real, and neighbours share their errors. Its odds are tempered by the product of the two.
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
_TEMPERING, _LEAST_KEPT = 35, 0.1
"""The first gave the best log loss on simulated and public series. What is kept of the odds still
orders the rows, for labels to calibrate."""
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
        self._persistence = 0.0 if certain is None else _persistence(line, classes, sure)
        self._order = np.argsort(classes, kind="stable")
        self._keys = self._classes[self._order] * count + self._order
        evidence = np.rint(log_odds(sure[self._order]) * _PARTS).astype(np.int64)
        self._sums = np.append(0, np.cumsum(evidence))

    def chance(self, rows: Array, others: Array) -> Array:
        """That each of these rows truly has the value of the other, and not its own."""
        if not len(rows):
            return np.zeros(0)
        now, (rate, turnover) = self._clock[rows], self._switching()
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
        doubt = turnover * self._persistence
        kept = max(np.exp(-_TEMPERING * doubt**2), _LEAST_KEPT)
        return chance_of(kept * _CAUTION * (odds + evidence(*innermost)) - doubt)

    def _switching(self) -> tuple[float, float]:
        """How often the leading value differs between one period of `within` and the next.

        Also as a share of how often it would if the periods were shuffled.
        """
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
        shares = np.unique(leader[clear], return_counts=True)[1] / max(clear.sum(), 1)
        shuffled = len(switches) * (1 - np.square(shares).sum())
        turnover = min(switches.sum() / (shuffled + 10), 1)  # a short table shows little
        return float((switches.sum() + 1) / (len(switches) + 10)), float(turnover)


def _persistence(line: Timeline, classes: Array, sure: Array) -> float:
    """From 0 where scores jump about, to 1 where they move as slowly as a random walk or more so.

    It compares steps over two rows with steps over four. Clean switches of state also make the
    longer steps larger, and so does a smooth score with lone errors, so it is the lesser of its
    values within runs and over all rows.
    """
    if len(classes) < 5:
        return 0.0

    def throughout(links: Array) -> Array:
        return np.asarray(links[:-3] & links[1:-2] & links[2:-1] & links[3:])

    alone = line.moments & np.append(line.moments[1:], True)  # tied rows have no order
    usable = throughout(alone[:-1] & alone[1:] & ~line.first[1:])
    steady = usable & throughout(classes[:-1] == classes[1:])
    odds = np.rint(log_odds(sure) * 1024).astype(np.int32)
    near, far = (
        np.square(odds[lag:] - np.where(classes[lag:] == classes[:-lag], odds[:-lag], -odds[:-lag]))
        for lag in (2, 4)
    )
    both = near[:-2] + near[2:]
    found = []
    for rows in (usable, steady):
        one, two = (int(steps.sum(dtype=np.int64, where=rows)) for steps in (both, far))
        found.append(2 - one / two if two else 0)
    return float(np.clip(min(found), 0, 1))
