"""Assertions on each value of one column."""

import operator
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Any

import polars as pl

from mlci.checks.assertion import Assertion, violations
from mlci.checks.bound import COMPARISONS, Bound
from mlci.checks.plan import Estimate, Plan, of_distinct, split_missing
from mlci.data.table import Table
from mlci.data.texts import stray_column
from mlci.data.values import (
    LOCAL_TIME,
    NOTHING,
    NUMBER,
    TEXT,
    ZONED_TIME,
    comparable,
    kind_of,
    kind_of_type,
    python_values,
)
from mlci.engine.tally import POSITION, Tally
from mlci.errors import DataError, DeclarationError
from mlci.text import listing, show, summary_of

_STRAYS_SHOWN = 3
_UNKNOWN = pl.lit(None, pl.Boolean)
_TYPES: dict[type, tuple[str, tuple[str, ...]]] = {
    int: ("whole numbers", (NUMBER,)),
    float: ("numbers", (NUMBER,)),
    bool: ("true or false", (NUMBER,)),
    str: ("text", (TEXT,)),
    date: ("dates", (LOCAL_TIME,)),
    datetime: ("times", (LOCAL_TIME, ZONED_TIME)),
}


def between(name: str, bound: Bound) -> Assertion:
    def fires(table: Table) -> pl.Expr:
        limits = _comparable(table, name, bound)
        if limits is None:
            return _UNKNOWN
        inside = [
            COMPARISONS[sign](*_operands(table.schema[name], pl.col(name), limit))
            for (sign, _), limit in zip(bound.sides, limits, strict=True)
        ]
        return ~pl.all_horizontal(inside)

    def explain(failing: pl.LazyFrame) -> str:
        ends = failing.select(low=pl.col(name).min(), high=pl.col(name).max()).collect()
        low, high = (show(python_values(end)[0], 10) for end in ends)
        return f"found {low}" if low == high else f"found values from {low} to {high}"

    return _on_cells(name, "between", f"must be {bound}", fires, explain)


def one_of(name: str, bound: Bound) -> Assertion:
    def plan(table: Table) -> Plan:
        # Judged on the distinct values, whose tally other checks on the column share.
        _comparable(table, name, bound)
        allowed = partial(is_one_of, table, name, bound, pl.col("value"))

        def finish(counts: pl.DataFrame) -> Estimate:
            present, rows, missing = split_missing(counts, "value")
            fired = present.select(pl.col("rows").filter(~allowed()).sum()).item()
            return violations(rows, rows - missing, fired)

        def finish_distinct(values: pl.Series, rows: int, count: int) -> Estimate:
            # Most are listed just as they stand, and then no query is needed.
            is_short = len(values) <= len(bound.limits)
            if (
                is_short
                and bound.kinds <= {TEXT, NUMBER}
                and {*bound.limits} >= {*values.to_list()}
            ):
                return violations(rows, count, 0)
            return violations(rows, count, values.to_frame().select((~allowed()).sum()).item())

        shortcut = of_distinct(table.frame, pl.col(name), finish_distinct)
        return Plan((Tally(table.frame, {"value": pl.col(name)}),), finish, shortcut)

    def explain(failing: pl.LazyFrame) -> str:
        counts = failing.select(value=name).group_by("value").len()
        commonest = counts.sort("len", "value", descending=[True, False]).collect()["value"]
        return f"found {listing(python_values(commonest), 5)}"

    def fires(table: Table) -> pl.Expr:
        return ~is_one_of(table, name, bound)

    return _on_cells(name, "one_of", f"must be {bound}", fires, explain, plan)


def is_one_of(table: Table, name: str, bound: Bound, cell: pl.Expr | None = None) -> pl.Expr:
    cell = pl.col(name) if cell is None else cell
    allowed = _comparable(table, name, bound)
    if allowed is None:
        return pl.when(cell.is_not_null()).then(False)
    dtype = table.schema[name]
    if kind_of_type(dtype) == TEXT:
        # An accent may be stored with its letter or apart from it, and looks the same.
        forms = {unicodedata.normalize(f, v) for v in allowed for f in ("NFC", "NFD")}
        return cell.cast(pl.String).is_in(sorted(forms.union(allowed)))
    if dtype.is_float():
        return cell.is_in(pl.lit([float(value) for value in allowed], pl.List(dtype)))
    if dtype.is_integer() or dtype == pl.Boolean:
        whole = [int(value) for value in allowed if float(value).is_integer()]
        return cell.cast(pl.Int128).is_in(pl.lit(whole, pl.List(pl.Int128)))
    return pl.any_horizontal(operator.eq(*_operands(dtype, cell, value)) for value in allowed)


def matches(name: str, regex: str) -> Assertion:
    whole = f"^(?:{regex})$"
    try:
        pl.Series([""]).str.contains(regex)
    except (pl.exceptions.PolarsError, TypeError) as error:
        raise DeclarationError(f"{regex!r} is no pattern for polars: {summary_of(error)}") from None

    def fires(table: Table) -> pl.Expr:
        cell = pl.col(name)
        if _has_strays(table, name):
            table, stray = _without_flaw(table, name), pl.col(stray_column(name))
        else:
            stray = pl.lit(None, pl.String)
        # A file's column of digits is read as numbers, and is still a code to its owner.
        kind, dtype = table.kind(name, TEXT), table.schema[name]
        if dtype.is_float() and table.frame.select((cell % 1 == 0).all()).collect().item():
            cell = cell.cast(pl.Int128)
        elif kind not in (TEXT, NOTHING) and not dtype.is_integer():
            raise DataError(f"column {name!r} holds {kind}, and a pattern needs text")
        return ~cell.cast(pl.String).fill_null(stray).str.contains(whole)

    return Assertion.of(f"{name}.matches", f"{name} must match {regex}", fires, name)


def has_type(name: str, wanted: type) -> Assertion:
    if wanted not in _TYPES:
        raise DeclarationError(f"has_type() takes one of {', '.join(t.__name__ for t in _TYPES)}")
    description, kinds = _TYPES[wanted]

    def fires(table: Table) -> pl.Expr:
        # Judged by value, since pandas keeps whole numbers as floats once one is missing.
        cell, kind, dtype = pl.col(name), table.kind(name), table.schema[name]
        if kind in kinds and wanted is int:
            return cell.cast(pl.Float64) % 1 != 0
        if kind in kinds and wanted is bool:
            return ~cell.cast(pl.Float64).is_in([0.0, 1.0])
        if kind in kinds and wanted is date and dtype == pl.Datetime:
            return cell.dt.truncate("1d") != cell
        return pl.when(cell.is_not_null()).then(kind not in kinds)

    def explain(failing: pl.LazyFrame) -> str:
        return f"the column holds {kind_of_type(failing.collect_schema()[name])}"

    return _on_cells(name, "has_type", f"must hold {description}", fires, explain)


def not_missing(name: str) -> Assertion:
    expectation = f"{name} must have a value"
    return Assertion.of(
        f"{name}.not_missing", expectation, lambda t: t.column(name).is_null(), name
    )


def _on_cells(
    name: str,
    what: str,
    demand: str,
    fires: Callable[[Table], pl.Expr],
    explain: Callable[[pl.LazyFrame], str],
    plan: Callable[[Table], Plan] | None = None,
) -> Assertion:
    """An assertion that also fires on a file's stray cells, such as a word among numbers."""
    stray = pl.col(stray_column(name))

    def fires_with_strays(table: Table) -> pl.Expr:
        if not _has_strays(table, name):
            return fires(table)
        return stray.is_not_null() | fires(_without_flaw(table, name))

    def explain_with_strays(failing: pl.LazyFrame) -> str:
        if stray_column(name) not in failing.collect_schema():
            return explain(failing)
        strays = failing.select(POSITION, stray).drop_nulls().head(_STRAYS_SHOWN).collect()
        remarks = [f"position {at} holds {show(cell)}" for at, cell in strays.rows()]
        others = failing.filter(stray.is_null())
        return ", ".join(remarks + [explain(others) for _ in others.head(1).collect().rows()])

    assertion = Assertion.of(
        f"{name}.{what}", f"{name} {demand}", fires_with_strays, name, explain=explain_with_strays
    )
    by_row = assertion.rate.plan

    def quickest(table: Table, bound: Bound | None) -> Plan:
        return plan(table) if plan and not _has_strays(table, name) else by_row(table, bound)

    return replace(assertion, rate=replace(assertion.rate, plan=quickest))


def _has_strays(table: Table, name: str) -> bool:
    return name in table.flaws and stray_column(name) in table.frame.collect_schema()


def _without_flaw(table: Table, name: str) -> Table:
    return replace(table, flaws={n: flaw for n, flaw in table.flaws.items() if n != name})


def _comparable(table: Table, name: str, bound: Bound) -> list[Any] | None:
    """The bound's values, ready for this column; None if it has no values to compare."""
    kind = table.kind(name, kind_of(bound.limits[0]))
    if kind == NOTHING:
        return None
    subject = f"column {name!r}"
    if kind == TEXT and kind_of(bound.limits[0]) == NUMBER:
        subject += table.stray_text(name)
    if bound.kinds == {kind}:
        return list(bound.limits)
    return [comparable(limit, kind, subject) for limit in bound.limits]


def _operands(dtype: pl.DataType, cell: pl.Expr, limit: Any) -> tuple[pl.Expr, pl.Expr]:
    """A column and a value of the same kind, in types that polars compares rightly."""
    literal = pl.lit(int(limit) if isinstance(limit, bool) else limit)
    if isinstance(dtype, pl.Datetime):
        if type(limit) is date:
            return cell.dt.date(), literal  # a date stands for its whole day
        if dtype.time_zone:
            return cell, literal.dt.convert_time_zone(dtype.time_zone)
    if dtype == pl.Boolean:
        return cell.cast(pl.Int8), literal
    return (cell.cast(pl.String) if kind_of_type(dtype) == TEXT else cell), literal
