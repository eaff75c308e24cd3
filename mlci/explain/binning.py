"""Turns each column into a few values that a condition can name: numbers into round ranges."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.data.values import TEXT, kind_of_type, python_values
from mlci.explain.conditions import Conditions, Range

BINS = 10
_ROWS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Binned:
    name: str
    values: Sequence[Any]
    """Those that enough rows have. Each is a value, a Range, or None for missing."""
    spans: Sequence[Range | None]
    """For each of them that has a place in an order, the range that it stands for."""
    codes: NDArray[Any]
    """Each row's place in `values`, or `len(values)` for a rarer one."""

    def codes_of(self, wanted: Any) -> list[int]:
        """A value's, or those of the neighbours that make up a range."""
        if not isinstance(wanted, Range):
            return [self.values.index(wanted)]
        return [i for i, span in enumerate(self.spans) if span and wanted.covers(span)]


def can_bin(dtype: pl.DataType) -> bool:
    is_plain = dtype in (pl.Boolean, pl.Null) or kind_of_type(dtype) == TEXT
    return is_plain or dtype.is_numeric() or dtype.is_temporal()


def binned_columns(table: pl.DataFrame, min_rows: int, bins: int = BINS) -> list[Binned]:
    if table.height < _ROWS_WORTH_THREADS:
        return [binned(column, min_rows, bins) for column in table]
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return list(threads.map(lambda column: binned(column, min_rows, bins), table))


def binned(column: pl.Series, min_rows: int, bins: int = BINS) -> Binned:
    """NaN must have become null."""
    name, column = column.name, column.alias("value")
    if kind_of_type(column.dtype) == TEXT:
        values, codes = _of_text(column, min_rows)
        spans: list[Range | None] = [None] * len(values)
    else:
        values, spans, codes = _of_ordered(column, bins)
    if column.has_nulls():
        codes[column.is_null().to_numpy()] = len(values)
    values, spans = [*values, None], [*spans, None]
    kept = np.flatnonzero(np.bincount(codes, minlength=len(values))[: len(values)] >= min_rows)
    renumbered = np.full(len(values) + 1, len(kept), np.min_scalar_type(len(kept)))
    renumbered[kept] = np.arange(len(kept))
    return Binned(name, [values[i] for i in kept], [spans[i] for i in kept], renumbered.take(codes))


def rows_of(columns: Sequence[Binned], conditions: Conditions) -> NDArray[np.bool_]:
    rows = np.ones(len(columns[0].codes), bool)
    for column in columns:
        if column.name in conditions:
            codes = column.codes_of(conditions[column.name])
            rows &= (column.codes >= codes[0]) & (column.codes <= codes[-1])
    return rows


def conjunction_counts(columns: Sequence[Binned], depth: int) -> list[float]:
    """How many conjunctions there are of 0, 1, ... `depth` conditions."""
    counts = [1.0] + [0.0] * depth
    for column in columns:
        for length in range(depth, 0, -1):
            counts[length] += counts[length - 1] * len(column.values)
    return counts


def _of_text(column: pl.Series, min_rows: int) -> tuple[list[Any], NDArray[Any]]:
    text = column.cast(pl.String)
    counts = text.drop_nulls().value_counts()
    values = counts.filter(pl.col("count") >= min_rows)["value"].sort()
    codes = text.cast(pl.Enum(values), strict=False).to_physical().cast(pl.UInt32)
    return values.to_list(), codes.fill_null(len(values) + 1).to_numpy(writable=True)


def _of_ordered(column: pl.Series, bins: int) -> tuple[list[Any], list[Any], NDArray[Any]]:
    if column.null_count() == len(column):
        return [], [], np.zeros(len(column), np.uint8)
    if column.dtype.is_decimal() or column.dtype in (pl.Int128, pl.UInt128, pl.Float16):
        column = column.cast(pl.Float64)
    physical = column.to_physical()
    ordered = np.sort(physical.drop_nulls().to_numpy())
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]

    def shown(numbers: Any) -> list[Any]:
        return python_values(pl.Series(numbers).cast(column.dtype))

    edges = distinct[1:]
    if len(distinct) > bins:
        cuts = _cuts(ordered, distinct, bins, is_round=column.dtype.is_numeric())
        edges = np.unique(np.array(cuts, ordered.dtype))
    spans = [Range(*ends) for ends in pairwise([None, *shown(edges), None])]
    starts = np.append(0, np.searchsorted(distinct, edges))
    alone = np.diff(starts, append=len(distinct)) == 1
    lowest = shown(distinct[starts])
    values = [lowest[i] if alone[i] else span for i, span in enumerate(spans)]
    numbers = physical.fill_null(strategy="zero").to_numpy()
    codes = np.zeros(len(column), np.min_scalar_type(len(values)))
    for edge in edges:
        codes += numbers >= edge
    return values, spans, codes


def _cuts(ordered: NDArray[Any], distinct: NDArray[Any], bins: int, *, is_round: bool) -> list[Any]:
    """Near the quantiles. A value that fills a whole stretch of them gets a bin of its own."""
    stretches = []
    for step in range(1, bins):
        low, high = (ordered[int((step + side) / bins * len(ordered))] for side in (-0.3, 0.3))
        if low < high:
            stretches.append((low, high))
        else:
            at = int(np.searchsorted(distinct, low))
            stretches += pairwise(distinct[max(at - 1, 0) : at + 2])
    return [_roundest(low.item(), high.item()) if is_round else high for low, high in stretches]


def _roundest(low: Any, high: Any) -> Any:
    """The number with the fewest digits above `low` and up to `high`."""
    if not math.isfinite(high - low):
        return high
    if low < 0 <= high:
        return 0
    middle = low + (high - low) // 2 if isinstance(low, int) else low + (high - low) / 2
    coarsest = -math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(coarsest, coarsest + 17):
        step = 10**-digits
        for times in (1, 2):  # a multiple of ten before a multiple of five
            near = round(middle * times, digits)
            for scaled in (near, near + step):
                number = scaled // times if isinstance(low, int) else round(scaled, digits) / times
                if low < number <= high:
                    return number
    return high
