"""The rows on one side of a comparison, read a column at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.data.table import Table
from mlci.stats.dependence import design_effect
from mlci.stats.watching import Floats

T = TypeVar("T")
U = TypeVar("U")

SAMPLE = 16_384
_WORTH_THREADS = 100_000


class Rows:
    def __init__(self, table: Table, frame: pl.DataFrame | None = None) -> None:
        """`frame` is the table's, where that has been collected."""
        self.table, self.height = table, table.height
        if frame is None and table.height < _WORTH_THREADS:
            frame = table.frame.collect()
        self._frame = frame

    def __getitem__(self, name: str) -> pl.Series:
        """An absent column is one without values."""
        if name not in self.table.schema:
            return pl.Series(name, dtype=pl.Null).clear(self.height)
        self.table.require([name])
        if self._frame is not None:
            return self._frame.get_column(name)
        return self.table.frame.select(pl.nth(self._places[name])).collect().to_series()

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.table.frame.collect_schema())}

    def has(self, name: str | None) -> bool:
        """Whether there is such a column, with a value."""
        return name in self.table.schema and self[str(name)].null_count() < self.height

    @cached_property
    def order(self) -> NDArray[np.intp] | None:
        """The rows' positions in time order, or None if that is how they stand."""
        roles = self.table.roles
        if self.has(roles.time):
            times = self[str(roles.time)]
            return None if times.is_sorted() else times.arg_sort().to_numpy().astype(np.intp)
        if self.has(roles.label):
            labels = self[str(roles.label)]
            if labels.is_sorted() or labels.is_sorted(descending=True):  # which is not time
                return np.random.default_rng(0).permutation(self.height)
        return None

    def spaced(self, column: pl.Series, most: int = SAMPLE) -> pl.Series:
        """Evenly spaced values, in time order."""
        step = -(-self.height // most)
        if self.order is not None:
            return column.gather(self.order[::step])
        return column if step <= 1 else column.gather(np.arange(0, self.height, step))

    def each(self, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        if self.height < _WORTH_THREADS:
            return [work(item) for item in items]
        self.order  # noqa: B018  (found once, and not by each thread)
        with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
            return list(pool.map(work, items))


def effect_of(sample: Floats, count: int) -> float:
    """The design effect of `count` values, from an evenly spaced sample of them."""
    effect = design_effect(sample)
    return effect * count / len(sample) if effect > 1 else 1.0


def floats(column: pl.Series) -> Floats:
    """With NaN for what is missing."""
    return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()
