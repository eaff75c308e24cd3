"""The rows on one side of a comparison, read a column at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.data.table import Table
from mlci.parts import frames
from mlci.parts.columns import Streamed, Values, every_in_order, is_sorted
from mlci.parts.frames import Parts
from mlci.stats.dependence import design_effect
from mlci.stats.watching import Floats

T = TypeVar("T")
U = TypeVar("U")

SAMPLE = 16_384
_WORTH_THREADS = 100_000
_PARTS_HELD = 10
"""A column of numbers from so many parts takes less memory than one whole part may."""


class Rows:
    def __init__(self, table: Table, frame: pl.DataFrame | None = None) -> None:
        """`frame` is the table's, where that has been collected."""
        self.table, self.height = table, table.height
        if frame is None and table.height < _WORTH_THREADS:
            frame = table.collect(table.frame)
        self._frame = frame
        self._parts = Parts.of(table.frame) if table.height > frames.PART_ROWS else None
        self._streamed: dict[str, Streamed] = {}

    def __getitem__(self, name: str) -> pl.Series:
        """An absent column is one without values."""
        if name not in self.table.schema:
            return pl.Series(name, dtype=pl.Null).clear(self.height)
        self.table.require([name])
        if self._frame is not None:
            return self._frame.get_column(name)
        query = self.table.frame.select(pl.nth(self._places[name]))
        return query.collect(engine="in-memory" if self.table.in_memory else "auto").to_series()

    def values(self, name: str) -> Values:
        """The column, or for a large table what stands for it."""
        is_numeric = name in self.table.schema and self.table.schema[name].is_numeric()
        if self._parts is None or (is_numeric and self._holds_numbers):
            return self[name]
        if name not in self._streamed:
            self._streamed[name] = Streamed.of(self._parts, self._read(name), self._spaced)
        return self._streamed[name]

    @cached_property
    def _holds_numbers(self) -> bool:
        """They are then sorted once, and not for each question. Text could be of any size."""
        assert self._parts is not None
        is_local = self._parts.pool.local() is self._parts.pool
        return is_local and self.height <= _PARTS_HELD * frames.PART_ROWS

    def _read(self, name: str) -> pl.Expr:
        if name not in self.table.schema:
            return pl.repeat(None, pl.len()).alias(name)
        self.table.require([name])
        return pl.selectors.by_name(name).as_expr()

    def _unsampled(self, name: str | None) -> Values | None:
        """A column that has a value, before it is known which rows to sample."""
        if name not in self.table.schema:
            return None
        if self._parts is None:
            found: Values = self[str(name)]
        else:
            found = Streamed.of(self._parts, self._read(str(name)), np.zeros(0, np.intp))
        return found if found.null_count() < self.height else None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.table.frame.collect_schema())}

    def has(self, name: str | None) -> bool:
        """Whether there is such a column, with a value."""
        return name in self.table.schema and self.values(str(name)).null_count() < self.height

    @cached_property
    def order(self) -> NDArray[np.intp] | None:
        """The rows' positions in time order, or None if that is how they stand."""
        return self._in_order(1)

    def in_time_order(self) -> NDArray[np.intp]:
        return np.arange(self.height) if self.order is None else self.order

    def _in_order(self, step: int) -> NDArray[np.intp] | None:
        roles = self.table.roles
        if (times := self._unsampled(roles.time)) is not None:
            if is_sorted(times):
                return None
            if isinstance(times, Streamed) and step > 1:
                return every_in_order(times.parts, self._read(times.name), step)
            times = times if isinstance(times, pl.Series) else self[times.name]
            return times.arg_sort().to_numpy().astype(np.intp)[::step]
        labels = self._unsampled(roles.label)
        if labels is not None and (is_sorted(labels) or is_sorted(labels, descending=True)):
            return np.random.default_rng(0).permutation(self.height)[::step].copy()  # not time
        return None

    @cached_property
    def _spaced(self) -> NDArray[np.intp]:
        step = -(-self.height // SAMPLE)
        order = self._in_order(step)
        return np.arange(0, self.height, step) if order is None else order

    def spaced(self, column: Values) -> pl.Series:
        """Evenly spaced values, in time order."""
        if isinstance(column, Streamed):
            return column.sample
        is_whole = self.height <= SAMPLE and self.order is None
        return column if is_whole else column.gather(self._spaced_at)

    @cached_property
    def _spaced_at(self) -> pl.Series:
        return pl.Series(self._spaced, dtype=pl.get_index_type())

    def each(self, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        if self.height < _WORTH_THREADS or self._parts:
            return [work(item) for item in items]
        self._spaced  # noqa: B018  (found once, and not by each thread)
        with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
            return list(pool.map(work, items))


def effect_of(sample: Floats, count: int) -> float:
    """The design effect of `count` values, from an evenly spaced sample of them."""
    effect = design_effect(sample)
    return effect * count / len(sample) if effect > 1 else 1.0


def floats(column: pl.Series) -> Floats:
    """With NaN for what is missing."""
    return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()
