"""One column of a table in parts, which answers what a Series would without being held whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from mlci.parts.frames import Parts, Span
from mlci.parts.keyed import split

T = TypeVar("T")
Floats = NDArray[np.float64]
Positions = NDArray[np.intp]
Read = Callable[[pl.LazyFrame, Span], pl.Series]

_SAMPLED = 200


@dataclass(frozen=True)
class Streamed:
    parts: Parts
    read: Read
    height: int
    sample: pl.Series
    """Its values at some positions that were chosen beforehand."""
    missing: int

    @classmethod
    def of(cls, parts: Parts, column: pl.Expr, positions: Positions) -> "Streamed":
        read, rising = partial(_read, column), np.sort(positions)

        def survey(frame: pl.LazyFrame, span: Span) -> tuple[pl.Series, int]:
            values = read(frame, span)
            return values.gather(rising[span.of(rising)] - span.start), values.null_count()

        samples, missing = zip(*parts.map(survey), strict=True)
        sample = pl.concat(samples).gather(rising.searchsorted(positions))
        return cls(parts, read, parts.height, sample, sum(missing))

    @property
    def name(self) -> str:
        return self.sample.name

    @property
    def dtype(self) -> pl.DataType:
        return self.sample.dtype

    def __len__(self) -> int:
        return self.height

    def null_count(self) -> int:
        return self.missing

    def __getitem__(self, rows: slice) -> "Streamed":
        """Of the answer, only `pieces` may be asked."""
        (start, stop, _), read = rows.indices(self.height), self.read

        def within(frame: pl.LazyFrame, span: Span) -> pl.Series:
            first, last = (min(max(at - span.start, 0), span.height) for at in (start, stop))
            return read(frame.slice(first, last - first), Span(span.start + first, last - first))

        return replace(self, read=within, height=stop - start)


Values = pl.Series | Streamed
V = TypeVar("V", bound=Values)


def pieces(column: Values, work: Callable[[pl.Series], T]) -> Iterator[T]:
    """The answer on each part of a column. A Series is one part."""
    if isinstance(column, pl.Series):
        return iter([work(column)])
    read = column.read
    return column.parts.map(lambda frame, span: work(read(frame, span)))


def changed(column: V, change: Callable[[pl.Series], pl.Series]) -> V:
    """`change` works on each value by itself. The same values stay missing, or all do."""
    if not isinstance(column, Streamed):
        return cast(V, change(cast(pl.Series, column)))
    read, sample = column.read, change(column.sample)
    missing = column.height if sample.dtype == pl.Null else column.missing
    return replace(column, read=lambda *part: change(read(*part)), sample=sample, missing=missing)


def is_sorted(column: Values, *, descending: bool = False) -> bool:
    if isinstance(column, pl.Series):
        return column.is_sorted(descending=descending)
    ends = []
    for rises, own in pieces(column, lambda v: (v.is_sorted(descending=descending), v[[0, -1]])):
        if not rises:
            return False
        ends.append(own)
    return pl.concat(ends).is_sorted(descending=descending)


def ordered(column: Values) -> "Floats | Ordered":
    """The numbers that are not missing, from the lowest."""
    if isinstance(column, Streamed):
        return Ordered(column, 0, len(column) - column.null_count())
    # NumPy's sort is the quicker, and leaves the missing values last.
    narrow = column.dtype == pl.Float32
    values = (column if narrow else column.cast(pl.Float64)).to_numpy(writable=True)
    values.sort()
    return values[: len(column) - column.null_count()].astype(np.float64, copy=False)


@dataclass(frozen=True)
class Ordered:
    """Stands for a sorted array. Each question is one pass, which sorts each part by itself."""

    column: Streamed
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def searchsorted(self, values: ArrayLike, side: Literal["left", "right"] = "left") -> Positions:
        below = sum(self._each(lambda own: own.searchsorted(values, side)))
        return np.asarray(np.clip(below, self.start, self.stop) - self.start)

    def __getitem__(self, ranks: Any) -> Any:
        """A slice, or the values at a few ranks."""
        if isinstance(ranks, slice):
            start, stop, _ = ranks.indices(len(self))
            return Ordered(self.column, self.start + start, self.start + stop)
        marks, below, up_to = self._marks
        ranks = ranks + self.start
        at = up_to.searchsorted(ranks, "right")  # each is this mark, or lies just under it
        under = ranks < below[at]
        gaps = np.unique(at[under])
        lows, highs = marks[gaps - 1], marks[gaps]

        def in_gaps(own: Floats) -> Floats:
            ends = zip(own.searchsorted(lows, "right"), own.searchsorted(highs), strict=True)
            return np.concatenate([own[:0], *(own[first:last] for first, last in ends)])

        found, between = marks[at], np.sort(np.concatenate([*self._each(in_gaps)]))
        found[under] = between[(between.searchsorted(found) - (below[at] - ranks))[under]]
        return found

    @cached_property
    def _marks(self) -> tuple[Floats, Positions, Positions]:
        """Some values, with the least and the greatest, and how many lie below and up to each."""
        drawn = self._each(lambda own: np.append(own[:: len(own) // _SAMPLED + 1], own[-1:]))
        marks = np.unique(np.concatenate([*drawn]))
        below, up_to = sum(
            self._each(lambda own: np.array([own.searchsorted(marks, s) for s in _SIDES])),
            np.zeros((2, 1), np.intp),
        )
        return marks, below, up_to

    def _each(self, work: Callable[[Any], T]) -> Iterator[T]:
        return pieces(self.column, lambda values: work(ordered(values)))


_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def cuts(parts: Parts, key: pl.Expr, count: int) -> pl.Series:
    """Values that cut a key's range into about `count` partitions of as many rows."""
    step = max(1, parts.height // (count * _SAMPLED))

    def sample(frame: pl.LazyFrame, _: Span) -> pl.Series:
        drawn = frame.with_row_index("__at").filter(pl.col("__at").hash(seed=0) % step == 0)
        return drawn.select(key).collect().to_series()

    values = pl.concat(parts.map(sample)).drop_nulls().sort()
    stride = len(values) // count + 1
    return values.gather_every(stride, stride).unique(maintain_order=True)


def every_in_order(parts: Parts, key: pl.Expr, step: int) -> Positions:
    """`arg_sort()[::step]`."""
    ends = cuts(parts, key, len(parts.each))

    def spread(frame: pl.LazyFrame, span: Span) -> list[pl.DataFrame]:
        rows = frame.select(key=key).with_row_index("at", span.start).collect()
        return split(rows, ends.search_sorted(rows["key"]), len(ends) + 1)

    def picked(start: int, held: list[pl.DataFrame]) -> Positions:
        rows = pl.concat(held).sort("key", maintain_order=True)
        return rows["at"].to_numpy()[-start % step :: step].astype(np.intp)

    partitions = parts.shuffle(spread, len(ends) + 1)
    heights = parts.pool.map(lambda _, held: sum(map(len, held)), enumerate(partitions))
    starts = np.cumsum([0, *heights]).tolist()
    return np.concatenate([*parts.pool.map(picked, zip(starts, partitions, strict=False))])


def _read(column: pl.Expr, frame: pl.LazyFrame, _: Span) -> pl.Series:
    return frame.select(column).collect().to_series()
