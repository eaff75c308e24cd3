"""What the reference says of the label given the inputs, and of the error to expect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mlci.checks.shift.categories import Categories
from mlci.checks.shift.errors import Errors, losses
from mlci.checks.shift.learner import Input, Learner, inputs_of
from mlci.checks.shift.numbers import Numbers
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

FEWEST_LABELS = 200
_MOST_FITTED, _MOST_CALIBRATED = 15_000, 100_000
_MOST_CLASSES = 5
_BLOCKS = 40
_MEMORISED = 0.75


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

    @classmethod
    def fit(
        cls, rows: Rows, summaries: Mapping[str, Summary], errors: Errors | None
    ) -> tuple[Self | None, bool]:
        """None if there is too little to learn from; and whether the model knows these labels."""
        label = summaries[str(rows.table.roles.label)]
        at = np.arange(rows.height) if rows.order is None else rows.order
        at = at[rows[label.name].is_not_null().to_numpy()[at]]
        at = at[:: max(-(-len(at) // (2 * _MOST_CALIBRATED)), 1)]
        columns = [c for c in summaries.values() if isinstance(c, Input) and c.role != "label"]
        inputs = inputs_of(rows, columns, at)
        if (
            len(at) < FEWEST_LABELS
            or not isinstance(label, Input)
            or not (values := _outcome_values(label))
        ):
            return None, False
        is_regression = isinstance(label, Numbers)
        happened = [_happened(rows, label, value)[at] for value in values]
        useful = [i for i, row in enumerate(inputs) if not _is_clock(row, happened[0])]
        if not useful:
            return None, False
        columns, inputs = [columns[i] for i in useful], inputs[useful]
        # Whole stretches are held out, since neighbours in time would give each other away.
        held = np.arange(len(at)) * _BLOCKS // len(at) % 2 == 1
        fitted = np.flatnonzero(~held)[:: -(-len(at) // (2 * _MOST_FITTED))]
        guide = None
        if isinstance(label, Numbers):
            numbers = floats(rows[label.name])[at][fitted]
            guide = numbers.clip(label.quantiles[0], label.quantiles[-1])

        def learn(used: Sequence[int], target: Floats) -> tuple[Learner, float]:
            own = [columns[i] for i in used]
            learner = Learner.fit(own, inputs[np.ix_(used, fitted)], target[fitted], guide)
            errors = learner.predict(inputs[np.ix_(used, held)]) - target[held]
            return learner, float(np.mean(errors**2))

        used = list(range(len(columns)))
        features = [i for i in used if columns[i].role == "feature"]
        first, loss = learn(used, happened[0])
        memorised = False
        is_tabular = all(c.kind != "lengths" for c in columns) and 0 < len(features) < len(used)
        if rows.table.predict and is_tabular:
            # Scores that know much more than the features which they came from know the labels.
            plain, plain_loss = learn(features, happened[0])
            if memorised := loss < _MEMORISED * plain_loss:
                used, first = features, plain
        learners = [first, *(learn(used, target)[0] for target in happened[1:])]
        columns, inputs = [columns[i] for i in used], inputs[used]
        outcomes = tuple(
            Outcome.calibrated(value, learner, columns, inputs[:, held], target[held])
            for value, learner, target in zip(values, learners, happened, strict=True)
        )
        relation = cls(
            label=label.name,
            inputs=tuple(column.name for column in columns),
            is_regression=is_regression,
            outcomes=outcomes,
            forecast=None,
        )
        if errors is None or memorised:
            return relation, memorised
        lost = np.nan_to_num(losses(rows, is_regression=errors.is_regression)[at], posinf=0)
        two_classes = isinstance(label, Categories) and len(label.values) == 2
        learner = None
        if errors.is_regression or not two_classes:
            learner = Learner.fit(columns, inputs[:, fitted], lost[fitted])
        expected = relation._expected_losses(rows, label, learner, inputs, at)[held]
        forecast = Forecast(
            learner=learner,
            offset=float(lost[held].mean() - expected.mean()),
            mean=float(lost[held].mean()),
            rows=len(expected),
            effect=design_effect(expected),
        )
        return relation.model_copy(update={"forecast": forecast}), False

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
        at = np.arange(rows.height) if rows.order is None else rows.order
        if labels.has_nulls():
            is_labelled = labels.is_not_null().to_numpy()[at]
            at, inputs = at[is_labelled], inputs.compress(is_labelled, axis=1)
        found, evidence, judged = [], [], 0
        for outcome, margin in zip(self.outcomes, margins, strict=True):
            weights = outcome.learner.trust(inputs)
            happened = _happened(rows, label, outcome.value)[at]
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
        each = self._expected_losses(rows, label, forecast.learner, inputs, rows.order)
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

    def _expected_losses(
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


def _outcome_values(label: Input) -> list[str | float]:
    if isinstance(label, Numbers):
        return list(dict.fromkeys(label.quantiles[part] for part in (25, 10, 39)))
    if len(label.values) == 2:
        return [label.values[1]]
    return list(label.values[:_MOST_CLASSES])


def _happened(rows: Rows, label: Summary, value: str | float) -> Floats:
    labels = rows[str(rows.table.roles.label)]
    if isinstance(label, Categories):
        return np.asarray(
            (label.codes(labels) == list(label.values).index(value)).astype(np.float64)
        )
    return (floats(labels) > float(value) + abs(float(value)) * 2.0**-22).astype(np.float64)


def _is_clock(values: Floats, happened: Floats) -> bool:
    """A counter or a date only says when a row came, and every new row would be foreign to it.

    One that goes with the outcome is taken for a feature that the table is sorted by.
    """
    steps = np.diff(values)
    if (steps > 0).sum() <= 100 * (steps < 0).sum() + 20:
        return False
    return len(set(happened)) < 2 or abs(np.corrcoef(np.arange(len(values)), happened)[0, 1]) < 0.2
