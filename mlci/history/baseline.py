"""Which commit a model is compared with."""

import os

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
    if commit is None and repository.is_dirty and not job:
        before = head
    else:
        before = repository.parent(commit or repository.resolve("HEAD"))
    blocked_against = None
    for earlier in repository.ancestors(before) if before and ledger.commits() else ():
        if (run := ledger.verdict(earlier)) and run.passed and run.gated:
            return earlier
        # Were a blocked model the baseline, any later commit would pass as "unchanged".
        for run in ledger.runs(earlier)[-1:]:
            if not run.passed and any(r.blocks and r.compares for r in run.results):
                blocked_against = run.baseline if run.baseline != head else None
    if blocked_against:
        return repository.resolve(blocked_against)
    return (_before_push(job, repository) if job and job.event == "push" else None) or before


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
