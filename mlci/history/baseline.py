"""Which commit a model is compared with."""

import os
from functools import partial

from mlci.errors import HistoryError
from mlci.history.actions import Job
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository


def default_baseline(ledger: Ledger, commit: str | None) -> str | None:
    """A pull request's base, else the newest earlier commit that passed, else the one before.

    `commit` is None for the working tree, which is HEAD unless it has uncommitted changes.
    """
    repository, head = ledger.repository, ledger.repository.head
    if head is None and commit is None:
        return None
    job = Job.current(repository.top) if commit in (None, head) else None
    if job and job.proposes and (base := _base(job, repository)):
        return repository.resolve(base)
    is_edited = commit is None and repository.is_dirty
    if is_edited and not job:
        return _last_sound(ledger, head) or head
    before = repository.parent(commit or repository.resolve("HEAD"))
    found = _last_sound(ledger, before)
    if not found and job and job.event == "push":
        found = _before_push(job, repository)
    if is_edited and job and head and _replaces_head(job, ledger, head, found or before):
        return _last_sound(ledger, head) or head
    return found or before


def _last_sound(ledger: Ledger, newest: str | None) -> str | None:
    """The newest commit that passed, else what the oldest blocked one was compared with."""
    repository, blocked_against = ledger.repository, None
    for commit in repository.ancestors(newest) if newest and ledger.commits() else ():
        if ledger.has_passed(commit):
            return commit
        # Were a blocked model the baseline, any later commit would pass as "unchanged".
        for run in ledger.runs(commit)[-1:]:
            if not run.passed and any(r.blocks and r.compares for r in run.results):
                blocked_against = run.baseline if run.baseline != repository.head else None
    return blocked_against and repository.resolve(blocked_against)


def _replaces_head(job: Job, ledger: Ledger, head: str, earlier: str | None) -> bool:
    """Whether the job has made HEAD's own change anew, as by retraining, and must beat that.

    A job that only rewrote a lock file, or that must judge a push, would compare HEAD with itself.
    """
    if job.event == "push" and not ledger.has_passed(head):
        return False
    changed = partial(ledger.repository.names, "diff", "--name-only")
    return earlier is None or not set(changed(head, "--")).isdisjoint(changed(earlier, head, "--"))


def _base(job: Job, repository: Repository) -> str | None:
    head, proposed = repository.resolve("HEAD"), job.field("pull_request.head.sha")
    parents = repository.parents(head)
    is_default = job.event == "pull_request" and head == os.environ.get("GITHUB_SHA")
    # The event's own base can be older than the one that GitHub merged with.
    if len(parents) == 2 and head != proposed and (is_default or parents[1] == proposed):
        return parents[0]
    base: str | None = job.field("pull_request.base.sha") or job.field("merge_group.base_sha")
    if head == base or (job.event == "pull_request_target" and head != proposed):
        raise HistoryError(
            "the job has checked out the base and not the pull request, so a model would be "
            "compared with itself: run it on `pull_request`, with the default checkout"
        )
    return base


def _before_push(job: Job, repository: Repository) -> str | None:
    """A push may bring several commits, and its model is not always in the last."""
    before = job.field("before") or ""
    if before.strip("0") and before != repository.head and not job.field("forced"):
        return repository.resolve(before)
    pushed = job.field("commits")
    return repository.parent(repository.resolve(pushed[0]["id"])) if pushed else None
