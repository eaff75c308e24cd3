"""A suite's assertions on its own rows, or on rows from serving, and what can be made of them."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import polars as pl

from mlci.checks.assertion import inspector_of
from mlci.checks.check import Check
from mlci.checks.label_errors import LABEL
from mlci.checks.others import described, opened
from mlci.data.source import Data
from mlci.data.spreadsheet import sheet_columns
from mlci.data.table import Table
from mlci.data.values import as_class
from mlci.errors import DataError, DeclarationError
from mlci.evaluation import Evaluation
from mlci.labels import importing, proposals, selection
from mlci.labels.findings import Findings
from mlci.labels.served import Served
from mlci.labels.sheets import RESERVED, Export, box_names
from mlci.models.names import FRAME, PREDICTION, is_output
from mlci.models.outputs import class_scores
from mlci.options import choice, fraction, whole_number
from mlci.text import listing
from mlci.workspace import Workspace

if TYPE_CHECKING:
    from mlci.suite import Suite

_RATE = ".violation_rate"
_MOST_CLASSES = 50
"""With more values than this, a new one is no surprise."""


@dataclass(frozen=True, eq=False)
class Review:
    suite: "Suite"
    name: str
    workspace: Workspace
    truth: Data | None = None
    """The true boxes of some frames."""
    served: Served | None = None

    @classmethod
    @contextmanager
    def of(cls, suite: "Suite", truth: Data | None = None) -> Iterator["Review"]:
        with Workspace() as workspace:
            yield cls(suite, suite.name, workspace, truth)

    @cached_property
    def findings(self) -> Findings:
        table, truth = self._table(), None
        if self.truth is not None:
            if not (isinstance(self.truth, Data) and table.roles.box):
                raise DeclarationError("truth= takes the true boxes of a detector, as an mlci.Data")
            truth = opened(self.truth, table)
        inspectors, of_labels, roles = {}, set(), table.roles
        for name, check in self._checks.items():
            inspector, read = inspector_of(check), check.measure.columns
            # A metric such as accuracy also has rows that fire, and is no assertion.
            if inspector is None or not (check.expectation or _RATE in check.measure.name):
                continue
            doubts_labels = LABEL in inspector.targets or roles.label in read
            if doubts_labels and roles.label not in table.schema and self.served:
                continue
            of_labels |= {name} if doubts_labels else set()
            # One on the inputs alone says nothing of what the model has yet to learn.
            of_outputs = any(is_output(n) or n in (*roles.outputs, *roles.box) for n in read)
            if doubts_labels or of_outputs or inspector.targets:
                inspectors[name] = self.served.narrowed(inspector) if self.served else inspector
        return Findings(table, inspectors, frozenset(of_labels), truth)

    @cached_property
    def _checks(self) -> dict[str, Check]:
        """`flicker.violation_rate <=` is named flicker, unless another check would be as well."""
        stems = [check.name.partition(_RATE)[0] for check in self.suite.checks]
        pairs = zip(stems, self.suite.checks, strict=True)
        return {stem if stems.count(stem) == 1 else check.name: check for stem, check in pairs}

    def _table(self) -> Table:
        if self.served is not None:
            return replace(self.served.table, open=self.workspace.table)
        if self.workspace.table(self.suite.data).height == 0:
            raise DataError(f"{self.suite.data} has no rows")
        return Evaluation(self.suite, self.name, self.workspace).predicted

    def _export(self, include: Iterable[str]) -> Export:
        if not isinstance(include, Iterable):
            raise DeclarationError(f"include= takes a list of columns, not {include!r}")
        table, model = self.findings.table, self.suite.model
        read = self.served.table if self.served else self.workspace.table(self.suite.data)
        sealed = self.workspace.sealed_rows(read, self.suite.site.root())
        if FRAME in table.schema and FRAME not in read.schema:
            sealed = sealed.gather(self.findings.column(FRAME))
        names = [include] if isinstance(include, str) else [str(name) for name in include]
        return Export(list(dict.fromkeys(names)), described(model) if model else None, sealed)

    def corrected(self, min_confidence: float) -> pl.DataFrame:
        return proposals.corrected(self.findings, _checked(min_confidence))

    def proposals(self, min_confidence: float, include: Iterable[str]) -> pl.DataFrame:
        return proposals.proposals(self.findings, _checked(min_confidence), self._export(include))

    def precision(self, min_confidence: float) -> pl.DataFrame:
        return proposals.precision(self.findings, _checked(min_confidence))

    @contextmanager
    def selection(
        self, budget: int, seed: int, fallback: str, include: Iterable[str]
    ) -> Iterator[pl.DataFrame]:
        """The round is recorded once the rows have been put to use without an error."""
        budget, seed = whole_number("the budget", budget), whole_number("the seed", seed, 0)
        choice("the fallback", fallback, get_args(selection.Fallback))
        ledger, folder = self.workspace.ledger(self.suite.site.root()), f"labels/{self.name}"
        earlier, export = ledger.events(folder, selection.Round), self._export(include)
        uncertain = fallback == "uncertainty"
        traffic = self.served.traffic if self.served else None
        if traffic:
            fired = {
                n: traffic.violations.get(self._checks[n].name, 0) for n in self.findings.inspectors
            }
            traffic = traffic.model_copy(update={"violations": fired})
        rows, done = selection.select(
            self.findings, budget, earlier, export, seed, uncertain, traffic
        )
        yield rows
        if rows.height:
            ledger.append(folder, done)

    def read(self, sheet: Path, *, new_classes: bool) -> pl.DataFrame:
        """The types are those that the sheet was written from."""
        table, columns = self.findings.table, sheet_columns(sheet, RESERVED)
        nothing_sealed = Export([], None, pl.repeat(False, table.height, eager=True))
        own = proposals.proposals(self.findings, math.inf, nothing_sealed).schema
        inputs = {f"{name}_": dtype for name, dtype in table.schema.items()} | {**table.schema}
        types = {**own} | {name: dtype for name, dtype in inputs.items() if name not in own}
        if "confidence" not in columns and "column" not in columns and not table.roles.box:
            answer = selection.answer_type(self.findings)
            types |= {"current": table.schema.get(PREDICTION, pl.Null()), "proposed": answer}
        labels = importing.read_labels(sheet, types, box_names(table))
        if not new_classes:
            self._refuse_new_classes(labels, sheet)
        return labels

    def _refuse_new_classes(self, labels: pl.DataFrame, sheet: Path) -> None:
        """A slip of the finger would otherwise become a class."""
        table = self.findings.table
        if "column" in labels.columns:
            labels = labels.filter(pl.col("column").is_in([PREDICTION, table.roles.label]))
        names = [name for name in table.schema if name in (PREDICTION, table.roles.label)]
        classes = [name for name in names if not table.schema[name].is_float()]
        if len(classes) < len(names):
            return
        known = {value for name in classes for value in table.distinct(name)}
        known |= {*class_scores(table)}
        for found in self.findings.corrections.values():
            known |= {*map(as_class, found["proposed"].drop_nulls().unique())}
        if not 1 < len(known) <= _MOST_CLASSES:
            return
        spelled = {str(value) for value in known}
        given = labels["proposed"].drop_nulls().unique().sort()
        if unknown := [value for value in given if str(as_class(value)) not in spelled]:
            raise DataError(
                f"{sheet.name} has the label {listing(unknown, 5)}, and the classes so far are "
                f"{listing(sorted(known, key=str))}. Correct it, or accept it with --new-classes"
            )


def _checked(min_confidence: float) -> float:
    return fraction("min_confidence", min_confidence)
