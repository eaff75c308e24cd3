"""A video's frames, with those that the table skips because they hold no detection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlci.checks.timeline import Array, changes


@dataclass(frozen=True)
class Frames:
    """The frames that the table names, by video and time."""

    video: Array
    time: Array
    number: Array
    """It rises by one with every frame, named or not, and through all videos."""

    @classmethod
    def of(cls, first: Array, time: Array, *, complete: bool, counted: bool) -> "Frames":
        """`complete`: no frame is skipped. `counted`: the times may be frame numbers."""
        video, steps = np.cumsum(first) - 1, np.ones(len(time), np.int64)
        later = np.flatnonzero(~first)
        if len(later) and not complete:
            steps[later] = _frames_apart(time[later] - time[later - 1], video[later], counted)
        return cls(video, time, np.cumsum(steps))

    def before(self, number: Array) -> Array:
        """The last named frame up to each of these."""
        return np.searchsorted(self.number, number, "right") - 1

    def time_of(self, number: Array) -> Array:
        at = self.before(number)
        after = np.minimum(at + 1, len(self.time) - 1)
        share = (number - self.number[at]) / np.maximum(self.number[after] - self.number[at], 1)
        passed = (self.time[after] - self.time[at]) * share
        whole = self.time.dtype.kind == "i"
        return np.asarray(self.time[at] + (np.rint(passed).astype(np.int64) if whole else passed))

    @cached_property
    def next_time(self) -> Array:
        """That of the frame after each, named or not, where the video goes on."""
        return self.time_of(self.number + 1)

    def has_neighbour(self, at: Array, step: int) -> Array:
        """Whether the video goes on this many named frames away."""
        other = np.clip(at + step, 0, len(self.video) - 1)
        return np.asarray((other == at + step) & (self.video[other] == self.video[at]))


def _frames_apart(gaps: Array, video: Array, counted: bool) -> Array:
    """A video that keeps a steady rate has skipped a frame wherever there is room for one."""
    starts = np.flatnonzero(changes(video))
    sizes = np.diff(starts, append=len(gaps))

    def total(values: Array) -> Array:
        return np.repeat(np.add.reduceat(values.astype(float), starts), sizes)

    least = np.repeat(np.minimum.reduceat(gaps, starts), sizes)
    single = gaps < 1.5 * least
    apart = gaps / (total(gaps * single) / total(single))
    steady = total(np.abs(apart - np.rint(apart)) < 0.2) >= 0.9 * total(np.ones(len(gaps)))
    steady &= total(single) >= (3 if counted else 2)
    # Frame numbers with few detections show no rate, and milliseconds are further apart.
    return np.where(steady, np.rint(apart), np.where(counted & (least < 10), gaps, 1)).clip(
        1, 2**40
    )
