"""`--mlci-report`."""

from collections.abc import Generator
from typing import Any

import pytest

from mlci.errors import MlciError
from mlci.evaluation import Evaluation
from mlci.plugin.checkout import checkout_of
from mlci.plugin.items import CheckItem, SuiteCollector, shared_file, workspace_of
from mlci.plugin.recording import is_complete
from mlci.plugin.summary import Summary
from mlci.project import find_root
from mlci.reporting.html.portrait import Portrait, portray
from mlci.reporting.html.story import Story, destination


class Reporter:
    """Whichever process runs a suite portrays it, and the one that hears all outcomes writes."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        try:
            self.path = destination(config.invocation_params.dir / config.option.mlci_report)
        except MlciError as error:
            raise pytest.UsageError(f"--mlci-report: {error}") from None
        self.portrayed: set[SuiteCollector] = set()
        self.portraits: dict[str, Portrait] = {}
        self.closing = ""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CheckItem) and item.result and self._is_ours(owner := item.owner):
            evaluation = Evaluation(owner.suite, owner.name, workspace_of(self.config))
            portrait = portray(evaluation, list(owner.outcome[0].values()))
            report.mlci_portrait = portrait.model_dump_json()
        return report

    def _is_ours(self, owner: SuiteCollector) -> bool:
        """True once for each suite, among all of xdist's workers."""
        if owner in self.portrayed:
            return False
        self.portrayed.add(owner)
        if claim := shared_file(self.config, f"portrait of {owner.nodeid}"):
            try:
                claim.touch(exist_ok=False)
            except FileExistsError:
                return False
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "mlci_portrait", None):
            self.portraits[report.nodeid] = Portrait.model_validate_json(text)

    @pytest.hookimpl(trylast=True)  # after the run is recorded
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        controller = self.config.pluginmanager.get_plugin("mlci-controller")
        if controller is None or self.config.option.collectonly:
            return
        from mlci.reporting.html.page import write_report

        # Also written when nothing ran, or an earlier report would stand for this run.
        summary = controller.summary or Summary([])
        story = Story(
            find_root(self.config.rootpath),
            summary.results,
            [self.portraits[key] for key in sorted(self.portraits)],
            is_complete(session, summary, controller.finished),
        )
        try:
            story.read_ledger(checkout_of(self.config))
            write_report(story, self.path)
            self.closing = f"The report is at {self.path}"
        except (MlciError, OSError) as error:
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
            self.closing = f"The report could not be written: {error}"

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.closing:
            terminalreporter.write_line(self.closing)
