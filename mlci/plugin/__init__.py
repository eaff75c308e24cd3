"""The pytest plugin. It runs in every project, so it imports the rest of mlci only for a suite."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from mlci.plugin.starting import FewerSearches, PlainImports

if TYPE_CHECKING:
    from mlci.plugin.summary import Summary


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mlci")
    group.addoption("--mlci-baseline", metavar="REV", help="compare models with this revision's")
    group.addoption("--mlci-scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.addoption("--mlci-record", action="store_true", help="record the run in the ledger")
    group.addoption("--mlci-push", action="store_true", help="record, and push the ledger")
    group.addoption("--mlci-markdown", metavar="PATH", type=Path, help="write a summary")
    group.addoption("--mlci-report", metavar="PATH", help="write an HTML report")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    PlainImports(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.option.mlci_record |= config.option.mlci_push
    config.pluginmanager.register(FewerSearches(config), "mlci-garbage")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Controller(config), "mlci-controller")
    if config.option.mlci_report:
        from mlci.plugin.report import Reporter

        config.pluginmanager.register(Reporter(config), "mlci-reporter")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Any:
    if "mlci.suite" not in sys.modules and "mlci.gate.declaration" not in sys.modules:
        return None
    from mlci.plugin.items import collect

    return collect(collector, name, obj)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    if hasattr(item, "mlci_payload") and (report.when == "call" or not report.passed):
        # As text, which is what xdist can send to its controller.
        report.mlci_payload = item.mlci_payload()
        if report.skipped and isinstance(report.longrepr, tuple):  # point at the declaration
            file, line, _ = item.reportinfo()
            report.longrepr = (str(file), (line or 0) + 1, report.longrepr[2])
    return report


class _Controller:
    """Hears every test's outcome. Under xdist it collects nothing, and knows only the reports."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.payloads: list[str] = []
        self.finished = 0
        self.summary: Summary | None = None
        self.shared_folder: str | None = None

    def pytest_sessionstart(self) -> None:
        if self.config.option.mlci_record:
            from mlci.plugin.recording import prepare

            prepare(self.config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self.shared_folder is None:
            from mlci.scratch import scratch_folder

            held = ExitStack()
            self.shared_folder = str(held.enter_context(scratch_folder()))
            self.config.add_cleanup(held.close)
        node.workerinput["mlci_folder"] = self.shared_folder

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.finished += report.when == "teardown"
        if payload := getattr(report, "mlci_payload", None):
            self.payloads.append(payload)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self.payloads:
            return
        from mlci.plugin.summary import Summary

        self.summary, option = Summary(self.payloads), self.config.option
        if option.mlci_record or option.mlci_markdown or os.environ.get("GITHUB_ACTIONS"):
            from mlci.plugin.recording import conclude

            self.summary.closing = conclude(session, self.summary, self.finished)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.summary:
            self.summary.write(terminalreporter)
