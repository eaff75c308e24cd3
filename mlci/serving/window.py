"""Rows that are judged together."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from mlci.checks.shift.rows import Rows
from mlci.data.table import Table
from mlci.serving.layout import Layout


@dataclass(eq=False)
class Window:
    frame: pl.DataFrame
    layout: Layout
    labelled: bool = False
    """Labels come late, so the rows that have them make windows of their own."""
    is_closed: bool = True
    """An open window gets an early look, for what needs no more rows."""
    is_short: bool = False
    """It was closed only because the stream ended."""

    @cached_property
    def table(self) -> Table:
        outputs = tuple(self.layout.outputs(self.frame))
        return replace(self.layout.table(self.frame, labelled=self.labelled), outputs=outputs)

    @cached_property
    def scored(self) -> tuple[pl.DataFrame, Table]:
        """Just the rows that have the model's outputs."""
        return self.layout.scored(self.frame, labelled=self.labelled)

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.table, self.frame)

    @cached_property
    def scored_rows(self) -> Rows:
        return Rows(self.scored[1], self.scored[0])
