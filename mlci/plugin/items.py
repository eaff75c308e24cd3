"""A suite as a pytest collector, with a test for each check."""

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock
from pydantic import TypeAdapter

from mlci.checks.check import Check
from mlci.evaluation import Evaluation
from mlci.plugin.summary import Payload
from mlci.results import ModelRecord, Result
from mlci.suite import Suite
from mlci.workspace import Workspace

_WORKSPACE = pytest.StashKey[Workspace]()
_COLLECTED = pytest.StashKey[dict[Suite, str]]()

Outcome = tuple[dict[str, Result], ModelRecord | None]
"""The selected checks' results by name, and how the model was found."""


def collect(parent: pytest.Collector, name: str, value: object) -> list[pytest.Collector] | None:
    """The suites that a variable holds, also in a list or a dict."""
    held: dict[str, object] = {name: value}
    if type(value) in (list, tuple, dict) and not name.startswith("__"):
        entries: Any = value
        pairs = entries.items() if isinstance(entries, dict) else enumerate(entries)
        held = {f"{name}.{key}": entry for key, entry in pairs if isinstance(entry, Suite)}
    found: list[pytest.Collector] = []
    owners = parent.config.stash.setdefault(_COLLECTED, {})
    for title, suite in held.items():
        # One that is imported into a second file, or given a second name, still runs once.
        place = f"{parent.nodeid}::{title}"
        if isinstance(suite, Suite) and owners.setdefault(suite, place) == place:
            found.append(SuiteCollector.from_parent(parent, name=title, suite=suite))
    return found or None


class SuiteCollector(pytest.Collector):
    def __init__(self, *, suite: Suite, **options: Any) -> None:
        super().__init__(**options)
        self.suite = suite

    def collect(self) -> Iterator[pytest.Item]:
        for check in self.suite.checks:
            # pytest would split an id at "::", and take "[" for the start of parameters.
            title = check.name.replace("::", ":").translate(str.maketrans("[]\n", "() "))
            yield CheckItem.from_parent(self, name=title, check=check)

    @cached_property
    def outcome(self) -> Outcome:
        """Worked out once for all selected checks, and shared between xdist's workers."""
        folder = getattr(self.config, "workerinput", {}).get("mlci_folder")
        if folder is None:
            return self._evaluate()
        shared = Path(folder, hashlib.sha256(self.nodeid.encode()).hexdigest())
        stored: TypeAdapter[Outcome] = TypeAdapter(Outcome)
        with FileLock(shared.with_suffix(".lock")):
            if not shared.exists():
                shared.write_bytes(stored.dump_json(self._evaluate()))
            return stored.validate_json(shared.read_bytes())

    def _evaluate(self) -> Outcome:
        if _WORKSPACE not in self.config.stash:
            self.config.stash[_WORKSPACE] = Workspace(self.config.option.mlci_baseline)
            self.config.add_cleanup(self.config.stash[_WORKSPACE].close)
        workspace = self.config.stash[_WORKSPACE]
        items = (item for item in self.session.items if isinstance(item, CheckItem))
        selected = dict.fromkeys(item.check for item in items if item.owner.suite is self.suite)
        report = Evaluation(self.suite, self.name, workspace).run(list(selected))
        return {result.name: result for result in report.results}, workspace.records.get(self.name)


class _Blocked(Exception):
    pass


class CheckItem(pytest.Item):
    def __init__(self, *, check: Check, parent: SuiteCollector, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        self.check, self.owner = check, parent
        self.result: Result | None = None

    def runtest(self) -> None:
        result = self.result = self.owner.outcome[0][self.check.name]
        if result.status == "skipped":
            pytest.skip(result.message)
        if result.blocks:
            raise _Blocked
        if not result.holds:
            pytest.xfail(f"warning: {result.message}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if self.result is None or not isinstance(excinfo.value, _Blocked):
            return super().repr_failure(excinfo, style)
        site = self.check.site
        file = os.path.relpath(site.file, self.config.invocation_params.dir)
        return f"{self.result.message}\n\n{file}:{site.line}: {self.result.status}"

    def reportinfo(self) -> tuple[str, int, str]:
        return self.check.site.file, self.check.site.line - 1, f"{self.owner.name}: {self.name}"

    def mlci_payload(self) -> str:
        checks = self.owner.suite.checks
        return Payload(
            collector=self.owner.nodeid,
            place=checks.index(self.check),
            declared=len(checks),
            result=self.result,
            model=self.owner.outcome[1] if self.result else None,
        ).model_dump_json()
