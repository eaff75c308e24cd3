"""Temporary folders that do not pile up, even if the process is killed."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Each has a lock beside it, which a kill releases. The next caller removes those folders."""
    home = Path(tempfile.gettempdir()).resolve()
    for stale in home.glob("mlci-*.lock"):
        with suppress(OSError), FileLock(stale, timeout=0):  # in use, or someone else's
            _remove(stale)
    lock = home / f"mlci-{secrets.token_hex(8)}.lock"
    with FileLock(lock, thread_local=False):
        try:
            lock.with_suffix("").mkdir(mode=0o700)
            yield lock.with_suffix("")
        finally:
            _remove(lock)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    with suppress(OSError):  # Windows keeps a file that is open
        lock.unlink()
