"""Measures of one column."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, of_distinct, rate, split_missing, tidy, undefined
from mlci.data.table import Table
from mlci.data.values import TEXT, python_values
from mlci.engine.tally import MOMENTS, Tally
from mlci.stats.intervals import Interval, quantile_ranks
from mlci.text import listing, plural

Planner = Callable[[Table, str], Plan]


def presence(table: Table, name: str) -> Plan:
    def finish(outcome: pl.DataFrame) -> Estimate:
        rows, count = outcome.row(0)
        return rate(count, rows, rows, rows - count)

    return Plan((Tally(table.frame, value=table.column(name), statistics=("count",)),), finish)


def distinct(table: Table, name: str) -> Plan:
    def finish(values: pl.Series, rows: int, count: int) -> Estimate:
        return Estimate(len(values), rows, rows - count) if count else undefined(rows, rows)

    return of_distinct(table.frame, table.column(name), finish)


def most_common(table: Table, name: str) -> Plan:
    def finish(counts: pl.DataFrame) -> Estimate:
        top = sorted(python_values(counts["value"].filter(counts["rows"] == counts["rows"].max())))
        if len(top) > 1:
            return Estimate(None, 0, note=f"{listing(top, 5)} are equally common")
        return Estimate(top[0], 0)

    return of_counts(table, table.column(name), finish)


def quantile(q: float) -> Planner:
    def finish(counts: pl.DataFrame) -> Estimate:
        ordered = counts.sort("value")
        ends = ordered["rows"].cum_sum().to_numpy()
        count = int(ends[-1])

        def at(rank: int) -> float:
            if not 0 <= rank < count:
                return math.copysign(math.inf, rank)
            index = int(np.searchsorted(ends, rank, side="right"))
            return float(python_values(ordered["value"].slice(index, 1))[0])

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
        return of_counts(table, pl.col(name) if table.schema[name].is_float() else numbers, finish)

    return plan


def of_counts(table: Table, value: pl.Expr, finish: Callable[[pl.DataFrame], Estimate]) -> Plan:
    """A measure of how many `rows` have each `value`, none of them missing."""

    def finish_present(counts: pl.DataFrame) -> Estimate:
        present, rows, missing = split_missing(counts, "value")
        if present.is_empty():
            return undefined(rows, missing)
        return replace(finish(present), rows=rows, missing=missing)

    return Plan((Tally(table.frame, {"value": value}),), finish_present)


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
    def finish(counts: pl.DataFrame) -> Estimate:
        present, rows, missing = split_missing(counts, "key", "value")
        if present.is_empty():
            return undefined(rows, missing)
        values = present.group_by("key").len()["len"]
        most = values.to_numpy().max().item()
        note = f"{plural(int((values == most).sum()), 'value')} of {key} with that many"
        return Estimate(most, rows, missing, note=note if most > 1 else "")

    def plan(table: Table) -> Plan:
        keys = {"key": table.column(key), "value": table.column(name)}
        return Plan((Tally(table.frame, keys),), finish)

    def fires(table: Table) -> pl.Expr:
        several = pl.col(name).drop_nulls().n_unique().over(key) > 1
        return several & pl.col(name).is_not_null() & pl.col(key).is_not_null()

    measure = Measure.of(f"{name}.values_per({key})", plan, name, key, has_interval=False)
    return replace(measure, fires=fires)
