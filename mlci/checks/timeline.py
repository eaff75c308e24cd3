"""Each entity's rows in time order, whatever order the table holds them in."""

import math
import numbers
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.checks.inspector import Within
from mlci.data.table import Table
from mlci.data.values import NOTHING, NUMBER, kind_of_type
from mlci.errors import DataError, DeclarationError

Array = NDArray[Any]
_TICKS_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def declared_span(within: Any, name: str = "within") -> Within:
    if isinstance(within, np.timedelta64):
        within = within.astype("m8[us]").item()
    if isinstance(within, timedelta) and within > timedelta(0):
        return within
    is_number = isinstance(within, numbers.Real) and not isinstance(within, bool)
    if is_number and 0 < within < math.inf:
        return int(within) if within == int(within) else float(within)
    raise DeclarationError(f"{name}= takes a number or a timedelta above 0, not {within!r}")


def ticks(table: Table) -> pl.Expr:
    """The time column as plain numbers."""
    name = table.roles.time
    if name is None:
        raise DataError("this check needs the rows' times: name their column with Data(time=...)")
    kind, dtype = table.kind(name), table.schema[name]
    if dtype.is_integer() or dtype.is_temporal():
        return pl.col(name).to_physical().cast(pl.Int64)
    if kind not in (NUMBER, NOTHING):
        raise DataError(f"the time column {name!r} holds {kind}, not numbers, dates or times")
    value = pl.col(name).cast(pl.Float64)
    return pl.when(value.is_finite()).then(value)


def from_ticks(values: pl.Series, table: Table) -> pl.Series:
    """In the time column's own type."""
    dtype = table.schema.get(table.roles.time or "", pl.Null())
    if dtype == pl.Null:
        return pl.Series([None] * len(values))
    return (values.cast(pl.Int32) if dtype == pl.Date else values).cast(dtype)


def span(within: Within, table: Table) -> float:
    """A `duration`, with the `rounding` of any two of the table's times."""
    exact, dtype = duration(within, table), table.schema[str(table.roles.time)]
    if not _is_rounded(dtype):
        return exact
    largest = table.frame.select(ticks(table).abs().max()).collect().item() or 0
    return exact + float(rounding(np.array(largest), exact, table))


def rounding(times: Array, length: float, table: Table) -> Array | int:
    """How far off the end of a `duration` at these times may be: 0.4 - 0.1 is more than 0.3."""
    dtype = table.schema[str(table.roles.time)]
    if not _is_rounded(dtype):
        return 0
    share = 2.5e-7 if dtype == pl.Float32 else 5e-16
    return np.asarray(np.minimum((np.abs(times) + length) * share, length / 1000))


def _is_rounded(dtype: pl.DataType) -> bool:
    return dtype.is_float() or dtype.is_decimal()


def duration(within: Within, table: Table) -> float:
    """A length of time in `ticks`."""
    ticks(table)
    name = str(table.roles.time)
    dtype = table.schema[name]
    if not isinstance(within, timedelta):
        if dtype.is_temporal() and dtype != pl.Date and 0 < within < math.inf:
            raise DataError(
                f"the time column {name!r} holds {kind_of_type(dtype)}, so a length of time is a "
                f"timedelta, such as timedelta(seconds={within})"
            )
        return within
    if dtype == pl.Date:
        return within / timedelta(days=1)
    if not dtype.is_temporal() and table.kind(name) != NOTHING:
        raise DataError(
            f"the time column {name!r} holds numbers, so a length of time is a number in the same "
            "units, not a timedelta"
        )
    each_second = _TICKS_A_SECOND[getattr(dtype, "time_unit", "ns")]
    return within // timedelta(microseconds=1) * each_second // 10**6


def codes(values: pl.Series) -> Array:
    """Small whole numbers that are equal where the values are. None may be missing."""
    if values.dtype == pl.String:
        values = values.cast(pl.Categorical(pl.Categories.random()))
    values = values.to_physical()
    if values.dtype == pl.Boolean:
        values = values.cast(pl.UInt8)
    if values.is_empty():
        return np.zeros(0, np.uint32)
    if values.dtype.is_integer():
        low, high = values.to_frame("v").select(low=pl.min("v"), high=pl.max("v")).row(0)
        if high - low < 4 * len(values) + 256:
            wide = values.cast(pl.Int32) if abs(low) < 2**16 and high < 2**16 else values
            return np.asarray((wide - low).cast(pl.UInt32))
    distinct = values.unique()
    return values.replace_strict(distinct, np.arange(len(distinct), dtype=np.uint32)).to_numpy()


def changes(values: Array) -> Array:
    """True on the first value, and on each that differs from the one before it."""
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


@dataclass(frozen=True)
class Timeline:
    """Rows that lack an entity, a time or a value are left out."""

    positions: Array
    """Where each row stands in the table. Rows that are tied in time come in no set order."""
    time: Array
    first: Array
    """True on each entity's first row."""

    @classmethod
    def of(cls, table: Table, values: pl.Series | None = None) -> "Timeline":
        entity = table.roles.entity
        keys = {"time": ticks(table)} | ({"entity": table.column(entity)} if entity else {})
        rows = table.frame.select(**keys).collect(engine="in-memory")
        needed = [*rows, *([] if values is None else [values])]
        kept = None
        if any(column.has_nulls() for column in needed):
            present = pl.select(pl.all_horizontal(c.is_not_null() for c in needed)).to_series()
            rows, kept = rows.filter(present), present.arg_true().to_numpy()
        entities = codes(rows["entity"]) if entity else np.zeros(rows.height, np.uint32)
        order, first, time = _sorted(entities, rows["time"].to_numpy())
        return cls(order if kept is None else kept[order], time, first)

    @cached_property
    def moments(self) -> Array:
        """True on the first of the rows that share an entity and a time."""
        return np.asarray(self.first | changes(self.time))

    def steps(self) -> tuple[Array, Array]:
        """The rows whose entity has an earlier time, and for each the last row of that time."""
        opens = np.maximum.accumulate(np.arange(len(self.time)) * self.moments)
        rows = np.flatnonzero(~self.first[opens])
        return rows, opens[rows] - 1

    def along(self, values: pl.Series) -> Array:
        """A column's `codes`, in this order."""
        if values.has_nulls():
            return codes(values.gather(self.positions))
        return np.asarray(codes(values)[self.positions])

    def severity(self, height: int, rows: Array, severities: Array | float) -> pl.Series:
        """In the table's order, from the severities of the rows here that fire."""
        found = np.zeros(height)
        if len(self.positions) < height:
            found[:] = np.nan
            found[self.positions] = 0
        found[self.positions[rows]] = severities
        return pl.Series(found, nan_to_null=len(self.positions) < height)


def _sorted(entity: Array, time: Array) -> tuple[Array, Array, Array]:
    """The order by entity and time, each entity's first row in it, and the times in it."""
    count, first = len(time), changes(entity)
    in_time = (first[1:] | (time[1:] >= time[:-1])).all()
    if in_time and np.bincount(entity[first]).max(initial=0) <= 1:
        return np.arange(count), first, time
    # Sorting plain integers is several times faster than sorting by two keys. So each holds an
    # entity, as much of the time as fits, and the row's position.
    position_bits = (count - 1).bit_length()
    time_bits = min(63 - position_bits - int(entity.max()).bit_length(), 50)
    earliest = time.min()
    scale = (2**time_bits - 1) / max(float(time.max()) - float(earliest), 1e-200)
    keys = ((time - earliest) * scale).astype(np.int64)
    keys |= np.left_shift(entity, time_bits, dtype=np.int64)
    keys <<= position_bits
    keys |= np.arange(count)
    keys.sort()
    order = keys & ((1 << position_bits) - 1)
    keys >>= position_bits
    time, first = time[order], changes(keys >> time_bits)
    unsettled = (time[1:] < time[:-1]) & ~first[1:]
    if unsettled.any():  # times too close for those bits to tell apart
        group = np.cumsum(changes(keys))
        again = np.flatnonzero(np.isin(group, group[1:][unsettled], kind="table"))
        settled = again[np.lexsort((time[again], group[again]))]
        order[again], time[again] = order[settled], time[settled]
    return order, first, time


def ranges(starts: Array, lengths: Array) -> Array:
    """Several ranges of whole numbers, one after another."""
    offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return np.asarray(offsets + np.arange(len(offsets)))
