"""Checks between two tables, such as the rows that a model learnt from and those that test it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.bound import Bound
from mlci.checks.change import change
from mlci.checks.inspector import Inspector, Reach
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan
from mlci.checks.shift.profile import compared
from mlci.checks.shift.reference import opened
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.data.values import NOTHING, NUMBER, TEXT
from mlci.errors import DataError, DeclarationError
from mlci.models.names import is_output
from mlci.parts.frames import Parts, selected
from mlci.parts.keyed import matched
from mlci.text import show


def no_shared_ids(other: Data, *, column: str | int | None = None) -> Assertion:
    """Fires on each row whose id is also in `other`. `column` names another key."""

    def keys(table: Table, _: Table) -> list[str]:
        if column is None and table.roles.id is None:
            raise DataError("this check needs ids: name their column with Data(id=...)")
        return [str(table.roles.id if column is None else column)]

    name = "no_shared_ids" if column is None else f"no_shared_ids({column})"
    return _unshared(name, "ids" if column is None else str(column), other, keys, as_keys=True)


def no_shared_rows(other: Data, *, columns: Sequence[str | int] | None = None) -> Assertion:
    """Fires on each row that equals one of `other` in `columns`, by default the features."""
    names = [columns] if isinstance(columns, str) else [str(name) for name in columns or ()]

    def keys(table: Table, theirs: Table) -> list[str]:
        features = [name for name, role in compared(table).items() if role == "feature"]
        if shared := names or [name for name in features if name in theirs.schema]:
            return shared
        raise DataError(f"{other} has none of these features")

    name = f"no_shared_rows({', '.join(names)})" if names else "no_shared_rows"
    return _unshared(name, "rows", other, keys, as_keys=False)


def train_test_gap(measure: Measure, train: Data) -> Measure:
    """A measure on `train` minus the same on the suite's rows, with the suite's model."""
    if not isinstance(measure, Measure) or measure.compares or not isinstance(train, Data):
        raise DeclarationError("write it as train_test_gap(metrics.accuracy(), mlci.Data(...))")

    def noted(gap: Estimate) -> Estimate:
        if "new" not in gap.details:
            return replace(gap, note=gap.note.replace("for the baseline, ", "", 1))
        there, here = gap.details["new"], gap.details["old"]
        note = f"{show(there)} on {train}, {show(here)} here"
        return replace(gap, note=note, details={"train": there, "test": here})

    def plan(table: Table, _: Bound | None) -> Plan:
        scored = table if any(map(is_output, measure.columns)) else replace(table, predict=None)
        here = measure.plan(table, None)
        return change(measure.plan(opened(train, scored), None), here).then(noted)

    return Measure(f"{measure.name}.train_test_gap", plan, measure.columns, measure.has_interval)


def _unshared(
    name: str, what: str, other: Data, keys: Callable[[Table, Table], list[str]], *, as_keys: bool
) -> Assertion:
    """A missing key matches nothing, where a missing value in a row matches another."""
    if not isinstance(other, Data):
        raise DeclarationError(f"{name} takes the other table as mlci.Data(...)")

    def severity(table: Table) -> pl.Series:
        theirs = opened(other, replace(table, predict=None))
        if not theirs.height:
            raise DataError(f"{other} has no rows")
        alike = {f"key{i}": _alike(key, table, theirs) for i, key in enumerate(keys(table, theirs))}
        if Parts.of(table.frame) and Parts.of(theirs.frame):
            here, there = (selected(side.frame, **alike) for side in (table, theirs))
            found = matched(here, there, [*alike], lambda a, b: shared(a.lazy(), b.lazy()))
            return found.lazy().collect().to_series()
        ours, known = (side.frame.select(**alike) for side in (table, theirs))
        if Parts.of(theirs.frame):  # its keys need not be held
            known = known.join(ours, on=list(alike), how="semi", nulls_equal=True)
        return shared(ours, known).to_series()

    def shared(ours: pl.LazyFrame, known: pl.LazyFrame) -> pl.DataFrame:
        on, known = ours.collect_schema().names(), known.unique().with_columns(shared=1.0)
        joined = ours.join(known, on=on, how="left", nulls_equal=True, maintain_order="left")
        fires = pl.col("shared").fill_null(0.0)
        judged = pl.when(pl.col("key0").is_not_null()).then(fires) if as_keys else fires
        return joined.select(judged).collect()

    inspector = Inspector(severity, lambda _: Reach())
    return Assertion.inspecting(name, f"{what} must not be in {other}", inspector, alone=True)


def _alike(name: str, ours: Table, theirs: Table) -> pl.Expr:
    """A column in a type that both tables can take, however each was saved."""
    kinds = {ours.kind(name), theirs.kind(name)}
    types = [table.schema[name] for table in (ours, theirs)]
    if len(kinds - {NOTHING}) > 1:
        raise DataError(
            f"column {name!r} holds {ours.kind(name)} here and {theirs.kind(name)} there"
        )
    if kinds == {NUMBER} and types[0] != types[1]:
        whole = all(dtype.is_integer() for dtype in types)
        return pl.col(name).cast(
            pl.Int128 if whole else pl.Float32 if pl.Float32 in types else float
        )
    return pl.col(name).cast(pl.String if kinds & {TEXT, NOTHING} else types[0])
