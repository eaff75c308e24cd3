"""Checks on a table's shape and on several columns at once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from mlci.checks.apart import Apart
from mlci.checks.assertion import Assertion, suspected, violations
from mlci.checks.bound import Bound
from mlci.checks.check import Check
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, split_missing
from mlci.data.table import Table
from mlci.data.values import column_name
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
    ignored = _names([ignore], "ignore=", least=0)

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
    def complete(cells: Iterable[pl.Expr]) -> pl.Expr:
        return pl.all_horizontal(cell.is_not_null() for cell in cells)

    def fires(table: Table) -> pl.Expr:
        cells = [pl.col(column) for column in compared(table)]
        repeated = (cells[0] if len(cells) == 1 else pl.struct(cells)).is_duplicated()
        return pl.when(complete(cells)).then(repeated) if skip_missing else repeated

    def cells_of(table: Table) -> dict[str, pl.Expr]:
        table.require(ignored)
        return {column: table.column(column) for column in compared(table)}

    def plan(table: Table) -> Plan:
        return counted(table, {f"key{i}": cell for i, cell in enumerate(cells_of(table).values())})

    def by_hashes(table: Table) -> Plan | None:
        """Rows whose hashes differ are different, and hashes are less to sort or to partition."""
        cells = cells_of(table)
        plain = [
            cell.cast(pl.String) if isinstance(dtype, pl.Categorical) else cell
            for column, cell in cells.items()
            if not (dtype := table.schema[column]).is_nested()
        ]
        if not plain:
            return None
        hashes = pl.sum_horizontal(cell.hash(seed) for seed, cell in enumerate(plain))  # it wraps
        hashes = pl.when(complete(cells.values())).then(hashes) if skip_missing else hashes
        if Parts.of(table.frame):
            return counted(table, {"hash": hashes}).then(_unconfirmed)
        return Plan((Tally(table.frame, value=hashes, statistics=("all",)),), _any_equal)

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

    assertion = Assertion.of(name, expectation, fires, *columns, plan=plan, shortcut=by_hashes)
    # Rows repeat in pairs and not independently, and more so in a larger table.
    return replace(assertion, rate=replace(assertion.rate, has_interval=False, apart=apart))


def _unconfirmed(found: Estimate) -> Estimate:
    return suspected(found.rows, found.rows - found.missing, may_fire=bool(found.violations))


def _any_equal(outcome: pl.DataFrame) -> Estimate:
    """Sorting in NumPy takes from a half to a fifth of the time of a hash table."""
    hashes: pl.Series = outcome["all"][0]
    rising = np.sort((hashes.drop_nulls() if hashes.has_nulls() else hashes).to_numpy())
    return suspected(len(hashes), len(rising), may_fire=bool((rising[1:] == rising[:-1]).any()))


def _names(columns: Sequence[Name | Sequence[Name]], caller: str, least: int = 1) -> list[str]:
    lists = [e if isinstance(e, Iterable) and not isinstance(e, str) else [e] for e in columns]
    names = list(dict.fromkeys(column_name(caller, name) for entry in lists for name in entry))
    if len(names) < least:
        raise DeclarationError(f"{caller} needs at least one column")
    return names
