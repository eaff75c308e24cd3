"""`mlci run`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mlci.cli.output import print_json, write
from mlci.errors import HistoryError
from mlci.history.repository import short
from mlci.plugin.discovery import declarations
from mlci.project import find_root
from mlci.reporting.history import run_view
from mlci.results import Run
from mlci.runner import Runner
from mlci.text import plural
from mlci.workspace import Workspace


def judge_commits(
    revisions: str | None,
    baseline: str | None,
    only: Sequence[str],
    *,
    push: bool,
    gate_each: bool,
    as_json: bool,
) -> int:
    """Gives the exit status."""
    root, out = find_root(Path.cwd()), sys.stderr if as_json else sys.stdout
    runs: list[Run] = []
    # What a user's code prints must not end up in the JSON.
    with Workspace(baseline) as workspace, redirect_stdout(sys.stderr):
        ledger = workspace.ledger(root)
        if baseline:
            ledger.repository.resolve(baseline)
        if push:
            ledger.fetch_if_reachable()
        runner = Runner(root, workspace, declarations(root).by_name, only, pushes=push)
        commits = runner.commits(revisions)
        if commits:
            write(f"Judging {plural(len(commits), 'commit')}.", sys.stderr)
        for done, commit in enumerate(commits):
            with Console(stderr=True).status(
                Text(f"{short(commit)} ({done + 1} of {len(commits)})")
            ):
                runs.append(runner.judge(commit, gated=gate_each or commit == commits[-1]))
            write(run_view(runs[-1]), out)
        verdicts = list(runs)
        head = ledger.repository.resolve("HEAD")
        if revisions is None and head not in commits and (standing := ledger.verdict(head)):
            # Running again must not turn a blocked commit green.
            write("HEAD has been judged; `mlci run HEAD` judges it again.", sys.stderr)
            write(run_view(standing), out)
            verdicts.append(standing)
        passed = all(run.passed for run in verdicts)
        try:
            if push:
                ledger.push()
        except HistoryError as error:
            write(f"mlci: {error}", sys.stderr)
            status = 2 if passed else 1
        else:
            status = 0 if passed else 1
    if as_json:
        print_json(runs)
    return status
