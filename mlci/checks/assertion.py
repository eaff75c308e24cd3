"""An assertion: something that must hold on each row."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import polars as pl

from mlci.checks import apart, expressions
from mlci.checks.bound import Bound
from mlci.checks.check import Check, NoTruthValue
from mlci.checks.inspector import Inspector, Scope, evaluated, fitted, per_table
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, Shortcut, rate
from mlci.data import splitting
from mlci.data.table import Frame, Table
from mlci.engine.tally import Tally
from mlci.models.names import PREDICTION
from mlci.options import fraction
from mlci.project import Site

_NONE_ALLOWED = Bound.of("<=", 0)


@dataclass(frozen=True, eq=False, repr=False)
class _Inspected(Measure):
    """Carries an inspector through bounds, names and groups, to the check that a suite holds."""

    inspector: Inspector = field(kw_only=True)

    def where(self, condition: pl.Expr) -> Measure:
        @per_table
        def scope(table: Table) -> Scope:
            part = self.inspector.scope(table, condition)
            if table.baseline is None:
                return part
            return replace(part, table=replace(part.table, baseline=scope(table.baseline).table))

        @per_table
        def inside(table: Table) -> Table:
            rows = splitting.narrowed(replace(table), expressions.condition(condition, table))
            if rows is None:
                return scope(table).table
            return replace(rows, baseline=table.baseline and inside(table.baseline))

        narrowed, inspector = super().where(condition), self.inspector.where(condition, scope)
        assert isinstance(narrowed, _Inspected)
        return replace(
            narrowed,
            plan=lambda table, bound: self.plan(inside(table), bound),
            fires=_fires(per_table(inspector.fired)),
            evidence=_severities(inspector) if self.evidence else None,
            inspector=inspector,
        )


def inspector_of(check: "Check | Assertion") -> Inspector | None:
    """How to find a check's severities on any table. None if it judges the rows together."""
    measure = check.rate if isinstance(check, Assertion) else check.measure
    if isinstance(measure, _Inspected):
        return measure.inspector
    return None if measure.fires is None else Inspector.of_expression(measure.fires)


def firing(measure: Measure, table: Table) -> pl.Expr:
    """Its `fires`, worked out in partitions where that spares holding a large table's keys."""
    fires = measure.fires
    assert fires is not None
    if how := apart.usable(measure.apart, table):
        return pl.lit(apart.fired(table, how, lambda rows: evaluated(rows, fires(rows))))
    return fires(table)


def _fires(fired: Callable[[Table], pl.Series]) -> Callable[[Table], pl.Expr]:
    return lambda table: pl.lit(fired(table))


def _severities(inspector: Inspector) -> Callable[[Table], pl.DataFrame]:
    def shown(table: Table) -> pl.DataFrame:
        name = "severity_" if "severity" in table.schema else "severity"
        return inspector.severities(table).to_frame(name)

    return shown


@dataclass(frozen=True, eq=False, repr=False)
class Assertion(NoTruthValue):
    """As a check it allows no violation."""

    rate: Measure
    expectation: str
    site: Site = field(default_factory=Site.of_caller)
    shortcut: Shortcut | None = None

    @classmethod
    def of(
        cls,
        name: str,
        expectation: str,
        fires: Callable[[Table], pl.Expr],
        *columns: str,
        plan: Callable[[Table], Plan] | None = None,
        explain: Callable[[Frame], str] | None = None,
        shortcut: Shortcut | None = None,
    ) -> "Assertion":
        """`fires` is true on a violation, and null on a row left out. `plan` may count faster."""

        def count_rows(table: Table) -> Plan:
            return _counted(table.frame, fires(table))

        measure = Measure.of(name, plan or count_rows, *columns)
        return cls(replace(measure, fires=fires, explain=explain), expectation, shortcut=shortcut)

    @classmethod
    def inspecting(
        cls, name: str, expectation: str, inspector: Inspector, *columns: str, alone: bool = False
    ) -> "Assertion":
        """For what no expression can say. `alone`: rows fire independently, as intervals assume."""
        inspector = replace(inspector, severity=per_table(inspector.severity))
        fired = per_table(inspector.fired)

        def plan(table: Table, _: Bound | None) -> Plan:
            marked = table.with_columns(fired(table).to_frame("__fired"))
            return _counted(marked.frame, pl.col("__fired"))

        measure = _Inspected(
            name,
            plan,
            frozenset(columns),
            alone,
            fires=_fires(fired),
            evidence=_severities(inspector),
            inspector=inspector,
        )
        return cls(measure, expectation)

    def correct_with(
        self, value: Any, *, column: str = PREDICTION, confidence: float = 1.0
    ) -> "Assertion":
        """Where it fires, `column` should be `value`: a constant or a polars expression."""
        confidence = fraction("confidence", confidence)
        expression = value if isinstance(value, pl.Expr) else pl.lit(value)
        read = {column, *expressions.columns_of(expression)}
        found = inspector_of(self)
        assert found is not None

        def corrections(table: Table, target: str) -> pl.DataFrame:
            table.require(sorted(read))
            at = (found.severity(table) > 0).arg_true()
            proposed = fitted(evaluated(table, expression).gather(at), table.schema[target])
            made = pl.DataFrame({"position": at, "proposed": proposed})
            return made.drop_nulls().drop_nans().with_columns(confidence=confidence)

        inspector = Inspector(
            found.severity, found.reach, (column,), corrections, apart=found.apart
        )
        parts = {part.name: getattr(self.rate, part.name) for part in fields(Measure)}
        measure = _Inspected(**parts, inspector=inspector)
        return replace(self, rate=replace(measure, columns=measure.columns | read))

    def violation_rate(self) -> Measure:
        """The share of rows that fire, among those not left out for a missing value."""
        return replace(self.rate, name=f"{self.rate.name}.violation_rate")

    def where(self, condition: pl.Expr) -> "Assertion":
        """The assertion on the rows where `condition` is true."""
        narrowed = self.rate.where(condition)
        expectation = f"{self.expectation} where {expressions.describe(condition)}"
        return replace(self, rate=narrowed, expectation=expectation, shortcut=None)

    def as_check(self) -> Check:
        def plan(table: Table, bound: Bound | None) -> Plan:
            return self.rate.plan(table, bound).then(_as_count)

        count = replace(self.rate, plan=plan, has_interval=False)
        check = Check(count, _NONE_ALLOWED, count.name, self.site)
        return replace(check, expectation=self.expectation, shortcut=self.shortcut)

    def named(self, name: str) -> Check:
        return self.as_check().named(name)

    def warn(self) -> Check:
        """Reports without blocking."""
        return self.as_check().warn()

    def __repr__(self) -> str:
        return f"<assertion {self.rate.name}>"


def _counted(frame: pl.LazyFrame, fires: pl.Expr) -> Plan:
    tally = Tally(frame, value=fires, statistics=("count", "sum"))
    return Plan((tally,), lambda outcome: violations(*outcome.row(0)))


def violations(rows: int, judged: int, fired: int) -> Estimate:
    return replace(rate(fired, judged, rows, rows - judged), violations=fired)


def suspected(rows: int, judged: int, *, may_fire: bool) -> Estimate:
    """What a shortcut finds."""
    if not judged:
        return violations(rows, 0, 0)
    return Estimate(0, rows, rows - judged, violations=None if may_fire else 0)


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
