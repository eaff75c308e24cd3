"""Which commit a model is compared with."""

from mlci.history.ledger import Ledger


def default_baseline(ledger: Ledger, commit: str | None) -> str | None:
    """The newest earlier commit that passed, else the one before; None if there is none.

    `commit` is None for the working tree, which is HEAD unless it has uncommitted changes.
    """
    repository = ledger.repository
    if repository.head is None and commit is None:
        return None
    if commit is None and repository.is_dirty:
        before = repository.head
    else:
        before = repository.parent(commit or repository.resolve("HEAD"))
    if before is None or not ledger.commits():
        return before
    verdicts = (ledger.verdict(earlier) for earlier in repository.lineage(before))
    return next((run.commit for run in verdicts if run and run.passed and run.gated), before)
