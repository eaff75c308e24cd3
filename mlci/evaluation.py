"""Runs a suite's checks: plans each, scans once for all, and judges each."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

import polars as pl

from mlci.checks.assertion import firing
from mlci.checks.check import Check
from mlci.checks.conflicts import with_conflicts
from mlci.checks.plan import Estimate, Plan
from mlci.data.table import Table
from mlci.diagnosis import Diagnosis
from mlci.engine.scan import scan
from mlci.engine.tally import POSITION
from mlci.errors import MlciError
from mlci.models.names import CLASS_SCORE, TRACK, is_output
from mlci.models.outputs import same_outputs, with_baseline
from mlci.report import Report, rows_that_fire
from mlci.results import Result
from mlci.text import listing, summary_of
from mlci.workspace import NoModelYet, Workspace

if TYPE_CHECKING:
    from mlci.suite import Suite

_EXAMPLES = 5
_FEW_ROWS = 50_000


@dataclass(eq=False)
class Evaluation:
    suite: "Suite"
    name: str
    workspace: Workspace

    def __post_init__(self) -> None:
        self._results: dict[Check, Result] = {}
        self._diagnosis = Diagnosis()

    def run(self, checks: Sequence[Check]) -> Report:
        planned: dict[Check, tuple[Table, Plan]] = {}
        for check in checks:
            with self._alone(check):
                if self.workspace.table(self.suite.data).height == 0:
                    message = f"{check.measure.name} cannot be judged: the table has no rows"
                    self._results[check] = check.result(self.name, "inconclusive", message, rows=0)
                    continue
                table = self.table_for(check)
                planned[check] = table, check.measure.plan(table, check.bound)

        plans = {check: plan.shortcut or plan for check, (_, plan) in planned.items()}
        estimates = self._estimates(plans)
        recount = [c for c, e in estimates.items() if e.violations and planned[c][1].shortcut]
        estimates = {check: e for check, e in estimates.items() if check not in recount}
        estimates |= self._estimates({check: planned[check][1] for check in recount})
        for check, estimate in estimates.items():
            with self._alone(check):
                result = check.judge(self.name, estimate)
                table, plan = planned[check]
                fires = cache(partial(firing, check.measure, table))
                result = result if result.holds else _explained(result, check, table, fires)
                self._results[check] = self._diagnosis.explained(result, check, table, plan, fires)
        self._results |= with_conflicts({check: self._results[check] for check in estimates})

        sources = {check.name: (check, table) for check, (table, _) in planned.items()}
        return Report(self.name, [self._results[check] for check in checks], sources)

    def _estimates(self, plans: Mapping[Check, Plan]) -> dict[Check, Estimate]:
        if not plans:
            return {}
        table = self.workspace.table(self.suite.data)
        # Streaming costs a moment for each query, which a short table never earns back.
        small = table.height <= _FEW_ROWS
        run = partial(scan, in_memory=table.in_memory or small, small=small)
        tallies = [tally for plan in plans.values() for tally in plan.tallies]
        try:
            shared = dict(zip(tallies, run(tallies), strict=True))
        except (Exception, pl.exceptions.PanicException):
            shared = {}  # one check has spoiled the shared scan, so each gets its own
        estimates = {}
        for check, plan in plans.items():
            with self._alone(check):
                own = [shared[t] for t in plan.tallies] if shared else None
                estimates[check] = plan.finish(*(own or run(plan.tallies)))
        return estimates

    def reads_outputs(self, check: Check) -> bool:
        schema = self.workspace.table(self.suite.data).schema
        detected = (
            {*self.suite.data.roles.box, TRACK} - {*schema} if self.suite.data.roles.box else ()
        )
        return any(
            name in detected
            or (is_output(name) and not (name.startswith(CLASS_SCORE) and name in schema))
            for name in check.measure.columns
        )

    def table_for(self, check: Check) -> Table:
        if check.measure.compares:
            return self.compared
        return (
            self.predicted if self.reads_outputs(check) else self.workspace.table(self.suite.data)
        )

    @cached_property
    def predicted(self) -> Table:
        return self.workspace.with_outputs(self.suite.data, self.suite.model, self.name)

    @cached_property
    def compared(self) -> Table:
        new = self.predicted  # first, so that a broken first model is not merely skipped
        old = self.workspace.predicted_before(self.suite.data, self.suite.model, self.name)
        return with_baseline(new, old)

    @contextmanager
    def _alone(self, check: Check) -> Iterator[None]:
        """Whatever goes wrong with one check is that check's result, and the others still run."""
        try:
            yield
        except NoModelYet as reason:
            self._results[check] = check.result(self.name, "skipped", str(reason))
        except MlciError as error:
            self._results[check] = check.result(self.name, "error", str(error))
        except (Exception, pl.exceptions.PanicException) as error:
            self._results[check] = check.result(self.name, "error", _from_polars(error))


def _from_polars(error: BaseException) -> str:
    text = summary_of(error)
    if re.search(r"Datetime\('\w+'\)", text) and re.search(r"Datetime\('\w+', ", text):
        text += "; a time with a time zone cannot be compared with one that has no time zone"
    return text


def _explained(result: Result, check: Check, table: Table, fires: Callable[[], pl.Expr]) -> Result:
    """Adds what is worth a second look only when a check does not hold."""
    if table.baseline and result.value == 0 and same_outputs(table, table.baseline):
        message = "the model is unchanged: its outputs are the baseline's on every row"
        return result.model_copy(update={"status": "skipped", "message": message})
    if not result.violations:
        return result
    failing = rows_that_fire(table, fires(), check.measure if check.measure.explain else None)
    key = table.roles.id if table.roles.id in table.schema else None
    names = failing.select(pl.col(key or POSITION).alias(key or "position"))
    examples = names.head(_EXAMPLES).collect().to_series()
    remarks = [check.measure.explain(failing)] if check.measure.explain else []
    remarks.append(f"first at {examples.name} {listing(examples)}")
    details = {**result.details, "examples": {examples.name: examples.to_list()}}
    message = f"{result.message}; {'; '.join(remarks)}"
    return result.model_copy(update={"message": message, "details": details})
