"""`Report`: the results of one run of a suite."""

import html
import json
from collections.abc import Mapping, Sequence

import polars as pl

from mlci.checks.check import Check
from mlci.checks.failing import Failing
from mlci.data.table import Table
from mlci.errors import MlciError
from mlci.results import Result
from mlci.text import listing


class Report:
    def __init__(
        self, suite: str, results: Sequence[Result], sources: Mapping[str, tuple[Check, Table]]
    ) -> None:
        self.suite = suite
        self.results = list(results)
        self._sources = sources

    @property
    def passed(self) -> bool:
        return not any(result.blocks for result in self.results)

    def __bool__(self) -> bool:
        """So that `assert suite.run()` means what it seems to."""
        return self.passed

    def __getitem__(self, name: str) -> Result:
        for result in self.results:
            if result.name == name:
                return result
        names = listing((result.name for result in self.results), 60)
        raise KeyError(f"there is no check {name!r}; the checks are {names}")

    def failing_rows(self, name: str) -> pl.DataFrame:
        """The rows on which a check fired, with their `position` in the table, from 0."""
        result = self[name]
        if name not in self._sources or result.status == "error":
            raise MlciError(f"{name} did not run: {result.message}")
        check, table = self._sources[name]
        if check.measure.fires is None:
            raise MlciError(f"{name} judges the rows together, so no single row fails it")
        return Failing(check.measure, table).in_full()

    def raise_if_blocked(self) -> None:
        __tracebackhide__ = True
        if blocking := [result for result in self.results if result.blocks]:
            raise AssertionError("\n".join(f"{r.message} [{r.status}: {r.name}]" for r in blocking))

    def to_json(self) -> str:
        results = [json.loads(result.model_dump_json()) for result in self.results]
        return json.dumps(
            {"suite": self.suite, "passed": self.passed, "results": results}, indent=2
        )

    def __repr__(self) -> str:
        from mlci.reporting.terminal import as_text, results_view

        return as_text(results_view(self.results, messages=True))

    def _repr_html_(self) -> str:
        from mlci.reporting.terminal import HEADINGS, cells, verdict

        def row(tag: str, texts: Sequence[str]) -> str:
            style = 'style="text-align: left"'
            return f"<tr>{''.join(f'<{tag} {style}>{html.escape(t)}</{tag}>' for t in texts)}</tr>"

        body = "".join(
            row("td", [*cells(r), "" if r.status == "passed" else r.message]) for r in self.results
        )
        caption = html.escape(f"{self.suite}: {verdict(self.results)}")
        return f"<table><caption>{caption}</caption>{row('th', [*HEADINGS, ''])}{body}</table>"
