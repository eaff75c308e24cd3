"""Learns a `Relation` from a reference's labelled rows."""

from collections.abc import Mapping

import numpy as np

from mlci.checks.shift.categories import Categories
from mlci.checks.shift.errors import Errors, losses
from mlci.checks.shift.learner import Input, Learner, inputs_of
from mlci.checks.shift.numbers import Numbers
from mlci.checks.shift.outcome import Outcome
from mlci.checks.shift.relation import Forecast, Relation, happened_on
from mlci.checks.shift.rows import Rows, floats
from mlci.checks.shift.summary import Summary
from mlci.stats.dependence import design_effect
from mlci.stats.watching import Floats

FEWEST_LABELS = 200
_MOST_FITTED, _MOST_CALIBRATED = 15_000, 100_000
_MOST_CLASSES = 5
_STRETCHES = 40
_MEMORISED = 0.75


def fit_relation(
    rows: Rows, summaries: Mapping[str, Summary], errors: Errors | None
) -> tuple[Relation | None, bool]:
    """None if there is too little to learn from; and whether the model knows these labels."""
    label, at = summaries[str(rows.table.roles.label)], rows.in_time_order()
    at = at[rows[label.name].is_not_null().to_numpy()[at]]
    at = at[:: max(-(-len(at) // (2 * _MOST_CALIBRATED)), 1)]
    if len(at) < FEWEST_LABELS or not isinstance(label, Input) or not (values := _outcomes(label)):
        return None, False
    happened = [happened_on(rows, label, value)[at] for value in values]
    columns = [c for c in summaries.values() if isinstance(c, Input) and c.role != "label"]
    inputs = inputs_of(rows, columns, at)
    used = [i for i, row in enumerate(inputs) if not _is_clock(row, happened[0])]
    if not used:
        return None, False
    # Whole stretches are held out, since neighbours in time would give each other away.
    held = np.arange(len(at)) * _STRETCHES // len(at) % 2 == 1
    fitted = np.flatnonzero(~held)[:: -(-len(at) // (2 * _MOST_FITTED))]
    guide = None
    if isinstance(label, Numbers):
        guide = floats(rows[label.name])[at][fitted].clip(label.quantiles[0], label.quantiles[-1])

    def learn(used: list[int], target: Floats, guide: Floats | None = guide) -> Learner:
        own = [columns[i] for i in used]
        return Learner.fit(own, inputs.take(fitted, axis=1)[used], target[fitted], guide)

    def loss(learner: Learner, used: list[int]) -> float:
        misses = learner.predict(inputs[np.ix_(used, held)]) - happened[0][held]
        return float(np.mean(misses**2))

    first, memorised = learn(used, happened[0]), False
    features = [i for i in used if columns[i].role == "feature"]
    is_tabular = all(columns[i].kind != "lengths" for i in used) and 0 < len(features) < len(used)
    if rows.table.predict and is_tabular:
        # Scores that know much more than the features which they came from know the labels.
        plain = learn(features, happened[0])
        if memorised := loss(first, used) < _MEMORISED * loss(plain, features):
            used, first = features, plain
    learners = [first, *(learn(used, target) for target in happened[1:])]
    own, unseen = [columns[i] for i in used], inputs[np.ix_(used, held)]
    relation = Relation(
        label=label.name,
        inputs=tuple(column.name for column in own),
        is_regression=isinstance(label, Numbers),
        outcomes=tuple(
            Outcome.calibrated(value, learner, own, unseen, target[held])
            for value, learner, target in zip(values, learners, happened, strict=True)
        ),
        forecast=None,
    )
    if errors is None or memorised:
        return relation, memorised

    lost = np.nan_to_num(losses(rows, is_regression=errors.is_regression)[at], posinf=0)
    two_classes = isinstance(label, Categories) and len(label.values) == 2
    of_loss = learn(used, lost, None) if errors.is_regression or not two_classes else None
    expected = relation.expected_losses(rows, label, of_loss, unseen, at[held])
    forecast = Forecast(
        learner=of_loss,
        offset=float(lost[held].mean() - expected.mean()),
        mean=float(lost[held].mean()),
        rows=len(expected),
        effect=design_effect(expected),
    )
    return relation.model_copy(update={"forecast": forecast}), False


def _outcomes(label: Input) -> list[str | float]:
    if isinstance(label, Numbers):
        return list(dict.fromkeys(label.quantiles[part] for part in (25, 10, 39)))
    if len(label.values) == 2:
        return [label.values[1]]
    return list(label.values[:_MOST_CLASSES])


def _is_clock(values: Floats, happened: Floats) -> bool:
    """A counter or a date only says when a row came, and every new row would be foreign to it.

    One that goes with the outcome is taken for a feature that the table is sorted by.
    """
    steps = np.diff(values)
    if (steps > 0).sum() <= 100 * (steps < 0).sum() + 20:
        return False
    return len(set(happened)) < 2 or abs(np.corrcoef(np.arange(len(values)), happened)[0, 1]) < 0.2
