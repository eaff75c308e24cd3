"""The far side of a ModelProcess. Run as a script: it reads from its input, and answers."""

from __future__ import annotations

import atexit
import importlib.util
import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import IO, Any


def _import_mlci() -> None:
    """By its place: this interpreter may lack mlci, and must not gain mlci's neighbours."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("mlci", here.parent / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["mlci"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["mlci"])


def _take_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Whatever the model prints then goes to the error output, and it reads nothing."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, answers


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """In a thread, so that a model that hangs still ends when mlci does."""
    from mlci.models.wire import receive

    try:
        while True:
            inbox.put(receive(requests))
    except EOFError:
        inbox.put(None)
        time.sleep(2)
        os._exit(1)


def main() -> None:
    requests, answers = _take_streams()
    _import_mlci()
    from mlci.errors import MlciError, ModelError
    from mlci.models.calling import Call, Loaded
    from mlci.models.imports import is_project_code, project_modules
    from mlci.models.wire import packed, receive, send, unpacked

    job, _ = receive(requests)
    root, working_top, top = Path(job["root"]), Path(job["working_top"]), Path(job["top"])

    def moved(entry: str) -> str:
        # An editable install or PYTHONPATH points at the working tree.
        path = Path(entry).resolve()
        is_ours = is_project_code(path, working_top)
        return str(top / path.relative_to(working_top)) if is_ours else entry

    def reply(header: dict[str, Any], body: bytes = b"") -> None:
        sys.stdout.flush()
        send(answers, header, body)

    sys.path[:] = [str(root), str(root / "src"), *map(moved, [*job["paths"], *sys.path])]
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    try:
        model = Loaded(job["source"], root)
        reply({"features": model.features})
        checked = 0
        for call, rows in iter(inbox.get, None):
            outputs = model.answer(unpacked(rows, job["portable"]), Call(**call))
            if top != working_top and checked != (checked := len(sys.modules)):
                for stray in project_modules(working_top):
                    raise ModelError(
                        f"it imported {stray} from the working tree and not from its own commit"
                    )
            reply({}, packed(outputs, job["portable"]))
    except MlciError as error:
        reply({"error": str(error)})


if __name__ == "__main__":
    main()
    # Tearing down large libraries takes longer than most predictions do.
    atexit._run_exitfuncs()
    os._exit(0)
