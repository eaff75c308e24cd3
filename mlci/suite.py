"""`Suite`: checks over one table, evaluated together."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from mlci import attribution
from mlci.checks.assertion import Assertion
from mlci.checks.check import Check
from mlci.checks.measure import Measure
from mlci.checks.shift.profile import Profile
from mlci.data.source import Data
from mlci.errors import DeclarationError
from mlci.evaluation import Evaluation
from mlci.explain.local import RowExplanation
from mlci.labels.proposals import LIKELY_RIGHT
from mlci.labels.review import Review
from mlci.models.model import Model
from mlci.models.names import is_output
from mlci.project import Site
from mlci.report import Report
from mlci.text import listing
from mlci.workspace import Workspace


class Suite:
    """Checks over one table. In a test file, pytest collects each of them as a test."""

    def __init__(
        self, data: Data, *, model: Model | None = None, checks: Iterable[Check | Assertion]
    ) -> None:
        if not isinstance(data, Data):
            raise DeclarationError("a suite takes its table as mlci.Data(...)")
        if not isinstance(model, Model | None):
            raise DeclarationError("a suite takes its model as mlci.Model(...)")
        if not isinstance(checks, Iterable):
            raise DeclarationError("checks= takes a list of checks")
        self.data, self.model = data, model
        self.checks = tuple(_as_check(check) for check in checks)
        for measure in (check.measure for check in self.checks):
            data.expect(name for name in measure.columns | measure.expects if not is_output(name))
        data.expect((model and model.features) or ())
        self.site = Site.of_caller()
        if not self.checks:
            raise DeclarationError("a suite needs at least one check, or it would always pass")
        uses = Counter(check.name for check in self.checks)
        if clashes := [name for name, count in uses.items() if count > 1]:
            raise DeclarationError(
                f"more than one check is named {listing(clashes)}: tell them apart with .named()"
            )

    @cached_property
    def name(self) -> str:
        """That of the variable which holds it, where it was declared or collected."""
        variables = self.site.namespace.items()
        return next((n for n, value in variables if value is self and n[0] != "_"), "suite")

    def run(self, *, baseline: Model | str | None = None, client: Any = None) -> Report:
        """Runs every check. `baseline` is a Model or a git revision; by default it is found.

        With `client`, a Dask client or a scheduler's address, its workers read and predict.
        """
        if not isinstance(baseline, Model | str | None):
            raise DeclarationError("baseline= takes an mlci.Model or a git revision")
        with Workspace(baseline, client=client) as workspace:
            return Evaluation(self, self.name, workspace).run(self.checks)

    def importances(
        self, *, method: attribution.Overall = "permutation", sample: int | None = None
    ) -> pl.DataFrame:
        """What the model relies on, most first. `sample` is the number of rows to use."""
        return attribution.importances(self, method, sample)

    def explain(self, position: int, *, method: attribution.Local = "lime") -> RowExplanation:
        """Why the model gives its output on the row at this position, counted from 0."""
        return attribution.explain_row(self, position, method)

    def profile(self) -> Profile:
        """Its rows and the model's outputs on them, as a reference for drift and concept shift."""
        with Workspace() as workspace:
            return Profile.of(Evaluation(self, self.name, workspace).predicted)

    def correct(self, *, min_confidence: float = 0.5, truth: Data | None = None) -> pl.DataFrame:
        """The table with the assertions' corrections made, and `corrected` true on those rows."""
        with Review.of(self, truth) as review:
            return review.corrected(min_confidence)

    def propose_labels(
        self,
        *,
        min_confidence: float = LIKELY_RIGHT,
        include: Iterable[str] = (),
        truth: Data | None = None,
    ) -> pl.DataFrame:
        """Corrections to train on, most confident first. `truth` holds some frames' true boxes."""
        with Review.of(self, truth) as review:
            return review.proposals(min_confidence, include)

    def assertion_precision(
        self, *, min_confidence: float = LIKELY_RIGHT, truth: Data | None = None
    ) -> pl.DataFrame:
        """How often each assertion, and each of its proposals, is right on the labelled rows."""
        with Review.of(self, truth) as review:
            return review.precision(min_confidence)

    def select_labels(
        self,
        budget: int,
        *,
        seed: int = 0,
        fallback: str = "uncertainty",
        include: Iterable[str] = (),
        truth: Data | None = None,
    ) -> pl.DataFrame:
        """Rows for people to label. The round is recorded in the ledger."""
        with (
            Review.of(self, truth) as review,
            review.selection(budget, seed, fallback, include) as rows,
        ):
            return rows

    def read_labels(self, path: str | Path, *, new_classes: bool = False) -> pl.DataFrame:
        """What a person has kept in a CSV of proposals or picked rows, with its types."""
        with Review.of(self) as review:
            return review.read(self.site.root() / path, new_classes=new_classes)

    def __repr__(self) -> str:
        return f"<suite {self.name}: {len(self.checks)} checks on {self.data}>"


def _as_check(given: object) -> Check:
    if isinstance(given, Assertion):
        return given.as_check()
    if isinstance(given, Measure):
        raise DeclarationError(f"{given.name} is a measure, and needs a bound such as `>= 0.9`")
    if not isinstance(given, Check):
        hint = ": wrap it in mlci.rule()" if type(given).__name__ == "Expr" else ""
        raise DeclarationError(f"{given!r} is not a check{hint}")
    return given
