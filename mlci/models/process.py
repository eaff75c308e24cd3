"""A model in a process of its own, which cannot hang or kill the run, or import the wrong code."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlci.errors import ModelError
from mlci.models.imports import is_project_code
from mlci.models.model import Model
from mlci.models.wire import packed, receive, send, unpacked
from mlci.text import inert

if TYPE_CHECKING:
    import pandas as pd

    from mlci.models.calling import Call

_LAST_WORDS = 20_000


@dataclass(frozen=True)
class Tree:
    """The files that a model is loaded from."""

    root: Path
    top: Path
    """The top of the export, which is above `root` for a project within a larger repository."""
    working_top: Path
    """The folder that `top` stands in for."""

    @classmethod
    def working(cls, root: Path) -> "Tree":
        return cls(root, root, root)

    @property
    def is_export(self) -> bool:
        return self.top != self.working_top


class ModelProcess:
    """It begins to load at once, while the caller gets the rows ready."""

    def __init__(self, model: Model, source: str, tree: Tree) -> None:
        self.model, self.tree, self.portable = model, tree, model.python is not None
        python = model.python or sys.executable
        python = str(model.site.root() / python) if os.sep in python else python
        with ExitStack() as held:
            self._printed = held.enter_context(tempfile.TemporaryFile("a+b"))
            try:
                self._process = subprocess.Popen(
                    [python, str(Path(__file__).with_name("worker.py"))],
                    cwd=tree.root if tree.is_export else None,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._printed,
                    start_new_session=True,
                )
            except OSError as error:
                raise ModelError(f"its process could not be started: {error}") from None
            held.callback(_end, self._process)
            self.close = weakref.finalize(self, held.pop_all().close)
        paths = [str(Path(entry).resolve()) for entry in sys.path]
        job = {name: str(path) for name, path in asdict(tree).items()} | {
            "source": source,
            "portable": self.portable,
            "paths": [
                p for p in paths if not self.portable or is_project_code(Path(p), tree.working_top)
            ],
        }
        assert self._process.stdin is not None
        with suppress(OSError):  # the first answer says why
            send(self._process.stdin, job)

    @cached_property
    def features(self) -> Sequence[str] | None:
        features: Sequence[str] | None = self._exchange()[0]["features"]
        return features

    def answer(self, batch: "pd.DataFrame", call: "Call") -> "pd.DataFrame":
        return unpacked(
            self._exchange(asdict(call), packed(batch, self.portable))[1], self.portable
        )

    def _exchange(
        self, header: dict[str, Any] | None = None, body: bytes = b""
    ) -> tuple[dict[str, Any], bytes]:
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        overdue = threading.Event()

        def give_up() -> None:
            overdue.set()
            _kill(process)

        alarm = threading.Timer(min(self.model.timeout, threading.TIMEOUT_MAX), give_up)
        alarm.daemon = True
        alarm.start()
        try:
            if header is not None:
                send(process.stdin, header, body)
            header, body = receive(process.stdout)
        except (EOFError, OSError, ValueError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            if overdue.is_set():
                raise self.model.overdue() from None
            raise ModelError(ending("its process", process.returncode, self._output())) from None
        finally:
            alarm.cancel()
        if not self.tree.is_export:
            sys.stderr.write(inert(self._output()))
        if "error" in header:
            raise ModelError(header["error"])
        return header, body

    def _output(self) -> str:
        """The end of what it has printed since last asked."""
        self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - _LAST_WORDS))
        text = self._printed.read().decode(errors="replace")
        self._printed.truncate(0)
        return text


def call(
    command: str | list[str], folder: Path, what: str, timeout: float, **variables: str
) -> None:
    with tempfile.TemporaryFile() as complaints:
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=folder,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=complaints,
                start_new_session=True,
            )
        except OSError as error:
            raise ModelError(f"{what} could not be started: {error}") from None
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise ModelError(f"{what} did not end within {timeout:g} s") from None
        finally:
            if process.returncode is None:
                _end(process)
        if status:
            complaints.seek(0)
            raise ModelError(ending(what, status, complaints.read().decode(errors="replace")))


def ending(what: str, status: int | None, output: str) -> str:
    last_words = "".join(f": {line[:500]}" for line in output.strip().splitlines()[-1:])
    killed = " (it was killed, perhaps for want of memory)" if status == -9 else ""
    return f"{what} ended with status {status}{last_words}{killed}"


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With whatever it has started."""
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        if process.stdin:  # a model is given a moment to finish its own files
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
        if process.returncode is None:
            _kill(process)
