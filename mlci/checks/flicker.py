"""`flicker`: an entity's prediction goes A, B, A within a short time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mlci.checks.apart import by_entity
from mlci.checks.assertion import Assertion
from mlci.checks.certainty import certainty, values_of
from mlci.checks.inspector import Inspector, Reach, Within, per_table
from mlci.checks.smoothing import Votes
from mlci.checks.timeline import Array, Timeline, changes, declared_span, duration, ranges, rounding
from mlci.data.table import Table
from mlci.models.names import PREDICTION


def flicker(*, within: Within, column: str = PREDICTION) -> Assertion:
    """Fires on the rows of B where an entity goes A, B, A, with at most `within` from A to A.

    The sooner A returns, the higher the severity. The correction is A.
    """
    within, column = declared_span(within), str(column)

    @per_table
    def find(table: Table) -> _Flickers:
        return _Flickers.of(table, values_of(table, column), within)

    def severity(table: Table) -> pl.Series:
        return find(table).severity(table.height)

    def corrections(table: Table, _: str) -> pl.DataFrame:
        return find(table).corrections(certainty(table, column))

    reach = Reach("entity", within, within)
    return Assertion.inspecting(
        "flicker" if column == PREDICTION else f"flicker({column})",
        f"{column} must not change and change back within {within}",
        Inspector(severity, lambda _: reach, (column,), corrections, apart=by_entity(column)),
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
    def of(cls, table: Table, values: pl.Series, given: Within) -> "_Flickers":
        line, within = Timeline.of(table, values), duration(given, table)
        classes = line.along(values)
        rows, before, after = _returns(line, classes)
        lasted = line.time[after] - line.time[before]
        soon = lasted <= within + rounding(line.time[after], within, table)
        return cls(line, values, classes, within, rows[soon], before[soon], lasted[soon])

    def severity(self, height: int) -> pl.Series:
        return self.line.severity(height, self.rows, (2 - self.lasted / self.within).clip(1))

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


def _returns(line: Timeline, classes: Array) -> tuple[Array, Array, Array]:
    """Each row of B between two rows of A, however far apart, and those two rows."""
    cuts = line.first | changes(classes)
    contested = np.flatnonzero(cuts & ~line.moments)
    if len(contested):  # no run reaches into or out of a time that holds several values
        moments = np.flatnonzero(line.moments)
        following = np.searchsorted(moments, contested)
        cuts[moments[following - 1]] = cuts[moments[following[following < len(moments)]]] = True
    starts = np.flatnonzero(cuts)
    ends, value, first = np.append(starts[1:], len(cuts)), classes[starts], line.first[starts]
    if len(contested):
        runs, before, after = _among_ties(value, first, line.moments[starts])
    else:
        runs = np.flatnonzero((value[:-2] == value[2:]) & ~first[1:-1] & ~first[2:]) + 1
        before, after = runs - 1, runs + 1
    lengths = ends[runs] - starts[runs]
    rows = ranges(starts[runs], lengths)
    return rows, np.repeat(ends[before] - 1, lengths), np.repeat(starts[after], lengths)


def _among_ties(value: Array, first: Array, opens: Array) -> tuple[Array, Array, Array]:
    """The runs of B and their runs of A, where the runs of one time form a block in no order.

    A run looks each way for the nearest block with another value than its own. If that block
    holds two others, it is not clear what A is, and the run does not fire.
    """
    starts, block = np.flatnonzero(opens), np.cumsum(opens) - 1
    low, high = np.minimum.reduceat(value, starts), np.maximum.reduceat(value, starts)
    is_low, is_high = value == low[block], value == high[block]
    crowded = np.logical_or.reduceat(~is_low & ~is_high, starts)
    low_run, high_run, entity = starts.copy(), starts.copy(), np.cumsum(first[starts])
    low_run[block[is_low]], high_run[block[is_high]] = is_low.nonzero()[0], is_high.nonzero()[0]

    def other(step: int) -> tuple[Array, Array]:
        near = np.clip(block + step, 0, len(starts) - 1)
        wanted = block + step * (1 + ((low[near] == value) & (high[near] == value)))
        at = np.clip(wanted, 0, len(starts) - 1)
        clear = (low[at] == high[at]) | (low[at] == value) | (high[at] == value)
        found = (at == wanted) & (entity[at] == entity[block]) & clear & ~crowded[at]
        return np.where(low[at] == value, high_run[at], low_run[at]), found

    (before, has_before), (after, has_after) = other(-1), other(1)
    runs = np.flatnonzero(has_before & has_after & (value[before] == value[after]))
    return runs, before[runs], after[runs]
