"""An assertion: something that must hold on each row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl

from mlci.checks import expressions
from mlci.checks.bound import Bound
from mlci.checks.check import Check, NoTruthValue
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, rate
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.project import Site

_NONE_ALLOWED = Bound.of("<=", 0)


@dataclass(frozen=True, eq=False, repr=False)
class Assertion(NoTruthValue):
    """As a check it allows no violation."""

    rate: Measure
    expectation: str
    site: Site = field(default_factory=Site.of_caller)

    @classmethod
    def of(
        cls,
        name: str,
        expectation: str,
        fires: Callable[[Table], pl.Expr],
        *columns: str,
        plan: Callable[[Table], Plan] | None = None,
        explain: Callable[[pl.LazyFrame], str] | None = None,
    ) -> "Assertion":
        """`fires` is true on a violation, and null on a row left out. `plan` may count faster."""

        def count_rows(table: Table) -> Plan:
            tally = Tally(table.frame, value=fires(table), statistics=("count", "sum"))
            return Plan((tally,), lambda outcome: violations(*outcome.row(0)))

        measure = Measure.of(name, plan or count_rows, *columns)
        return cls(replace(measure, fires=fires, explain=explain), expectation)

    def violation_rate(self) -> Measure:
        """The share of rows that fire, among those not left out for a missing value."""
        return replace(self.rate, name=f"{self.rate.name}.violation_rate")

    def where(self, condition: pl.Expr) -> "Assertion":
        """The assertion on the rows where `condition` is true."""
        narrowed = self.rate.where(condition)
        expectation = f"{self.expectation} where {expressions.describe(condition)}"
        return replace(self, rate=narrowed, expectation=expectation)

    def as_check(self) -> Check:
        def plan(table: Table, bound: Bound | None) -> Plan:
            return self.rate.plan(table, bound).then(_as_count)

        count = replace(self.rate, plan=plan, has_interval=False)
        return Check(count, _NONE_ALLOWED, count.name, self.site, expectation=self.expectation)

    def named(self, name: str) -> Check:
        return self.as_check().named(name)

    def warn(self) -> Check:
        """Reports without blocking."""
        return self.as_check().warn()

    def __repr__(self) -> str:
        return f"<assertion {self.rate.name}>"


def violations(rows: int, judged: int, fired: int) -> Estimate:
    return replace(rate(fired, judged, rows, rows - judged), violations=fired)


def _as_count(estimate: Estimate) -> Estimate:
    return estimate if estimate.value is None else replace(estimate, value=estimate.violations)


def rule(expression: pl.Expr) -> Assertion:
    """Fires where the expression is false. A row on which it is null counts as missing."""
    text = expressions.describe(expressions.declared(expression, "rule()"))
    return Assertion.of(
        f"rule({text})",
        f"{text} must be true",
        lambda table: ~expressions.condition(expression, table),
        *expressions.columns_of(expression),
    )
