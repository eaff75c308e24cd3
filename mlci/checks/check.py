"""A check: a measure with a bound, and the verdict on an estimate."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import polars as pl

from mlci.checks.bound import Bound
from mlci.checks.plan import Estimate, Plan, Shortcut
from mlci.data.table import Table
from mlci.errors import DeclarationError
from mlci.options import fraction
from mlci.project import Site
from mlci.results import Result, Status
from mlci.text import plural, show

if TYPE_CHECKING:
    from mlci.checks.measure import Measure


class NoTruthValue:
    def __bool__(self) -> NoReturn:
        raise DeclarationError(
            f"{self!r} is neither true nor false until a Suite runs it. List each check by itself "
            "in checks=[...], without `assert`, `and` or `or`, and write `a <= m <= b` as "
            "m.between(a, b)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Check(NoTruthValue):
    measure: "Measure"
    bound: Bound
    name: str
    site: Site
    warns: bool = False
    level: float | None = None
    """The confidence that a pass needs."""
    expectation: str = ""
    """What an assertion asks of each row."""
    shortcut: Shortcut | None = None

    @classmethod
    def of(cls, measure: "Measure", bound: Bound) -> "Check":
        return cls(measure, bound, f"{measure.name} {bound.direction}", Site.of_caller())

    def named(self, name: str) -> "Check":
        if not isinstance(name, str) or not name.strip():
            raise DeclarationError("a check's name is text that is not empty")
        return replace(self, name=name)

    def warn(self) -> "Check":
        """Reports without blocking."""
        return replace(self, warns=True)

    def where(self, condition: pl.Expr) -> "Check":
        """The same check on the rows where `condition` is true."""
        narrowed = self.measure.where(condition)
        name = self.name.replace(self.measure.name, narrowed.name, 1)
        is_default = self.name in (self.measure.name, f"{self.measure.name} {self.bound.direction}")
        name = name if is_default else self.name
        return replace(self, measure=narrowed, name=name, shortcut=None)

    def confidence(self, level: float = 0.95) -> "Check":
        """Passes only when the whole interval at this confidence lies within the bound."""
        if not 0.5 <= (level := fraction("confidence", level)) < 1:
            raise DeclarationError(f"confidence is at least 0.5 and below 1, not {level!r}")
        if not self.measure.has_interval or self.bound.direction == "one_of":
            raise DeclarationError(f"{self.name} has no interval, so it takes no confidence")
        return replace(self, level=level)

    def quickest_plan(self, table: Table) -> Plan:
        return (self.shortcut and self.shortcut(table)) or self.measure.plan(table, self.bound)

    def result(self, suite: str, status: Status, message: str, **found: Any) -> Result:
        return Result(
            suite=suite,
            name=self.name,
            status=status,
            message=message,
            bound=str(self.bound),
            warn=self.warns,
            compares=self.measure.compares,
            **found,
        )

    def judge(self, suite: str, estimate: Estimate) -> Result:
        details = dict(estimate.details)
        interval = None
        if isinstance(estimate.value, float) and math.isnan(estimate.value):
            estimate = replace(estimate, value=None, note="it comes out as NaN")
        if estimate.value is not None and estimate.bounds and self.measure.has_interval:
            interval = estimate.interval(0.025)
            details["interval_method"] = estimate.method
        status, message = self.verdict(estimate)
        return self.result(
            suite,
            status,
            message,
            value=estimate.value,
            interval=interval if interval and all(map(math.isfinite, interval)) else None,
            rows=estimate.rows,
            violations=estimate.violations,
            missing=estimate.missing,
            details=details,
        )

    def verdict(self, estimate: Estimate) -> tuple[Status, str]:
        """A check that is more than a value against a bound overrides this."""
        if estimate.value is None:
            return "inconclusive", f"{self.measure.name} cannot be judged: {estimate.note}"
        holds = self.bound.admits(estimate.value)
        message = self._finding(estimate, holds) + (estimate.note and f": {estimate.note}")
        doubt = estimate.doubt and f"; {estimate.doubt}"
        if not holds:
            return "failed", message + doubt + (self.measure.advice and f". {self.measure.advice}")
        if level := self.level or (doubt and 0.95):
            low, high = estimate.interval((1 - level) / 2)
            span = f"its {level * 100:g}% interval, {show(low)} to {show(high)},"
            if not (self.bound.admits(low) and self.bound.admits(high)):
                unsettled = f"{message}, but {span} is not{doubt}"
                return "inconclusive", f"{unsettled}; more rows would settle it"
            message += f", and {span} is too{doubt}"
        return "passed", message

    def _finding(self, estimate: Estimate, holds: bool) -> str:
        if self.expectation and estimate.violations is not None:
            judged = plural(estimate.rows - estimate.missing, "row")
            if holds:
                return f"{self.expectation}, and that holds on {judged}"
            return f"{self.expectation}, and that fails on {estimate.violations:,} of {judged}"
        verb = "which is" if holds else "and must be"
        return f"{self.measure.name} is {self._shown(estimate.value)}, {verb} {self.bound}"

    def _shown(self, value: Any) -> str:
        """With enough digits that the value does not look like the bound that it misses."""
        for digits in range(4, 17):
            shown = show(value, digits)
            if shown not in self.bound.shown(digits) or value in self.bound.limits:
                break
        return shown

    def __repr__(self) -> str:
        return f"<check {self.name}>"
