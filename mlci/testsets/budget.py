"""What the ledger knows of each test set: its terms, its steps and their verdicts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from mlci.history.ledger import Ledger
from mlci.results import Event, Record
from mlci.testsets.imprint import Imprint, Overlap, Rows
from mlci.text import plural

_FOLDER = "testsets"
_TIME_TO_LABEL = timedelta(days=14)


class Terms(Record):
    """They belong to the set, and its first step fixes them."""

    reliability: float
    adaptivity: Literal["none", "full", "firstChange"]
    steps: int

    def __str__(self) -> str:
        return f"reliability={self.reliability}, adaptivity={self.adaptivity!r}, steps={self.steps}"


class Question(Record):
    """All that a verdict depends on, but the labels. Asked again, it costs nothing."""

    clauses: tuple[str, ...]
    mode: Literal["fp-free", "fn-free"]
    method: Literal["hoeffding", "bennett", "exact"]
    metric: str
    new: str
    """A digest of the model's outputs on the set."""
    old: str | None

    def includes(self, other: "Question") -> bool:
        """Whether it asks the same of the same model, and perhaps more."""
        ours, theirs = (q.model_dump(exclude={"clauses", "old"}) for q in (self, other))
        same_models = ours == theirs and other.old in (None, self.old)
        return same_models and {*other.clauses} <= {*self.clauses}


class Step(Event):
    """The charge for a question."""

    number: int
    gate: str
    commit: str
    baseline: str | None
    question: Question
    terms: Terms
    passed: bool | None
    """None while labels are missing, and where the set keeps its verdicts hidden."""
    imprint: Imprint | None
    """Of the rows, unless an earlier step has it."""


class Verdict(Event):
    """For a step that was charged without one."""

    question: Question
    passed: bool


class Retirement(Event):
    """The set judges no more, and may be looked at."""


class Use(Record):
    step: int
    time: datetime
    commit: str
    condition: str
    status: Literal["passed", "failed", "pending", "hidden"]


class Standing(Terms):
    """All that anyone may know of a set."""

    test_set: str
    gates: tuple[str, ...]
    state: Literal["unused", "sealed", "spent", "retired"]
    rows: int
    used: int
    left: int
    alarm: str | None
    history: tuple[Use, ...]


@dataclass(frozen=True)
class Budget:
    name: str
    terms: Terms
    imprints: Sequence[Imprint]
    steps: Sequence[Step] = ()
    is_retired: bool = False

    @property
    def hides(self) -> bool:
        return self.terms.adaptivity == "none"

    @property
    def left(self) -> int:
        ended = self.terms.adaptivity == "firstChange" and any(s.passed for s in self.steps)
        return 0 if ended or self.is_retired else max(0, self.terms.steps - len(self.steps))

    @property
    def unanswered(self) -> list[Step]:
        return [step for step in self.steps if step.passed is None]

    def history(self, before: int) -> tuple[int, int]:
        """The passes and fails that developers had seen before the step of this number."""
        seen = [step.passed for step in self.steps if step.number < before and not self.hides]
        return seen.count(True), seen.count(False)

    @property
    def alarm(self) -> str | None:
        """Sounds at the last quarter of the steps, or sooner if they go quickly."""
        if self.is_retired or not self.steps:
            return None
        if not self.left:
            return (
                f"Test set {self.name} is spent: give the gate a new test set. "
                "`mlci testset retire` releases this one."
            )
        span = self.steps[-1].time - self.steps[0].time
        lasts = span / (len(self.steps) - 1) * self.left if span > timedelta(days=1) else None
        if self.left > math.ceil(self.terms.steps / 4) and not (lasts and lasts < _TIME_TO_LABEL):
            return None
        pace = f", about {plural(max(1, lasts.days), 'day')} at this pace" if lasts else ""
        return (
            f"Test set {self.name} has {plural(self.left, 'step')} left{pace}: "
            "order labels for a new test set now."
        )

    def standing(self, gates: Iterable[str] = ()) -> Standing:
        """`gates` are those that use the set today; by default, those that have used it."""
        statuses = {True: "passed", False: "failed", None: "hidden" if self.hides else "pending"}
        state = "unused" if not self.steps else "sealed" if self.left else "spent"
        history = [
            {"step": s.number, "time": s.time, "commit": s.commit, "status": statuses[s.passed]}
            | {"condition": " /\\ ".join(s.question.clauses)}
            for s in self.steps
        ]
        return Standing.model_validate(
            self.terms.model_dump()
            | {"test_set": self.name, "state": "retired" if self.is_retired else state}
            | {"gates": tuple(gates) or tuple(dict.fromkeys(step.gate for step in self.steps))}
            | {"rows": self.imprints[-1].rows, "used": len(self.steps), "left": self.left}
            | {"alarm": self.alarm, "history": history}
        )

    def overlap(self, rows: Rows, *, renamed: bool = False) -> Overlap | None:
        found = (rows.overlap(imprint, renamed=renamed) for imprint in self.imprints)
        return max(filter(None, found), key=lambda overlap: overlap.of_table, default=None)

    def folder(self, kind: type[Event]) -> str:
        return _folder(self.name, kind)

    def reread(self, ledger: Ledger) -> "Budget":
        return next(budget for budget in budgets(ledger) if budget.name == self.name)


def budgets(ledger: Ledger) -> list[Budget]:
    """Of every set that has been charged, oldest first."""
    found = []
    for name in ledger.folders(_FOLDER):
        later = {v.question: v.passed for v in ledger.events(_folder(name, Verdict), Verdict)}
        steps = [
            step.model_copy(update={"passed": later.get(step.question, step.passed)})
            for step in sorted(ledger.events(_folder(name, Step), Step), key=lambda s: s.number)
        ]
        if not steps or steps[-1].number > len(steps) or not steps[0].imprint:
            raise ledger.damaged(_folder(name, Step), "lacks a step")
        imprints = [step.imprint for step in steps if step.imprint]
        is_retired = bool(ledger.events(_folder(name, Retirement), Retirement))
        found.append(Budget(name, steps[0].terms, imprints, steps, is_retired))
    return sorted(found, key=lambda budget: budget.steps[0].time)


def _folder(name: str, kind: type[Event]) -> str:
    return f"{_FOLDER}/{name}/{kind.__name__.lower()}s"
