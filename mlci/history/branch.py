"""Where the ledger is kept: an orphan branch with one immutable JSON file for each event."""

import hashlib
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from filelock import FileLock
from pydantic import ValidationError

from mlci.errors import HistoryError
from mlci.history.repository import Repository
from mlci.results import Event

BRANCH = "mlci-ledger"
_LOCAL = f"refs/heads/{BRANCH}"
_PROPOSED = "refs/mlci/proposed"
_PUSH_ATTEMPTS = 20

E = TypeVar("E", bound=Event)
Entry = tuple[str, Event]
"""A folder, and what goes into it."""
Files = dict[str, str]
"""The id of each path's blob."""


class Branch:
    """Reads the local branch together with what was last fetched, since they merge by union."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._folders: dict[str, Files] | None = None
        self._files: dict[str, Files] = {}
        self._read_ahead: dict[str, bytes] = {}
        self._was_asked = False

    @classmethod
    def at(cls, folder: Path | None = None) -> Self:
        """That of the repository which holds a folder, by default the current one."""
        return cls(Repository(folder or Path.cwd()))

    def close(self) -> None:
        self._folders = None
        self.repository.close()

    def folders(self, parent: str) -> set[str]:
        return {name.split("/")[1] for name in self.listing() if name.startswith(f"{parent}/")}

    def read_ahead(self, folders: Iterable[str]) -> None:
        """Reads in one call to git what `events` is about to be asked for."""
        listing = self.listing()
        blobs = [blob for folder in folders for blob in listing.get(folder, {}).values()]
        self._read_ahead = self.repository.read_all(blobs)

    def events(self, folder: str, kind: type[E]) -> list[E]:
        found = []
        for path, blob in sorted(self.listing().get(folder, {}).items()):
            try:
                content = self._read_ahead.pop(blob, None) or self.repository.read(blob)
                found.append(kind.model_validate_json(content))
            except HistoryError:
                raise self.damaged(path, "is missing from this clone") from None
            except ValidationError as error:
                newer = any(problem["loc"] == ("format",) for problem in error.errors())
                cause = "has a newer format: upgrade mlci" if newer else "is damaged"
                raise self.damaged(path, cause) from None
        return found

    def damaged(self, path: str, cause: str) -> HistoryError:
        return HistoryError(f"the ledger's record {BRANCH}:{path} {cause}")

    def append(self, folder: str, event: Event) -> None:
        with self._lock:
            self._commit(_LOCAL, self._joined(), _file(folder, event))

    def append_if_current(self, decide: Callable[[], Entry | None]) -> None:
        """Adds an event that depends on all others, and on the remote first if there is one.

        Whoever else writes meanwhile is heard, and `decide` is asked again.
        """
        with self._lock:
            self._folders = None
            if self.remote is None:
                if entry := decide():
                    self.append(*entry)
                return

            def proposal() -> str | None:
                entry = decide()
                return entry and self._commit(_PROPOSED, self._joined(), _file(*entry))

            self._publish(proposal)

    @property
    def remote(self) -> str | None:
        return self.repository.remote

    def fetch(self) -> str | None:
        """Brings the remote's ledger here and gives its tip, or None if it has no ledger yet."""
        if self.remote is None:
            raise HistoryError("the repository has no remote for the ledger")
        self.repository.may_fetch = self._was_asked = True
        # Asked first, because a failed fetch does not tell "no such branch" from "no answer".
        if not (theirs := self.repository.git("ls-remote", self.remote, _LOCAL)):
            return None
        with self._lock:
            if theirs.split() != [self._fetched(), _LOCAL]:
                self.repository.clear_stale_lock(self._tracking)
                self.repository.fetch(f"+{_LOCAL}:{self._tracking}")
            self._joined()
        return self._fetched()

    def fetch_if_reachable(self) -> None:
        """Once. Checks can run without the remote; a gate, or the push, says what is wrong."""
        try:
            if not self._was_asked:
                self.fetch()
        except HistoryError:
            if self.remote is None:
                raise

    @contextmanager
    def synced(self, push: bool) -> Iterator[Self]:
        """What `--push` asks for: a fetch before the work, and a push once it is done."""
        if push:
            self.fetch()
        yield self
        if push:
            self.push()

    def push(self) -> None:
        """Adds the local events to the remote's."""
        with self._lock:  # git's push moves the tracking branch, which the clone's writers share
            self._publish(lambda: self.repository.tip(_LOCAL))

    def _publish(self, prepare: Callable[[], str | None]) -> None:
        """Under the lock, pushes what `prepare` makes. It never forces, and retries a lost race."""
        theirs = self.fetch()
        for attempt in range(_PUSH_ATTEMPTS):
            ours = prepare()
            if ours in (None, theirs):
                return
            # A pre-push hook is for code, and may itself run mlci.
            status, _, complaint = self.repository.attempt(
                "push", "--no-verify", "--no-follow-tags", str(self.remote), f"{ours}:{_LOCAL}"
            )
            if status == 0:
                self.repository.move(self._tracking, str(ours), self._fetched())
                self._joined()
                return
            time.sleep(random.uniform(0, 0.1 * (attempt + 1)))
            before, theirs = theirs, self.fetch()
            if theirs == before and attempt:  # nobody else wrote, so this was no race
                break
        raise HistoryError(f"the ledger could not be pushed: {complaint}")

    def _joined(self) -> list[str]:
        """Takes what was fetched into the local branch, and gives its tip if it has one."""
        ours, theirs = self.repository.tip(_LOCAL), self._fetched()
        self._folders = None
        if theirs is None or (ours and self.repository.descends(ours, theirs)):
            return [ours] if ours else []
        if ours:
            # Files, not commits, are compared, so that none is lost if the remote was rewound.
            published = self.files(theirs)
            if new := {p: blob for p, blob in self.files(ours).items() if p not in published}:
                return [self._commit(_LOCAL, [theirs, ours], new)]
        self.repository.move(_LOCAL, theirs, ours)
        return [theirs]

    @property
    def _tracking(self) -> str:
        return f"refs/remotes/{self.remote}/{BRANCH}"

    def _fetched(self) -> str | None:
        return self.remote and self.repository.tip(self._tracking)

    def tips(self) -> set[str]:
        return set(filter(None, (self.repository.tip(_LOCAL), self._fetched())))

    def paths(self) -> set[str]:
        return {path for files in self.listing().values() for path in files}

    def listing(self) -> dict[str, Files]:
        """By folder."""
        if self._folders is None:
            self._folders = defaultdict(dict)
            for tip in self.tips():
                for path, blob in self.files(tip).items():
                    self._folders[path.rpartition("/")[0]][path] = blob
        return self._folders

    def files(self, tip: str) -> Files:
        if tip not in self._files:
            self._files[tip] = self.repository.blobs(tip)
        return self._files[tip]

    def _commit(self, ref: str, parents: Sequence[str], files: Mapping[str, bytes | str]) -> str:
        """Adds files, by content or by blob id, to the first parent's.

        fast-import needs no index and no configured identity, and moves the branch last.
        """

        def data(content: bytes) -> bytes:
            return b"data %d\n%s\n" % (len(content), content)

        stream = [
            f"reset {ref}\ncommit {ref}\ncommitter mlci <> {int(time.time())} +0000\n".encode()
        ]
        what = next(iter(files)).rpartition("/")[0] if len(files) == 1 else f"{len(files)} events"
        stream.append(data(f"Record {what}".encode()))
        stream += [f"{'merge' if i else 'from'} {p}\n".encode() for i, p in enumerate(parents)]
        for path, content in files.items():
            inline = isinstance(content, bytes)
            stream.append(f"M 100644 {'inline' if inline else str(content)} {path}\n".encode())
            stream.append(data(content) if isinstance(content, bytes) else b"")
        with tempfile.TemporaryFile() as commands:
            commands.write(b"".join([*stream, b"done\n"]))
            commands.seek(0)
            # The branch itself only moves forward, whatever a killed run's git is still doing.
            force = ["--force"] if ref == _PROPOSED else []
            self.repository.clear_stale_lock(ref)
            self.repository.git("fast-import", "--quiet", "--done", *force, istream=commands)
        self._folders, tip = None, self.repository.resolve(ref)
        if len(files) == 1 and parents and (known := self._files.pop(parents[0], None)):
            self._files[tip] = known | self.repository.blobs(tip, *files)
        return tip

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.repository.private / "ledger.lock")


def _file(folder: str, event: Event) -> dict[str, bytes]:
    content = event.model_dump_json(indent=1).encode() + b"\n"
    name = f"{event.time:%Y%m%dT%H%M%S.%f}-{file_digest(content)}.json"
    return {f"{folder}/{name}": content}


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
