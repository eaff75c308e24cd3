"""The columns that proposals and selections share, by which a person finds each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from mlci.checks.boxes.detections import SIDES
from mlci.checks.inspector import evaluated
from mlci.data.table import Table
from mlci.models.names import FRAME

KEYS = ("id", "entity", "time")
RESERVED = (
    *KEYS,
    "action",
    "column",
    "current",
    "proposed",
    "confidence",
    "severity",
    "assertion",
    "model",
)


@dataclass(frozen=True)
class Export:
    include: Sequence[str]
    """Input columns to show."""
    model: str | None
    sealed: pl.Series
    """True on the rows that must not leave."""

    def bars(self, table: Table, rows: pl.DataFrame) -> pl.Series:
        """By the rows' `position`, and also by the frame of a box that is added."""
        barred = self.sealed.gather(rows["position"])
        if "time" not in rows.columns or not self.sealed.any():
            return barred
        closed = described(table, self.sealed.arg_true().to_frame("position"), ())
        places = (
            side.select("entity", "time")
            .with_columns(pl.col("entity").cast(pl.String).fill_null(""))
            .to_struct()
            for side in (described(table, rows, ()), closed)
        )
        return barred | next(places).is_in(next(places).implode()).fill_null(False)


def described(table: Table, rows: pl.DataFrame, include: Sequence[str]) -> pl.DataFrame:
    """The KEYS and the included columns, for each `position`.

    Where the rows have an `action` and a `time`, one that adds a box is described by its frame.
    """
    roles = table.roles
    keys = {key: table.column(n) if (n := getattr(roles, key)) else pl.lit(None) for key in KEYS}
    if not (roles.id or roles.time or roles.box):
        keys["id"] = pl.int_range(pl.len())
    # A role's column under the role's own name is there already.
    wanted = [name for name in include if name not in KEYS or getattr(roles, name) != name]
    taken = {*RESERVED, *(box_names(table) if roles.box else ())}
    inputs = {f"{name}_" if name in taken else name: table.column(name) for name in wanted}
    whole = table.frame.with_columns(**keys, **inputs).select(*keys, *inputs).collect()
    found = whole[rows["position"]]
    if "time" not in rows.columns or not (adds := rows["action"] == "add").any():
        return found
    places = found.select("entity", time=rows["time"])
    return pl.DataFrame(
        new.zip_with(adds, old)
        for new, old in zip(of_frames(table, whole, places), found, strict=True)
    )


def of_frames(table: Table, whole: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """For these frames, the columns that never differ within a frame, such as its image."""
    place = places.columns
    others = [name for name in whole.columns if name not in place]
    shared = others
    if FRAME not in table.schema and others:
        most = whole.group_by(place).agg(pl.all().n_unique()).select(pl.col(others).max() == 1)
        is_crowded = whole.select(place).is_duplicated().any()
        shared = [name for name in others if most[name].item() and is_crowded]
    frames = whole.select(*place, *shared).unique(place)
    known = places.join(frames, on=place, how="left", maintain_order="left", nulls_equal=True)
    return pl.concat([whole.clear(), known], how="diagonal")


def box_names(table: Table) -> list[str]:
    return [f"{name}_" if name in RESERVED else name for name in table.roles.box]


def boxes_at(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows' own SIDES if they have them, else the table's."""
    return pl.DataFrame(
        (
            rows[side]
            if side in rows.columns
            else evaluated(table, table.numbers(column)).gather(rows["position"])
        ).alias(name)
        for side, column, name in zip(SIDES, table.roles.box, box_names(table), strict=False)
    )
