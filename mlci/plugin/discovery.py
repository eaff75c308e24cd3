"""Finds a project's suites for the command line, by letting pytest collect them."""

import io
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

from mlci.errors import DeclarationError, NothingDeclared
from mlci.gate.declaration import Gate
from mlci.plugin.items import GateItem, SuiteCollector
from mlci.project import suites_folder
from mlci.reporting.annotations import Places
from mlci.runner import chosen
from mlci.scratch import scratch_folder
from mlci.suite import Suite
from mlci.text import listing


class _Listener:
    def __init__(self) -> None:
        self.found: dict[Suite | Gate, str] = {}
        self.failures: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        self.rootpath = config.rootpath

    def pytest_make_collect_report(self, collector: pytest.Collector) -> object:
        if not isinstance(collector, SuiteCollector):
            return None
        self.found[collector.suite] = collector.name
        return pytest.CollectReport(collector.nodeid, "passed", None, [])  # no test for each check

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, GateItem):
            self.found[item.gate] = item.name

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped and hides_checks(report, self.rootpath):
            self.failures.append(f"{report.nodeid} was skipped, and its checks cannot be left out")
        if report.failed:
            # Each frame's place and the error, without the frames of pytest and importlib.
            lines = report.longreprtext.splitlines()
            ours = [line for line in lines if re.match(r"E |(?![/<]|\.\.)\S+:\d+: in", line)]
            self.failures.append("\n".join([f"{report.nodeid} cannot be imported:", *ours]))


@dataclass(frozen=True)
class Declarations:
    by_name: dict[str, Suite | Gate]

    @property
    def places(self) -> Places:
        places: dict[tuple[str, str], tuple[str, int]] = {}
        for name, value in self.by_name.items():
            sites = (
                {c.name: c.site for c in value.checks}
                if isinstance(value, Suite)
                else {name: value.site}
            )
            places |= {(name, title): (site.file, site.line) for title, site in sites.items()}
        return places

    @property
    def gates(self) -> dict[str, Gate]:
        return {name: gate for name, gate in self.by_name.items() if isinstance(gate, Gate)}

    def suite(self, which: str | None, prefer: Callable[[Suite], object] = bool) -> Suite:
        """The one of this name. Without one, the only suite, or the only one that is preferred."""
        suites = {name: suite for name, suite in self.by_name.items() if isinstance(suite, Suite)}
        if not suites:
            raise DeclarationError("there are gates, but no suite")
        if which is not None:
            return chosen(suites, [which])[which]
        names = [name for name, suite in suites.items() if prefer(suite)] or list(suites)
        if len(names) > 1:
            raise DeclarationError(f"say which suite with --suite: {listing(names)}")
        return suites[names[0]]


def declarations(root: Path) -> Declarations:
    folder, listener, output = suites_folder(root), _Listener(), io.StringIO()
    # Collecting leaves the tree as it is.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with (
            scratch_folder() as cache,
            chdir(root),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            options = ["--collect-only", "-q", "--tb=short", "-p", "mlci", f"-ocache_dir={cache}"]
            status = pytest.main(options + ([] if folder == root else [str(folder)]), [listener])
    finally:
        sys.dont_write_bytecode = wrote_bytecode
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) or listener.failures:
        raise DeclarationError("\n".join(listener.failures) or output.getvalue().strip())
    if not listener.found:
        raise NothingDeclared(f"there is no suite in {folder}; `mlci init` writes a first one")
    refuse_shared_names(listener.found.values())
    return Declarations({name: declared for declared, name in listener.found.items()})


def hides_checks(report: pytest.CollectReport, rootpath: Path) -> bool:
    """Whether a file that pytest skipped whole, as by `importorskip`, seems to declare any."""
    file = rootpath / report.fspath
    return file.is_file() and bool(re.search(rb"\b(Suite|Gate)[(.]", file.read_bytes()))


def refuse_shared_names(names: Iterable[str]) -> None:
    if shared := [name for name, count in Counter(names).items() if count > 1]:
        raise DeclarationError(
            f"more than one suite is named {listing(shared)}, and the ledger knows a suite by its "
            "variable's name: rename one"
        )
