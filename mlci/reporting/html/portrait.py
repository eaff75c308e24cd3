"""What a suite's rows show, as plain data: under xdist it travels to the process that writes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl
from pydantic import BaseModel

from mlci import diagnosis
from mlci.attribution import permutation_importances
from mlci.checks import metrics
from mlci.checks.assertion import inspector_of
from mlci.checks.check import Check
from mlci.checks.losses import is_regression
from mlci.data.table import Table
from mlci.errors import MlciError
from mlci.evaluation import Evaluation
from mlci.explain.permuting import input_columns, sampled
from mlci.models.names import PREDICTION
from mlci.reporting.html import summaries
from mlci.reporting.html.confusion import Matrix
from mlci.results import Record, Result
from mlci.text import summary_of
from mlci.workspace import NoModelYet

Details = dict[str, Any]
_MOST_EXPLAINED, _MOST_FEATURES = 6, 15
_FEWEST_SHUFFLED, _MOST_SHUFFLED = 100, 2_000


class Portrait(BaseModel):
    model_config = Record.model_config

    suite: str
    data: str
    model: str = ""
    sites: dict[str, str] = {}
    """Where each check is declared."""
    rows: int | None = None
    width: int = 0
    fingerprint: str = ""
    columns: list[Details] = []
    measures: list[Result] = []
    confusion: list[Matrix] = []
    residuals: Details = {}
    slices: list[Details] = []
    flips: Details = {}
    gathering: dict[str, list[Details]] = {}
    worse: list[Details] = []
    better: list[Details] = []
    reliance: list[Details] = []
    patterns: dict[str, list[Details]] = {}
    timelines: dict[str, Details] = {}
    gaps: list[str] = []
    """What could not be drawn, and why."""


def portray(evaluation: Evaluation, results: Sequence[Result]) -> Portrait:
    """It reads through the workspace, which refuses a sealed test set."""
    return _Painter(evaluation).portrait({r.name: r for r in results if r.suite == evaluation.name})


class _Painter:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.suite = evaluation, evaluation.suite
        self.found: Details = {"patterns": {}, "timelines": {}, "gaps": []}

    def portrait(self, results: dict[str, Result]) -> Portrait:
        suite = self.suite
        with self._drawing("The data"):
            table = self.evaluation.workspace.table(suite.data)
            self.found |= {"rows": table.height, "width": len(table.schema)}
            self.found |= {"columns": summaries.columns(table), "fingerprint": table.fingerprint}
        if self.found.get("rows") and (suite.model or suite.data.roles.outputs):
            with self._drawing("The model's outputs"):
                self._outputs(self.evaluation.predicted)
        fired = [
            check
            for check in suite.checks
            if (result := results.get(check.name)) and result.violations and not result.holds
        ]
        for check in fired[:_MOST_EXPLAINED]:
            with self._drawing(check.name):
                self._violations(check, results[check.name])
        root = suite.site.root()
        return Portrait(
            suite=self.evaluation.name,
            data=repr(suite.data),
            model=repr(suite.model) if suite.model else "",
            sites={
                c.name: f"{os.path.relpath(c.site.file, root)}:{c.site.line}" for c in suite.checks
            },
            **self.found,
        )

    def _outputs(self, table: Table) -> None:
        if PREDICTION not in table.outputs or table.roles.box:
            return
        if table.roles.label is not None:
            with self._drawing("The model's errors"):
                self._errors(table)
        # The baseline is run only for a suite that runs it anyway.
        if any(check.measure.compares for check in self.suite.checks):
            with self._drawing("What changed"):
                self._changes(self.evaluation.compared)
        # At most as many predictions again, since a model may be slow or cost money.
        rows = min(table.height // max(1, len(input_columns(table))), _MOST_SHUFFLED)
        if table.predict and rows >= _FEWEST_SHUFFLED:
            with self._drawing("What the model relies on"):
                relied = permutation_importances(sampled(table, rows)).filter(
                    pl.col("reliance") > 0
                )
                self.found["reliance"] = relied.head(_MOST_FEATURES).to_dicts()

    def _changes(self, table: Table) -> None:
        flips = self.found["flips"] = diagnosis.flips(table)
        self.found["gathering"] = diagnosis.where_flips_gather(table, flips)
        for side in ("worse", "better") if table.roles.label is not None else ():
            # Scores show a change that is too small to flip many predictions.
            look = partial(diagnosis.slices, table, better=side == "better")
            self.found[side] = look() or look(of_scores=True)

    def _errors(self, table: Table) -> None:
        if is_regression(table):
            self.found["residuals"] = summaries.residuals(table)
            usual = [metrics.mae(), metrics.rmse(), metrics.r2()]
        else:
            self.found["confusion"] = summaries.confusion(table)
            usual = [metrics.accuracy(), metrics.precision(), metrics.recall(), metrics.auc()]
            usual.append(metrics.calibration_error())
            if len(table.distinct(table.label())) > 2:
                usual.insert(1, metrics.f1(average="macro"))
        checks = [(measure >= -1e300).named(measure.name) for measure in usual]
        measured = self.evaluation.run(checks).results
        self.found["measures"] = [result for result in measured if result.status == "passed"]
        self.found["slices"] = diagnosis.slices(table)

    def _violations(self, check: Check, result: Result) -> None:
        measure, table = check.measure, self.evaluation.table_for(check)
        if measure.fires is None or measure.calls_model:
            found = result.details.get("patterns")
        else:
            fires, inspector = measure.fires(table), inspector_of(check)
            scope = next((t.filters for t in measure.plan(table, check.bound).tallies), ())
            found = diagnosis.patterns(table, fires, scope, measure.columns)
            follows = inspector and inspector.reach(table).over == "entity" and not table.roles.box
            target = next(iter(inspector.targets), None) if inspector and follows else None
            if target and (line := summaries.timeline(table, fires, target)):
                self.found["timelines"][check.name] = line
        if found:
            self.found["patterns"][check.name] = found

    @contextmanager
    def _drawing(self, what: str) -> Iterator[None]:
        """A part that fails is named in the report, and the others are still drawn."""
        try:
            yield
        except NoModelYet:
            pass
        except (Exception, pl.exceptions.PanicException) as error:
            cause = error if isinstance(error, MlciError) else summary_of(error)
            self.found["gaps"].append(f"{what} could not be drawn: {cause}")
