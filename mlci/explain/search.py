"""The exact search for the best conjunctions: depth first, over bitsets, with a bound.

The rows are laid out from the highest value down, so the 64 rows of one word have nearly the same
value. Counting a slice's bits in each word then brackets its sum without reading a single row,
and exactly so where there are only a few values. Only the finalists are summed row by row.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mlci.errors import DataError
from mlci.explain.binning import Binned, rows_of

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Words = NDArray[np.uint64]

MOST_WORK = 20_000_000_000
"""In words of 64 rows compared: about half a minute."""
_MOST_BYTES = 2**30
_WORK_OF_A_STEP = 50_000
_WORDS_AT_ONCE = 2**15  # stays in the processor's cache
_WALKS, _MARGIN = 400, 3
"""A search is refused early if a forecast is over its limit by this factor."""
_DIGITS = 9
"""Scores that agree to this many decimals are tied."""


class SearchTooLarge(DataError):
    def __init__(self) -> None:
        super().__init__(
            "there are too many slices to search: raise min_support, lower max_depth, "
            "or give fewer columns"
        )


class Objective(Protocol):
    def score(self, sizes: Floats, sums: Floats, squares: Floats, depth: int) -> Floats:
        """It must not fall as the sum rises, nor rise with the sum of squares."""

    def hurdle(self, score: float, depth: int) -> tuple[float, float]:
        """A pivot, and what a slice's values minus it must add up to if it is to score more."""


@dataclass(frozen=True)
class Found:
    conditions: dict[str, Any]
    score: float
    rows: NDArray[np.bool_]


def best_slices(
    columns: Sequence[Binned],
    values: Floats,
    objective: Objective,
    *,
    k: int,
    min_support: int,
    max_depth: int,
    most_work: int = MOST_WORK,
) -> Iterator[Found]:
    """The `k` best with a positive score, best first, and the shorter first among equals."""
    search = _Search(columns, values, objective, k, min_support, max_depth, most_work)
    search.extend(search.root)
    return search.finalists()


def totals_of(values: Floats) -> tuple[Floats, Floats, Floats]:
    """One slice's size, sum and sum of squares, as an objective takes them."""
    sizes, sums, squares = np.array([[len(values)], [values.sum()], [np.square(values).sum()]])
    return sizes, sums, squares


class _Branch(NamedTuple):
    """A slice, and the conditions to try on it. `idle` of its own left out no row."""

    path: tuple[int, ...]
    rows: Words
    candidates: Indices
    size: float
    idle: int


class _Search:
    def __init__(
        self,
        columns: Sequence[Binned],
        values: Floats,
        objective: Objective,
        k: int,
        min_support: int,
        max_depth: int,
        most_work: int,
    ) -> None:
        self.columns, self.values, self.objective = columns, values, objective
        self.k, self.min_support, self.max_depth = k, min_support, max_depth
        self.work_left = self.most_work = most_work
        self.next_forecast = most_work - most_work // 20
        self.leaders: list[tuple[float, int]] = []
        """A heap of the k best scores that are certain, each with minus its slice's depth."""
        self.contenders: list[tuple[float, int, tuple[int, ...], bool]] = []
        """Minus the most that each can score, its depth, its conditions, and if that is exact."""

        slots, highs, lows = _layout(values)
        self.falling_highs = -highs
        squares = np.sort([highs**2, lows**2], axis=0)
        squares[0, (lows < 0) & (highs > 0)] = 0
        self.weights = np.column_stack([np.ones(len(highs)), highs, lows, *squares])
        self.everything = np.packbits(slots < len(values)).view(np.uint64)
        self._index_conditions(slots)
        self.root = _Branch((), self.everything, np.arange(len(self.bits)), len(values), 0)

    def _index_conditions(self, slots: Indices) -> None:
        """A bitset for each condition that could be part of a slice with a positive score."""
        pivot, needed = self.objective.hurdle(0.0, 1)
        above = np.flatnonzero(self.values > pivot)
        surplus = self.values[above] - pivot
        useful = []
        for column in self.columns:
            sums = np.bincount(column.codes.take(above), surplus, len(column.values))
            useful.append(np.flatnonzero(sums[: len(column.values)] > needed))
        self.conditions = [(i, int(code)) for i, codes in enumerate(useful) for code in codes]
        self.column_of = np.array([i for i, _ in self.conditions], np.intp)
        if len(self.conditions) * self.everything.nbytes > _MOST_BYTES:
            raise SearchTooLarge
        self.bits = np.empty((len(self.conditions), len(self.everything)), np.uint64)
        bitsets = iter(self.bits)
        for column, codes in zip(self.columns, useful, strict=True):
            laid_out = column.codes.take(slots, mode="clip") if len(codes) else column.codes
            for code in codes.tolist():
                packed = np.packbits(laid_out == code).view(np.uint64)
                np.bitwise_and(packed, self.everything, out=next(bitsets))

    def extend(self, branch: _Branch) -> None:
        if self.work_left < self.next_forecast:
            self._refuse_if_hopeless()
        candidates, totals = self._hopeful(branch)
        if len(candidates):
            self._offer(branch.path, candidates, totals)
        for at in self._extensible(branch, candidates):
            if narrower := self._narrowed(branch, candidates, totals, at):
                self.extend(narrower)

    def _refuse_if_hopeless(self) -> None:
        """Forecasts the whole search's work from random walks down it (Knuth, 1975)."""
        random, left = np.random.default_rng(0), self.work_left
        top = self._hopeful(self.root)
        forecasts: list[float] = []
        while len(forecasts) < _WALKS and left - self.work_left < self.most_work / 50:
            branch, (candidates, totals), alike, work = self.root, top, 1.0, 0.0
            while choices := self._extensible(branch, candidates):
                at, before = choices[random.integers(len(choices))], self.work_left
                if not (narrower := self._narrowed(branch, candidates, totals, at)):
                    break
                branch, (candidates, totals) = narrower, self._hopeful(narrower)
                alike *= len(choices)
                work += alike * (before - self.work_left)
            forecasts.append(work)
        # A rare walk can make the mean, so it is the lower of two halves' that counts.
        halves = (forecasts[::2] or [0], forecasts[1::2] or [0])
        if min(map(np.mean, halves)) > _MARGIN * self.most_work:
            raise SearchTooLarge
        # The bar rises as the search goes on, so it is asked again each time the work has doubled.
        self.work_left, self.next_forecast = left, 2 * left - self.most_work

    def _hopeful(self, branch: _Branch) -> tuple[Indices, Floats]:
        """The candidates that could lead to a better slice, weakest first, with their totals."""
        rows, candidates, depth = branch.rows, branch.candidates, len(branch.path) + 1
        pivot, needed = self.objective.hurdle(self._bar(depth), depth)
        # No part of a slice does better against the hurdle than its rows above the pivot.
        head = slice(0, int(self.falling_highs.searchsorted(-pivot)))
        totals = self._totals(rows, candidates, head)
        surplus = totals[:, 1] - pivot * totals[:, 0]
        hopeful = np.flatnonzero(surplus > needed)
        if not len(hopeful):
            return hopeful, totals[hopeful]
        candidates, surplus = candidates[hopeful], surplus[hopeful]
        totals = totals[hopeful] + self._totals(rows, candidates, slice(head.stop, None))
        large = np.flatnonzero(totals[:, 0] >= self.min_support)
        large = large[np.argsort(surplus[large], kind="stable")]
        return candidates[large], totals[large]

    def _extensible(self, branch: _Branch, candidates: Indices) -> range:
        """Each is extended by stronger ones only, and the strongest go first to raise the bar."""
        return range(len(candidates) - 2 if len(branch.path) + 1 < self.max_depth else -1, -1, -1)

    def _narrowed(
        self, branch: _Branch, candidates: Indices, totals: Floats, at: int
    ) -> _Branch | None:
        # With r idle conditions, a slice has 2^r - 1 shorter twins that all rank above it.
        idle = branch.idle + int(totals[at, 0] == branch.size)
        chosen, others = int(candidates[at]), candidates[at + 1 :]
        others = others[self.column_of[others] != self.column_of[chosen]]
        if not len(others) or 2**idle > self.k:
            return None
        rows = branch.rows & self.bits[chosen]
        return _Branch((*branch.path, chosen), rows, others, totals[at, 0], idle)

    def _totals(self, rows: Words, candidates: Indices, words: slice) -> Floats:
        """For each candidate: its size, and bounds on its sum and on its sum of squares."""
        rows, weights = rows[words], self.weights[words]
        self.work_left -= len(candidates) * len(rows) + _WORK_OF_A_STEP
        if self.work_left < 0:
            raise SearchTooLarge
        totals = np.empty((len(candidates), weights.shape[1]))
        step = 1 + _WORDS_AT_ONCE // (len(rows) + 1)
        for start in range(0, len(candidates), step):
            shared = self.bits[candidates[start : start + step], words]
            shared &= rows
            counts = np.bitwise_count(shared).astype(np.float64)
            np.matmul(counts, weights, out=totals[start : start + step])
        return totals

    def _offer(self, path: tuple[int, ...], candidates: Indices, totals: Floats) -> None:
        depth = len(path) + 1
        sizes, high_sums, low_sums, low_squares, high_squares = totals.T
        most = self.objective.score(sizes, high_sums, low_squares, depth)
        rivals = np.flatnonzero(most > self._bar(depth))
        if not len(rivals):
            return
        least = self.objective.score(sizes[rivals], low_sums[rivals], high_squares[rivals], depth)
        for at, certain in zip(rivals.tolist(), least.tolist(), strict=True):
            conditions = tuple(sorted((*path, int(candidates[at]))))
            self.contenders.append((-round(float(most[at]), _DIGITS), depth, conditions, False))
            if certain > 0:
                push = heapq.heappush if len(self.leaders) < self.k else heapq.heappushpop
                push(self.leaders, (certain, -depth))
        self.work_left -= len(rivals) * _WORK_OF_A_STEP // 10

    def _bar(self, depth: int) -> float:
        """What a slice of this depth or more must beat."""
        tie = 10.0**-_DIGITS
        if len(self.leaders) < self.k:
            return tie
        score = self.leaders[0][0]
        wins_ties = any(depth < -d for other, d in self.leaders if other < score + tie)
        return max(tie, score - tie if wins_ties else score + tie)

    def finalists(self) -> Iterator[Found]:
        heapq.heapify(self.contenders)
        exact: dict[tuple[int, ...], float] = {}
        for _ in range(self.k):
            while self.contenders and not self.contenders[0][3]:
                _, depth, path, _ = heapq.heappop(self.contenders)
                inside = self.values.compress(rows_of(self.columns, self._named(path)))
                score = exact[path] = float(self.objective.score(*totals_of(inside), depth)[0])
                if score > 10.0**-_DIGITS:
                    heapq.heappush(self.contenders, (-round(score, _DIGITS), depth, path, True))
            if not self.contenders:
                return
            path = heapq.heappop(self.contenders)[2]
            yield Found(self._named(path), exact[path], rows_of(self.columns, self._named(path)))

    def _named(self, path: tuple[int, ...]) -> dict[str, Any]:
        pairs = (self.conditions[condition] for condition in path)
        return {self.columns[i].name: self.columns[i].values[code] for i, code in pairs}


def _layout(values: Floats) -> tuple[Indices, Floats, Floats]:
    """Each bit's row (one past the last for padding), and each word's highest and lowest value.

    A word ends early where the values leave a band, so that an outlier loosens no other row's
    bound. The width of a band limits their number to a few times the root of the number of rows.
    """
    order = np.argsort(values)[::-1]
    ordered = values[order]
    bands = np.floor(ordered * (4 / (np.abs(values).mean() or math.inf)))
    edges = np.concatenate([[0], np.flatnonzero(bands[1:] != bands[:-1]) + 1, [len(values)]])
    starts = np.concatenate([np.arange(a, b, 64) for a, b in pairwise(edges)])
    ends = np.append(starts[1:], len(values))
    slots = np.full((len(starts), 64), len(values))
    slots[np.arange(64) < (ends - starts)[:, None]] = order
    return slots.ravel(), ordered[starts], ordered[ends - 1]
