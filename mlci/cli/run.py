"""`mlci run`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mlci.cli.output import print_json, write
from mlci.errors import HistoryError
from mlci.history.repository import short
from mlci.plugin.discovery import declarations
from mlci.project import find_root
from mlci.publishing import publish, publishing_errors, push_if_allowed
from mlci.reporting.history import run_view
from mlci.reporting.junit import junit
from mlci.results import Run
from mlci.runner import Runner
from mlci.text import plural
from mlci.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Options:
    baseline: str | None
    only: Sequence[str]
    push: bool
    gate_each: bool
    scheduler: str | None
    as_json: bool
    markdown: Path | None
    junit: Path | None


def judge_commits(revisions: str | None, options: Options) -> int:
    """Gives the exit status."""
    root, out = find_root(Path.cwd()), sys.stderr if options.as_json else sys.stdout
    runs: list[Run] = []
    # What a user's code prints must not end up in the JSON.
    with (
        publishing_errors(root, options.markdown, out),
        Workspace(options.baseline, client=options.scheduler) as workspace,
        redirect_stdout(sys.stderr),
    ):
        ledger = workspace.ledger(root)
        if options.push:
            ledger.fetch_if_reachable()
        if options.baseline:
            ledger.repository.resolve(options.baseline)
        declared = declarations(root)
        runner = Runner(root, workspace, declared.by_name, options.only, pushes=options.push)
        commits = runner.commits(revisions)
        if commits:
            write(f"Judging {plural(len(commits), 'commit')}.", sys.stderr)
        for done, commit in enumerate(commits, 1):
            with Console(stderr=True).status(Text(f"{short(commit)} ({done} of {len(commits)})")):
                runs.append(runner.judge(commit, gated=options.gate_each or done == len(commits)))
            write(run_view(runs[-1]), out)
        verdicts = list(runs)
        head = ledger.repository.resolve("HEAD")
        if revisions is None and head not in commits and (standing := ledger.verdict(head)):
            # Running again must not turn a blocked commit green.
            write("HEAD has been judged; `mlci run HEAD` judges it again.", sys.stderr)
            write(run_view(standing), out)
            verdicts.append(standing)
        status = 0 if all(run.passed for run in verdicts) else 1
        try:
            if options.push:
                push_if_allowed(ledger, root)
        except HistoryError as error:
            write(f"mlci: {error}", sys.stderr)
            status = status or 2
        for line in publish(verdicts, declared.places, root, workspace.checkout, options.markdown):
            print(line, file=out)
    if options.junit:
        options.junit.parent.mkdir(parents=True, exist_ok=True)
        options.junit.write_text(junit(verdicts), "utf-8")
    if options.as_json:
        print_json(runs)
    return status
