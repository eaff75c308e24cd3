"""Joins a detector's boxes, of which a frame has any number, to the table of frames."""

import polars as pl

from mlci.data.table import Table
from mlci.errors import ModelError
from mlci.models.changing import rows_at
from mlci.models.names import FRAME, SCORE


def with_detections(frames: Table, found: pl.DataFrame, threshold: float | None) -> Table:
    """A row for each box, and one with a missing box for each frame that has none."""
    if threshold is not None:
        if SCORE not in found.columns:
            raise ModelError("threshold= needs the boxes' scores")
        found = found.filter(pl.col(SCORE) >= threshold)
    numbers = pl.int_range(frames.height, dtype=pl.Int64, eager=True).to_frame(FRAME)
    found = numbers.join(
        found.cast({FRAME: pl.Int64}), on=FRAME, how="left", maintain_order="left_right"
    )
    return rows_at(frames, found[FRAME].to_numpy()).with_columns(found)
