"""What a suite's assertions find on one table, and how much of it the labels bear out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from mlci.checks.boxes.comparing import boxes_of, paired
from mlci.checks.boxes.detections import BOX, SIDES
from mlci.checks.inspector import Inspector, evaluated
from mlci.checks.label_errors import LABEL
from mlci.checks.timeline import from_ticks
from mlci.data.table import Table
from mlci.data.values import NOTHING, NUMBER, kind_of_type
from mlci.errors import DataError
from mlci.explain.outputs import has_fractions
from mlci.labels.calibration import calibrated
from mlci.models.names import PREDICTION

_MATCH = 0.5
"""The overlap at which a box is that of a true object."""


@dataclass(frozen=True, eq=False)
class Findings:
    table: Table
    inspectors: Mapping[str, Inspector]
    """By the name of their check."""
    of_labels: frozenset[str] = frozenset()
    """The names of those that doubt labels, and not only predictions."""
    truth: Table | None = None
    """The true boxes of some frames."""

    @cached_property
    def corrections(self) -> dict[str, pl.DataFrame]:
        """For each column that is corrected, or BOX, what each `assertion` proposes.

        `right` is null where no label tells, and `confidence` is calibrated on the others.
        """
        found: dict[str, list[pl.DataFrame]] = {}
        for name, inspector in self.inspectors.items():
            for target, made in self._corrections(inspector):
                right = self._right(target, made)
                stated, known = made["confidence"].cast(pl.Float64), right.is_not_null()
                judged = stated.filter(known).to_numpy(), right.drop_nulls().to_numpy()
                found.setdefault(target, []).append(
                    made.with_columns(
                        assertion=pl.lit(name),
                        severity=inspector.severity(self.table).gather(made["position"]),
                        right=right,
                        confidence=pl.Series(calibrated(stated.to_numpy(), *judged)).round(4),
                    )
                )
        return {target: pl.concat(parts, how="diagonal_relaxed") for target, parts in found.items()}

    def _corrections(self, inspector: Inspector) -> Iterator[tuple[str, pl.DataFrame]]:
        for target in inspector.targets:
            assert inspector.corrections is not None
            made = inspector.corrections(self.table, target).cast({"position": pl.UInt32})
            if target == BOX:
                yield BOX, made.with_columns(time=from_ticks(made["time"], self.table))
                continue
            roles = self.table.roles
            column = {LABEL: roles.label, roles.prediction: PREDICTION}.get(target) or target
            column = column if column in self.table.schema else target
            if not made.is_empty():
                current = self.column(column).gather(made["position"])
                made = made.filter(~_same(made["proposed"], current).fill_null(False))
            yield column, made

    def column(self, name: str) -> pl.Series:
        return evaluated(self.table, self.table.column(name))

    @cached_property
    def labels(self) -> pl.Series | None:
        """Rows from serving may lack the column."""
        name = self.table.roles.label
        return self.column(name) if name and name in self.table.schema else None

    def is_labelled(self, rows: pl.DataFrame) -> pl.Series:
        """For rows by their `position`, or for frames by their `entity` and `time`."""
        if self.truth is not None:
            frames = boxes_of(self.table)[rows["position"]]
            return _covered(
                frames.with_columns(rows.select({"time"} & {*frames.columns})), self.truth
            )
        if self.labels is None or self.table.roles.box:
            return pl.repeat(False, rows.height, eager=True)
        return self.labels.gather(rows["position"]).is_not_null()

    def _right(self, target: str, made: pl.DataFrame) -> pl.Series:
        unknown = pl.Series([None] * made.height, dtype=pl.Boolean)
        if target == BOX:
            return unknown if self.truth is None else self._right_boxes(made, self.truth)
        if target != PREDICTION or self.labels is None or made.is_empty():
            return unknown
        label, proposed = self.labels.gather(made["position"]), made["proposed"]
        if not self._is_regression:
            return _same(proposed, label)
        current = self.column(PREDICTION).gather(made["position"])
        return (proposed - label).abs() < (current - label).abs()

    def wrong_predictions(self) -> pl.Series | None:
        """Null on the rows that have no label. None where there is no such thing as wrong."""
        if self.labels is None or PREDICTION not in self.table.schema or self._is_regression:
            return None
        return ~_same(self.column(PREDICTION), self.labels)

    @cached_property
    def _is_regression(self) -> bool:
        return has_fractions(self.table, PREDICTION)

    def _right_boxes(self, made: pl.DataFrame, truth: Table) -> pl.Series:
        """A box to remove matches no true one, and a box to add matches one that has no other."""
        ours, theirs = boxes_of(self.table), boxes_of(truth)
        present, true = paired(ours, theirs, _MATCH)
        proposed = ours[made["position"]].with_columns(made.select(SIDES))
        if "time" in ours.columns:
            proposed = proposed.with_columns(made["time"])
        is_added = made["action"] == "add"
        added = proposed.with_columns(pl.when(is_added).then(pl.col(SIDES)).name.keep())
        found = paired(added, theirs.filter(true["partner"].is_null()), _MATCH)[0]["partner"]
        right = found.is_not_null().zip_with(
            is_added, present["partner"][made["position"]].is_null()
        )
        return right.set(~_covered(proposed, truth), None)


def _covered(boxes: pl.DataFrame, truth: Table) -> pl.Series:
    """Truth may be known for only some frames: those that it names."""
    ours, theirs = paired(boxes, boxes_of(truth), 1)
    return ours["frame"].is_in(theirs["frame"].implode()).fill_null(False)


def _same(a: pl.Series, b: pl.Series) -> pl.Series:
    kinds = kind_of_type(a.dtype), kind_of_type(b.dtype)
    if a.null_count() == len(a) or b.null_count() == len(b) or NOTHING in kinds:
        return pl.Series([None] * len(a), dtype=pl.Boolean)
    if kinds[0] != kinds[1]:
        raise DataError(f"the predictions hold {kinds[0]}, and the labels hold {kinds[1]}")
    if kinds[0] != NUMBER and a.dtype != b.dtype:
        a, b = a.cast(pl.String), b.cast(pl.String)
    return a == b
