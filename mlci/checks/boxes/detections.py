"""A table's boxes as arrays, in an order that does not depend on the table's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from mlci.checks import expressions
from mlci.checks.boxes.frames import Frames
from mlci.checks.certainty import log_odds
from mlci.checks.inspector import Inspector, Reach, Scope, evaluated, per_table, spread
from mlci.checks.timeline import Array, Timeline, codes, ticks
from mlci.data.table import Table
from mlci.data.values import NUMBER, kind_of_type
from mlci.errors import DataError
from mlci.models.names import FRAME, PREDICTION, SCORE, TRACK

BOX = "__box"
"""The target of corrections that add or remove a row. They also have `action`, the `time` in
ticks and the `SIDES`, and an added box has the position of a row of its video."""
SIDES = ["left", "top", "width", "height"]
_UNSCORED = 0.9


class Provisional(Reach):
    """Later rows can undo a firing, so a stream judges a row only once `ahead` has passed."""


class BoxInspector(Inspector):
    def scope(self, table: Table, condition: pl.Expr) -> Scope:
        """A row out of scope loses its box and stays, since its frame still counts."""
        inside = expressions.condition(condition, table)
        blanked = (pl.when(inside).then(table.column(name)) for name in table.roles.box)
        frame = table.frame.with_columns(blanked)
        everything = pl.int_range(table.height, dtype=pl.UInt32, eager=True)
        return Scope(replace(table, frame=frame), everything)


def class_column(table: Table) -> str | None:
    """The predicted class, or for boxes that people drew, their label."""
    if PREDICTION in table.schema:
        return PREDICTION
    return table.label() if table.roles.label and not table.outputs else None


def has_box(table: Table) -> pl.Expr:
    if not table.roles.box:
        raise DataError("this check needs boxes: name their four columns with Data(box=...)")
    left, top, width, height = map(table.numbers, table.roles.box)
    return ((left + top + width + height).is_finite() & (width > 0) & (height > 0)).fill_null(False)


@dataclass(frozen=True)
class Detections:
    frames: Frames
    positions: Array
    frame: Array
    """Each box's place in `frames`."""
    box: Array
    score: Array | None
    classes: pl.Series | None
    track: pl.Series | None

    @cached_property
    def kind(self) -> Array:
        """The classes' codes."""
        if self.classes is None:
            return np.zeros(len(self.frame), np.int64)
        found, known = np.zeros(len(self.frame), np.int64), self.classes.is_not_null().to_numpy()
        found[known] = codes(self.classes.drop_nulls()) + 1
        return found

    def group(self, frame: Array, of: Array) -> Array:
        """One number for each frame and class."""
        return np.asarray(frame * (self.kind.max(initial=0) + 1) + self.kind[of])

    @cached_property
    def evidence(self) -> Array:
        """The log odds that each box is an object, by its score alone."""
        if self.score is None or not len(self.score):
            return log_odds(np.full(len(self.frame), _UNSCORED))
        if self.score.min() >= 0 and self.score.max() <= 1:
            return log_odds(self.score)
        # Of scores that are no probabilities, only the order within a video says anything.
        rows = pl.DataFrame({"score": self.score, "video": self.frames.video[self.frame]})
        ranks = rows.select((pl.col("score").rank() / (pl.len() + 1)).over("video"))
        return log_odds(0.7 + 0.3 * ranks.to_series().to_numpy())

    def severity(self, height: int, rows: Array, severities: Array) -> pl.Series:
        found = np.zeros(len(self.positions))
        found[rows] = severities
        return spread(found, self.positions, height)

    def changes(
        self, action: str, rows: Array, time: Array, box: Array, sure: Array
    ) -> pl.DataFrame:
        classes = self.classes if action == "add" else None
        return pl.DataFrame(
            {
                "position": pl.Series(self.positions[rows], dtype=pl.UInt32),
                "action": pl.repeat(action, len(rows), eager=True),
                "time": time,
                **dict(zip(SIDES, box, strict=True)),
                "confidence": sure,
            }
        ).with_columns(proposed=None if classes is None else classes.gather(rows))

    def removals(self, rows: Array, sure: Array) -> pl.DataFrame:
        time = self.frames.time[self.frame[rows]]
        return self.changes("remove", rows, time, self.box[:, rows], sure)


@per_table
def detections(table: Table) -> Detections:
    usable = evaluated(table, has_box(table)).to_numpy()
    if table.roles.time is None:  # still images, each named by the entity
        if table.roles.entity is None:
            ticks(table)
        still = table.with_columns(pl.DataFrame({"__time": np.zeros(table.height, np.int64)}))
        table = replace(still, roles=replace(table.roles, time="__time"))
    line = Timeline.of(table)
    frames = Frames.of(
        line.first[line.moments],
        line.time[line.moments],
        complete=FRAME in table.schema,
        counted=kind_of_type(table.schema[str(table.roles.time)]) == NUMBER
        and bool((line.time % 1 == 0).all()),
    )
    named = {"score": SCORE in table.outputs and SCORE, "class": class_column(table)}
    named["track"] = TRACK in table.schema and TRACK
    columns = dict(zip(SIDES, map(table.numbers, table.roles.box), strict=True))
    columns |= {role: pl.col(name) for role, name in named.items() if isinstance(name, str)}
    rows = (
        table.frame.select(**columns)
        .collect()[line.positions]
        .with_columns(position=line.positions, frame=np.cumsum(line.moments) - 1)
        .filter(usable[line.positions])
        .sort("frame", *columns)
    )
    return Detections(
        frames,
        rows["position"].to_numpy(),
        rows["frame"].to_numpy(),
        np.array([rows[side].to_numpy() for side in SIDES]),
        rows["score"].cast(pl.Float64).to_numpy() if "score" in columns else None,
        rows.get_column("class", default=None),
        rows.get_column("track", default=None),
    )
