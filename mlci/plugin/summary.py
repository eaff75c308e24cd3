"""The table that ends a pytest run."""

from collections import Counter
from collections.abc import Sequence

import pytest

from mlci.reporting.terminal import as_text, results_view
from mlci.results import ModelRecord, Record, Result
from mlci.text import inert

_MOST_ROWS = 40


class Payload(Record):
    """What a check's test report carries."""

    collector: str
    place: int
    declared: int
    """How many checks its suite has."""
    result: Result | None
    """None where pytest did not run the check."""
    model: ModelRecord | None
    site: tuple[str, int]
    override: str | None


class Summary:
    def __init__(self, texts: Sequence[str]) -> None:
        latest = {(p.collector, p.place): p for p in map(Payload.model_validate_json, texts)}
        self.payloads = [latest[key] for key in sorted(latest)]
        self.results = [payload.result for payload in self.payloads if payload.result]
        self.override = next(
            (payload.override for payload in self.payloads if payload.override), None
        )
        self.closing: list[str] = []

    @property
    def suites_are_whole(self) -> bool:
        ran = Counter(payload.collector for payload in self.payloads if payload.result)
        return all(ran[payload.collector] == payload.declared for payload in self.payloads)

    def write(self, terminal: pytest.TerminalReporter) -> None:
        if not self.results:
            return
        brief = len(self.results) > _MOST_ROWS and terminal.config.get_verbosity() < 1
        view = results_view(self.results, hide_passed=brief)
        terminal.write_sep("=", "mlci")
        terminal.write_line(as_text(view, colour=terminal.hasmarkup))
        if self.override:
            terminal.write_line(inert(f"Let through by an override: {self.override}"))
        for line in self.closing:
            terminal.write_line(line)
