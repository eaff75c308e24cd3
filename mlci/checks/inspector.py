"""What an assertion finds on each row of any table: a severity, and perhaps a correction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Generic, Literal, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from mlci.checks import expressions
from mlci.checks.apart import HowApart, fired, severities, usable, within
from mlci.data.table import Table
from mlci.data.values import NOTHING, kind_of_type
from mlci.errors import DataError
from mlci.models.changing import rows_at
from mlci.parts.frames import is_by_row

T = TypeVar("T")
Within = float | timedelta


@dataclass(frozen=True)
class Reach:
    """The rows on which one row's severity depends: what a stream must hold to find the same."""

    over: Literal["row", "entity", "table"] = "row"
    back: Within = 0
    """In an entity's time, ends included. `timeline.span` turns it into `timeline.ticks`."""
    ahead: Within = 0
    moments: int = 0
    """How many of the entity's earlier times are needed as well, however long ago they were."""


WHOLE_ENTITY = Reach("entity", math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Inspector:
    severity: Callable[[Table], pl.Series]
    """A float for each row: 0 where it does not fire, and null where the row is left out."""
    reach: Callable[[Table], Reach]
    targets: tuple[str, ...] = ()
    """The columns that it can correct."""
    corrections: Callable[[Table, str], pl.DataFrame] | None = None
    """For one target: the `position` of a row that fires, `proposed`, and `confidence`."""
    apart: HowApart | None = field(default=None, kw_only=True)
    """Lets a table that is too large for memory be judged in partitions."""

    @classmethod
    def of_expression(cls, fires: Callable[[Table], pl.Expr]) -> "Inspector":
        def severity(table: Table) -> pl.Series:
            return evaluated(table, fires(table).cast(pl.Float64))

        def reach(table: Table) -> Reach:
            return Reach("row" if is_by_row(fires(table), table.schema) else "table")

        return cls(per_table(severity), reach)

    def fired(self, table: Table) -> pl.Series:
        apart = usable(self.apart, table)
        return fired(table, apart, self.severity) if apart else self.severity(table) > 0

    def severities(self, table: Table) -> pl.Series:
        """As `severity`, without holding more of a large table than that."""
        apart = usable(self.apart, table)
        return severities(table, apart, self.severity) if apart else self.severity(table)

    def corrected(self, table: Table, target: str, min_confidence: float = 0.5) -> pl.Series:
        """One of its targets, with the corrections made."""
        assert self.corrections is not None
        made = self.corrections(table, target).filter(pl.col("confidence") >= min_confidence)
        return replaced(evaluated(table, table.column(target)), made["position"], made["proposed"])

    def where(self, condition: pl.Expr, scope: "Callable[[Table], Scope]") -> "Inspector":
        def severity(table: Table) -> pl.Series:
            part = scope(table)
            return spread(self.severity(part.table), part.positions, table.height)

        def corrections(table: Table, target: str) -> pl.DataFrame:
            assert self.corrections is not None
            part = scope(table)
            found = self.corrections(part.table, target)
            return found.with_columns(position=part.positions.gather(found["position"]))

        corrects, apart = self.corrections and corrections, within(self.apart, condition)
        return replace(self, severity=severity, corrections=corrects, apart=apart)

    def scope(self, table: Table, condition: pl.Expr) -> "Scope":
        inside = evaluated(table, expressions.condition(condition, table)).fill_null(False)
        # From a copy, since `per_table` never frees a table that its answer refers to.
        return Scope(rows_at(replace(table), inside.arg_true().to_numpy()), inside.arg_true())


@dataclass(frozen=True)
class Scope:
    table: Table
    positions: pl.Series
    """Where each of its rows stands in the whole table."""


class per_table(Generic[T]):
    """Remembers an answer for as long as its table lives."""

    def __init__(self, work: Callable[[Table], T]) -> None:
        self._work = work
        self._known: WeakKeyDictionary[Table, T] = WeakKeyDictionary()

    def __call__(self, table: Table) -> T:
        if table not in self._known:
            self._known[table] = self._work(table)
        return self._known[table]

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the work without the answers."""
        return per_table, (None,), {"_work": self._work}


def evaluated(table: Table, expression: pl.Expr) -> pl.Series:
    """A value for each row, also where the expression is a constant."""
    values = table.frame.with_columns(__value=expression).select("__value")
    return values.collect(engine="in-memory").to_series().alias("")


def spread(values: Any, positions: Any, height: int) -> pl.Series:
    """Severities in the table's order, and null on the rows that have none."""
    whole = np.full(height, np.nan)
    whole[np.asarray(positions)] = np.asarray(values)
    return pl.Series(whole, nan_to_null=True)


def replaced(values: pl.Series, positions: pl.Series, new: pl.Series) -> pl.Series:
    """The type widens where it must, so that a correction of 2.5 does not become 2."""
    source = np.arange(len(values))
    source[positions.to_numpy()] = len(values) + np.arange(len(new))
    both = [values.alias("").to_frame(), fitted(new, values.dtype).alias("").to_frame()]
    return pl.concat(both, how="vertical_relaxed").to_series().gather(source).alias(values.name)


def fitted(proposed: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Corrections in their column's type, if that holds them."""
    kinds = kind_of_type(proposed.dtype), kind_of_type(dtype)
    if proposed.null_count() == len(proposed):
        return pl.Series(proposed.name, [None] * len(proposed), dtype)
    if kinds[0] != kinds[1] and NOTHING not in kinds:
        raise DataError(f"a correction holds {kinds[0]}, and its column holds {kinds[1]}")
    cast = proposed.cast(dtype, strict=False)
    intact = dtype.is_float() or cast.cast(proposed.dtype, strict=False).equals(proposed)
    return cast if intact else proposed
