"""The work of whoever keeps a test set: buying labels in rounds, and retiring the set."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from mlci.data.table import Table
from mlci.errors import HistoryError, MlciError
from mlci.gate.declaration import Gate
from mlci.gate.exam import Exam, budget_for, condition_of, discreetly
from mlci.gate.labelling import BoughtLabels
from mlci.history.ledger import Ledger
from mlci.history.repository import short
from mlci.results import Record
from mlci.testsets.budget import Budget, Retirement, Step, Verdict, budgets
from mlci.workspace import Workspace

_MOST_SEARCHED = 50


class Finding(Record):
    """A step as its set's retirement reveals it."""

    step: int
    gate: str
    commit: str
    baseline: str | None
    condition: str
    status: Literal["passed", "failed", "pending"]
    n: float | None = None
    o: float | None = None
    d: float | None = None
    note: str = ""


@dataclass
class Keeper:
    ledger: Ledger
    budget: Budget
    gates: dict[str, Gate]
    """Those whose data is this set."""

    def settle(self) -> tuple[dict[str, bool], pl.DataFrame]:
        """Records the verdicts that the labels give, by commit, and lists the rows to label."""
        verdicts, wanted = {}, []
        for step in self.budget.unanswered:
            with self._exam(step) as exam:
                labels = self._bought(exam).joined()
                decision = exam.decide(step.question, step.number, labels)
                if decision.status == "pending":
                    wanted.append(_to_label(exam.new, decision.rows_to_label.tolist()))
                elif self.budget.is_retired or not self.budget.hides:
                    self._publish(step, decision.passed)
                    verdicts[step.commit] = decision.passed
        rows = pl.concat(wanted) if wanted else pl.DataFrame()
        return verdicts, rows.unique(rows.columns[:1] or None, keep="first", maintain_order=True)

    @contextmanager
    def labels(self) -> Iterator[BoughtLabels]:
        with self._exam((self.budget.unanswered or self.budget.steps)[-1]) as exam:
            yield self._bought(exam)

    def retire(self) -> list[Finding]:
        """Nothing is revealed until every clone can know that the set judges no more."""
        if not self.budget.is_retired:
            self.ledger.append_if_current(lambda: (self.budget.folder(Retirement), Retirement()))
            self.budget = self.budget.reread(self.ledger)
        return [self._reveal(step) for step in self.budget.steps]

    def _reveal(self, step: Step) -> Finding:
        passed, means, note = step.passed, {}, ""
        try:
            with self._exam(step) as exam:
                labels = self._bought(exam).joined()
                if passed is None:
                    decision = exam.decide(step.question, step.number, labels)
                    if decision.status != "pending":
                        self._publish(step, passed := decision.passed)
                evidence = exam.evidence(labels)
                counted = slice(None) if evidence.counts is None else evidence.counts
                # Bought labels are no fair sample of the rows, so only full labels give a mean.
                for name, scores in (("n", evidence.new), ("o", evidence.old)):
                    if scores is not None and not labels.has_nulls() and len(scores[counted]):
                        means[name] = float(np.mean(scores[counted]))
                if evidence.differs is not None:
                    means["d"] = float(evidence.differs.mean())
        except MlciError as error:
            note = str(error)
        return Finding(
            step=step.number,
            gate=step.gate,
            commit=step.commit,
            baseline=step.baseline,
            condition=str(condition_of(step.question)),
            status="pending" if passed is None else "passed" if passed else "failed",
            note=note,
            **means,
        )

    def _publish(self, step: Step, passed: bool) -> None:
        verdict = Verdict(question=step.question, passed=passed)
        self.ledger.append(self.budget.folder(Verdict), verdict)

    def _bought(self, exam: Exam) -> BoughtLabels:
        path: Path = self.ledger.repository.private / "labels" / f"{self.budget.name}.parquet"
        return BoughtLabels(path, exam)

    @contextmanager
    def _exam(self, step: Step) -> Iterator[Exam]:
        """The step's models, run again from their commits."""
        able = {n: g for n, g in self.gates.items() if g.scored_by == step.question.metric}
        if not able:
            raise MlciError(
                f"no gate has the rows of test set {self.budget.name} and the metric "
                f"{step.question.metric}: check out a commit where {step.gate} has"
            )
        gate = able.get(step.gate, next(iter(able.values())))
        new = self._commit_with(gate, step, step.question.new, step.commit)
        old = step.question.old and self._commit_with(gate, step, step.question.old, step.baseline)
        with Workspace(old) as workspace:
            workspace.move_to(new)
            yield Exam(gate, step.gate, workspace, self.budget, compares=old is not None)

    def _commit_with(self, gate: Gate, step: Step, outputs: str, recorded: str | None) -> str:
        """The recorded commit or, if it was amended or squashed, another with the same model."""
        repository, cause = self.ledger.repository, ""
        with Workspace() as workspace:
            for commit in (recorded or "HEAD", *repository.lineage("HEAD")[:_MOST_SEARCHED]):
                try:
                    workspace.move_to(found := repository.resolve(commit))
                    if Exam(gate, step.gate, workspace, self.budget, False).digests[0] == outputs:
                        return found
                    cause = cause or "the rows were edited, or the model is not deterministic"
                except MlciError as error:
                    cause = cause or str(error)
        raise HistoryError(
            f"neither {short(recorded or '')} nor a commit leading to HEAD predicts what it did "
            f"at step {step.number}: {cause}"
        )


def keepers(
    workspace: Workspace, ledger: Ledger, gates: Mapping[str, Gate], warn: Callable[[str], object]
) -> list[Keeper]:
    """One for each set that the ledger knows or that a gate declares."""
    known = budgets(ledger)
    found = {budget.name: Keeper(ledger, budget, {}) for budget in known}
    for name, gate in gates.items():
        try:
            with discreetly():
                budget = budget_for(gate, workspace.tables.rows(gate.sealed), known)
        except MlciError as error:
            warn(f"{name}: {error}\n")
        else:
            found.setdefault(budget.name, Keeper(ledger, budget, {})).gates[name] = gate
    return list(found.values())


def _to_label(table: Table, positions: list[int]) -> pl.DataFrame:
    """The id, an empty label and the inputs. A prediction would sway whoever labels."""
    key, label = str(table.roles.id), table.label()
    hidden = {key, label, *table.outputs, *table.roles.outputs}
    inputs = [name for name in table.schema if name not in hidden]
    rows = table.frame.select(key, pl.lit(None, pl.String).alias(label), *inputs)
    return rows.collect()[positions]
