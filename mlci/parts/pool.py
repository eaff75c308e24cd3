"""Where work on parts runs, and where the frames that it makes are held. This one is local."""

import io
import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, TypeVar

import polars as pl

from mlci.errors import DataError

T = TypeVar("T")

UNSPILLED_BYTES = 128 << 20

Held = Any
"""Stands for a frame, which only the pool that holds it can read."""
Job = tuple[Any, Sequence[Held]]
"""Work is called with the first of these, and with a list of the frames."""
Work = Callable[[Any, list[pl.DataFrame]], T]


class Pool:
    """Runs one job after another, since polars already uses every core for each."""

    least_parts = 1
    """How many parts keep it busy."""

    def local(self) -> "Pool":
        """One that runs in this process."""
        return self

    def map(self, work: Work[T], jobs: Iterable[Job]) -> Iterator[T]:
        """Each job's answer, in order."""
        return (work(about, [read(one) for one in held]) for about, held in jobs)

    def keep(self, work: Work[pl.DataFrame], jobs: Iterable[Job]) -> list[Held]:
        spill = Spill()
        return [spill.hold(frame) for frame in self.map(work, jobs)]

    def shuffle(
        self, work: Work[list[pl.DataFrame]], jobs: Iterable[Job], count: int
    ) -> list[Sequence[Held]]:
        """Each job gives `count` frames. The answer lists all jobs' first, their second, ..."""
        spill = Spill()
        each = map(lambda frames: [spill.hold(f) for f in frames], self.map(work, jobs))  # noqa: C417
        return list(zip(*each, strict=True))


def read(held: Held) -> pl.DataFrame:
    """A frame that this process holds."""
    return held if isinstance(held, pl.DataFrame) else held.read()


class Spill:
    """Frames in memory up to a budget, and then in a file without a name, which no kill leaves."""

    def __init__(self, room: float | None = None) -> None:
        self._room = UNSPILLED_BYTES if room is None else room
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker's file could not be read from here, so its frames come back as they are."""
        return Spill, (math.inf,)

    def hold(self, frame: pl.DataFrame) -> Held:
        self._room -= int(frame.estimated_size())
        if self._room >= 0:
            return frame
        stream = io.BytesIO()
        frame.write_ipc_stream(stream)
        try:
            with self._lock:
                start = self._file.seek(0, io.SEEK_END)
                length = self._file.write(stream.getbuffer())
                self._file.flush()
        except OSError as error:
            raise DataError(
                f"what does not fit in memory cannot be written to {tempfile.gettempdir()} "
                f"({error.strerror}): free some space, or set TMPDIR to another disk"
            ) from None
        return _Block(self, start, length)

    def read(self, start: int, length: int) -> pl.DataFrame:
        with self._lock:
            self._file.seek(start)
            block = self._file.read(length)
        return pl.read_ipc_stream(block)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="mlci-")  # noqa: SIM115
        weakref.finalize(self, file.raw.close)
        return file


@dataclass(frozen=True, slots=True)
class _Block:
    spill: Spill
    start: int
    length: int

    def read(self) -> pl.DataFrame:
        return self.spill.read(self.start, self.length)
