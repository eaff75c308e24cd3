"""Gathers what `mlci report` tells. It records nothing and spends no step of a test set."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mlci.errors import HistoryError, NoRepository
from mlci.evaluation import Evaluation
from mlci.gate.asking import Asking
from mlci.gate.declaration import Gate
from mlci.history.checkout import Checkout
from mlci.history.repository import short
from mlci.plugin.discovery import declarations
from mlci.reporting.html.portrait import portray
from mlci.reporting.html.story import Story
from mlci.results import Result, Run
from mlci.runner import chosen
from mlci.suite import Suite
from mlci.workspace import Workspace


def tell(root: Path, revision: str | None, only: Sequence[str]) -> Story:
    """A commit's recorded verdict. Without a revision HEAD's, unless the project has moved on."""
    declared = declarations(root).by_name
    told = chosen(declared, only)
    checkout = Checkout()
    run = _recorded(checkout, root, revision) if revision else _current(checkout, root, declared)
    checkout.given = run.baseline if run else None
    with Workspace(checkout) as workspace:
        workspace.move_to(run.commit if run else None)
        results: list[Result] = []
        portraits = []
        if run:
            results += [result for result in run.results if result.suite in only or not only]
        for name, value in told.items():
            if isinstance(value, Suite):
                evaluation = Evaluation(value, name, workspace)
                results += [] if run else evaluation.run(value.checks).results
                portraits.append(portray(evaluation, results))
            elif not run:
                results.append(Asking(value, name, workspace, records=False, pushes=False).result())
        complete = len(told) == len(declared) and (run is None or run.complete)
        story = Story(root, results, portraits, complete, run)
        story.read_ledger(checkout)
    return story


def _recorded(checkout: Checkout, root: Path, revision: str) -> Run:
    ledger = checkout.ledger(root)
    commit = ledger.repository.resolve(revision)
    if not (run := ledger.standing(commit)):
        raise HistoryError(f"{short(commit)} has not been judged: `mlci run {revision}` judges it")
    return run


def _current(checkout: Checkout, root: Path, declared: Mapping[str, Suite | Gate]) -> Run | None:
    """HEAD's verdict, if it is on the checks that are declared today."""
    try:
        ledger = checkout.ledger(root)
    except NoRepository:
        return None
    head = ledger.repository.head
    run = None if head is None or ledger.repository.is_dirty else ledger.standing(head)
    today: set[tuple[str, str, str]] = set()
    for name, value in declared.items():
        if isinstance(value, Suite):
            today |= {(name, check.name, str(check.bound)) for check in value.checks}
        else:
            today.add((name, name, str(value.condition)))
    return run if run and today == {(r.suite, r.name, r.bound) for r in run.results} else None
