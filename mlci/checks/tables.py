"""Checks on a table's shape and on several columns at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from mlci.checks.apart import Apart
from mlci.checks.assertion import Assertion, violations
from mlci.checks.bound import Bound
from mlci.checks.check import Check
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, split_missing
from mlci.data.table import Table
from mlci.engine.tally import Around, Digest, Tally
from mlci.errors import DeclarationError
from mlci.parts.frames import Parts
from mlci.text import listing

Name = str | int


def row_count() -> Measure:
    def plan(table: Table) -> Plan:
        return Plan((Tally(table.frame),), lambda outcome: Estimate(outcome.item(), outcome.item()))

    return Measure.of("row_count", plan, has_interval=False)


def has_columns(*columns: Name | Sequence[Name]) -> Check:
    """These columns are there. Others may be too."""
    names = _names(columns, "has_columns()")

    def plan(table: Table) -> Plan:
        absent = [name for name in names if name not in table.schema]
        note = f"{listing(absent)}; the columns are {listing(table.schema, 60)}" if absent else ""
        found = Estimate(len(absent), 0, note=note, details={"absent": absent})
        return Plan((Tally(table.frame),), lambda outcome: replace(found, rows=outcome.item()))

    absent_count = Measure.of("the number of absent columns", plan, has_interval=False)
    absent_count = replace(absent_count, expects=frozenset(names))
    return Check.of(absent_count, Bound.of("<=", 0)).named("has_columns")


def unique(*columns: Name | Sequence[Name]) -> Assertion:
    """Fires on each row that has values in these columns, and shares them with another row."""
    names = _names(columns, "unique()")
    name = f"{names[0]}.unique" if len(names) == 1 else f"unique({', '.join(names)})"
    expectation = f"{' with '.join(names)} must be unique"
    return _no_repeats(name, expectation, lambda _: names, names, skip_missing=True)


def no_duplicate_rows(*, ignore: Name | Sequence[Name] = ()) -> Assertion:
    """Fires on each row that equals another in every column, missing values included."""
    ignored = _names([ignore], "ignore=") if ignore != () else []

    def compared(table: Table) -> list[str]:
        added = (name for name in table.schema if name.startswith("__") or name in table.outputs)
        return sorted(table.schema.keys() - {*ignored, *added})

    name = f"no_duplicate_rows(ignore={', '.join(ignored)})" if ignored else "no_duplicate_rows"
    return _no_repeats(
        name, "rows must not repeat", compared, [], skip_missing=False, ignored=ignored
    )


def _no_repeats(
    name: str,
    expectation: str,
    compared: Callable[[Table], list[str]],
    columns: list[str],
    *,
    skip_missing: bool,
    ignored: Sequence[str] = (),
) -> Assertion:
    def fires(table: Table) -> pl.Expr:
        cells = [pl.col(column) for column in compared(table)]
        repeated = pl.struct(cells).is_duplicated()
        complete = pl.all_horizontal(cell.is_not_null() for cell in cells)
        return pl.when(complete).then(repeated) if skip_missing else repeated

    def plan(table: Table) -> Plan:
        table.require(ignored)
        keys = {f"key{i}": table.column(column) for i, column in enumerate(compared(table))}
        exact = counted(table, keys)
        if skip_missing or not Parts.of(table.frame):
            return exact
        # Rows whose hashes differ are different, and a hash is far less to partition.
        plain = [
            table.column(name).cast(pl.String) if dtype == pl.Categorical else table.column(name)
            for name in compared(table)
            if not (dtype := table.schema[name]).is_nested()
        ]
        shortcut = counted(table, {"hash": pl.struct(plain).hash(seed=0)}) if plain else None
        return replace(exact, shortcut=shortcut)

    def counted(table: Table, keys: dict[str, pl.Expr]) -> Plan:
        def repeats(counts: pl.DataFrame, _: Around) -> tuple[int, int, int]:
            present, rows, missing = split_missing(counts, *needed)
            sizes = present["rows"]
            fired = 0 if len(sizes) == rows - missing else int(sizes.filter(sizes > 1).sum())
            return rows, rows - missing, fired

        def finish(outcome: pl.DataFrame) -> Estimate:
            return violations(*map(sum, zip((0, 0, 0), *digest.answers(outcome), strict=True)))

        needed, digest = [*keys] if skip_missing else [], Digest(repeats, (*keys,), (*keys,))
        return Plan((Tally(table.frame, keys, digest=digest),), finish)

    def apart(table: Table) -> Apart:
        return Apart(compared(table), [], skip_missing=skip_missing)

    assertion = Assertion.of(name, expectation, fires, *columns, plan=plan)
    # Rows repeat in pairs and not independently, and more so in a larger table.
    return replace(assertion, rate=replace(assertion.rate, has_interval=False, apart=apart))


def _names(columns: Sequence[Name | Sequence[Name]], caller: str) -> list[str]:
    lists = [[entry] if isinstance(entry, Name) else entry for entry in columns]
    names = list(dict.fromkeys(str(name) for entry in lists for name in entry))
    if not names:
        raise DeclarationError(f"{caller} needs at least one column")
    return names
