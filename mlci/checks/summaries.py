"""Measures of one column."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.checks.apart import Apart
from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, rate, split_missing, tidy, undefined
from mlci.data.table import Table
from mlci.data.values import TEXT, kind_of_type, python_values
from mlci.engine.tally import MOMENTS, Around, Digest, Tally
from mlci.parts.frames import Parts
from mlci.stats.intervals import Interval, quantile_ranks
from mlci.text import listing, plural

T = TypeVar("T")
Planner = Callable[[Table, str], Plan]
_VALUE = ("value",)
_LISTED = 5


def presence(table: Table, name: str) -> Plan:
    def finish(outcome: pl.DataFrame) -> Estimate:
        rows, count = outcome.row(0)
        return rate(count, rows, rows, rows - count)

    return Plan((Tally(table.frame, value=table.column(name), statistics=("count",)),), finish)


def distinct(table: Table, name: str) -> Plan:
    digest = Digest(lambda found, _: found["value"].count(), _VALUE, _VALUE)

    def finish(values: pl.DataFrame, present: pl.DataFrame) -> Estimate:
        rows, count = present.row(0)
        if not count:
            return undefined(rows, rows)
        return Estimate(sum(digest.answers(values)), rows, rows - count)

    values = Tally(table.frame, {"value": table.column(name)}, counted=False, digest=digest)
    return Plan((values, Tally(table.frame, value=pl.col(name), statistics=("count",))), finish)


def most_common(table: Table, name: str) -> Plan:
    def leaders(counts: pl.DataFrame, _: Around) -> tuple[int, int, list[Any]]:
        """How often the commonest values come, how many they are, and the first of them."""
        most = counts["rows"].to_numpy().max().item()
        top = counts["value"].filter(counts["rows"] == most)
        top = top.cast(pl.String) if kind_of_type(top.dtype) == TEXT else top
        return most, len(top), python_values(top.sort().head(_LISTED))

    def finish(answers: list[tuple[int, int, list[Any]]]) -> Estimate:
        most = max(times for times, _, _ in answers)
        tied = sum(count for times, count, _ in answers if times == most)
        first = sorted(value for times, _, values in answers if times == most for value in values)
        if tied == 1:
            return Estimate(first[0], 0)
        rest = f" and {tied - _LISTED:,} more" if tied > _LISTED else ""
        return Estimate(None, 0, note=f"{listing(first[:_LISTED])}{rest} are equally common")

    return _of_present(table, {"value": table.column(name)}, leaders, finish)


class _Ranked(NamedTuple):
    """Of `total` values, some in order, and for each the number of rows up to its last."""

    total: int
    values: pl.Series
    ends: NDArray[np.int64]


def quantile(q: float) -> Planner:
    def window(count: int) -> range:
        """The ranks that its interval can reach, unless the chance of a miss is below 1e-15."""
        middle, reach = int(q * count), int(9 * math.sqrt(count * q * (1 - q))) + 50
        return range(max(middle - reach, 0), min(middle + reach, count))

    def near(counts: pl.DataFrame, around: Around) -> _Ranked:
        ordered, below = counts.sort("value"), around.below.get("rows", 0)
        ends = below + ordered["rows"].to_numpy().cumsum(dtype=np.int64)
        count = int(ends[-1]) + around.above.get("rows", 0)
        wanted = window(count)
        first, last = np.searchsorted(ends, [wanted.start, wanted.stop], side="right")
        kept = np.arange(first, min(last + 1, len(ends)) if below < wanted.stop else first)
        return _Ranked(count, ordered["value"].gather(kept), ends[kept])

    def finish(answers: list[_Ranked]) -> Estimate:
        count, wanted = answers[0].total, window(answers[0].total)
        values = pl.concat([answer.values for answer in answers])
        ends = np.concatenate([answer.ends for answer in answers])

        def at(rank: int) -> float:
            if rank not in wanted:
                return math.copysign(math.inf, rank - wanted.start)
            index = int(np.searchsorted(ends, rank, side="right"))
            return float(python_values(values.slice(index, 1))[0])

        def bounds(level: float) -> Interval:
            low, high = quantile_ranks(count, q, level)
            return at(low), at(high)

        place = q * (count - 1)
        below, above = at(math.floor(place)), at(math.ceil(place))
        value = below
        if below != above:
            value = tidy(below * (1 - place % 1) + above * (place % 1), max(-below, above))
        return Estimate(value, 0, bounds=bounds, method="order statistics")

    def plan(table: Table, name: str) -> Plan:
        numbers = table.numbers(name)
        value = pl.col(name) if table.schema[name].is_float() else numbers
        counted = _of_present(table, {"value": value}, near, finish, ordered=True)
        if Parts.of(table.frame):
            return counted
        listed = Tally(table.frame, value=value, statistics=("all",))
        return Plan((listed,), lambda outcome: counted.finish(_counts_of(outcome)))

    return plan


def _counts_of(listed: pl.DataFrame) -> pl.DataFrame:
    """What a tally by value gives, but in order, and in a fifth of the time where most differ."""
    cells: pl.Series = listed["all"][0]
    values, rows = np.unique(cells.drop_nulls().to_numpy(), return_counts=True)
    counts = pl.DataFrame({"value": values, "rows": rows})
    if cells.has_nulls():
        missing = pl.DataFrame([(None, cells.null_count())], counts.schema, orient="row")
        counts = pl.concat([missing, counts])
    return counts.set_sorted("value")


def _of_present(
    table: Table,
    keys: Mapping[str, pl.Expr],
    work: Callable[[pl.DataFrame, Around], T],
    finish: Callable[[list[T]], Estimate],
    *,
    ordered: bool = False,
) -> Plan:
    """A measure of how many `rows` have each of the keys' values, none of them missing.

    `work` is given all rows that share the first key, and `finish` gets its answers.
    """
    names = tuple(keys)

    def on_present(counts: pl.DataFrame, around: Around) -> tuple[int, int, list[T]]:
        present, rows, missing = split_missing(counts, *names)
        return rows, missing, [work(present, around)] if len(present) else []

    def finish_present(outcome: pl.DataFrame) -> Estimate:
        each = digest.answers(outcome)
        rows, missing = sum(one[0] for one in each), sum(one[1] for one in each)
        if rows == missing:
            return undefined(rows, missing)
        return replace(finish([a for one in each for a in one[2]]), rows=rows, missing=missing)

    digest = Digest(on_present, names, names[:1], ordered)
    return Plan((Tally(table.frame, keys, digest=digest),), finish_present)


def of_counts(table: Table, value: pl.Expr, finish: Callable[[pl.DataFrame], Estimate]) -> Plan:
    """The same for a `value` that takes few, so that `finish` can be given all their counts."""
    return _of_present(table, {"value": value}, lambda c, _: c, lambda c: finish(pl.concat(c)))


def extreme(which: Literal["min", "max"]) -> Planner:
    def finish(outcome: pl.DataFrame) -> Estimate:
        rows, count, _ = outcome.row(0)
        if not count:
            return undefined(rows, rows)
        return Estimate(python_values(outcome[which])[0], rows, rows - count)

    def plan(table: Table, name: str) -> Plan:
        value = table.numbers(name) if table.kind(name) == TEXT else pl.col(name)
        return Plan((Tally(table.frame, value=value, statistics=("count", which)),), finish)

    return plan


def standard_deviation(table: Table, name: str) -> Plan:
    def finish(outcome: pl.DataFrame) -> Estimate:
        rows, count, _, spread = outcome.row(0)
        if count < 2 or math.isnan(spread):
            return undefined(rows, rows - count, "it needs two values, and none infinite")
        value = math.sqrt(spread / (count - 1))
        return Estimate(tidy(value, value), rows, rows - count, limits=(0.0, math.inf))

    tally = Tally(table.frame, value=table.numbers(name), statistics=MOMENTS)
    return with_fold_interval(Plan((tally,), finish))


def values_per(name: str, key: str) -> Measure:
    def widest(counts: pl.DataFrame, _: Around) -> tuple[int, int]:
        """The most values that a key has, and how many keys have as many."""
        values = counts.group_by("key").len()["len"].to_numpy()
        return values.max().item(), int((values == values.max()).sum())

    def finish(answers: list[tuple[int, int]]) -> Estimate:
        most = max(answers)[0]
        keys = sum(count for values, count in answers if values == most)
        note = f"{plural(keys, 'value')} of {key} with that many"
        return Estimate(most, 0, note=note if most > 1 else "")

    def plan(table: Table) -> Plan:
        keys = {"key": table.column(key), "value": table.column(name)}
        return _of_present(table, keys, widest, finish)

    def fires(table: Table) -> pl.Expr:
        several = pl.col(name).drop_nulls().n_unique().over(key) > 1
        return several & pl.col(name).is_not_null() & pl.col(key).is_not_null()

    measure = Measure.of(f"{name}.values_per({key})", plan, name, key, has_interval=False)
    return replace(measure, fires=fires, apart=lambda _: Apart([key], [name]))
