"""`flicker`: an entity's prediction goes A, B, A within a short time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.certainty import certainty, values_of
from mlci.checks.inspector import Inspector, Reach, Within, per_table
from mlci.checks.smoothing import Votes
from mlci.checks.timeline import Array, Timeline, changes, declared_span, ranges, span
from mlci.data.table import Table
from mlci.models.names import PREDICTION


def flicker(*, within: Within, column: str = PREDICTION) -> Assertion:
    """Fires on the rows of B where an entity goes A, B, A, with at most `within` from A to A.

    The sooner A returns, the higher the severity. The correction is A.
    """
    within, column = declared_span(within), str(column)

    @per_table
    def find(table: Table) -> _Flickers:
        values = values_of(table, column)
        return _Flickers.of(Timeline.of(table, values), values, span(within, table))

    def severity(table: Table) -> pl.Series:
        return find(table).severity(table.height)

    def corrections(table: Table, _: str) -> pl.DataFrame:
        return find(table).corrections(certainty(table, column))

    reach = Reach("entity", within, within)
    return Assertion.inspecting(
        "flicker" if column == PREDICTION else f"flicker({column})",
        f"{column} must not change and change back within {within}",
        Inspector(severity, lambda _: reach, (column,), corrections),
        column,
    )


@dataclass(frozen=True)
class _Flickers:
    line: Timeline
    values: pl.Series
    classes: Array
    """The values' codes, along the timeline."""
    within: float
    rows: Array
    """Those that fire, by their place on the timeline."""
    before: Array
    """For each of them, a row that holds A."""
    lasted: Array

    @classmethod
    def of(cls, line: Timeline, values: pl.Series, within: float) -> "_Flickers":
        classes = line.along(values)
        find = _untied if line.moments.all() else _tied
        rows, before, after = find(line, classes)
        lasted = line.time[after] - line.time[before]
        soon = lasted <= within
        return cls(line, values, classes, within, rows[soon], before[soon], lasted[soon])

    def severity(self, height: int) -> pl.Series:
        return self.line.severity(height, self.rows, 2 - self.lasted / self.within)

    def corrections(self, certain: Array | None) -> pl.DataFrame:
        positions = self.line.positions
        votes = Votes(self.line, self.classes, certain, self.within)
        return pl.DataFrame(
            {
                "position": pl.Series(positions[self.rows], dtype=pl.UInt32),
                "proposed": self.values.gather(positions[self.before]),
                "confidence": votes.chance(self.rows, self.before),
            }
        )


def _untied(line: Timeline, classes: Array) -> tuple[Array, Array, Array]:
    """The rows of each run between two runs of one value, and the nearest row of those two."""
    starts = np.flatnonzero(line.first | changes(classes))
    value, follows = classes[starts], ~line.first[starts]
    runs = np.flatnonzero((value[:-2] == value[2:]) & follows[1:-1] & follows[2:]) + 1
    start, end = starts[runs], starts[runs + 1]
    lengths = end - start
    return ranges(start, lengths), np.repeat(start - 1, lengths), np.repeat(end, lengths)


def _tied(line: Timeline, classes: Array) -> tuple[Array, Array, Array]:
    """The same, where one time may hold several values, of which none comes first.

    A row looks each way for the nearest time that holds another value than its own. If that
    time holds two others, it is not clear what A is, and the row does not fire.
    """
    starts = np.flatnonzero(line.moments)
    moment = np.cumsum(line.moments) - 1
    low, high = np.minimum.reduceat(classes, starts), np.maximum.reduceat(classes, starts)
    is_low, is_high = classes == low[moment], classes == high[moment]
    crowded = np.logical_or.reduceat(~is_low & ~is_high, starts)
    low_row, high_row = starts.copy(), starts.copy()
    low_row[moment[is_low]], high_row[moment[is_high]] = is_low.nonzero()[0], is_high.nonzero()[0]
    entity = np.cumsum(line.first[starts])
    edges = np.flatnonzero(changes(low) | changes(high) | changes(entity) | (low != high))
    run = np.repeat(np.arange(len(edges)), np.diff(edges, append=len(starts)))

    def other(step: int, beyond: Array) -> tuple[Array, Array]:
        near = np.clip(moment + step, 0, len(starts) - 1)
        same = (low[near] == classes) & (high[near] == classes)
        wanted = np.where(same, beyond[run[near]], moment + step)
        at = np.clip(wanted, 0, len(starts) - 1)
        clear = (low[at] == high[at]) | (low[at] == classes) | (high[at] == classes)
        found = (at == wanted) & (entity[at] == entity[moment]) & clear & ~crowded[at]
        return np.where(low[at] == classes, high_row[at], low_row[at]), found

    before, has_before = other(-1, edges - 1)
    after, has_after = other(1, np.append(edges[1:], len(starts)))
    rows = np.flatnonzero(has_before & has_after & (classes[before] == classes[after]))
    return rows, before[rows], after[rows]
