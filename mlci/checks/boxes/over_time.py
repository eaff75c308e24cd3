"""Objects that vanish for a moment, and objects that last only a moment."""

from collections.abc import Callable

import numpy as np
import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.boxes.detections import BOX, BoxInspector, Provisional, detections
from mlci.checks.boxes.overlap import best_overlap, declared_overlap, overlapping
from mlci.checks.boxes.tracks import Tracks
from mlci.checks.certainty import chance_of
from mlci.checks.inspector import Reach, Within, per_table
from mlci.checks.timeline import Array, declared_span, ranges, span
from mlci.data.table import Table
from mlci.models.names import SCORE

_LINKED = 6
"""So many earlier frames settle an object's motion, and with that its links."""


def flicker(*, within: Within, overlap: float = 0.3) -> Assertion:
    """Fires on the box with which an object returns, after it was gone for at most `within`.

    The severity is the number of frames without it. The correction adds a box to each of them.
    `overlap` is the least by which two boxes are taken for one object.
    """
    within = declared_span(within)
    expectation = f"an object must not vanish and return within {within}"
    reach = Reach("entity", 3 * within, 3 * within, _LINKED)
    return _assertion("flicker", expectation, within, overlap, reach, _returns, _fill)


def appear(*, within: Within, overlap: float = 0.3) -> Assertion:
    """Fires on the boxes of an object that is gone again at most `within` after it came.

    The fewer its boxes, the higher the severity. The correction removes them.
    """
    within = declared_span(within)
    expectation = f"an object must not appear and vanish within {within}"
    reach = Provisional("entity", 4 * within, 2 * within, _LINKED)  # a brief object may yet return
    return _assertion("appear", expectation, within, overlap, reach, _brief, _remove)


@per_table
def _known_tracks(_: Table) -> dict[tuple[float, float], Tracks]:
    return {}


def _assertion(
    name: str,
    expectation: str,
    within: Within,
    overlap: float,
    reach: Reach,
    find: Callable[[Tracks, float], tuple[Array, Array]],
    correct: Callable[[Tracks, Array], pl.DataFrame],
) -> Assertion:
    declared_overlap(overlap)

    def found(table: Table) -> tuple[Tracks, Array, Array]:
        known, key = _known_tracks(table), (span(within, table), overlap)
        if key not in known:
            known[key] = Tracks.of(detections(table), *key)
        return known[key], *find(known[key], key[0])

    def severity(table: Table) -> pl.Series:
        _, rows, severities = found(table)
        return detections(table).severity(table.height, rows, severities)

    inspector = BoxInspector(
        severity, lambda _: reach, (BOX,), lambda table, _: correct(*found(table)[:2])
    )
    return Assertion.inspecting(f"boxes.{name}", expectation, inspector, SCORE)


def _returns(tracks: Tracks, within: float) -> tuple[Array, Array]:
    frames, now = tracks.found.frames, tracks.found.frame
    last = now[tracks.earlier]
    missed = frames.number[now] - frames.number[last] - 1
    rows = np.flatnonzero((missed > 0) & (frames.time[now] - frames.next_time[last] <= within))
    return rows, missed[rows]


def _brief(tracks: Tracks, within: float) -> tuple[Array, Array]:
    frames, (first, last) = tracks.found.frames, tracks.ends
    start, end = tracks.found.frame[first], tracks.found.frame[last]
    rows = np.flatnonzero(frames.has_neighbour(start, -1) & frames.has_neighbour(end, 1))
    rows = rows[frames.next_time[end[rows]] - frames.time[start[rows]] <= within]
    return rows, 1 / np.bincount(first)[first[rows]]


def _fill(tracks: Tracks, returns: Array) -> pl.DataFrame:
    """An added box is right if the object is real, is where it is thought, and has no box yet."""
    found, frames, lasts = tracks.found, tracks.found.frames, tracks.earlier[returns]
    start, end = found.frame[lasts], found.frame[returns]
    missed = frames.number[end] - frames.number[start] - 1
    before, after = tracks.recent(lasts, tracks.earlier), tracks.recent(returns, tracks.later)
    evidence = (before.evidence + after.evidence) / 2
    real = chance_of(evidence + np.log(before.count * after.count / 8))
    # A box between two others is only as exact as they are, and as the motion that joins them.
    steady = (before.steadiness + after.steadiness) / 2
    joined = (
        tracks.fit(lasts, returns, tracks.earlier) + tracks.fit(returns, lasts, tracks.later)
    ) / 2
    placed = chance_of(10 * (steady - 0.5)) * chance_of(10 * (joined - 0.25)) * 0.995**missed

    gap = np.repeat(np.arange(len(returns)), missed)
    number = ranges(frames.number[start] + 1, missed)
    time, since, until = frames.time_of(number), frames.time[start[gap]], frames.time[end[gap]]
    share = (time - since) / (until - since)
    box = found.box[:, lasts[gap]] * (1 - share) + found.box[:, returns[gap]] * share
    others = overlapping(box, number, found.box, frames.number[found.frame], 0.1)
    free = chance_of(15 * (0.55 - best_overlap(others, len(number))))
    return found.changes("add", returns[gap], time, box, (real * placed)[gap] * free)


def _remove(tracks: Tracks, rows: Array) -> pl.DataFrame:
    """Its scores speak for an object; being brief, or lying on another, speaks against it."""
    found, first = tracks.found, tracks.ends[0][rows]
    count, own = np.bincount(first)[first], found.evidence[rows]
    evidence = (own + np.bincount(first, own)[first] / count) / 2
    i, j, shared = overlapping(found.box[:, rows], found.frame[rows], found.box, found.frame, 0.1)
    covered = best_overlap((i, j, shared * (rows[i] != j)), len(rows))
    return found.removals(rows, chance_of(1.5 - np.log(count) / 2 + 2 * covered - evidence))
