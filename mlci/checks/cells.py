"""Assertions on each value of one column."""

import operator
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime
from typing import Any
from unicodedata import normalize

import polars as pl

from mlci.checks.assertion import Assertion, suspected
from mlci.checks.bound import COMPARISONS, Bound
from mlci.checks.plan import Estimate, Plan, Shortcut
from mlci.data.table import Frame, Table, collected
from mlci.data.texts import has_strays, stray_column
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
from mlci.engine.tally import POSITION, Around, Digest, Statistic, Tally
from mlci.errors import DataError, DeclarationError
from mlci.text import listing, show, summary_of

_STRAYS_SHOWN = 3
_EXTREMES: tuple[Statistic, ...] = ("count", "min", "max")
_PLAIN_NUMBERS = pl.datatypes.IntegerType | pl.datatypes.FloatType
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

    def by_extremes(table: Table) -> Plan | None:
        if bound.kinds != {NUMBER} or not isinstance(table.schema[name], _PLAIN_NUMBERS):
            return None
        return Plan((Tally(table.frame, value=pl.col(name), statistics=_EXTREMES),), finish)

    def finish(outcome: pl.DataFrame) -> Estimate:
        rows, count, low, high = outcome.row(0)
        return suspected(rows, count, may_fire=count and not all(map(bound.admits, (low, high))))

    def explain(failing: Frame) -> str:
        ends = collected(failing.select(low=pl.col(name).min(), high=pl.col(name).max()))
        low, high = (show(python_values(end)[0], 10) for end in ends)
        return f"found {low}" if low == high else f"found values from {low} to {high}"

    return _on_cells(name, "between", f"must be {bound}", fires, explain, by_extremes)


def one_of(name: str, bound: Bound) -> Assertion:
    def are_listed(found: pl.DataFrame, _: Around) -> bool:
        """Just as they stand. Any other spelling is left to `is_one_of`."""
        if found.height > len(bound.members) + 1:
            return False
        return set(found.to_series().to_list()) - bound.members <= {None}

    digest = Digest(are_listed, ("value",), ("value",))

    def by_distinct(table: Table) -> Plan | None:
        """Other checks on the column share these tallies."""
        dtype, cell = table.schema[name], pl.col(name)
        kind = kind_of_type(dtype)
        if bound.kinds != {kind} or not (kind == TEXT or dtype.is_integer()):
            return None
        values = Tally(table.frame, {"value": cell}, counted=False, digest=digest)
        return Plan((values, Tally(table.frame, value=cell, statistics=("count",))), finish)

    def finish(values: pl.DataFrame, present: pl.DataFrame) -> Estimate:
        return suspected(*present.row(0), may_fire=not all(digest.answers(values)))

    def explain(failing: Frame) -> str:
        counts = collected(failing.group_by(value=name).len())
        ranked = counts.lazy().sort("len", "value", descending=[True, False])
        commonest = ranked.head(5).collect(engine="in-memory")["value"]
        return f"found {listing(python_values(commonest), total=counts.height)}"

    def fires(table: Table) -> pl.Expr:
        return ~is_one_of(table, name, bound)

    return _on_cells(name, "one_of", f"must be {bound}", fires, explain, by_distinct)


def is_one_of(table: Table, name: str, bound: Bound) -> pl.Expr:
    cell, allowed = pl.col(name), _comparable(table, name, bound)
    if allowed is None:
        return pl.when(cell.is_not_null()).then(False)
    dtype = table.schema[name]
    if kind_of_type(dtype) == TEXT:
        # An accent may be stored with its letter or apart from it, and looks the same.
        forms = [normalize(f, v) for v in allowed if not v.isascii() for f in ("NFC", "NFD")]
        return cell.cast(pl.String).is_in(pl.Series(allowed + forms).implode())
    if dtype.is_float():
        return cell.is_in(pl.lit([float(value) for value in allowed], pl.List(dtype)))
    if dtype.is_integer() or dtype == pl.Boolean:
        whole = [int(value) for value in allowed if float(value).is_integer()]
        return cell.cast(pl.Int128).is_in(pl.lit(whole, pl.List(pl.Int128)))
    return pl.any_horizontal(operator.eq(*_operands(dtype, cell, value)) for value in allowed)


def matches(name: str, regex: str) -> Assertion:
    if not isinstance(regex, str):
        raise DeclarationError(f"matches() takes a pattern as text, not a {type(regex).__name__}")
    whole = f"^(?:{regex})$"
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError as error:
        raise DeclarationError(f"{regex!r} is no pattern for polars: {summary_of(error)}") from None

    def fires(table: Table) -> pl.Expr:
        cell = pl.col(name)
        if has_strays(table, name):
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
    if not isinstance(wanted, type) or wanted not in _TYPES:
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

    def explain(failing: Frame) -> str:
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
    explain: Callable[[Frame], str],
    shortcut: Shortcut = lambda _: None,
) -> Assertion:
    """An assertion that also fires on a file's stray cells, such as a word among numbers."""
    stray = pl.col(stray_column(name))

    def fires_with_strays(table: Table) -> pl.Expr:
        if not has_strays(table, name):
            return fires(table)
        return stray.is_not_null() | fires(_without_flaw(table, name))

    def explain_with_strays(failing: Frame) -> str:
        if stray_column(name) not in failing.collect_schema():
            return explain(failing)
        strays = collected(failing.select(POSITION, stray).drop_nulls().head(_STRAYS_SHOWN))
        remarks = [f"position {at} holds {show(cell)}" for at, cell in strays.rows()]
        others = failing.filter(stray.is_null())
        return ", ".join(remarks + [explain(others) for _ in collected(others.head(1)).rows()])

    def shortcut_if_sound(table: Table) -> Plan | None:
        return shortcut(table) if name in table.schema and name not in table.flaws else None

    return Assertion.of(
        f"{name}.{what}",
        f"{name} {demand}",
        fires_with_strays,
        name,
        explain=explain_with_strays,
        shortcut=shortcut_if_sound,
    )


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
