"""A monitor's folder. Workers take turns at it, so they share windows, evidence and alerts.

`state.json` names the files in `data/` that belong to it. Those never change, and it is replaced
whole, so a process that is killed leaves the folder as it was after the last turn.
"""

import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock

from mlci.errors import DataError
from mlci.serving.memory import Memory
from mlci.serving.state import AFRESH, FILE, State, saved_state

_ARRAYS = "arrays"
_PATIENCE = 30


class Folder:
    def __init__(self, path: Path, most_bytes: int) -> None:
        self.path, self.most_bytes = path, most_bytes
        self.data, self.spool = path / "data", path / "spool"
        self._saved: dict[str, pl.DataFrame] = {}

    def create(self) -> None:
        """Served rows are for their owner alone, and not for git."""
        self.path.mkdir(parents=True, exist_ok=True)
        for folder in (self.data, self.spool):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
                (folder / ".gitignore").write_text("*\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        with FileLock(self.path / "lock", timeout=_PATIENCE):
            yield

    def state(self) -> State | None:
        return saved_state(self.path)

    def load(self, state: State) -> Memory:
        frames = {name: self.read(file) for name, file in state.files.items()}
        stored = frames.pop(_ARRAYS, pl.DataFrame({"name": [], "values": []}))
        arrays = {n: v.to_numpy(writable=True) for n, v in zip(*stored, strict=True)}
        self._saved = dict(frames)
        return Memory(state, frames, arrays)

    def save(self, memory: Memory) -> None:
        state = memory.state
        frames = {name: frame for name, frame in memory.frames.items() if frame.height}
        values = [pl.Series(array) for array in memory.arrays.values()]
        if values:
            frames[_ARRAYS] = pl.DataFrame({"name": list(memory.arrays), "values": values})
        files = {}
        for name, frame in frames.items():
            is_there = self._saved.get(name) is frame and self._size(state.files[name])
            files[name] = state.files[name] if is_there else self.write(frame)
        self._shrink(memory, frames, files)
        version, draft = uuid.uuid4().hex, self.path / "state.draft"
        text = state.model_copy(update={"files": files, "version": version}).model_dump_json()
        draft.write_text(text, "utf-8")
        draft.replace(self.path / FILE)
        state.files, state.version, self._saved = files, version, frames
        self.sweep(state)

    def sweep(self, *states: State | None) -> None:
        """Removes the files that belong to none of these."""
        wanted = {f for s in filter(None, states) for f in (*s.files.values(), *dict(s.waiting))}
        for name in os.listdir(self.data):  # noqa: PTH208
            if name.endswith(".arrow") and name not in wanted:
                (self.data / name).unlink(missing_ok=True)

    def read(self, file: str, columns: list[str] | None = None) -> pl.DataFrame:
        with suppress(FileNotFoundError):
            content = (self.data / Path(file).name).read_bytes()
            if file.endswith(_ending(content)):
                return pl.read_ipc(content, columns=columns)
        raise DataError(f"{self.data / file} is missing or damaged: {AFRESH}")

    def write(self, frame: pl.DataFrame) -> str:
        content = frame.rechunk().write_ipc(None, compression="lz4").getvalue()
        file = self.data / f"{uuid.uuid4().hex}{_ending(content)}"
        try:
            file.write_bytes(content)
        except OSError as error:
            with suppress(OSError):
                file.unlink()
            raise OSError(f"cannot write to {self.data}: {error}") from error
        return file.name

    def _shrink(
        self, memory: Memory, frames: dict[str, pl.DataFrame], files: dict[str, str]
    ) -> None:
        """Past the limit, the oldest rows go: first those that wait for a label."""
        state = memory.state
        sizes = {f: self._size(f) for f in (*files.values(), *dict(state.waiting))}
        excess = sum(sizes.values()) - 0.8 * self.most_bytes  # the rest is for drafts and the spool
        while excess > 0 and state.waiting:
            file, rows = state.waiting.pop(0)
            excess -= sizes[file]
            state.totals["expired"] += rows
        for name in ("waiting", "kept", "labels", "context"):
            while excess > 0 and name in files:
                excess -= self._size(file := files.pop(name))
                whole = frames.pop(name)
                rest = memory.frames[name] = whole.tail(whole.height // 2)
                state.totals["expired"] += (whole.height - rest.height) * (name == "waiting")
                if file not in state.files.values():
                    (self.data / file).unlink()
                if rest.height:
                    frames[name], files[name] = rest, self.write(rest)
                    excess += self._size(files[name])

    def _size(self, file: str) -> int:
        with suppress(FileNotFoundError):
            return (self.data / file).stat().st_size
        return 0


def _ending(content: bytes) -> str:
    """Arrow's files have no checksum, so their names carry one."""
    return f"-{zlib.crc32(content):08x}.arrow"
