"""Tells a CI system what was judged. Nothing here can change a verdict."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlci.errors import HistoryError, MlciError
from mlci.history.actions import TOKENS, Job
from mlci.history.alerts import of_runs, served
from mlci.history.ledger import Ledger
from mlci.reporting.annotations import Places, annotations
from mlci.reporting.markdown import Page
from mlci.results import Run
from mlci.weakening import weakened
from mlci.workspace import Workspace

_SUMMARY_BYTES = 1 << 20


def publish(
    runs: Sequence[Run], places: Places, root: Path, workspace: Workspace, markdown: Path | None
) -> list[str]:
    """Writes the Markdown file and, under Actions, all else. Gives the lines to print."""
    job = Job.current(root)
    if not runs or not (job or markdown):
        return []
    page, top = Page(runs[-1], others=runs[:-1]), root
    with suppress(HistoryError):  # the checks that need a history have said what is wrong
        ledger = workspace.ledger(root)
        top = ledger.repository.top
        # A failed check is an alert too, but the page lists those already.
        found = [alert for alert in of_runs([page.run]) if alert.kind != "check"]
        found += [alert for alert in served(ledger).values() if not alert.resolved]
        page = replace(page, alerts=list(map(str, found)))
        if baseline := page.run.baseline:
            changes = weakened(ledger.repository, root, baseline)
            page = replace(page, weakened=changes, before=ledger.verdict(baseline))
    if markdown:
        markdown.parent.mkdir(parents=True, exist_ok=True)
        markdown.write_text(page.text(_SUMMARY_BYTES), "utf-8")
    if not job:
        return []
    warnings = [*_to_github(job, page, runs), *page.weakened[:3]]
    in_repository = {
        key: (Path(os.path.relpath(file, top)).as_posix(), line)
        for key, (file, line) in places.items()
    }
    return list(annotations(page.run, in_repository, warnings))


def push_if_allowed(ledger: Ledger, root: Path) -> None:
    """A fork's job is expected to be refused, and its checks still count."""
    try:
        ledger.push()
    except HistoryError:
        if not ((job := Job.current(root)) and job.is_read_only):
            raise


def _to_github(job: Job, page: Page, runs: Sequence[Run]) -> Iterator[str]:
    """Gives what went wrong."""
    left = [r.details["left"] for r in page.run.results if r.is_gate and "left" in r.details]
    outputs = {
        "passed": str(all(run.passed for run in runs)).lower(),
        "baseline": page.run.baseline or "",
        "steps-left": min(left, default=""),
    }
    try:
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(page.text(_SUMMARY_BYTES - file.tell() - 1) + "\n")
        if output := os.environ.get("GITHUB_OUTPUT"):
            with Path(output).open("a", encoding="utf-8") as file:
                file.writelines(f"{name}={value}\n" for name, value in outputs.items())
        token = next(filter(None, map(os.environ.get, TOKENS)), None)
        if token and job.pull_request:
            from mlci.reporting.comments import MOST_BYTES, Comments

            Comments(token, job.pull_request).keep(page.text(MOST_BYTES))
    except (MlciError, OSError) as error:
        yield str(error)
