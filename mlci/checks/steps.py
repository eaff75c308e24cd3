"""What may follow what: assertions on the step from an entity's previous time to each row."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from mlci.checks.apart import by_entity
from mlci.checks.assertion import Assertion
from mlci.checks.certainty import values_of
from mlci.checks.consistency import beyond
from mlci.checks.inspector import Inspector, Reach, Within, evaluated, fitted, per_table
from mlci.checks.timeline import Array, Timeline, declared_span, duration, rounding
from mlci.data.table import Table
from mlci.data.values import TEXT, comparable, kind_of_type, plain
from mlci.errors import DeclarationError
from mlci.models.names import PREDICTION
from mlci.options import number

_PREVIOUS = Reach("entity", moments=1)


def transitions(allowed: Mapping[Any, Any], *, column: str = PREDICTION) -> Assertion:
    """Fires on a value that may not follow the one before it.

    `allowed` maps a value to those that may come next. Any value may stay as it is. Where the
    time before holds several values, it is enough that one of them allows the step.
    """
    if not isinstance(allowed, Mapping):
        raise DeclarationError('transitions() takes a dict such as {"off": ["starting"]}')
    steps = [
        (plain(old), plain(new))
        for old, news in allowed.items()
        for new in (news if isinstance(news, Iterable) and not isinstance(news, str) else [news])
    ]

    def severity(table: Table) -> pl.Series:
        values = values_of(table, column)
        line, kind = Timeline.of(table, values), table.kind(column, kind_of_type(values.dtype))
        states = values.cast(pl.String) if kind == TEXT else values
        known = states.drop_nulls().unique()
        code = {value: at for at, value in enumerate(known)}
        pairs = [[code.get(comparable(end, kind, column), -1) for end in step] for step in steps]
        count = len(known)
        legal = [old * count + new for old, new in pairs if min(old, new) >= 0]
        numbered = states.replace_strict(known, range(count), default=None, return_dtype=pl.Int64)
        state, (rows, before) = numbered.gather(line.positions).to_numpy(), line.steps()
        moved = state[rows] != state[before]
        rows, before, moment = rows[moved], before[moved], np.cumsum(line.moments)
        asked = np.flatnonzero(np.isin(moment, moment[before], kind="table"))
        olds = pl.DataFrame({"moment": moment[asked], "old": state[asked]}).unique()
        news = pl.DataFrame({"row": rows, "moment": moment[before], "new": state[rows]})
        old, new = pl.col("old"), pl.col("new")
        fine = news.drop("row").unique().join(olds, on="moment")
        fine = fine.filter((old == new) | (old * count + new).is_in(legal))
        fired = news.join(fine, on=["moment", "new"], how="anti")["row"]
        return line.severity(table.height, fired.to_numpy(), 1)

    return Assertion.inspecting(
        "transitions" if column == PREDICTION else f"transitions({column})",
        f"{column} must change only in the allowed ways",
        Inspector(severity, lambda _: _PREVIOUS, apart=by_entity(column)),
        column,
    )


def max_jump(limit: float, *, per: Within | None = None, column: str = PREDICTION) -> Assertion:
    """Fires on a number further than `limit` from the one before it, or `limit` each `per` of time.

    The severity is the jump over its limit. A lone spike is corrected to the line between its
    neighbours. Where the time before holds several numbers, the jump is from their range.
    """
    number("the limit of a jump", limit, zero=False)
    per = None if per is None else declared_span(per, "per")

    def jumps(table: Table, line: Timeline, numbers: Array, rows: Array, since: Array) -> Array:
        """From the times of the rows `since`, as multiples of the limit, or 0 within it."""
        low = high = numbers[since]
        if not line.moments.all():
            starts, at = np.flatnonzero(line.moments), (np.cumsum(line.moments) - 1)[since]
            low, high = (end.reduceat(numbers, starts)[at] for end in (np.minimum, np.maximum))
        allowed = np.full(len(rows), float(limit))
        if per is not None:
            now, unit = line.time[rows], duration(per, table)
            allowed *= (now - line.time[since] + rounding(now, unit, table)) / unit
        most = pl.Series(allowed)
        nearest = pl.Series(numbers[rows].clip(low, high))
        return np.asarray(beyond(pl.Series(numbers[rows]), nearest, most) / most)

    @per_table
    def find(table: Table) -> tuple[Timeline, Array, Array, Array]:
        values_of(table, column)
        values = evaluated(table, table.numbers(column))
        line = Timeline.of(table, values)
        numbers, (rows, before) = values.to_numpy()[line.positions], line.steps()
        sizes = np.zeros(len(numbers))
        sizes[rows] = jumps(table, line, numbers, rows, before)
        return line, numbers, np.flatnonzero(sizes), sizes

    def severity(table: Table) -> pl.Series:
        line, _, rows, sizes = find(table)
        return line.severity(table.height, rows, sizes[rows])

    def corrections(table: Table, _: str) -> pl.DataFrame:
        line, numbers, rows, sizes = find(table)
        untied = line.moments & np.append(line.moments[1:], True)
        rows = rows[rows < len(numbers) - 1]
        rows = rows[untied[rows - 1] & untied[rows] & untied[rows + 1] & (sizes[rows + 1] > 0)]
        rows = rows[jumps(table, line, numbers, rows + 1, rows - 1) == 0]
        before, after, time = numbers[rows - 1], numbers[rows + 1], line.time
        share = (time[rows] - time[rows - 1]) / (time[rows + 1] - time[rows - 1])
        proposed, dtype = before + (after - before) * share, table.schema[column]
        # Between two spikes, the good value looks like a spike too.
        doubted = (sizes[rows - 1] > 0) | (np.append(sizes, 0)[rows + 2] > 0)
        smaller = np.minimum(sizes[rows], sizes[rows + 1])
        return pl.DataFrame(
            {
                "position": pl.Series(line.positions[rows], dtype=pl.UInt32),
                "proposed": fitted(
                    pl.Series(proposed if dtype.is_float() else proposed.round()), dtype
                ),
                "confidence": (1 - 1 / (1 + 2 * smaller**2)) * np.where(doubted, 0.5, 1),
            }
        ).drop_nans()

    return Assertion.inspecting(
        "max_jump" if column == PREDICTION else f"max_jump({column})",
        f"{column} must not jump by more than {limit}{f' in {per}' if per else ''}",
        Inspector(severity, lambda _: _PREVIOUS, (column,), corrections, apart=by_entity(column)),
        column,
    )
