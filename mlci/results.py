"""Plain, versioned records of what was found."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Status = Literal["passed", "failed", "inconclusive", "error", "skipped"]


class Record(BaseModel):
    # JSON has no infinity, so it is written as the text "Infinity".
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", ser_json_bytes="hex")


class Result(Record):
    """What one check found."""

    suite: str
    name: str
    status: Status
    message: str
    value: Any = None
    interval: tuple[float, float] | None = None
    bound: str = ""
    rows: int | None = None
    violations: int | None = None
    missing: int | None = None
    details: dict[str, Any] = {}
    warn: bool = False
    compares: bool = False
    """It is about the model and its baseline."""

    @property
    def holds(self) -> bool:
        return self.status in ("passed", "skipped")

    @property
    def blocks(self) -> bool:
        return not (self.holds or self.warn)

    @property
    def is_gate(self) -> bool:
        return self.suite == self.name and "condition" in self.details

    @property
    def is_unanswered(self) -> bool:
        """A gate that could not answer leaves its commit to be judged again."""
        return self.is_gate and self.status in ("inconclusive", "error")


class ModelRecord(Record):
    """How a suite's model was found at a commit. It holds nothing that could be run."""

    source: str
    features: tuple[str, ...] | None = None
    threshold: float | None = None


class Event(Record):
    """One file of the ledger."""

    format: Literal[1] = 1
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Run(Event):
    """The verdict on one commit."""

    commit: str
    subject: str
    baseline: str | None
    passed: bool
    complete: bool
    """No check was left out and every gate that was asked answered: the commit counts as judged."""
    gated: bool = True
    """No gate was passed over for a later commit, so this one may become a baseline."""
    results: tuple[Result, ...]
    models: dict[str, ModelRecord] = {}
    """By suite."""
    override: str | None = None
    """Why it was let through although it was blocked."""
    project: str = "."
    """The project's folder in the repository."""

    def overridden(self, reason: str) -> "Run":
        if self.passed:
            return self
        complete = self.complete or any(result.is_unanswered for result in self.results)
        return self.model_copy(update={"passed": True, "complete": complete, "override": reason})


class Override(Event):
    """A person lets a commit through."""

    commit: str
    tree: str
    reason: str
