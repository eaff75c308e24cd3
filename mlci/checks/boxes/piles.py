"""Boxes that lie on top of each other."""

import numpy as np
import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.boxes.detections import BOX, BoxInspector, detections
from mlci.checks.boxes.overlap import Pairs, best_overlap, declared_overlap, overlapping
from mlci.checks.certainty import chance_of
from mlci.checks.inspector import Reach, per_table
from mlci.checks.timeline import Array
from mlci.data.table import Table
from mlci.models.names import SCORE


def multibox(*, overlap: float = 0.5) -> Assertion:
    """Fires on three or more boxes of a frame that each overlap the others this much.

    The severity is the number of boxes that one overlaps. The correction keeps the best score.
    """
    declared_overlap(overlap)

    @per_table
    def piled(table: Table) -> Pairs:
        found = detections(table)
        i, j, shared = overlapping(found.box, found.frame, found.box, found.frame, overlap)
        crowded = np.bincount(i) > 2  # with itself
        kept = np.flatnonzero((i != j) & crowded[i] & crowded[j])
        kept = kept[_in_triangle(i[kept], j[kept])]
        return i[kept], j[kept], shared[kept]

    def severity(table: Table) -> pl.Series:
        rows, counts = np.unique(piled(table)[0], return_counts=True)
        return detections(table).severity(table.height, rows, counts)

    def corrections(table: Table, _: str) -> pl.DataFrame:
        found, (i, j, shared) = detections(table), piled(table)
        beaten = np.zeros(len(i), bool) if found.score is None else found.score[j] > found.score[i]
        hidden = best_overlap((i[beaten], j[beaten], shared[beaten]), len(found.frame))
        rows = np.flatnonzero(hidden)
        # People in a crowd do overlap by half, and a detector is then sure of each.
        odds = 12 * (hidden[rows] - 0.5) - found.evidence[rows].clip(0) / 2
        return found.removals(rows, chance_of(odds))

    inspector = BoxInspector(severity, lambda _: Reach("entity"), (BOX,), corrections)
    expectation = f"three boxes must not overlap by {overlap} or more"
    return Assertion.inspecting("boxes.multibox", expectation, inspector, SCORE)


def _in_triangle(i: Array, j: Array) -> Array:
    if not len(i):
        return np.zeros(0, bool)
    from scipy.sparse import csr_array

    edges = csr_array((np.ones(len(i), np.int32), (i, j)))
    return np.asarray((edges @ edges)[i, j] > 0)
