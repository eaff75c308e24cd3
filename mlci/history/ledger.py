"""The ledger's verdicts on commits, and the overrides that let blocked ones through."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath

from mlci.history.branch import Branch
from mlci.project import find_root
from mlci.results import Override, Run

_OVERRIDES = "overrides"


class Ledger(Branch):
    _known_overrides: Sequence[Override] = ()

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

    def _overrides(self) -> Sequence[Override]:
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
        """Of those that have a run."""
        self.read_ahead(map(_runs_folder, commits))
        return list(filter(None, map(self.standing, commits)))

    def commits(self) -> set[str]:
        """Those that have a run."""
        return {name.rpartition("/")[2] for name in self.listing() if name.startswith("runs/")}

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


def _runs_folder(commit: str) -> str:
    return f"runs/{commit[:2]}/{commit}"
