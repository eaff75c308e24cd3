"""`mlci run`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mlci.cli.output import in_project, print_json, write
from mlci.errors import HistoryError
from mlci.history.repository import short
from mlci.plugin.discovery import declarations
from mlci.publishing import edits_left_out, publish, publishing_errors, push_if_allowed, to_file
from mlci.reporting.history import run_view
from mlci.reporting.junit import junit_xml
from mlci.results import Run
from mlci.runner import Runner
from mlci.text import plural
from mlci.workspace import Workspace


def judge_commits(
    revisions: str | None,
    *,
    baseline: str | None,
    only: Sequence[str],
    push: bool,
    gate_each: bool,
    scheduler: str | None,
    as_json: bool,
    markdown: Path | None,
    junit: Path | None,
) -> int:
    """Gives the exit status."""
    out = sys.stderr if as_json else sys.stdout
    runs: list[Run] = []
    with (
        in_project() as root,
        publishing_errors(root, markdown, junit, out),
        Workspace(baseline, client=scheduler) as workspace,
    ):
        ledger = workspace.ledger(root)
        if push:
            ledger.fetch_if_reachable()
        if baseline:
            ledger.repository.resolve(baseline)
        declared = declarations(root)
        runner = Runner(root, workspace, declared.by_name, only, pushes=push)
        commits = runner.commits(revisions)
        if commits:
            write(f"Judging {plural(len(commits), 'commit')}.", sys.stderr)
        for done, commit in enumerate(commits, 1):
            with Console(stderr=True).status(Text(f"{short(commit)} ({done} of {len(commits)})")):
                runs.append(runner.judge(commit, gated=gate_each or done == len(commits)))
            write(run_view(runs[-1]), out)
        verdicts = list(runs)
        head = ledger.repository.resolve("HEAD")
        if revisions is None and head not in commits and (standing := ledger.verdict(head)):
            # Running again must not turn a blocked commit green.
            write("HEAD has been judged; `mlci run HEAD` judges it again.", sys.stderr)
            write(run_view(standing), out)
            verdicts.append(standing)
        if revisions is None and (caveat := edits_left_out(ledger.repository)):
            write(caveat, sys.stderr)
        status = 0 if all(run.passed for run in verdicts) else 1
        try:
            if push:
                push_if_allowed(ledger, root)
        except HistoryError as error:
            write(f"mlci: {error}", sys.stderr)
            status = status or 2
        for line in publish(verdicts, declared.places, root, workspace.checkout, markdown):
            print(line, file=out)
    if junit:
        to_file(junit, junit_xml(verdicts))
    if as_json:
        print_json(runs)
    return status
