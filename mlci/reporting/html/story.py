"""All that a report tells, gathered from a run, its suites' rows and the ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from mlci.errors import DeclarationError, NoRepository
from mlci.history.alerts import Alert, episodes
from mlci.history.checkout import Checkout
from mlci.history.repository import short
from mlci.project import settings
from mlci.reporting.history import History, Key, histories
from mlci.reporting.html.portrait import Portrait
from mlci.results import Result, Run
from mlci.testsets.budget import Standing, budgets

MOST_COMMITS = 50
UNCOMMITTED = "now"


@dataclass
class Story:
    root: Path
    results: Sequence[Result]
    portraits: Sequence[Portrait]
    complete: bool
    """No check was left out."""
    recorded: Run | None = None
    """The ledger's run that the results are from. Without one they are the working tree's."""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    commit: str | None = None
    subject: str = ""
    is_dirty: bool = False
    baseline: str | None = None
    override: str | None = None
    earlier: Mapping[Key, History] = field(default_factory=dict)
    standings: Sequence[Standing] = ()
    alerts: Sequence[Alert] = ()

    @property
    def passed(self) -> bool:
        blocked = any(result.blocks for result in self.results) and not self.override
        return bool(self.results) and not blocked

    @property
    def headline(self) -> str:
        if not self.passed:
            return "Blocked" if self.results else "No check ran"
        if self.override:
            return "Let through by an override"
        return "Passed" if self.complete else "Passed in part"

    def read_ledger(self, checkout: Checkout) -> None:
        try:
            ledger = checkout.ledger(self.root)
        except NoRepository:
            return
        run, repository = self.recorded, ledger.repository
        self.standings = [budget.standing() for budget in budgets(ledger)]
        self.alerts = episodes(ledger)
        self.commit = run.commit if run else repository.head
        if self.commit is None:
            return
        self.subject = repository.subject(self.commit)
        self.is_dirty = run is None and repository.is_dirty
        self.baseline = run.baseline if run else checkout.baseline_if_known(self.root)
        if not self.is_dirty and any(result.blocks for result in self.results):
            self.override = ledger.override_of(self.commit, self.baseline)
        recorded, lineage = ledger.commits(), repository.lineage(self.commit)
        earlier = [commit for commit in lineage[0 if self.is_dirty else 1 :] if commit in recorded]
        self.earlier = histories(ledger.standings(earlier[: MOST_COMMITS - 1][::-1]))

    def before(self, result: Result) -> History:
        return self.earlier.get((result.suite, result.name), ())

    def history(self, result: Result) -> list[tuple[str, Result]]:
        """A check's results by commit, oldest first and ending with this one."""
        now = short(self.commit) if self.commit and not self.is_dirty else UNCOMMITTED
        return [*((short(run.commit), then) for run, then in self.before(result)), (now, result)]

    def words(self, topic: str, suite: str) -> dict[str, str]:
        """The team's own, from `[tool.mlci.TOPIC]` and its table for the suite."""
        given = settings(self.root).get(topic, {})
        if not isinstance(given, dict):
            raise DeclarationError(f"tool.mlci.{topic} in pyproject.toml must be a table of texts")
        own = given[suite] if isinstance(given.get(suite), dict) else {}
        return {
            key: "\n".join(map(str, text)) if isinstance(text, list) else str(text).strip()
            for key, text in (given | own).items()
            if not isinstance(text, dict)
        }


def destination(path: Path) -> Path:
    """`pytest --mlci-report test_a.py`, with the report's name forgotten, must not cost a file."""
    if path.is_dir():
        raise DeclarationError(f"{path} is a directory: name the report's file")
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise DeclarationError(f"{path} is not an HTML file, and the report would replace it")
    return path.absolute()
