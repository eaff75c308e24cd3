"""`--mlci-record` and `--mlci-push`."""

import pytest

from mlci.errors import MlciError
from mlci.history.repository import short
from mlci.plugin.discovery import refuse_shared_names
from mlci.plugin.summary import Summary
from mlci.project import find_root, suites_folder
from mlci.results import Run
from mlci.workspace import Workspace

_NARROWING = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")


def prepare(config: pytest.Config) -> None:
    """Fails before any test runs if there is nowhere to record. The baseline needs the fetch."""
    try:
        with Workspace() as workspace:
            ledger = workspace.ledger(find_root(config.rootpath))
            if config.option.mlci_push:
                ledger.fetch_if_reachable()
    except MlciError as error:
        raise pytest.UsageError(f"mlci cannot record: {error}") from None


def record(session: pytest.Session, summary: Summary, finished: int) -> str:
    """Says what was done."""
    config, root = session.config, find_root(session.config.rootpath)
    try:
        with Workspace(config.option.mlci_baseline) as workspace:
            ledger = workspace.ledger(root)
            commit = ledger.repository.head
            if commit is None or ledger.repository.is_dirty:
                return "Not recorded: there are uncommitted changes."
            ran = [payload for payload in summary.payloads if payload.result]
            if not ran:
                return "Not recorded: no check ran."
            refuse_shared_names({p.collector: p.result.suite for p in ran if p.result}.values())
            whole = summary.suites_are_whole and finished == session.testscollected
            whole = whole and not any(result.is_unanswered for result in summary.results)
            run = Run(
                commit=commit,
                subject=ledger.repository.subject(commit),
                baseline=workspace.baseline_if_known(root),
                passed=not any(result.blocks for result in summary.results),
                complete=whole and _covers_every_suite(session),
                results=tuple(summary.results),
                models={p.result.suite: p.model for p in ran if p.result and p.model},
            )
            ledger.record(run)
            if config.option.mlci_push:
                ledger.push()
    except MlciError as error:
        session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
        return f"Recording failed: {error}"
    partly = (
        ""
        if run.complete
        else " A check was left out or a gate did not answer, so it does not count as judged."
    )
    return f"Recorded for {short(commit)}.{partly}"


def _covers_every_suite(session: pytest.Session) -> bool:
    config = session.config
    if any(getattr(config.option, name, None) for name in _NARROWING):
        return False
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if any(report.when == "collect" for report in getattr(terminal, "stats", {}).get("error", ())):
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
