"""What the `mlci testset` commands do and print."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mlci.cli.output import in_project, print_json, write
from mlci.data.spreadsheet import write_sheet
from mlci.errors import HistoryError, MlciError, NothingDeclared
from mlci.gate.keeping import Keeper, keepers
from mlci.history.repository import short
from mlci.plugin.discovery import declarations
from mlci.reporting.budgets import budget_view, findings_view
from mlci.text import listing, plural
from mlci.workspace import Workspace


def show_status(which: str | None, *, as_json: bool) -> None:
    with _keepers(which, push=False) as found:
        standings = [keeper.budget.standing(keeper.gates) for keeper in found]
    if as_json:
        print_json(standings)
        return
    for standing in standings:
        write(budget_view(standing), sys.stdout)


def request(which: str | None, out: Path, *, push: bool, as_json: bool) -> None:
    with _keepers(which, push=push) as found:
        keeper = _only([k for k in found if k.budget.unanswered] or found)
        verdicts, rows = keeper.settle()
        if len(rows):
            with keeper.labels() as labels:
                if labels.holds_all_of(out):
                    out.unlink()
            write_sheet(rows, out)
    if len(rows):
        note = (
            f"Wrote {plural(len(rows), 'row')} to {out}. Fill in {rows.columns[1]!r}, keep the "
            f"file from developers, and run `mlci testset import {out}`."
        )
    else:
        note = "No row needs a label."
    found_out = {"rows": len(rows), "file": str(out) if len(rows) else None}
    _tell(keeper, found_out, note, verdicts, push=push, as_json=as_json)


def take_labels(
    which: str | None, sheet: Path, *, new_classes: bool, push: bool, as_json: bool
) -> None:
    with _keepers(which, push=push) as found:
        keeper = _charged(_only([k for k in found if k.budget.unanswered] or found))
        with keeper.labels() as labels:
            count = labels.add(sheet, new_classes=new_classes)
        verdicts, rows = keeper.settle()
    following = "`mlci testset request` asks for more" if len(rows) else "No more are needed"
    note = f"Took {plural(count, 'label')}, which stay in {labels.path}. {following}."
    found_out = {"imported": count, "needs_more": bool(len(rows))}
    _tell(keeper, found_out, note, verdicts, push=push, as_json=as_json)


def retire(which: str | None, *, push: bool, as_json: bool) -> None:
    with _keepers(which, push=push) as found:
        used = [keeper for keeper in found if keeper.budget.steps]
        keeper = _charged(_only([k for k in used if not k.budget.is_retired] or used or found))
        if keeper.ledger.remote and not (push or keeper.budget.is_retired):
            raise HistoryError(
                "other clones must stop using the set before it is revealed: add --push"
            )
        findings = keeper.retire()
    if as_json:
        print_json(findings)
    else:
        write(findings_view(keeper.budget.name, findings), sys.stdout)


@contextmanager
def _keepers(which: str | None, *, push: bool) -> Iterator[list[Keeper]]:
    with (
        in_project() as root,
        Workspace() as workspace,
        workspace.ledger(root).synced(push) as ledger,
    ):
        gates = {}
        with suppress(NothingDeclared):  # the ledger still knows its sets
            gates = declarations(root).gates
        every = keepers(workspace, ledger, gates, sys.stderr.write)
        found = [k for k in every if which in (None, k.budget.name, *k.gates)]
        if not found:
            names = [name for keeper in every for name in (keeper.budget.name, *keeper.gates)]
            raise MlciError(
                f"there is no gate or test set {which!r}, only {listing(names)}"
                if names
                else "there is no test set yet: declare an mlci.Gate"
            )
        yield found


def _only(found: list[Keeper]) -> Keeper:
    if len(found) > 1:
        names = [f"{k.budget.name} ({', '.join(k.gates) or 'no gate'})" for k in found]
        raise MlciError(f"say which test set, with --suite: {', '.join(names)}")
    return found[0]


def _charged(keeper: Keeper) -> Keeper:
    if not keeper.budget.steps:
        raise MlciError("the test set has judged nothing yet: `mlci run` takes its first step")
    return keeper


def _tell(
    keeper: Keeper,
    found: Mapping[str, Any],
    note: str,
    verdicts: Mapping[str, bool],
    *,
    push: bool,
    as_json: bool,
) -> None:
    if as_json:
        settled = [{"commit": commit, "passed": passed} for commit, passed in verdicts.items()]
        print(json.dumps({"test_set": keeper.budget.name, **found, "verdicts": settled}, indent=2))
        return
    print(note)
    unshared = keeper.ledger.remote and not push
    for commit, passed in verdicts.items():
        print(
            f"The verdict on {short(commit)} is recorded: {'passed' if passed else 'failed'}. "
            f"`mlci run{' --push` shares' if unshared else '` now shows'} it."
        )
