"""Alerts as episodes: one for as long as a thing is wrong, in commits or in serving."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from mlci.history.ledger import Ledger
from mlci.results import Event, Record, Result, Run

Kind = Literal["check", "drift", "prediction-drift", "concept-shift", "performance"]
COMMITS = "commits"
_FOLDER = "alerts"


class Alert(Record):
    id: str
    source: str
    """`COMMITS`, or the name of a monitor's folder or of a replayed log."""
    suite: str
    kind: Kind
    check: str
    column: str | None = None
    message: str
    """What was found when it began."""
    first_seen: datetime
    last_seen: datetime
    resolved: datetime | None = None
    window: int | None = None
    """In serving, the window in which it began, from 0."""
    last_window: int | None = None
    commit: str | None = None
    """Among commits, the one with which it began."""
    last_commit: str | None = None
    resolved_by: str | None = None
    details: dict[str, Any] = Field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.suite}: {'resolved ' if self.resolved else ''}{self.kind}: {self.message}"


class Served(Event):
    """Alerts from serving, each as it stood when it was recorded. They judge no commit."""

    alerts: tuple[Alert, ...]


def episodes(ledger: Ledger) -> list[Alert]:
    """Those of HEAD's history and those recorded from serving, oldest first."""
    repository = ledger.repository
    lineage = repository.lineage("HEAD")[::-1] if repository.head else []
    runs = ledger.standings(lineage)
    return sorted([*of_runs(runs), *served(ledger).values()], key=lambda alert: alert.first_seen)


def record(ledger: Ledger, alerts: Iterable[Alert]) -> list[Alert]:
    """Adds those that are new or have moved on, and gives them."""
    known = served(ledger)
    news = [a for a in alerts if a.id not in known or _progress(a) > _progress(known[a.id])]
    if news:
        ledger.append(_FOLDER, Served(alerts=tuple(news)))
    return news


def of_runs(runs: Sequence[Run]) -> list[Alert]:
    """A run in which a check was skipped or left out neither prolongs its alert nor ends it."""
    ended: list[Alert] = []
    lasting: dict[tuple[str, str, Kind, str | None], Alert] = {}
    for run in runs:
        judged = {(r.suite, r.name) for r in run.results if r.status in ("passed", "failed")}
        seen = set()
        for result in run.results:
            for kind, column, message, details in _findings(result):
                seen.add(key := (result.suite, result.name, kind, column))
                began = lasting.get(key) or Alert(
                    id=f"{run.commit}:{':'.join(map(str, key))}",
                    source=COMMITS,
                    suite=result.suite,
                    kind=kind,
                    check=result.name,
                    column=column,
                    message=message,
                    first_seen=run.time,
                    last_seen=run.time,
                    commit=run.commit,
                    details=details,
                )
                latest = {"last_seen": run.time, "last_commit": run.commit}
                lasting[key] = began.model_copy(update=latest)
        # The newest run of a batch has every check there is, so one that it lacks was removed.
        present = {(r.suite, r.name) for r in run.results}
        is_whole = run is runs[-1] and run.complete
        for key in [key for key in lasting if key not in seen]:
            if key[:2] in judged or (is_whole and key[:2] not in present):
                end = {"resolved": run.time, "resolved_by": run.commit}
                ended.append(lasting.pop(key).model_copy(update=end))
    return [*ended, *lasting.values()]


def _findings(result: Result) -> Iterator[tuple[Kind, str | None, str, dict[str, Any]]]:
    details = result.details
    if details.get("performance", {}).get("falls"):
        yield "performance", None, details["performance"]["message"], details["performance"]
    if result.holds:
        return
    if result.status == "failed" and "drifted" in details:
        for entry in details["columns"]:
            kind: Kind = "prediction-drift" if entry["role"] == "output" else "drift"
            yield kind, entry["column"], entry["message"], entry
        if together := details.get("together"):
            yield "drift", None, together["message"], together
    elif result.status == "failed" and "where" in details and "unfamiliar" in details:
        yield "concept-shift", None, result.message, {"where": details["where"]}
    else:
        yield "check", None, result.message, {}


def served(ledger: Ledger) -> dict[str, Alert]:
    alerts = [alert for event in ledger.events(_FOLDER, Served) for alert in event.alerts]
    return {alert.id: alert for alert in sorted(alerts, key=_progress)}


def _progress(alert: Alert) -> tuple[bool, datetime]:
    return alert.resolved is not None, alert.last_seen
