"""Judges commits, each against its baseline, and records them in the ledger."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from mlci.checks.check import Check
from mlci.errors import DeclarationError, HistoryError
from mlci.evaluation import Evaluation
from mlci.gate.asking import Asking
from mlci.gate.declaration import Gate
from mlci.history.actions import Job
from mlci.results import Result, Run
from mlci.suite import Suite
from mlci.text import listing
from mlci.workspace import Workspace

T = TypeVar("T")


def chosen(declared: Mapping[str, T], only: Sequence[str]) -> dict[str, T]:
    """What `--suite` names, by default all."""
    if unknown := [name for name in only if name not in declared]:
        raise DeclarationError(f"there is no suite {listing(unknown)}, only {listing(declared)}")
    return {name: value for name, value in declared.items() if name in only or not only}


class Runner:
    """Checks and data come from the working tree, and only the models from each commit."""

    def __init__(
        self,
        root: Path,
        workspace: Workspace,
        declared: Mapping[str, Suite | Gate],
        only: Sequence[str] = (),
        *,
        pushes: bool = False,
    ) -> None:
        self.root, self.workspace, self.pushes = root, workspace, pushes
        judged = chosen(declared, only)
        self.suites = {name: value for name, value in judged.items() if isinstance(value, Suite)}
        self.gates = {name: value for name, value in judged.items() if isinstance(value, Gate)}
        self.is_complete = len(judged) == len(declared)
        self.ledger = workspace.ledger(root)
        self.repository = self.ledger.repository

    def commits(self, revisions: str | None) -> list[str]:
        """What there is to judge in a revision or range, by default all that waits."""
        if self.repository.head is None:
            raise HistoryError("the repository has no commit yet")
        if revisions is None:
            found = self._waiting()
        elif ".." in revisions:
            for end in revisions.replace("...", "..").split(".."):
                self.repository.resolve(end or "HEAD")
            found = self.repository.lineage(revisions)[::-1]
        else:
            found = [self.repository.resolve(revisions)]
        # Data that cannot be read is no fault of a commit's, so it stops the run unrecorded.
        for suite in self.suites.values() if found else ():
            self.workspace.table(suite.data)
        found = [commit for commit in found if self.gates or any(self._selected(commit).values())]
        if revisions is not None and not found:
            raise HistoryError(
                f"there is nothing to judge in {revisions}: it holds no commit, or no check uses a "
                "model and the data is judged for HEAD only"
            )
        return found

    def judge(self, commit: str, *, gated: bool = True) -> Run:
        self.workspace.move_to(commit)
        results: list[Result] = []
        for evaluation, checks in self._selected(commit).items():
            results += evaluation.run(checks).results if checks else []
        was_gated = bool((before := self.ledger.verdict(commit)) and before.gated)
        is_gated = True
        for name, gate in self.gates.items():
            asking = Asking(gate, name, self.workspace, records=True, pushes=self.pushes)
            answer = asking.result() if gated else asking.replayed() if was_gated else None
            is_gated &= answer is not None
            passed_over = "only the last commit is gated; --gate-each spends a step on each"
            results.append(answer or asking.told("skipped", passed_over))
        run = Run(
            commit=commit,
            subject=self.repository.subject(commit),
            baseline=self.workspace.checkout.baseline_if_known(self.root),
            passed=not any(result.blocks for result in results),
            complete=self.is_complete and not any(result.is_unanswered for result in results),
            gated=is_gated,
            results=tuple(results),
            models=self.workspace.records,
        )
        return self.ledger.record(run)

    def _waiting(self) -> list[str]:
        """The commits without a verdict since the first that has one; on first use, HEAD."""
        lineage = self.repository.lineage("HEAD")[::-1]
        if Job.current(self.root):
            return lineage[-1:]  # a job answers for its own commit, also when it is run again
        recorded = self.ledger.commits()
        first = next((at for at, commit in enumerate(lineage) if commit in recorded), len(lineage))
        unjudged = set(lineage[first:]) - recorded
        # Runs are read only back to the newest verdict, so that a long ledger costs nothing.
        for commit in reversed(lineage[first:]):
            run = self.ledger.verdict(commit)
            # HEAD may have been passed over for a commit that is gone.
            if run and (run.gated or commit != lineage[-1]):
                return [commit for commit in lineage if commit in unjudged]
            unjudged.add(commit)
        return lineage[-1:]

    def _selected(self, commit: str) -> dict[Evaluation, list[Check]]:
        """Today's data says nothing about an earlier commit, so there only the model is judged."""
        is_head = commit == self.repository.head
        selected = {}
        for name, suite in self.suites.items():
            evaluation = Evaluation(suite, name, self.workspace)
            selected[evaluation] = [
                check
                for check in suite.checks
                if is_head or (suite.model and evaluation.reads_outputs(check))
            ]
        return selected
