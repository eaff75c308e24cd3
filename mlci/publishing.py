"""Tells a CI system what was judged. Nothing here can change a verdict."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from mlci.errors import HistoryError, MlciError
from mlci.history.actions import TOKENS, Job
from mlci.history.alerts import of_runs, served
from mlci.history.checkout import Checkout
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository
from mlci.reporting.annotations import Places, annotations, command
from mlci.reporting.junit import junit_error
from mlci.reporting.markdown import BLOCKED, Page, plain
from mlci.results import Run
from mlci.text import listing
from mlci.weakening import weakened

_SUMMARY_BYTES = 1 << 20

Text = Callable[[int], str]
"""Markdown of at most so many bytes."""


def publish(
    runs: Sequence[Run], places: Places, root: Path, checkout: Checkout, markdown: Path | None
) -> list[str]:
    """Writes the Markdown file and, under Actions, all else. Gives the lines to print."""
    job = Job.current(root)
    if not runs or not (job or markdown):
        return []
    page = Page(runs[-1], others=runs[:-1])
    with suppress(HistoryError):  # the checks that need a history have said what is wrong
        ledger = checkout.ledger(root)
        # A failed check is an alert too, but the page lists those already.
        found = [alert for alert in of_runs([page.run]) if alert.kind != "check"]
        found += [alert for alert in served(ledger).values() if not alert.resolved]
        page = replace(page, alerts=list(map(str, found)))
        if checkout.commit and (caveat := edits_left_out(ledger.repository)):
            page = replace(page, caveats=[caveat])
        if baseline := page.run.baseline:
            changes = weakened(ledger.repository, root, baseline)
            page = replace(page, weakened=changes, before=ledger.verdict(baseline))
    if markdown:
        to_file(markdown, page.text(_SUMMARY_BYTES))
    if not job:
        return []
    left = [r.details["left"] for r in page.run.results if r.is_gate and "left" in r.details]
    outputs = {
        "passed": str(all(run.passed for run in runs)).lower(),
        "commit": page.run.commit,
        "baseline": page.run.baseline or "",
        "steps-left": min(left, default=""),
    }
    warnings = [*_to_github(job, root, page.text, outputs), *page.caveats, *page.weakened[:3]]
    in_repository = {
        key: (_in_repository(file, root), line) for key, (file, line) in places.items()
    }
    return list(annotations(page.run, in_repository, warnings))


@contextmanager
def publishing_errors(
    root: Path, markdown: Path | None, junit: Path | None, out: TextIO
) -> Iterator[None]:
    """A run that stops without a verdict must not leave the last one's files standing."""
    try:
        yield
    except MlciError as error:
        summary = f"{BLOCKED}\nThere is no verdict: {plain(str(error))}\n"
        to_file(markdown, summary)
        to_file(junit, junit_error(str(error)))
        if job := Job.current(root):
            print(command("error", str(error), title="mlci"), file=out)
            for warning in _to_github(job, root, lambda _: summary, {"passed": "false"}):
                print(command("warning", warning, title="mlci"), file=out)
        raise


def push_if_allowed(ledger: Ledger, root: Path) -> None:
    """A fork's job is expected to be refused, and its checks still count."""
    try:
        ledger.push()
    except HistoryError:
        if not ((job := Job.current(root)) and job.is_read_only):
            raise


def edits_left_out(repository: Repository) -> str | None:
    if not (edited := repository.names("diff", "--name-only", "HEAD", "--")):
        return None
    return (
        f"mlci run judges models as committed, without the changes to {listing(edited, 5)}. "
        "pytest judges a model that is not committed."
    )


def _in_repository(path: str | Path, root: Path) -> str:
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    return Path(os.path.relpath(path, top)).as_posix()


def to_file(path: Path | None, text: str) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def _to_github(job: Job, root: Path, text: Text, outputs: Mapping[str, object]) -> Iterator[str]:
    """Gives what went wrong."""
    try:
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(text(_SUMMARY_BYTES - file.tell() - 1) + "\n")
        if output := os.environ.get("GITHUB_OUTPUT"):
            with Path(output).open("a", encoding="utf-8") as file:
                file.writelines(f"{name}={value}\n" for name, value in outputs.items())
        token = next(filter(None, map(os.environ.get, TOKENS)), None)
        if token and job.pull_request:
            from mlci.reporting.comments import MOST_BYTES, Comments

            Comments(token, job.pull_request, _in_repository(root, root)).keep(text(MOST_BYTES))
    except (MlciError, OSError) as error:
        yield str(error)
