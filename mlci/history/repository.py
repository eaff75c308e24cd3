"""What mlci asks of git. Nothing here changes the user's files or index."""

import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from mlci.errors import HistoryError, NoRepository
from mlci.scratch import scratch_folder

_STALE_SECONDS = 3
_DEEPENINGS = (1, 4, 16, 64, 256)


class Repository:
    def __init__(self, folder: Path) -> None:
        try:
            import git
        except ImportError as error:  # how GitPython says that git is not installed
            raise NoRepository("git is not installed, or is not on PATH") from error
        try:
            self._repo = git.Repo(folder, search_parent_directories=True)
        except (git.InvalidGitRepositoryError, git.NoSuchPathError):
            raise NoRepository("the project is not in a git repository") from None
        # Left alone, `status` and `diff` rewrite the index.
        self._repo.git.update_environment(GIT_OPTIONAL_LOCKS="0", GIT_TERMINAL_PROMPT="0")
        self._repo.git.set_persistent_git_options(c="diff.autoRefreshIndex=false")
        self.folder = folder
        self.top = Path(self._repo.working_dir).resolve()
        self.private = Path(self._repo.common_dir).resolve() / "mlci"
        """For this clone's caches and locks."""
        self.may_fetch = bool(os.environ.get("CI") or os.environ.get("GITHUB_ACTIONS"))
        """Whether a commit that the clone lacks is fetched. `--push` allows it too."""

    def close(self) -> None:
        """Ends git's processes. It may still be used, and then looks at the working tree anew."""
        self._repo.close()
        for cached in ("head", "is_dirty"):
            vars(self).pop(cached, None)

    def git(self, command: str, *arguments: str, **options: Any) -> str:
        status, output, complaint = self.attempt(command, *arguments, **options)
        if status:
            raise HistoryError(f"git {command} failed: {complaint}")
        return output

    def attempt(self, command: str, *arguments: str, **options: Any) -> tuple[int, str, str]:
        """The exit status, the output and the error output."""
        status, output, complaint = getattr(self._repo.git, command)(
            *arguments, with_extended_output=True, with_exceptions=False, **options
        )
        return status, output, re.sub(r"(?<=://)[^/\s]+@", "", complaint)  # a URL may hold a token

    @cached_property
    def remote(self) -> str | None:
        remotes = self.git("remote").split()
        return "origin" if "origin" in remotes else next(iter(remotes), None)

    def fetch(self, *arguments: str) -> None:
        only_that = (
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-gc",
        )
        # Two fetches at once would fight over the list of a shallow clone's ends.
        with FileLock(self.private / "fetch.lock"):
            self.git("fetch", *only_that, str(self.remote), *arguments)

    def names(self, command: str, *arguments: str) -> list[str]:
        return [name for name in self.git(command, "-z", *arguments).split("\0") if name]

    def find(self, revision: str) -> str | None:
        arguments = ("--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return self.attempt("rev-parse", *arguments)[1] or None

    def resolve(self, revision: str, *, depth: int = 1) -> str:
        """A commit that the clone lacks is fetched by its full id, with `depth` in all."""
        is_id = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", revision)
        if is_id and self.may_fetch and not self.find(revision) and self.remote:
            is_shallow = self.git("rev-parse", "--is-shallow-repository") == "true"
            self.fetch(*([f"--depth={depth}"] if is_shallow else []), revision)
        if commit := self.find(revision):
            return commit
        raise HistoryError(
            f"git knows no commit {revision!r}"
            + ": fetch it, or in a shallow clone run `git fetch --unshallow`" * bool(is_id)
        )

    @cached_property
    def head(self) -> str | None:
        return self.find("HEAD")

    @cached_property
    def is_dirty(self) -> bool:
        """Whether a tracked file differs from HEAD's."""
        return bool(self.git("status", "--porcelain", "--untracked-files=no"))

    def lineage(self, revisions: str) -> list[str]:
        """The commits along first parents, newest first."""
        return self.git("rev-list", "--first-parent", "--end-of-options", revisions, "--").split()

    def outline(self, commit: str) -> tuple[str, list[str]] | None:
        """A commit's tree and parents, from its own text: a shallow clone's git hides parents."""
        try:
            head = self.read(commit).partition(b"\n\n")[0].decode(errors="replace")
        except HistoryError:
            return None
        return head.split()[1], re.findall(r"^parent (\w+)", head, re.MULTILINE)

    def parents(self, commit: str) -> list[str]:
        return (self.outline(commit) or ("", []))[1]

    def parent(self, commit: str) -> str | None:
        return next(map(self.resolve, self.parents(commit)), None)

    def ancestors(self, commit: str) -> Iterator[str]:
        """It and its first parents. A shallow clone is deepened only as far as they are read."""
        for depth in _DEEPENINGS:
            yield from (line := self.lineage(self.resolve(commit, depth=depth)))
            if not (self.may_fetch and (beyond := self.parents(line[-1]))):
                return
            commit = beyond[0]

    def tree(self, commit: str) -> str:
        return self._repo.commit(commit).tree.hexsha

    def descends(self, commit: str, ancestor: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", ancestor, commit)[0] == 0

    def was_written_by(self, commit: str, moment: datetime) -> bool:
        """By its author's date, which a rebase keeps. False for a commit that the clone lacks."""
        return bool(self.outline(commit)) and self._repo.commit(commit).authored_datetime <= moment

    def subject(self, commit: str) -> str:
        return str(self._repo.commit(commit).summary)

    def read(self, blob: str) -> bytes:
        try:
            return self._repo.git.get_object_data(blob)[3]
        except (ValueError, OSError):
            raise HistoryError(f"git cannot read the object {blob}") from None

    def read_all(self, blobs: Sequence[str]) -> dict[str, bytes]:
        """Those that can be read."""
        with tempfile.TemporaryFile() as wanted, tempfile.TemporaryFile() as out:
            wanted.write("\n".join(blobs).encode())
            wanted.seek(0)
            self.attempt("cat-file", "--batch", "--buffer", istream=wanted, output_stream=out)
            out.seek(0)
            headers = (line.split() for line in out)
            return {h[0].decode(): out.read(int(h[2])) for h in headers if len(h) == 3}

    def blobs(self, commit: str, *paths: str) -> dict[str, str]:
        """The id of each file's content, by its path."""
        entries = (line.split("\t", 1) for line in self.names("ls-tree", "-r", commit, *paths))
        return {path: about.rpartition(" ")[2] for about, path in entries}

    def tip(self, ref: str) -> str | None:
        """None where there is no such branch. One that cannot be read is an error."""
        _, commit, complaint = self.attempt(
            "for-each-ref", "--format=%(objectname) %(objecttype)", ref
        )
        if complaint:
            raise HistoryError(f"{ref} is damaged: {complaint}")
        return commit.partition(" ")[0] or None

    def move(self, ref: str, to: str, expected: str | None) -> None:
        self.clear_stale_lock(ref)
        self.git("update-ref", ref, to, expected or "")

    def clear_stale_lock(self, ref: str) -> None:
        """git holds a ref's lock for an instant, so one that stays was left by a kill."""
        lock = self.private.parent / f"{ref}.lock"
        with suppress(FileNotFoundError):
            while 0 <= time.time() - lock.stat().st_mtime < _STALE_SECONDS:
                time.sleep(0.05)
            lock.unlink()

    def holds(self, commit: str, path: str) -> bool:
        return self.attempt("cat-file", "-e", f"{commit}:{path}")[0] == 0

    def tracks(self, path: str) -> bool:
        return bool(self.git("ls-files", "--", literal(path)))

    def export(self, commit: str, folder: Path) -> None:
        """Writes every file of a commit, as a checkout would. `git archive` may leave some out."""
        with scratch_folder() as scratch:
            own_index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            # Files in LFS stay pointers, since most are not needed.
            elsewhere = {"GIT_WORK_TREE": str(folder), "GIT_LFS_SKIP_SMUDGE": "1"}
            self.git("read-tree", commit, env=own_index)
            self.git("checkout-index", "--all", env=own_index | elsewhere)


def literal(path: str) -> str:
    """A file's name, which git must not take for a pattern."""
    return f":(literal){path}"


def short(commit: str) -> str:
    return commit[:7]
