"""The rows on which a check fires: how many, which come first, and what is wrong with them."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from mlci.checks.assertion import firing
from mlci.checks.measure import Measure
from mlci.data.table import Frame, Table, collected
from mlci.data.texts import has_strays, stray_column
from mlci.engine.tally import POSITION
from mlci.parts.frames import Parts
from mlci.results import Result
from mlci.text import listing

_EXAMPLES = 5


@dataclass
class Failing:
    """They are looked for only when they are asked about."""

    measure: Measure
    table: Table

    def count(self) -> int:
        rows = self._rows
        return len(rows) if isinstance(rows, pl.DataFrame) else rows.count().collect()[0, POSITION]

    def described(self, result: Result) -> Result:
        examples = collected(self._rows.head(_EXAMPLES))[self._key]
        called = "position" if self._key == POSITION else self._key
        remarks = [self.measure.explain(self._rows)] if self.measure.explain else []
        message = "; ".join([result.message, *remarks, f"first at {called} {listing(examples)}"])
        details = {**result.details, "examples": {called: examples.to_list()}}
        return result.model_copy(update={"message": message, "details": details})

    def in_full(self) -> pl.DataFrame:
        """With every column, the measure's evidence, and their `position`."""
        evidence = self.measure.evidence
        rows = self._among(
            self.table.with_columns(evidence(self.table)) if evidence else self.table
        )
        rows = rows.rename({"position": "position_"}, strict=False)
        return rows.rename({POSITION: "position"}).drop(pl.selectors.starts_with("__")).collect()

    @cached_property
    def fires(self) -> pl.Expr:
        return firing(self.measure, self.table)

    @property
    def _key(self) -> str:
        key = self.table.roles.id
        return key if key is not None and key in self.table.schema else POSITION

    @cached_property
    def _rows(self) -> Frame:
        """Found once, unless they may be too many to hold."""
        read = self.measure.columns if self.measure.explain else ()
        strays = [stray_column(name) for name in read if has_strays(self.table, name)]
        rows = self._among(self.table).select(*{self._key, POSITION, *read, *strays})
        return rows if Parts.of(self.table.frame) else self.table.collect(rows)

    def _among(self, table: Table) -> pl.LazyFrame:
        return (
            table.frame.with_columns(__fires=self.fires).with_row_index(POSITION).filter("__fires")
        )
