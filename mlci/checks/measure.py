"""A measure: a number from the rows, which can be narrowed, compared and bounded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import polars as pl

from mlci.checks import expressions, grouping, groups
from mlci.checks.apart import HowApart, within
from mlci.checks.bound import Bound
from mlci.checks.change import change
from mlci.checks.check import Check, NoTruthValue
from mlci.checks.folds import with_fold_interval
from mlci.checks.grouping import By
from mlci.checks.plan import Plan
from mlci.data.table import Frame, Table
from mlci.errors import DeclarationError
from mlci.models.names import is_output
from mlci.options import whole_number
from mlci.parts.frames import is_by_row
from mlci.text import show


@dataclass(frozen=True)
class RowScore:
    """A measure as the mean of a number on each row, which is what a gate can test."""

    value: Callable[[Table], pl.Expr]
    """From 0 to 1, and null where the row does not count or has no label."""
    binary: bool = True
    """It is 0 or 1, and depends only on the label and the prediction."""
    every_row_counts: bool = True

    def where(self, condition: pl.Expr) -> "RowScore | None":
        """None if the model would choose the rows that it is judged on."""
        if any(map(is_output, expressions.columns_of(condition))):
            return None

        def value(table: Table) -> pl.Expr:
            return pl.when(expressions.condition(condition, table)).then(self.value(table))

        return replace(self, value=value, every_row_counts=False)


@dataclass(frozen=True, eq=False, repr=False)
class Measure(NoTruthValue):
    name: str
    plan: Callable[[Table, Bound | None], Plan]
    """It is told the bound, which decides what "worst" means."""
    columns: frozenset[str]
    """What it reads, so that a model is run only for the checks that need one."""
    has_interval: bool = True
    compares: bool = False
    """It needs the baseline model."""
    fires: Callable[[Table], pl.Expr] | None = None
    """True on the rows that count against it."""
    explain: Callable[[Frame], str] | None = None
    """Says what is wrong with those rows."""
    calls_model: bool = False
    """It predicts on other rows than the table's, so stored outputs are not enough."""
    evidence: Callable[[Table], pl.DataFrame] | None = None
    """Columns to show beside the rows that fire."""
    advice: str = ""
    """What to try when a bound on it fails."""
    per_row: RowScore | None = None
    expects: frozenset[str] = frozenset()
    """Columns that it looks for without reading them."""
    apart: HowApart | None = None
    """Which rows `fires` must see together, if it looks at others but not at all of them."""

    @classmethod
    def of(
        cls, name: str, plan: Callable[[Table], Plan], *columns: str, has_interval: bool = True
    ) -> "Measure":
        return cls(name, lambda table, _: plan(table), frozenset(columns), has_interval)

    def where(self, condition: pl.Expr) -> "Measure":
        """The measure on the rows where `condition` is true."""
        expressions.declared(condition, ".where()")

        def plan(table: Table, bound: Bound | None) -> Plan:
            whole = self.plan(table, bound)
            checked = expressions.condition(condition, table)
            return Plan(tuple(tally.where(checked) for tally in whole.tallies), whole.finish)

        def fires(table: Table) -> pl.Expr:
            assert self.fires is not None
            whole = self.fires(table)
            # One that looks at other rows must see only those in scope.
            alone = is_by_row(whole, table.schema) or whole.meta.is_literal()
            return condition & (whole if alone else whole.over(condition))

        return replace(
            self,
            name=f"{self.name}.where({expressions.describe(condition)})",
            plan=plan,
            columns=self.columns | expressions.columns_of(condition),
            fires=self.fires and fires,
            apart=within(self.apart, condition),
            per_row=self.per_row and self.per_row.where(condition),
        )

    def gap(self, by: By, *, reference: Any = None, min_rows: int = 0) -> "Measure":
        """The highest group's value minus the lowest's, or the furthest from a reference group's.

        While a group has under `min_rows` rows to judge, a pass needs the whole 95% interval.
        """
        return self.compared(groups.gap, by, reference, min_rows)

    def ratio(self, by: By, *, reference: Any = None, min_rows: int = 0) -> "Measure":
        """The lowest group's value over the highest's, or the least such ratio with a reference."""
        return self.compared(groups.ratio, by, reference, min_rows)

    def worst(self, by: By, *, min_rows: int = 0) -> "Measure":
        """The value of the group that does worst against the bound."""
        return self.compared(groups.worst, by, None, min_rows)

    def change(self) -> "Measure":
        """The new model's value minus the baseline's, on the same rows."""
        if self.compares:
            raise DeclarationError(f"{self.name} already compares with the baseline")
        if not any(map(is_output, self.columns)):
            raise DeclarationError(
                f"{self.name} does not read the model's outputs, so it cannot change with the model"
            )

        def plan(table: Table, bound: Bound | None) -> Plan:
            assert table.baseline is not None
            if bound is not None and bound.direction == "between":
                bound = None  # it bounds the change, and says nothing of which value is worse
            paired = change(self.plan(table, bound), self.plan(table.baseline, bound))
            return with_fold_interval(paired) if self.has_interval else paired

        return replace(self, name=f"{self.name}.change", plan=plan, compares=True, per_row=None)

    def compared(
        self, compare: groups.Comparison, by: By, reference: Any = None, min_rows: int = 0
    ) -> "Measure":
        """The measure in each group, made one number by `compare`."""
        keys = list(grouping.keys_of(by))
        min_rows = whole_number("min_rows", min_rows, 0)
        if reference is not None:
            values = grouping.reference_values(reference, len(keys))
            keys.append(f"reference={', '.join(map(show, values))}")

        def plan(table: Table, bound: Bound | None) -> Plan:
            ready = grouping.Grouping.of(by, table)
            inner = self.plan(table, bound if compare is groups.worst else None)
            return groups.by_group(self.name, inner, ready, compare, bound, reference, min_rows)

        name = f"{self.name}.{compare.__name__}({', '.join(keys)})"
        columns = self.columns | grouping.columns_of(by)
        return replace(self, name=name, plan=plan, columns=columns, per_row=None)

    def between(self, low: Any, high: Any) -> Check:
        """Both ends are inclusive, and either may be None."""
        return Check.of(self, Bound.between(low, high))

    def one_of(self, values: Iterable[Any]) -> Check:
        return Check.of(self, Bound.one_of(values))

    def __lt__(self, limit: Any) -> Check:
        return Check.of(self, Bound.of("<", limit))

    def __le__(self, limit: Any) -> Check:
        return Check.of(self, Bound.of("<=", limit))

    def __gt__(self, limit: Any) -> Check:
        return Check.of(self, Bound.of(">", limit))

    def __ge__(self, limit: Any) -> Check:
        return Check.of(self, Bound.of(">=", limit))

    def __eq__(self, other: object) -> NoReturn:
        raise DeclarationError(
            f"a measure has no == or !=: write {self.name}.between(x, x) or .one_of([x])"
        )

    __hash__ = object.__hash__
    __array_ufunc__ = None  # `np.float64(0.9) <= measure` then comes to __ge__

    def __repr__(self) -> str:
        return f"<measure {self.name}>"
