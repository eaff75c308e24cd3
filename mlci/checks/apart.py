"""Severities on a table in parts, from rows that are brought together by their keys."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mlci.checks.expressions import columns_of
from mlci.data.splitting import tables_like
from mlci.data.table import Table
from mlci.engine.tally import POSITION
from mlci.parts.frames import Parts, Span, is_by_row
from mlci.parts.keyed import hashed, partitions_for, split

Severity = Callable[[Table], pl.Series]
_LEFT_OUT, _HOLDS, _FIRES = 0, 1, 2


@dataclass(frozen=True)
class Apart:
    """Says that rows can be judged apart from all rows but those with the same keys."""

    keys: Sequence[str]
    """Without any, each row stands alone."""
    columns: Sequence[str] | None
    """What is read besides the keys. None is everything, also as pandas holds it."""
    skip_missing: bool = True
    """A row with a missing key is left out."""

    def where(self, condition: pl.Expr, table: Table) -> "Apart | None":
        if not is_by_row(condition, table.schema):
            return None
        if self.columns is None:
            return self
        return replace(self, columns=[*self.columns, *columns_of(condition)])


HowApart = Callable[[Table], Apart | None]


def within(how: HowApart | None, condition: pl.Expr) -> HowApart | None:
    return how and (lambda table: (apart := how(table)) and apart.where(condition, table))


def by_entity(*columns: str) -> HowApart:
    """For what looks at these columns along each entity's times."""

    def apart(table: Table) -> Apart | None:
        entity, time = table.roles.entity, table.roles.time
        return Apart([entity], [*columns, time]) if entity and time else None

    return apart


def usable(how: HowApart | None, table: Table) -> Apart | None:
    """None where the table is to be judged as a whole."""
    apart = how(table) if how and table.height and Parts.of(table.frame) else None
    # The whole table's message names all the columns that there are.
    return apart if apart and {*apart.keys, *(apart.columns or ())} <= {*table.schema} else None


def fired(table: Table, apart: Apart, severity: Severity) -> pl.Series:
    """Whether each row fires. That takes two bits a row, and a byte while it is put together."""
    state = np.full(table.height, _HOLDS, np.uint8)
    for found in _others_than_zero(table, apart, severity):
        fires = (found["severity"] > 0).cast(pl.UInt8) + _HOLDS
        state[found[POSITION].to_numpy()] = fires.fill_null(_LEFT_OUT).to_numpy()
    cell = pl.lit(pl.Series(state))
    return pl.select(pl.when(cell != _LEFT_OUT).then(cell == _FIRES)).to_series()


def severities(table: Table, apart: Apart, severity: Severity) -> pl.Series:
    whole = np.zeros(table.height)
    for found in _others_than_zero(table, apart, severity):
        whole[found[POSITION].to_numpy()] = found["severity"].to_numpy()
    return pl.Series(whole, nan_to_null=True)


def _others_than_zero(table: Table, apart: Apart, severity: Severity) -> Iterator[pl.DataFrame]:
    parts = Parts.of(table.frame)
    assert parts is not None
    read = table.schema if apart.columns is None else {*apart.keys, *apart.columns}
    names = pl.selectors.by_name(kept := [name for name in table.schema if name in read])
    table.require(kept)
    table_of = tables_like(table, for_pandas=apart.columns is None)
    # Severities take several times the memory of the columns that they come from.
    count = partitions_for(parts, 3 * len(kept))

    def numbered(frame: pl.LazyFrame, span: Span) -> pl.DataFrame:
        return frame.select(names).with_row_index(POSITION, span.start).collect()

    def spread(frame: pl.LazyFrame, span: Span) -> list[pl.DataFrame]:
        rows = numbered(frame, span)
        places = hashed(rows.select(pl.selectors.by_name(apart.keys)), count)
        if apart.skip_missing:  # they need not be together, and may be too many for that
            lacking = pl.any_horizontal(pl.selectors.by_name(apart.keys).is_null())
            anywhere = pl.when(lacking).then(pl.col(POSITION) % count).otherwise(pl.lit(places))
            places = rows.select(anywhere).to_series()
        return split(rows, places, count)

    def judged(rows: pl.DataFrame) -> pl.DataFrame:
        values = pl.Series(dtype=pl.Float64)
        if len(rows):
            values = severity(table_of(rows.drop(POSITION).lazy(), len(rows))).cast(pl.Float64)
        found = pl.DataFrame({POSITION: rows[POSITION], "severity": values})
        return found.filter(pl.col("severity").ne_missing(0))

    if not apart.keys:
        return parts.map(lambda frame, span: judged(numbered(frame, span)))
    jobs = [(None, pieces) for pieces in parts.shuffle(spread, count)]
    return parts.pool.map(lambda _, pieces: judged(pl.concat(pieces, rechunk=True)), jobs)
