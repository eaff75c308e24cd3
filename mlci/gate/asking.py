"""Asks a gate about one commit. A new verdict is shown only after its step has been charged."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mlci.errors import HistoryError, MlciError, NoRepository
from mlci.gate.capacity import largest_disagreement, too_small
from mlci.gate.condition import Condition
from mlci.gate.declaration import Gate
from mlci.gate.exam import Exam, Unusable, budget_for, condition_of, discreetly, level_of
from mlci.gate.planning import percent
from mlci.history.branch import Entry
from mlci.history.ledger import Ledger
from mlci.history.repository import short
from mlci.results import Result, Status
from mlci.testsets.budget import Budget, Question, Step, Verdict, budgets
from mlci.workspace import NoModelYet, Workspace


@dataclass(eq=False)
class Asking:
    gate: Gate
    name: str
    workspace: Workspace
    records: bool
    pushes: bool

    def __post_init__(self) -> None:
        self.root = self.gate.site.root()
        self._budget: Budget | None = None

    def result(self) -> Result:
        try:
            result, charge = self._answer()
            return self._charged() if charge else result
        except NoModelYet as reason:
            return self.told("skipped", str(reason))
        except Unusable as reason:
            return self.told("inconclusive", str(reason))
        except MlciError as error:
            return self.told("error", str(error))

    def replayed(self) -> Result | None:
        """The result, if it takes no step."""
        with suppress(MlciError):
            result, charge = self._answer()
            return None if charge else result
        return None

    def told(self, status: Status, message: str, budget: Budget | None = None) -> Result:
        gate, budget = self.gate, budget or self._budget
        details: dict[str, Any] = {"condition": str(gate.condition)}
        details["window"] = gate.condition.describe_window(gate.mode)
        if budget:
            details |= {"test_set": budget.name, "steps": budget.terms.steps, "left": budget.left}
            details |= {"alarm": budget.alarm} if budget.alarm else {}
        return Result(
            suite=self.name,
            name=self.name,
            status=status,
            message=f"{self.name}: {message}",
            bound=str(gate.condition),
            details=details,
            compares=gate.condition.compares,
        )

    @property
    def _ledger(self) -> Ledger:
        return self.workspace.ledger(self.root)

    def _charged(self) -> Result:
        answers: list[Result] = []

        def decide() -> Entry | None:
            result, charge = self._answer()
            answers.append(result)
            return charge

        try:
            if not (obstacle := self._obstacle()):
                self._ledger.append_if_current(decide)
                return answers[-1]
        except HistoryError as error:
            obstacle = str(error)
        return self.told(
            "inconclusive" if self.records or os.environ.get("CI") else "skipped",
            f"a gate answers only once its step is charged, and {obstacle}",
        )

    def _obstacle(self) -> str | None:
        if not self.records:
            return "this run is not recorded: use `mlci run` or `pytest --mlci-record`"
        repository = self._ledger.repository
        if self.workspace.checkout.commit is None and (
            repository.head is None or repository.is_dirty
        ):
            return "there are uncommitted changes"
        if self._ledger.remote and not self.pushes:
            return "other clones must see the charge: add --push (--mlci-push for pytest)"
        return None

    def _answer(self) -> tuple[Result, Entry | None]:
        """The result, and what the ledger must hold before anyone sees it."""
        try:
            known = budgets(self._ledger)
        except NoRepository:
            known = []
        with discreetly():
            self._budget = None
            budget = self._budget = budget_for(
                self.gate, self.workspace.tables.rows(self.gate.sealed), known
            )
            if budget.terms != self.gate.terms and budget.left:
                raise Unusable(
                    f"test set {budget.name} has had {budget.terms} since its first step, and this "
                    f"gate declares {self.gate.terms}. Restore those, or use a new test set"
                )
            exam = Exam(self.gate, self.name, self.workspace, budget, self.gate.condition.compares)
            return self._examine(exam)

    def _examine(self, exam: Exam) -> tuple[Result, Entry | None]:
        budget, (new, old) = exam.budget, exam.digests
        condition: Condition | None = self.gate.condition
        question, remark = self._question(self.gate.condition, new, old), ""
        if exam.compares and old in (None, new):
            why = "the model is unchanged" if old else "this is the first model, so there is no o"
            if (condition := self.gate.condition.without_comparisons()) is None:
                return self.told(
                    "skipped", f"{why}; nothing is compared, and no step is spent"
                ), None
            question = self._question(condition, new, None)
            remark = f" The clauses that compare were skipped: {why}."

        step = next((s for s in budget.steps if s.question == question), None) or next(
            (
                s
                for s in budget.steps
                if s.question.includes(question) and (s.passed or budget.hides)
            ),
            None,
        )
        if step is None:
            step = self._new_step(exam, question)
            after = replace(budget, steps=[*budget.steps, step])
            return self._shown(after, step, remark), (budget.folder(Step), step)
        if (
            step.passed is None
            and (passed := self._verdict(exam, question, step.number)) is not None
        ):
            answered = step.model_copy(update={"passed": passed})
            after = replace(budget, steps=[answered if s is step else s for s in budget.steps])
            verdict = Verdict(question=question, passed=passed)
            return self._shown(after, answered, remark), (budget.folder(Verdict), verdict)
        return self._shown(budget, step, f"{remark} Replayed at no cost."), None

    def _question(self, condition: Condition, new: str, old: str | None) -> Question:
        return Question(
            clauses=tuple(map(str, condition.clauses)),
            mode=self.gate.mode,
            method=self.gate.method,
            metric=self.gate.scored_by,
            new=new,
            old=old,
        )

    def _new_step(self, exam: Exam, question: Question) -> Step:
        budget, rows = exam.budget, self.workspace.tables.rows(self.gate.sealed)
        if not budget.left:
            state = "retired" if budget.is_retired else "spent"
            raise Unusable(
                f"test set {budget.name} is {state}, and {self.gate.data} holds its rows: "
                "give the gate a new test set"
            )
        if budget.unanswered and not budget.hides:
            raise Unusable(
                f"test set {budget.name} judges nothing else while the step for "
                f"{short(budget.unanswered[0].commit)} is pending: see `mlci testset request`"
            )
        number = len(budget.steps) + 1
        if shortfall := too_small(condition_of(question), **self._sizes(budget, question, number)):
            raise Unusable(f"{shortfall} (no step was spent)")
        if self._lacks_labels(exam) and exam.new.roles.id is None:
            raise Unusable("some labels are missing, and asking for them needs Data(id=...)")
        is_known = any(s.imprint and s.imprint.digest == rows.imprint.digest for s in budget.steps)
        exam.evidence().check(self.gate.metric.scoring)  # a step that has no answer is not charged
        return Step(
            number=number,
            gate=self.name,
            commit=self.workspace.checkout.commit
            or (self.records and self._ledger.repository.head)
            or "",
            baseline=question.old and self.workspace.checkout.baseline(self.root),
            question=question,
            terms=budget.terms,
            passed=self._verdict(exam, question, number),
            imprint=None if is_known else rows.imprint.stored(),
        )

    def _verdict(self, exam: Exam, question: Question, number: int) -> bool | None:
        # That the labels at hand happen to suffice would tell more than the verdict does.
        needs_labels = not all(c.is_disagreement for c in condition_of(question).clauses)
        if exam.budget.hides or (needs_labels and self._lacks_labels(exam)):
            return None
        return exam.decide(question, number).passed

    def _lacks_labels(self, exam: Exam) -> bool:
        return exam.new.frame.select(exam.new.label()).collect().to_series().has_nulls()

    def _sizes(self, budget: Budget, question: Question, number: int) -> dict[str, Any]:
        return {
            "rows": self.workspace.table(self.gate.sealed).height,
            "mode": question.mode,
            "method": question.method,
            "level": level_of(budget, number),
            "scoring": self.gate.metric.scoring,
        }

    def _shown(self, budget: Budget, step: Step, remark: str) -> Result:
        condition = condition_of(step.question)
        status: Status
        if step.passed is not None:
            status = "passed" if step.passed else "failed"
            finding = "is met" if step.passed else "is not met"
        elif budget.hides:
            status, finding = "skipped", "is judged in secret, until `mlci testset retire`"
        else:
            status = "inconclusive"
            finding = "is pending: whoever keeps the labels runs `mlci testset request`"
        largest = largest_disagreement(condition, **self._sizes(budget, step.question, step.number))
        reach = f", which can judge models that differ on up to {percent(largest or 1)} of rows"
        message = (
            f"{condition} {finding} ({condition.describe_window(step.question.mode)}). "
            f"Step {step.number} of {budget.terms.steps} on test set {budget.name}"
            f"{reach if largest and largest < 1 else ''}.{remark}"
        )
        return self.told(status, message, budget)
