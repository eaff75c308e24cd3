"""Spares a run with suites most searches for garbage, which would be a third of a short one."""

import gc
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

_RARELY = 50_000
"""New objects between two searches. Imports make many, and next to no garbage."""


class FewerSearches:
    """Leaves a project without suites alone, and puts all back when pytest is done."""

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
