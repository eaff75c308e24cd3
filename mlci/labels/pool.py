"""What can be picked for labelling: rows, or for a detector whole frames."""

import numpy as np
import polars as pl

from mlci.checks.boxes.detections import BOX
from mlci.checks.certainty import certainty
from mlci.checks.timeline import Array
from mlci.errors import DataError
from mlci.labels.findings import Findings
from mlci.labels.merging import tied
from mlci.labels.sheets import described
from mlci.models.names import PREDICTION


class Pool:
    """Its `units` are in an order that does not depend on the table's."""

    def __init__(self, findings: Findings, barred: pl.Series, before: list[str]) -> None:
        self._findings, table = findings, findings.table
        roles = table.roles
        rows = pl.int_range(table.height, dtype=pl.UInt32, eager=True).to_frame("position")
        keys = ["id"] if roles.id and not roles.box else ["entity", "time"]
        if not (roles.id or roles.time or roles.box):
            raise DataError("so that no row is picked twice, name the rows with Data(id=...)")
        rows = rows.hstack(described(table, rows, ()).select(keys))
        self._adds = findings.corrections.get(BOX, pl.DataFrame({"action": [""]})).filter(
            action="add"
        )
        if self._adds.height:  # the frame to look at is the one that lacks the box
            lacking = rows[self._adds["position"]].with_columns(self._adds["time"])
            rows = pl.concat([rows, lacking])
        order = rows.with_row_index().sort(keys)
        opens = order.select(pl.struct(keys).rle_id()).to_series().to_numpy()
        self._unit = np.empty(rows.height, np.int64)
        self._unit[order["index"]] = opens
        units = order.filter(np.diff(opens.astype(np.int64), prepend=-1) > 0)
        texts = (_as_text(units[key]) for key in keys)
        self.units = units.select("position", *(["time"] if roles.box else [])).with_columns(
            key=pl.concat_str(texts, separator=" ", ignore_nulls=True),
            action=pl.lit("add" if roles.box else "modify"),
        )
        unnamed = (self.units["key"] == "").to_numpy()
        closed = self._most(barred.gather(rows["position"]).to_numpy()) > 0
        self.open = ~(closed | unnamed | self.units["key"].is_in(before).to_numpy())
        self.labelled = self._most(findings.is_labelled(rows).to_numpy()) > 0

    def _most(self, values: Array) -> Array:
        most = np.zeros(self.units.height)
        np.maximum.at(most, self._unit[: len(values)], values)
        return most

    def severity(self, name: str, of_rows: pl.Series) -> Array:
        """A labelled row is asked for again only by an assertion that doubts its label."""
        values = of_rows.fill_null(0).to_numpy()
        if self._adds.height and (own := (self._adds["assertion"] == name).to_numpy()).any():
            values = np.append(np.zeros(len(values)), own * self._adds["severity"].to_numpy())
        again = name in self._findings.of_labels
        return np.asarray(self._most(values) * (self.open & (again | ~self.labelled)))

    def disputed(self) -> Array:
        """Where assertions propose different values, equally."""
        found = [tied(*each).to_numpy() for each in self._findings.corrections.items()]
        units = np.unique(self._unit[np.concatenate([np.zeros(0, int), *found])])
        return np.asarray(units[self.open[units] & ~self.labelled[units]])

    def certainty(self) -> Array | None:
        """That of each unit's least certain row."""
        sure = certainty(self._findings.table, PREDICTION)
        if sure is None:
            return None
        return 1 - self._most(np.nan_to_num(0.5 - np.abs(sure - 0.5)))


def _as_text(key: pl.Series) -> pl.Series:
    """The same for one instant in any unit and zone, and for 7 and 7.0."""
    if isinstance(key.dtype, pl.Datetime):
        key = key.dt.epoch("ns")
    text = (key.to_physical() if key.dtype.is_temporal() else key).cast(pl.String)
    return text.str.strip_suffix(".0") if key.dtype.is_float() else text
