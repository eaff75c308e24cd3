"""Finds a project's suites for the command line, by letting pytest collect them."""

import io
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from mlci.errors import DeclarationError
from mlci.plugin.items import SuiteCollector
from mlci.project import suites_folder
from mlci.suite import Suite
from mlci.text import listing


class _Listener:
    def __init__(self) -> None:
        self.found: dict[Suite, str] = {}
        self.failures: list[str] = []

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, SuiteCollector):
            self.found[collector.suite] = collector.name

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            # Each frame's place and the error, without the frames of pytest and importlib.
            lines = report.longreprtext.splitlines()
            ours = [line for line in lines if re.match(r"E |(?![/<]|\.\.)\S+:\d+: in", line)]
            self.failures.append("\n".join([f"{report.nodeid} cannot be imported:", *ours]))


def discover(root: Path) -> dict[str, Suite]:
    """By name."""
    folder, listener, output = suites_folder(root), _Listener(), io.StringIO()
    wrote_bytecode, sys.dont_write_bytecode = (
        sys.dont_write_bytecode,
        True,
    )  # leaves the tree as it is
    try:
        with (
            tempfile.TemporaryDirectory() as cache,
            chdir(root),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            options = [
                "--collect-only",
                "-q",
                "--tb=short",
                "-p",
                "mlci",
                "-o",
                f"cache_dir={cache}",
            ]
            status = pytest.main(options + ([] if folder == root else [str(folder)]), [listener])
    finally:
        sys.dont_write_bytecode = wrote_bytecode
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) or listener.failures:
        raise DeclarationError("\n".join(listener.failures) or output.getvalue().strip())
    if not listener.found:
        raise DeclarationError(f"there is no suite in {folder}; `mlci init` writes a first one")
    refuse_shared_names(listener.found.values())
    return {name: suite for suite, name in listener.found.items()}


def refuse_shared_names(names: Iterable[str]) -> None:
    if shared := [name for name, count in Counter(names).items() if count > 1]:
        raise DeclarationError(
            f"more than one suite is named {listing(shared)}, and the ledger knows a suite by its "
            "variable's name: rename one"
        )
