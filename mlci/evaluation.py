"""Runs a suite's checks: plans each, scans once for all, and judges each."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from mlci.checks.check import Check
from mlci.checks.conflicts import with_conflicts
from mlci.checks.failing import Failing
from mlci.checks.plan import Estimate, Plan, scanned
from mlci.data.table import Table
from mlci.diagnosis import Diagnosis
from mlci.errors import MlciError
from mlci.models.names import CLASS_SCORE, TRACK, is_output
from mlci.models.outputs import same_outputs, with_baseline
from mlci.report import Report
from mlci.results import Result
from mlci.text import summary_of
from mlci.workspace import NoModelYet, Workspace

if TYPE_CHECKING:
    from mlci.suite import Suite

T = TypeVar("T")


@dataclass(eq=False)
class Evaluation:
    suite: "Suite"
    name: str
    workspace: Workspace

    def __post_init__(self) -> None:
        self._results: dict[Check, Result] = {}
        self._diagnosis = Diagnosis()

    def run(self, checks: Sequence[Check]) -> Report:
        tables = self._each(checks, self.table_for)
        for check in [check for check, table in tables.items() if not table.height]:
            message = f"{check.measure.name} cannot be judged: the table has no rows"
            self._results[check] = check.result(self.name, "inconclusive", message, rows=0)
            del tables[check]

        plans = self._each(tables, lambda check: check.quickest_plan(tables[check]))
        if plans:
            estimate_of = scanned(plans.values(), self.table)
            found = self._each(plans, lambda c: self._judged(c, tables[c], plans[c], estimate_of))
            self._results |= found | with_conflicts(found)
        sources = {check.name: (check, tables[check]) for check in plans}
        return Report(self.name, [self._results[check] for check in checks], sources)

    def _judged(
        self, check: Check, table: Table, plan: Plan, estimate_of: Callable[[Plan], Estimate]
    ) -> Result:
        estimate, failing = estimate_of(plan), Failing(check.measure, table)
        if check.shortcut and estimate.violations is None:
            count = failing.count()
            estimate = replace(estimate, value=count, violations=count)
        result = check.judge(self.name, estimate)
        if result.holds:
            return result
        if table.baseline and result.value == 0 and same_outputs(table, table.baseline):
            message = "the model is unchanged: its outputs are the baseline's on every row"
            return result.model_copy(update={"status": "skipped", "message": message})
        result = failing.described(result) if result.violations else result
        return self._diagnosis.explained(result, check, table, plan, lambda: failing.fires)

    def reads_outputs(self, check: Check) -> bool:
        schema, box = self.table.schema, self.suite.data.roles.box
        for name in check.measure.columns:
            if name not in schema and box and name in (*box, TRACK):
                return True
            if is_output(name) and not (name.startswith(CLASS_SCORE) and name in schema):
                return True
        return False

    def table_for(self, check: Check) -> Table:
        if not self.table.height:
            return self.table  # no model is asked about no rows
        if check.measure.compares:
            return self.compared
        return self.predicted if self.reads_outputs(check) else self.table

    @cached_property
    def table(self) -> Table:
        return self.workspace.table(self.suite.data)

    @cached_property
    def predicted(self) -> Table:
        return self.workspace.with_outputs(self.suite.data, self.suite.model, self.name)

    @cached_property
    def compared(self) -> Table:
        new = self.predicted  # first, so that a broken first model is not merely skipped
        old = self.workspace.predicted_before(self.suite.data, self.suite.model, self.name)
        return with_baseline(new, old)

    def _each(self, checks: Iterable[Check], work: Callable[[Check], T]) -> dict[Check, T]:
        """Whatever goes wrong with one check is that check's result, and the others go on."""
        found = {}
        for check in checks:
            try:
                found[check] = work(check)
            except NoModelYet as reason:
                self._results[check] = check.result(self.name, "skipped", str(reason))
            except MlciError as error:
                self._results[check] = check.result(self.name, "error", str(error))
            except (Exception, pl.exceptions.PanicException) as error:
                self._results[check] = check.result(self.name, "error", _from_polars(error))
        return found


def _from_polars(error: BaseException) -> str:
    text = summary_of(error)
    if re.search(r"Datetime\('\w+'\)", text) and re.search(r"Datetime\('\w+', ", text):
        text += "; a time with a time zone cannot be compared with one that has no time zone"
    return text
