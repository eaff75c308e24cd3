"""`mlci log`."""

import sys
from collections.abc import Sequence

from mlci.cli.output import print_json, write
from mlci.errors import HistoryError
from mlci.history.ledger import Ledger
from mlci.reporting.history import log_view, trends_view
from mlci.results import Run
from mlci.text import full_name, listing, plural

_SHOWN = 100


def show_log(
    check: str | None, suites: Sequence[str], *, everything: bool, last: int | None, as_json: bool
) -> None:
    ledger = Ledger.at()
    repository, recorded = ledger.repository, ledger.commits()
    history = repository.git("rev-list", "--topo-order", "HEAD").split() if repository.head else []
    commits = [commit for commit in reversed(history) if commit in recorded]
    last = last or (None if as_json else _SHOWN)
    runs = ledger.standings(commits[-(last or 0) :])
    if last and last < len(commits):
        write(f"These are the last {len(runs):,} of {len(commits):,}; see --last.", sys.stderr)
    elsewhere = recorded.difference(history)
    if everything:
        runs += sorted(ledger.standings(list(elsewhere)), key=lambda run: run.time)[-(last or 0) :]
    elif elsewhere:
        write(f"--all adds {plural(len(elsewhere), 'commit')} from other branches.", sys.stderr)
    if runs and (check or suites):
        runs = _narrowed(runs, check or "", suites)

    if as_json:
        print_json(runs)
    elif not runs:
        write("No commit has been judged yet; `mlci run` judges HEAD.", sys.stdout)
    elif check:
        write(trends_view(runs), sys.stdout)
    else:
        write(log_view(runs), sys.stdout)


def _narrowed(runs: Sequence[Run], check: str, suites: Sequence[str]) -> list[Run]:
    narrowed = []
    for run in runs:
        kept = [r for r in run.results if check in r.name and (r.suite in suites or not suites)]
        narrowed += [run.model_copy(update={"results": tuple(kept)})] if kept else []
    if not narrowed:
        known = dict.fromkeys(full_name(r.suite, r.name) for run in runs for r in run.results)
        raise HistoryError(f"no recorded check matches; there are {listing(known, 60)}")
    return narrowed
