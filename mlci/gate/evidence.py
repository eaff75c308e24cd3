"""What a test set says about two models, row by row, and how one clause reads it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlci.errors import DataError
from mlci.gate.condition import Clause

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Scoring:
    """The kind of metric that n and o stand for. Tests are chosen from this, never from labels.

    `binary`: a row scores 0 or 1, and equal predictions score alike. Not so for a loss.
    `every_row_counts`: false where the label decides whether a row counts, as for recall. The
    same rows must count for both models, which rules out precision.
    """

    binary: bool = True
    every_row_counts: bool = True

    @property
    def is_accuracy(self) -> bool:
        return self.binary and self.every_row_counts


ACCURACY = Scoring()


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One entry a row, in the test set's fixed random order.

    `new`, `old`: scores in [0, 1], NaN where the row has no label yet.
    `differs`: where the two models' predictions differ. Like `old`, None for a first model.
    `coins`: fair coins, fixed for the test set, for rows where two predictions are equally wrong.
    `counts`: which rows count for the metric, if not all. Read only where there is a label; a
    labelled row that does not count still needs some score, such as 0, to show that it has one.
    """

    new: Floats
    coins: Flags
    old: Floats | None = None
    differs: Flags | None = None
    counts: Flags | None = None

    def __len__(self) -> int:
        return len(self.new)

    def check(self, scoring: Scoring) -> None:
        """Refuses what would void the guarantees. The messages tell nothing about any row."""
        flags = [array for array in (self.coins, self.differs, self.counts) if array is not None]
        scores = [array for array in (self.new, self.old) if array is not None]
        if any(array.shape != (len(self),) for array in (*flags, *scores)):
            raise DataError("The evidence needs one entry a row in each of its arrays.")
        if any(array.dtype != np.bool_ for array in flags):
            raise DataError("coins, differs and counts must be boolean arrays.")
        if (self.counts is None) != scoring.every_row_counts:
            raise DataError("counts must be given exactly when not every row counts.")
        if any(((array < 0) | (array > 1)).any() for array in scores):
            raise DataError("The metric must give each row a score from 0 to 1.")
        if not scoring.binary:
            return
        if any(((array > 0) & (array < 1)).any() for array in scores):
            raise DataError("A binary metric must give each row a score of 0 or 1.")
        if self.old is not None and self.differs is not None:
            unequal = (self.new < self.old) | (self.new > self.old)
            if (unequal & ~self.differs).any():
                raise DataError("A binary metric must give equal predictions the same score.")


class Reading(NamedTuple):
    """How far one clause got. `passed` is None while it waits for labels.

    `rows` are the rows whose labels it used or, while it waits, could still come to use.
    """

    passed: bool | None
    rows: Positions


class ClauseValues:
    """A clause's mirrored expression on each row that counts, up to the first missing label.

    Labels beyond a gap are left for later. Which rows happen to be labelled may depend on earlier
    models, so only the fixed order is a fair sample.
    """

    def __init__(self, clause: Clause, scoring: Scoring, evidence: Evidence) -> None:
        n, o, d = map(float, clause.weights)
        values = np.zeros(len(evidence))
        for weight, scores in ((n, evidence.new), (o, evidence.old)):
            if weight and scores is not None:
                values += weight * scores
        self._needs_label = np.full(len(evidence), not clause.is_disagreement)
        if evidence.differs is not None:
            if labels_only_disagreements(clause, scoring):
                self._needs_label = evidence.differs
                values[~evidence.differs] = 0
            if d:
                values += d * evidence.differs
        missing = np.isnan(values)
        self.complete = not missing.any()
        known = len(values) if self.complete else int(missing.argmax())
        if evidence.counts is None or clause.is_disagreement:
            self.positions, self.values = np.arange(known), values[:known]
        else:
            self.positions = np.flatnonzero(evidence.counts[:known])
            self.values = values[self.positions]

    def decided(self, passed: bool, used: int | None = None) -> Reading:
        """A verdict after `used` values, or after every row."""
        end = None if used is None else int(self.positions[used - 1]) + 1 if used else 0
        return Reading(passed, np.flatnonzero(self._needs_label[:end]))

    def waiting(self, within: int | None = None) -> Reading:
        """No verdict yet; it will come within this many of the test set's rows."""
        return Reading(None, np.flatnonzero(self._needs_label[:within]))


def labels_only_disagreements(clause: Clause, scoring: Scoring) -> bool:
    """Whether n and o cancel on a row where the predictions agree, whatever its label."""
    return scoring.is_accuracy and bool(clause.n) and clause.n == -clause.o
