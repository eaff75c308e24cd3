"""A suite as a pytest collector with a test for each check, and a gate as one test."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock
from pydantic import TypeAdapter

from mlci.checks.check import Check
from mlci.evaluation import Evaluation
from mlci.gate.declaration import Gate
from mlci.parts.cluster import ClusterError
from mlci.plugin.checkout import checkout_of
from mlci.plugin.summary import Payload
from mlci.project import Site, suites_folder
from mlci.results import ModelRecord, Result
from mlci.suite import Suite
from mlci.text import inert
from mlci.workspace import Workspace

_WORKSPACE = pytest.StashKey[Workspace]()
_COLLECTED = pytest.StashKey[dict[Suite | Gate, str]]()

Outcome = tuple[dict[str, Result], ModelRecord | None]
"""The selected checks' results by name, and how the model was found."""


def collect(
    parent: pytest.Collector, name: str, value: object
) -> list[pytest.Collector | pytest.Item] | None:
    """The suites and gates that a variable holds, also in a list or a dict."""
    held: dict[str, object] = {name: value}
    if type(value) in (list, tuple, dict) and not name.startswith("__"):
        entries: Any = value
        pairs = entries.items() if isinstance(entries, dict) else enumerate(entries)
        held = {f"{name}.{key}": entry for key, entry in pairs if isinstance(entry, Suite | Gate)}
    found: list[pytest.Collector | pytest.Item] = []
    owners = parent.config.stash.setdefault(_COLLECTED, {})
    for title, declared in held.items():
        # One that is imported into a second file, or given a second name, still runs once.
        place = f"{parent.nodeid}::{title}"
        if isinstance(declared, Suite) and owners.setdefault(declared, place) == place:
            found.append(SuiteCollector.from_parent(parent, name=title, suite=declared))
        elif isinstance(declared, Gate) and owners.setdefault(declared, place) == place:
            found.append(GateItem.from_parent(parent, name=title, gate=declared))
    return found or None


def shared_file(config: pytest.Config, key: str) -> Path | None:
    """Under xdist, a path that is the same for all workers."""
    folder = getattr(config, "workerinput", {}).get("mlci_folder")
    return folder and Path(folder, hashlib.sha256(key.encode()).hexdigest())


def workspace_of(config: pytest.Config) -> Workspace:
    if _WORKSPACE not in config.stash:
        try:
            config.stash[_WORKSPACE] = Workspace(
                checkout_of(config),
                isolated=not config.getoption("usepdb", False),
                shared=shared_file(config, "predictions"),
                client=config.option.mlci_scheduler,
            )
        except ClusterError as error:  # or each test would wait for it in turn
            pytest.exit(str(error), pytest.ExitCode.INTERRUPTED)
        config.add_cleanup(config.stash[_WORKSPACE].close)
    return config.stash[_WORKSPACE]


class SuiteCollector(pytest.Collector):
    def __init__(self, *, suite: Suite, **options: Any) -> None:
        super().__init__(**options)
        self.suite, suite.name = suite, self.name

    def collect(self) -> Iterator[pytest.Item]:
        for place, check in enumerate(self.suite.checks):
            # pytest would split an id at "::", and take "[" for the start of parameters.
            title = check.name.replace("::", ":").translate(str.maketrans("[]\n", "() "))
            yield CheckItem.from_parent(self, name=title, check=check, place=place)

    @cached_property
    def outcome(self) -> Outcome:
        """Worked out once for all selected checks, and shared between xdist's workers."""
        if not (shared := shared_file(self.config, self.nodeid)):
            return self._evaluate()
        stored: TypeAdapter[Outcome] = TypeAdapter(Outcome)
        with FileLock(shared.with_suffix(".lock")):
            if not shared.exists():
                shared.write_bytes(stored.dump_json(self._evaluate()))
            return stored.validate_json(shared.read_bytes())

    def _import_gates(self) -> None:
        """A gate seals its rows also when pytest was not given its file."""
        root = self.suite.site.root()
        folder = suites_folder(root)
        for pattern in self.config.getini("python_files"):
            files = self.path.parent.glob(pattern) if folder == root else folder.rglob(pattern)
            for file in files:
                if file != self.path and re.search(rb"\bGate[(.]", file.read_bytes()):
                    with suppress(pytest.Collector.CollectError):
                        _ = pytest.Module.from_parent(self.session, path=file).obj

    def _evaluate(self) -> Outcome:
        workspace = workspace_of(self.config)
        self._import_gates()
        items = (item for item in self.session.items if isinstance(item, CheckItem))
        selected = dict.fromkeys(item.check for item in items if item.owner.suite is self.suite)
        report = Evaluation(self.suite, self.name, workspace).run(list(selected))
        return {result.name: result for result in report.results}, workspace.records.get(self.name)


class _Blocked(Exception):
    pass


class _ResultItem(pytest.Item):
    site: Site
    result: Result | None = None
    override: str | None = None

    def conclude(self, result: Result) -> None:
        self.result, message = result, inert(result.message)
        if result.status == "skipped":
            pytest.skip(message)
        if result.blocks:
            self.override = checkout_of(self.config).override(self.site.root())
            if not self.override:
                raise _Blocked
        if not result.holds:
            pytest.xfail(f"{'overridden' if self.override else 'warning'}: {message}")

    def payload(self, collector: str, place: int, declared: int, model: ModelRecord | None) -> str:
        return Payload(
            collector=collector,
            place=place,
            declared=declared,
            result=self.result,
            model=model,
            site=(self.site.file, self.site.line),
            override=self.override,
        ).model_dump_json()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if self.result is None or not isinstance(excinfo.value, _Blocked):
            return super().repr_failure(excinfo, style)
        file = os.path.relpath(self.site.file, self.config.invocation_params.dir)
        return f"{inert(self.result.message)}\n\n{file}:{self.site.line}: {self.result.status}"


class CheckItem(_ResultItem):
    def __init__(self, *, check: Check, place: int, parent: SuiteCollector, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        self.check, self.place, self.owner, self.site = check, place, parent, check.site

    def runtest(self) -> None:
        self.conclude(self.owner.outcome[0][self.check.name])

    def reportinfo(self) -> tuple[str, int, str]:
        return self.site.file, self.site.line - 1, f"{self.owner.name}: {self.name}"

    def mlci_payload(self) -> str:
        model = self.owner.outcome[1] if self.result else None
        return self.payload(self.owner.nodeid, self.place, len(self.owner.suite.checks), model)


class GateItem(_ResultItem):
    def __init__(self, *, gate: Gate, **options: Any) -> None:
        super().__init__(**options)
        self.gate, self.site = gate, gate.site

    def runtest(self) -> None:
        from mlci.gate.asking import Asking

        option, workspace = self.config.option, workspace_of(self.config)
        asking = Asking(self.gate, self.name, workspace, option.mlci_record, option.mlci_push)
        self.conclude(asking.result())

    def reportinfo(self) -> tuple[str, int, str]:
        return self.site.file, self.site.line - 1, self.name

    def mlci_payload(self) -> str:
        return self.payload(self.nodeid, 0, 1, workspace_of(self.config).records.get(self.name))
