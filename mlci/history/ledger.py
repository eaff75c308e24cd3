"""The ledger: an orphan branch with one immutable JSON file for each event."""

import hashlib
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import TypeVar

from filelock import FileLock
from pydantic import ValidationError

from mlci.errors import HistoryError
from mlci.history.repository import Repository
from mlci.project import find_root
from mlci.results import Event, Override, Run

BRANCH = "mlci-ledger"
_LOCAL = f"refs/heads/{BRANCH}"
_OVERRIDES = "overrides"
_PROPOSED = "refs/mlci/proposed"
_PUSH_ATTEMPTS = 20

E = TypeVar("E", bound=Event)
Entry = tuple[str, Event]
"""A folder, and what goes into it."""
Files = dict[str, str]
"""The id of each path's blob."""


class Ledger:
    """Reads the local branch together with what was last fetched, since they merge by union."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._folders: dict[str, Files] | None = None
        self._files: dict[str, Files] = {}
        self._read_ahead: dict[str, bytes] = {}
        self._known_overrides: list[Override] = []

    def runs(self, commit: str) -> list[Run]:
        """This project's, oldest first, as they stand after any override."""
        return [self._as_it_stands(run) for run in self._recorded(commit)]

    def _recorded(self, commit: str) -> list[Run]:
        """A project beside this one has its own verdict on each commit."""
        ours = self._project
        return [
            run
            for run in self.events(_runs_folder(commit), Run)
            if ours.is_relative_to(run.project) or PurePath(run.project).is_relative_to(ours)
        ]

    @cached_property
    def _project(self) -> PurePath:
        root, top = find_root(self.repository.folder), self.repository.top
        return root.relative_to(top) if root.is_relative_to(top) else PurePath()

    def _as_it_stands(self, run: Run) -> Run:
        reason = None if run.passed else self.override_of(run.commit, run.baseline)
        return run.overridden(reason) if reason else run

    def override(self, commit: str, reason: str) -> None:
        tree = self.repository.tree(commit)
        self.append(_OVERRIDES, Override(commit=commit, tree=tree, reason=reason))

    def override_of(self, commit: str, baseline: str | None) -> str | None:
        """The reason. It follows a pull request into its merge, and a tree into its squash."""
        if not (overrides := self._overrides()):
            return None
        tree, parents = self.repository.outline(commit) or (None, [])

        def applies(override: Override) -> bool:
            if override.commit == commit:
                return True
            # Merging an overridden commit excuses nothing that the other side brings.
            if override.commit in parents[1:] and (
                parents[0] == baseline or self.has_passed(parents[0])
            ):
                return True
            # Going back to the tree from a later model is a loss that nobody has accepted.
            return override.tree == tree and (
                baseline is None or self.repository.was_written_by(baseline, override.time)
            )

        return next((override.reason for override in filter(applies, overrides)), None)

    def has_passed(self, commit: str) -> bool:
        """With no check or gate left out."""
        return bool((run := self.verdict(commit)) and run.passed and run.gated)

    def _overrides(self) -> list[Override]:
        """Newest first."""
        if len(self._known_overrides) != len(self.listing().get(_OVERRIDES, ())):
            self._known_overrides = self.events(_OVERRIDES, Override)[::-1]
        return self._known_overrides

    def verdict(self, commit: str) -> Run | None:
        """The commit's latest run that left no check out and, if any did, asked the gates."""
        return run if (run := self.standing(commit)) and run.complete else None

    def standing(self, commit: str) -> Run | None:
        """The commit's verdict, or else its latest run in part."""
        return max(reversed(self.runs(commit)), key=lambda r: (r.complete, r.gated), default=None)

    def standings(self, commits: Sequence[str]) -> list[Run]:
        """Of those that have a run. One call to git reads them all."""
        folders = (self.listing().get(_runs_folder(commit), {}) for commit in commits)
        self._read_ahead = self.repository.read_all(
            [b for files in folders for b in files.values()]
        )
        return list(filter(None, map(self.standing, commits)))

    def commits(self) -> set[str]:
        """Those that have a run."""
        return {name.rpartition("/")[2] for name in self.listing() if name.startswith("runs/")}

    def folders(self, parent: str) -> set[str]:
        return {name.split("/")[1] for name in self.listing() if name.startswith(f"{parent}/")}

    def record(self, run: Run) -> Run:
        """Adds a run, unless it only repeats the commit's latest, and gives it as it stands."""
        run = run.model_copy(update={"project": self._project.as_posix()})
        found, latest = run.model_dump_json(exclude={"time"}), self._recorded(run.commit)[-1:]
        if all(last.model_dump_json(exclude={"time"}) != found for last in latest):
            self.append(_runs_folder(run.commit), run)
        run = self._as_it_stands(run)
        # A shallow clone could not follow the override here, nor from a merge into its squash.
        if run.override and run.commit not in {override.commit for override in self._overrides()}:
            self.override(run.commit, run.override)
        return run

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
        self.repository.may_fetch = True
        # Asked first, because a failed fetch does not tell "no such branch" from "no answer".
        if not self.repository.git("ls-remote", self.remote, _LOCAL):
            return None
        with self._lock:
            self.repository.clear_stale_lock(self._tracking)
            self.repository.fetch(f"+{_LOCAL}:{self._tracking}")
            self._joined()
        return self._fetched()

    def fetch_if_reachable(self) -> None:
        """Checks can run without the remote. A gate, or the push, then says what is wrong."""
        try:
            self.fetch()
        except HistoryError:
            if self.remote is None:
                raise

    def push(self) -> None:
        """Adds the local events to the remote's."""
        self._publish(lambda: self.repository.tip(_LOCAL))

    def _publish(self, prepare: Callable[[], str | None]) -> None:
        """Pushes the commit that `prepare` makes. It never forces, and retries a lost race."""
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
                with self._lock:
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


def _runs_folder(commit: str) -> str:
    return f"runs/{commit[:2]}/{commit}"
