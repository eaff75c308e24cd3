"""What follows a pytest run: its record in the ledger, and its summary for a CI system."""

from contextlib import suppress
from pathlib import Path

import pytest

from mlci.errors import HistoryError, MlciError
from mlci.history.checkout import Checkout
from mlci.history.ledger import Ledger
from mlci.history.repository import short
from mlci.plugin.checkout import checkout_of
from mlci.plugin.discovery import hides_checks, refuse_shared_names
from mlci.plugin.summary import Summary
from mlci.project import find_root, suites_folder
from mlci.publishing import publish, push_if_allowed
from mlci.results import Run
from mlci.text import inert

_NARROWING = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")


def prepare(config: pytest.Config) -> None:
    """Fails before any test runs if there is nowhere to record. The baseline needs the fetch."""
    try:
        ledger = checkout_of(config).ledger(find_root(config.rootpath))
        if config.option.mlci_push:
            ledger.fetch_if_reachable()
    except MlciError as error:
        raise pytest.UsageError(f"mlci cannot record: {error}") from None


def conclude(session: pytest.Session, summary: Summary, finished: int) -> list[str]:
    """Gives the lines to print."""
    option, root = session.config.option, find_root(session.config.rootpath)
    records, checkout = option.mlci_record, checkout_of(session.config)
    checkout.close()  # a test may have changed the working tree since it was looked at
    ran = [(payload, payload.result) for payload in summary.payloads if payload.result]
    if not ran:
        return ["Not recorded: no check ran."] if records else []
    run = Run(
        commit="",
        subject="",
        baseline=None,
        passed=not any(result.blocks for result in summary.results),
        complete=is_complete(session, summary, finished),
        results=tuple(summary.results),
        models={result.suite: payload.model for payload, result in ran if payload.model},
    )
    lines = []
    with suppress(HistoryError):
        run = _at_head(run, checkout, root)
    try:
        if records:
            refuse_shared_names({p.collector: result.suite for p, result in ran}.values())
            lines.append(_record(run, checkout.ledger(root), root, push=option.mlci_push))
    except MlciError as error:
        session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
        lines.append(inert(f"Recording failed: {error}"))
    if summary.override:
        run = run.overridden(summary.override)
    places = {(result.suite, result.name): payload.site for payload, result in ran}
    return lines + publish([run], places, root, checkout, option.mlci_markdown)


def _at_head(run: Run, checkout: Checkout, root: Path) -> Run:
    repository = checkout.ledger(root).repository
    commit = repository.resolve("HEAD")
    about = {"subject": repository.subject(commit), "baseline": checkout.baseline_if_known(root)}
    return run.model_copy(update={"commit": commit, **about})


def _record(run: Run, ledger: Ledger, root: Path, *, push: bool) -> str:
    if not run.commit or ledger.repository.is_dirty:
        return "Not recorded: there are uncommitted changes."
    run = ledger.record(run)
    if push:
        push_if_allowed(ledger, root)
    partly = " A check was left out or a gate did not answer, so it does not count as judged."
    return f"Recorded for {short(run.commit)}.{'' if run.complete else partly}"


def is_complete(session: pytest.Session, summary: Summary, finished: int) -> bool:
    whole = summary.suites_are_whole and finished == session.testscollected
    answered = not any(result.is_unanswered for result in summary.results)
    return whole and answered and _covers_every_suite(session)


def _covers_every_suite(session: pytest.Session) -> bool:
    config = session.config
    if any(getattr(config.option, name, None) for name in _NARROWING):
        return False
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    stats = getattr(terminal, "stats", {})
    for report in (*stats.get("error", ()), *stats.get("skipped", ())):
        if report.when == "collect" and (report.failed or hides_checks(report, config.rootpath)):
            return False
    root = find_root(config.rootpath)
    folder = suites_folder(root)
    if folder == root and config.args_source != pytest.Config.ArgsSource.ARGS:
        return config.invocation_params.dir.resolve() == root
    given = [(config.invocation_params.dir / argument).resolve() for argument in config.args]
    files = (file for pattern in config.getini("python_files") for file in folder.rglob(pattern))
    return any(map(folder.is_relative_to, given)) or all(
        any(map(file.is_relative_to, given)) for file in files
    )
