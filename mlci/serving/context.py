"""Each entity's latest rows, so that an assertion over time finds the same across windows."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from mlci.checks.boxes.detections import Provisional
from mlci.checks.inspector import Reach
from mlci.checks.timeline import span, ticks
from mlci.data.table import Table
from mlci.serving.frames import as_key, stacked
from mlci.serving.layout import Layout

FIRED = "__fired:"
"""With a check's name, marks the rows that it has already counted."""


@dataclass
class Context:
    frame: pl.DataFrame
    """The earlier rows of the window's entities, and then the window's."""
    table: Table
    earlier: int
    others: pl.DataFrame
    is_last: bool

    @classmethod
    def of(
        cls,
        kept: pl.DataFrame,
        window: pl.DataFrame,
        table: Table,
        layout: Layout,
        *,
        is_last: bool,
    ) -> "Context":
        """The stream's last window takes in every entity, since no more of their rows will come."""
        entity, own, others = table.roles.entity, kept, pl.DataFrame()
        if entity and kept.height and entity in kept and entity in window and not is_last:
            is_here = as_key(kept[entity]).is_in(as_key(window[entity]).implode()).fill_null(False)
            own, others = kept.filter(is_here), kept.filter(~is_here)
        frame, table = layout.scored(stacked([own, window]).rechunk(), labelled=False)
        return cls(frame, table, max(frame.height - window.height, 0), others, is_last)

    def newly_fired(self, name: str, severity: pl.Series, reach: Reach) -> pl.Series:
        """An earlier row counts once, and only while its own past is all here."""
        is_new = pl.int_range(pl.len()) >= self.earlier
        may_change = is_settled = pl.lit(True)
        if self._is_timed(reach):
            time = ticks(self.table)
            last = self._by_entity(pl.when(~pl.col("__new")).then(time).max())
            may_change = time >= last - span(reach.ahead, self.table)
            if isinstance(reach, Provisional) and not self.is_last:
                is_settled = time < self._by_entity(time.max()) - span(reach.ahead, self.table)
        mark = FIRED + name
        counted = pl.col(mark).fill_null(False) if mark in self.frame else pl.lit(False)
        fires = (pl.lit(severity) > 0) & ~counted & is_settled & (pl.col("__new") | may_change)
        found = self.frame.with_columns(__new=is_new).select(fires.fill_null(False)).to_series()
        self.frame = self.frame.with_columns((counted | found).alias(mark))
        return found

    def kept(self, reaches: Collection[Reach], most: int) -> pl.DataFrame:
        """What later rows may need. Past the limit, the entities silent for longest go first."""
        frame = self.frame
        if all(map(self._is_timed, reaches)):
            time = ticks(self.table)
            needed = max(span(r.back, self.table) + span(r.ahead, self.table) for r in reaches)
            frame = frame.with_columns(__old=time < self._by_entity(time.max()) - needed)
            wanted = ~pl.col("__old")
            if moments := max(reach.moments for reach in reaches):
                age = pl.when("__old").then(time).rank("dense", descending=True)
                wanted |= self._by_entity(age) <= moments
            frame = frame.filter(wanted).drop("__old")
        return stacked([self.others, frame]).tail(most)

    def _is_timed(self, reach: Reach) -> bool:
        return self.table.roles.time is not None and reach.back != math.inf

    def _by_entity(self, value: pl.Expr) -> pl.Expr:
        return value.over(self.table.roles.entity) if self.table.roles.entity else value
