"""Keeps the start of a pytest run short, where it is mostly imports."""

import gc
import sys
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

import pytest

_RARELY = 50_000
"""New objects between two searches. Imports make many, and next to no garbage."""


class PlainImports:
    """Imports mlci from the bytecode that pip compiled, ahead of pytest's own import hook.

    That hook compiles all of a plugin's package anew, to rewrite assertions, and a CI job starts
    without its cache.
    """

    def __init__(self, config: pytest.Config) -> None:
        sys.meta_path.insert(0, self)
        config.add_cleanup(self.remove)

    def remove(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("mlci.") else None


class FewerSearches:
    """Spares a run with suites most searches for garbage, and puts all back when it is done."""

    def __init__(self, config: pytest.Config) -> None:
        self.collecting, self.running = ExitStack(), ExitStack()
        # Cleanups run last to first, and pytest's own, which searches twice, is added later.
        config.add_cleanup(self.running.close)
        config.add_cleanup(self.collecting.close)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        path, thresholds = collector.path, gc.get_threshold()
        is_usual = 0 < thresholds[0] < _RARELY
        if is_usual and isinstance(collector, pytest.Module) and _mentions_mlci(path):
            self.collecting.callback(gc.set_threshold, *thresholds)
            gc.set_threshold(_RARELY)

    def pytest_collection_finish(self) -> None:
        self.collecting.close()
        if "mlci.plugin.items" in sys.modules and not gc.get_freeze_count():
            gc.freeze()  # modules and checks stay to the end
            self.running.callback(gc.unfreeze)


def _mentions_mlci(path: Path) -> bool:
    try:
        return b"mlci" in path.read_bytes()
    except OSError:  # pytest says what is wrong
        return False
