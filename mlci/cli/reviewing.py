"""The work of `mlci labels`."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from rich.text import Text

from mlci.checks.assertion import inspector_of
from mlci.cli.output import in_project, write
from mlci.data.files import TABLE_SUFFIXES, format_suffix
from mlci.data.source import Data
from mlci.data.spreadsheet import refuse_to_replace, write_sheet
from mlci.errors import DataError, DeclarationError
from mlci.labels.importing import keep_labels
from mlci.labels.merging import merged
from mlci.labels.proposals import LIKELY_RIGHT
from mlci.labels.review import Review
from mlci.labels.sheets import box_names
from mlci.plugin.discovery import declarations
from mlci.reporting.terminal import new_table
from mlci.serving import kept
from mlci.serving.state import read_state
from mlci.suite import Suite
from mlci.text import plural, summary_of
from mlci.workspace import Workspace


@dataclass(frozen=True)
class Summary:
    facts: dict[str, Any]
    note: str
    rows: Sequence[Sequence[str]] = ()
    """A table, with its headings first."""

    def print(self, as_json: bool) -> None:
        if as_json:
            print(json.dumps(self.facts, indent=2))
            return
        if len(self.rows) > 1:
            table = new_table(*self.rows[0])
            for row in self.rows[1:]:
                table.add_row(*map(Text, row))
            write(table, sys.stdout)
        write(self.note, sys.stdout)


@contextmanager
def review(
    which: str | None, folder: Path | None, truth: str | None = None, *, push: bool = False
) -> Iterator[Review]:
    with in_project() as root, Workspace() as workspace:
        declared, state = declarations(root), read_state(folder) if folder else None
        watched = state.suite if state and state.suite in declared.by_name else None
        suite = declared.suite(which or watched, prefer=_corrects)
        name = suite.name
        served = kept.served(folder, state, suite) if folder and state else None
        try:
            with workspace.ledger(root).synced(push) if push else nullcontext():
                yield Review(
                    suite, name, workspace, _truth(truth, suite) if truth else None, served
                )
        except pl.exceptions.PolarsError as error:  # from an expression of the user's
            raise DataError(f"an assertion of {name} cannot run: {summary_of(error)}") from error


def _corrects(suite: Suite) -> bool:
    return any(found and found.targets for found in map(inspector_of, suite.checks))


def _truth(files: str, suite: Suite) -> Data:
    path, suffix, roles = Path.cwd() / files, format_suffix(files), suite.data.roles
    if suffix not in TABLE_SUFFIXES:
        return (Data.coco if suffix == ".json" else Data.mot)(path, truth=True)
    return Data(
        path, entity=roles.entity, time=roles.time, box=roles.box or None, label=roles.label
    )


def _save(rows: pl.DataFrame, out: Path) -> None:
    if out.suffix.lower() != ".parquet":
        write_sheet(rows, out)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    rows.write_parquet(out)


def propose(review: Review, out: Path, least: float | None, include: Sequence[str]) -> Summary:
    refuse_to_replace(out)
    least = LIKELY_RIGHT if least is None else least
    rows, precision = review.proposals(least, include), review.precision(least)
    _save(rows, out)
    candidates = [merged(*each) for each in review.findings.corrections.items()]
    doubtful = sum(
        c.filter(~pl.col("tied"), pl.col("confidence") < least).height for c in candidates
    )
    disputed = sum(c.filter("tied")["position"].n_unique() for c in candidates)
    note = f"Wrote {plural(rows.height, 'proposal')} to {out}."
    if not candidates:
        note += (
            f" No assertion of {review.name} proposes corrections: add one such as "
            "mlci.flicker(within=...), or give one .correct_with(...)."
        )
    if doubtful:
        note += f" Left out {doubtful:,} with a confidence below {least:g}."
    if disputed:
        note += f" Assertions tie on {plural(disputed, 'row')}; `mlci labels select` offers those."

    def share(value: float | None, labelled: int) -> str:
        return "" if value is None else f"{value:.1%} of {labelled:,}"

    table = [
        (name, f"{fired:,}", share(real, known), f"{made:,}", share(right, judged))
        for name, fired, known, real, made, judged, right in precision.rows()
    ]
    table.insert(0, ("assertion", "fired", "real errors", "proposals", "right"))
    if not (precision["labelled"].sum() or precision["proposals_labelled"].sum()):
        table = [(row[0], row[1], row[3]) for row in table]  # type: ignore[misc]
    facts = {"suite": review.name, "file": str(out), "proposals": rows.height}
    facts |= {"doubtful": doubtful, "disputed": disputed, "assertions": precision.to_dicts()}
    return Summary(facts, note, table)


def select(
    review: Review, out: Path, budget: int, seed: int, fallback: str, include: Sequence[str]
) -> Summary:
    refuse_to_replace(out)
    with review.selection(budget, seed, fallback, include) as rows:
        if rows.height:
            _save(rows, out)
    is_frames = bool(review.findings.table.roles.box)
    unit, blank = ("frame", "the boxes") if is_frames else ("row", "`proposed`")
    note = f"Wrote {plural(rows.height, unit)} to {out}. Fill in {blank}, then import it."
    if rows.height < budget:
        note = f"{note if rows.height else ''} Every other {unit} is labelled, sealed or picked."
    counts = dict(
        rows.group_by("assertion").len().sort(-pl.col("len").cast(int), "assertion").rows()
    )
    facts = {"suite": review.name, "file": str(out) if rows.height else None, "picked": rows.height}
    table = [("picked by", f"{unit}s"), *((name, f"{count:,}") for name, count in counts.items())]
    return Summary(facts | {"by": counts}, note.strip(), table)


def take(review: Review, sheet: Path, out: Path, *, new_classes: bool) -> Summary:
    if out.suffix.lower() != ".parquet":
        raise DeclarationError(f"labels keep their types in Parquet, so name {out.stem}.parquet")
    labels = review.read(sheet, new_classes=new_classes)
    total = keep_labels(labels, out, box_names(review.findings.table))
    facts = {"suite": review.name, "file": str(out), "imported": labels.height, "total": total}
    return Summary(facts, f"Took {plural(labels.height, 'label')}; {out} now holds {total:,}.")
