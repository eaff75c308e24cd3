"""Links each box to the same object's box in a later frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlci.checks.boxes.detections import Detections
from mlci.checks.boxes.overlap import one_to_one, overlap_of, overlapping
from mlci.checks.timeline import Array, codes

_RECENT = 5
"""The boxes from which an object's motion and standing are judged."""


@dataclass(frozen=True)
class Stretch:
    """A few successive boxes of each of some objects."""

    count: Array
    evidence: Array
    """The mean of their scores' log odds."""
    steadiness: Array
    """Their mean overlap with where their motion put them."""


@dataclass(frozen=True)
class Tracks:
    found: Detections
    later: Array
    """For each box, the next of its object, or itself if there is none."""
    earlier: Array

    @classmethod
    def of(cls, found: Detections, within: float, overlap: float) -> "Tracks":
        """An object is looked for in the next frame, and then for as long as `within`."""
        everything = np.arange(len(found.frame))
        tracks = cls(found, everything.copy(), everything.copy())
        ends = starts = np.flatnonzero(~tracks._link_by_ids())
        frames, step = found.frames, 0
        while len(ends) and len(starts):
            step += 1
            ends = ends[frames.has_neighbour(found.frame[ends], step)]
            last = found.frame[ends]
            ends = ends[frames.time[last + step] - frames.next_time[last] <= within]
            for moving in (step > 1, step == 1):
                frame = found.frame[ends] + step
                box = tracks.expected(ends, frame, tracks.earlier) if moving else found.box[:, ends]
                groups = found.group(frame, ends), found.group(found.frame[starts], starts)
                pairs = overlapping(box, groups[0], found.box[:, starts], groups[1], overlap)
                i, j, _ = one_to_one(pairs)
                tracks._link(ends[i], starts[j])
                ends, starts = np.delete(ends, i), np.delete(starts, j)
        return tracks

    def _link(self, boxes: Array, successors: Array) -> None:
        self.later[boxes], self.earlier[successors] = successors, boxes

    def _link_by_ids(self) -> Array:
        """Says which boxes have an id. As in MOT files, -1 is none."""
        ids = self.found.track
        if ids is None:
            return np.zeros(len(self.later), bool)
        known = (~ids.cast(str).is_in(["-1", "-1.0"])).fill_null(False).to_numpy()
        rows = np.flatnonzero(known)
        track, video = codes(ids.gather(rows)), self.found.frames.video[self.found.frame[rows]]
        order = np.argsort(track, kind="stable")
        same = (np.diff(track[order]) == 0) & (np.diff(video[order]) == 0)
        self._link(rows[order][:-1][same], rows[order][1:][same])
        return known

    def expected(self, boxes: Array, frame: Array, links: Array) -> Array:
        """Where these boxes would be in other frames, if they moved as along their `links`."""
        origin = boxes
        for _ in range(_RECENT):
            origin = links[origin]
        found, time = self.found, self.found.frames.time
        box, was, now = found.box[:, boxes], found.box[:, origin], time[found.frame[boxes]]
        taken = now - time[found.frame[origin]]
        travelled = box[:2] + box[2:] / 2 - was[:2] - was[2:] / 2
        box[:2] += travelled * ((time[frame] - now) / np.where(taken == 0, 1, taken))
        return box

    def fit(self, boxes: Array, others: Array, links: Array) -> Array:
        """How well these boxes' motion foretells the others."""
        foretold = self.expected(boxes, self.found.frame[others], links)
        return overlap_of(foretold, self.found.box[:, others])

    def recent(self, boxes: Array, links: Array) -> Stretch:
        """From each of these boxes along its `links`."""
        count, evidence = np.ones(len(boxes)), self.found.evidence[boxes]
        fits = np.full(len(boxes), 0.6)  # one box alone shows no steadiness
        for _ in range(_RECENT - 1):
            others = links[boxes]
            goes_on = others != boxes
            count += goes_on
            evidence += goes_on * self.found.evidence[others]
            fits += goes_on * self.fit(others, boxes, links)
            boxes = others
        return Stretch(count, evidence / count, fits / count)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """For each box, its object's first and last."""

        def furthest(links: Array) -> Array:
            while not np.array_equal(further := links[links], links):
                links = further
            return links

        return furthest(self.earlier), furthest(self.later)
