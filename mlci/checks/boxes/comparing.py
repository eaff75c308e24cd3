"""Two tables of boxes for the same frames: two sensors', two detectors', or the truth."""

from dataclasses import replace

import numpy as np
import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.boxes.detections import SIDES, class_column, has_box
from mlci.checks.boxes.overlap import declared_overlap, one_to_one, overlapping
from mlci.checks.inspector import Inspector, Reach, Scope
from mlci.checks.others import described, detected_by
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.data.values import NOTHING, kind_of_type
from mlci.errors import DataError, DeclarationError
from mlci.models.model import Model
from mlci.models.names import SCORE

_NARROWED = "__narrowed"
_PLACE = ("entity", "time")


class _Comparer(Inspector):
    def scope(self, table: Table, condition: pl.Expr) -> Scope:
        part = super().scope(table, condition)
        mark = pl.repeat(True, part.table.height, eager=True).to_frame(_NARROWED)
        return replace(part, table=part.table.with_columns(mark))


def agree(other: Data | Model, *, overlap: float = 0.5) -> Assertion:
    """Fires on a box that another sensor's detections, or another detector, does not have.

    A box that only the other has counts against a row of its frame, or else of the nearest.
    The severity is the number of such boxes. Classes must agree too, if both have them.
    """
    if not isinstance(other, Data | Model):
        raise DeclarationError("boxes.agree() takes the other's mlci.Data(...) or mlci.Model(...)")
    declared_overlap(overlap)

    def severity(table: Table) -> pl.Series:
        ours, theirs = paired(boxes_of(table), boxes_of(detected_by(other, table)), overlap)
        alone = pl.col("left").is_not_null() & pl.col("partner").is_null()
        charged = _charged(
            ours, theirs.filter(alone).drop_nulls("frame"), _NARROWED in table.schema
        )
        found = ours.select(alone).to_series() + np.bincount(charged, minlength=ours.height)
        return found.cast(pl.Float64).set(ours["frame"].is_null(), None)

    reach = Reach("table" if isinstance(other, Data) else "entity")
    name = described(other)
    expectation = f"each frame's boxes must be those of {name}"
    inspector = _Comparer(severity, lambda _: reach)
    return Assertion.inspecting(f"boxes.agree({name})", expectation, inspector, SCORE)


def boxes_of(table: Table) -> pl.DataFrame:
    """Each row's `entity`, `time`, `class` and `SIDES`, as far as the table has them."""
    usable, roles = has_box(table), table.roles
    keys = {"entity": roles.entity, "time": roles.time, "class": class_column(table)}
    sides = (pl.when(usable).then(table.numbers(name)) for name in roles.box)
    return table.frame.select(
        **{key: table.column(name) for key, name in keys.items() if name},
        **dict(zip(SIDES, sides, strict=True)),
    ).collect()


def paired(
    ours: pl.DataFrame, theirs: pl.DataFrame, overlap: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both, with a shared number for each `frame`, and the position of each box's `partner`."""
    place = [key for key in _PLACE if key in ours.columns]
    if not place or place != [key for key in _PLACE if key in theirs.columns]:
        raise DataError("both tables of boxes must name their frames alike, by entity= and time=")
    keys = [*place, *{"class"}.intersection(ours.columns, theirs.columns)]
    for key in keys:
        kinds = [kind_of_type(side[key].dtype) for side in (ours, theirs)]
        if kinds[0] != kinds[1] and NOTHING not in kinds:
            raise DataError(f"the {key} holds {kinds[0]} in one table, and {kinds[1]} in the other")
    placed = pl.all_horizontal(pl.col(place).is_not_null())
    both = (
        pl.concat((side.select(*keys, *SIDES) for side in (ours, theirs)), how="vertical_relaxed")
        .with_row_index("row")
        .with_columns(
            frame=pl.when(placed).then(pl.min("row").over(place)), group=pl.min("row").over(keys)
        )
    )
    sides = [
        side.drop("row").with_row_index("row")
        for side in (both[: ours.height], both[ours.height :])
    ]
    usable = [side.drop_nulls(["frame", *SIDES]).sort("group", *SIDES) for side in sides]
    a, b = ((side.select(SIDES).to_numpy().T, side["group"].to_numpy()) for side in usable)
    found = one_to_one(overlapping(*a, *b, overlap))
    rows = [side["row"].gather(at) for side, at in zip(usable, found, strict=False)]
    first, second = (
        side.with_columns(
            partner=pl.Series([], dtype=pl.UInt32)
            .extend_constant(None, side.height)
            .scatter(own, other)
        )
        for side, own, other in zip(sides, rows, rows[::-1], strict=True)
    )
    return first, second


def _charged(ours: pl.DataFrame, lacking: pl.DataFrame, narrowed: bool) -> pl.Series:
    """The row that answers for each box which only the other has."""
    place = [key for key in _PLACE if key in ours.columns]
    firsts = (
        ours.drop_nulls("frame")
        .sort(*place, *SIDES)
        .unique("frame", keep="first", maintain_order=True)
    )
    lacking, by = lacking.select(place), [key for key in place if key != "time"]
    if "time" in place:
        spans = firsts.select(
            *place, "row", start=pl.min("time").over(by or 0), end=pl.max("time").over(by or 0)
        )
        found = lacking.sort("time").join_asof(
            spans.sort("time"), on="time", by=by or None, strategy="nearest", check_sortedness=False
        )
        found = found.filter(pl.col("time").is_between("start", "end")) if narrowed else found
    else:
        found = lacking.join(firsts, on=by, how="left")
    if not narrowed and firsts.height:  # a video that only the other has
        return found["row"].fill_null(firsts["row"][0])
    return found["row"].drop_nulls()
