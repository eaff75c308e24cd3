"""Rows that a monitor kept, in place of a suite's data and model."""

from dataclasses import dataclass, replace

import polars as pl

from mlci.checks.inspector import Inspector
from mlci.data.table import Table
from mlci.results import Record


class Traffic(Record):
    """A monitor's counts since its folder was made."""

    monitor: str
    rows: int
    violations: dict[str, int]

    def firing(self, earlier: "Traffic | None") -> dict[str, float]:
        """Since the earlier counts, because a new model may serve into the same folder."""
        if earlier is None or earlier.monitor != self.monitor or earlier.rows >= self.rows:
            earlier = Traffic(monitor=self.monitor, rows=0, violations={})
        rows = max(self.rows - earlier.rows, 1)
        return {n: (k - earlier.violations.get(n, 0)) / rows for n, k in self.violations.items()}


@dataclass(frozen=True)
class Served:
    table: Table
    flagged: pl.Series
    """False on the rows that were kept only as neighbours."""
    traffic: Traffic
    """By the name of each check."""

    def narrowed(self, inspector: Inspector) -> Inspector:
        """The kept rows have gaps, so a neighbour may seem to fire although it did not."""

        def corrections(table: Table, target: str) -> pl.DataFrame:
            assert inspector.corrections is not None
            made = inspector.corrections(table, target)
            return made.filter(self.flagged.gather(made["position"]))

        def severity(table: Table) -> pl.Series:
            return inspector.severity(table).set(~self.flagged, 0)

        return replace(inspector, severity=severity, corrections=corrections)
