"""Git LFS leaves a small pointer where a file has not been fetched."""

import hashlib
import tempfile
from contextlib import closing
from pathlib import Path

from mlci.errors import HistoryError
from mlci.history.repository import Repository

_START = b"version https://git-lfs.github.com/spec/"
_LARGEST_POINTER = 1024


def is_pointer(path: Path) -> bool:
    is_small = path.is_file() and path.stat().st_size <= _LARGEST_POINTER
    return is_small and path.read_bytes().startswith(_START)


def fill(repository: Repository, pointer: Path, target: Path) -> None:
    """Writes the file that a pointer stands for, fetching it if this clone lacks it."""
    with (
        pointer.open("rb") as given,
        tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as partial,
    ):
        always = {"GIT_LFS_SKIP_SMUDGE": "0"}
        options = {"istream": given, "output_stream": partial, "env": always}
        status, _, complaint = repository.attempt("lfs", "smudge", "--", pointer.name, **options)
    if status or is_pointer(Path(partial.name)):
        Path(partial.name).unlink()
        cause = "".join(f" ({line})" for line in complaint.strip().splitlines()[:1])
        raise HistoryError(
            f"{pointer.name} is a Git LFS pointer whose file could not be fetched{cause}: install "
            "git-lfs and run `git lfs fetch --all`, or check out with `lfs: true`"
        )
    Path(partial.name).replace(target)


def content_of(path: Path) -> Path:
    """The file itself or, for a pointer in a working tree, a copy kept outside that tree."""
    if not is_pointer(path):
        return path
    with closing(Repository(path.parent)) as repository:
        copy = (
            repository.private / "lfs" / hashlib.sha256(path.read_bytes()).hexdigest() / path.name
        )
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            fill(repository, path, copy)
    return copy
