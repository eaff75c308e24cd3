"""What the reference says of the label given the inputs, and of the error to expect."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mlci.checks.shift.categories import Categories
from mlci.checks.shift.errors import Errors
from mlci.checks.shift.learner import Input, Learner, inputs_of
from mlci.checks.shift.outcome import Cells, Outcome
from mlci.checks.shift.rows import Rows, floats
from mlci.checks.shift.shares import Shares, both_ways, percent, share_tolerance
from mlci.checks.shift.summary import Stored, Summary
from mlci.data.values import NOTHING, as_class, kind_of_type
from mlci.errors import DataError
from mlci.models.names import PREDICTION
from mlci.stats.dependence import design_effect
from mlci.stats.watching import Floats, share_evidence
from mlci.text import listing, show


class Forecast(Stored):
    """The loss to expect of a row, before its label comes."""

    learner: Learner | None
    """With two classes there is none, as the outcome's chance tells it."""
    offset: float
    mean: float
    rows: int = Field(gt=0)
    effect: float = Field(ge=1)


@dataclass(frozen=True)
class Comparison:
    """Labelled rows against a relation."""

    cells: list[Cells]
    evidence: Floats
    labelled: int
    judged: int
    """What those are worth, since a row counts for less where the reference had few."""


class Relation(Stored):
    label: str
    inputs: tuple[str, ...] = Field(min_length=1)
    is_regression: bool
    outcomes: tuple[Outcome, ...] = Field(min_length=1)
    forecast: Forecast | None

    def columns(self, summaries: Mapping[str, Summary]) -> list[Input]:
        return [c for name in self.inputs if isinstance(c := summaries[name], Input)]

    def margins(self, level: float) -> list[Floats]:
        return [outcome.margins(level / len(self.outcomes)) for outcome in self.outcomes]

    def read(
        self,
        rows: Rows,
        summaries: Mapping[str, Summary],
        margins: list[Floats],
        inputs: Floats | None = None,
    ) -> Comparison:
        label, labels = summaries[self.label], rows[rows.table.label()]
        if kind_of_type(labels.dtype) not in (label.holds, NOTHING):
            raise DataError(
                f"the labels are {kind_of_type(labels.dtype)}, and the reference's {label.holds}"
            )
        inputs = self.inputs_of(rows, summaries) if inputs is None else inputs
        at = rows.in_time_order()
        if labels.has_nulls():
            is_labelled = labels.is_not_null().to_numpy()[at]
            at, inputs = at[is_labelled], inputs.compress(is_labelled, axis=1)
        found, evidence, judged = [], [], 0
        for outcome, margin in zip(self.outcomes, margins, strict=True):
            weights = outcome.learner.trust(inputs)
            happened = happened_on(rows, label, outcome.value)[at]
            found.append(cells := outcome.cells(inputs, happened, weights))
            limits, counts = (
                both_ways(cells.expected) + margin,
                np.tile(cells.rows / cells.effects, 2),
            )
            evidence.append(share_evidence(both_ways(cells.observed), limits, counts))
            judged = max(judged, round(weights.sum()))
        return Comparison(found, np.concatenate(evidence), len(at), judged)

    def where(self, found: Comparison, summaries: Mapping[str, Summary]) -> list[dict[str, Any]]:
        """The cells with the most evidence of a change, one for each column, in that order."""
        strength = found.evidence.max(axis=1)
        size = len(strength) // len(self.outcomes)
        places: dict[str | None, dict[str, Any]] = {}
        for stream in np.argsort(-strength, kind="stable")[:50].tolist():
            outcome, cells = self.outcomes[stream // size], found.cells[stream // size]
            cell = stream % (size // 2)
            column, words = outcome.place(cell, self.columns(summaries))
            if column in places or (places and strength[stream] < strength.max() / 2):
                continue
            what = (
                f"{self.label} {'>' if self.is_regression else '='} {show(as_class(outcome.value))}"
            )
            expected, observed = float(cells.expected[cell]), float(cells.observed[cell])
            places[column] = {
                "column": column,
                "rows": int(cells.rows[cell]),
                "expected": round(expected, 4),
                "observed": round(observed, 4),
                "message": f"{what} on {percent(observed)} of {int(cells.rows[cell]):,} rows "
                f"{words}, against {percent(expected)} expected",
            }
        return list(places.values())[:5]

    def expect(
        self,
        rows: Rows,
        summaries: Mapping[str, Summary],
        errors: Errors,
        min_effect: float,
        inputs: Floats | None = None,
    ) -> tuple[float, Shares]:
        """The loss that these rows should have if the relation holds. It reads no label."""
        forecast = self.forecast
        assert forecast is not None
        inputs = self.inputs_of(rows, summaries) if inputs is None else inputs
        label = summaries[self.label]
        each = self.expected_losses(rows, label, forecast.learner, inputs, rows.order)
        mean = max(float(each.mean()) + forecast.offset, 0.0)
        scale = (4 * forecast.mean or 1.0) if errors.is_regression else 1.0
        shown = partial(show, digits=3)
        expected = np.array([forecast.mean / scale])
        return mean, Shares(
            "counts",
            expected,
            np.array([min(mean / scale, 1.0)]),
            forecast.rows / forecast.effect,
            rows.height / max(forecast.effect, design_effect(each)),
            share_tolerance(expected, min_effect),
            lambda _: (
                f"the {errors.name} is expected to rise from {shown(forecast.mean)} to "
                f"{shown(mean)}: the inputs have moved to where the model does worse"
            ),
        )

    def expected_losses(
        self,
        rows: Rows,
        label: Summary,
        learner: Learner | None,
        inputs: Floats,
        at: NDArray[np.intp] | None,
    ) -> Floats:
        if learner:
            return learner.predict(inputs)
        assert isinstance(label, Categories)
        outcome = self.outcomes[0]
        predicted = label.codes(rows[PREDICTION]) == list(label.values).index(outcome.value)
        return np.asarray(
            np.abs((predicted if at is None else predicted[at]) - outcome.chances(inputs))
        )

    def inputs_of(self, rows: Rows, summaries: Mapping[str, Summary]) -> Floats:
        """In time order. A caller of both `read` and `expect` can give these to each."""
        relied_on = {self.inputs[at] for o in self.outcomes for at in o.learner.relies_on}
        if absent := sorted(relied_on - rows.table.schema.keys()):
            raise DataError(f"the reference's relation rests on {listing(absent)}, which is absent")
        return inputs_of(rows, self.columns(summaries), rows.order)


def happened_on(rows: Rows, label: Summary, value: str | float) -> Floats:
    """1 where the label is this class, or exceeds this number."""
    labels = rows[str(rows.table.roles.label)]
    if isinstance(label, Categories):
        return np.asarray(
            (label.codes(labels) == list(label.values).index(value)).astype(np.float64)
        )
    return (floats(labels) > float(value) + abs(float(value)) * 2.0**-22).astype(np.float64)
