"""The named criteria. Each is a measure: the largest gap between groups, or the least ratio."""

from dataclasses import replace
from typing import Any, TypedDict, Unpack

from mlci.checks import groups, metrics
from mlci.checks.bound import Bound
from mlci.checks.check import Check
from mlci.checks.grouping import MIN_ROWS, By, attributes, keys_of
from mlci.checks.measure import Measure
from mlci.checks.metrics.confusion import shared_selection_rate
from mlci.checks.plan import Estimate, Plan
from mlci.data.table import Table
from mlci.data.values import plain
from mlci.errors import DeclarationError
from mlci.fairness.scores import distance, distribution
from mlci.text import show

REMEDIED = {
    "demographic_parity": ("selection_rate",),
    "equal_opportunity": ("recall",),
    "equalized_odds": ("recall", "false_positive_rate"),
    "false_positive_parity": ("false_positive_rate",),
    "false_negative_parity": ("false_negative_rate",),
}
"""The criteria that a threshold for each group can meet, with the rates that they compare."""


class Comparing(TypedDict, total=False):
    reference: Any
    """The group to compare every other with. By default every pair is compared."""
    min_rows: int
    """While a group has fewer rows to judge, a pass needs the whole 95% interval."""


class Options(Comparing, total=False):
    ratio: bool
    """The lowest value over the highest, in place of their difference."""


def demographic_parity(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """Groups are selected equally often. It needs no labels."""
    rates = [shared_selection_rate(positive)]
    return _criterion("demographic_parity", rates, by, positive, **options)


def four_fifths(by: By, *, positive: Any = None, **options: Unpack[Comparing]) -> Check:
    """No group is selected less than four fifths as often as another."""
    return demographic_parity(by, positive=positive, ratio=True, **options) >= 0.8


def equal_opportunity(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """Positive rows are found equally often in each group."""
    rates = [metrics.recall(positive=positive)]
    return _criterion("equal_opportunity", rates, by, positive, **options)


def equalized_odds(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """Both recall and the false positive rate are equal. The value is the worse of the two."""
    rates = [metrics.recall(positive=positive), metrics.false_positive_rate(positive=positive)]
    return _criterion("equalized_odds", rates, by, positive, **options)


def predictive_parity(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """A positive prediction is right equally often in each group."""
    rates = [metrics.precision(positive=positive)]
    return _criterion("predictive_parity", rates, by, positive, **options)


def false_positive_parity(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """P(prediction = 1 | label = 0) is equal."""
    rates = [metrics.false_positive_rate(positive=positive)]
    return _criterion("false_positive_parity", rates, by, positive, **options)


def false_negative_parity(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """P(prediction = 0 | label = 1) is equal."""
    rates = [metrics.false_negative_rate(positive=positive)]
    return _criterion("false_negative_parity", rates, by, positive, **options)


def false_omission_parity(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """P(label = 1 | prediction = 0) is equal."""
    rates = [metrics.false_omission_rate(positive=positive)]
    return _criterion("false_omission_parity", rates, by, positive, **options)


def false_discovery_parity(by: By, *, positive: Any = None, **options: Unpack[Options]) -> Measure:
    """P(label = 0 | prediction = 1) is equal."""
    rates = [metrics.false_discovery_rate(positive=positive)]
    return _criterion("false_discovery_parity", rates, by, positive, **options)


def misclassification_parity(by: By, **options: Unpack[Options]) -> Measure:
    """Predictions are wrong equally often in each group, over any number of classes."""
    return _criterion("misclassification_parity", [metrics.misclassification_rate()], by, **options)


def error_parity(by: By, **options: Unpack[Options]) -> Measure:
    """A regression's mean absolute error is equal."""
    return _criterion("error_parity", [metrics.mae()], by, **options)


def mean_prediction_parity(by: By, **options: Unpack[Options]) -> Measure:
    """A regression's mean prediction is equal. It needs no labels."""
    return _criterion("mean_prediction_parity", [metrics.mean_prediction()], by, **options)


def independence(by: By, *, positive: Any = None, **options: Unpack[Comparing]) -> Measure:
    """Scores are distributed alike: the largest gap in demographic parity at any threshold."""
    return _criterion("independence", [distribution(positive)], by, positive, distance, **options)


def separation(by: By, *, positive: Any = None, **options: Unpack[Comparing]) -> Measure:
    """Given the label, scores are distributed alike: equalized odds at the worst threshold."""
    given = {
        "among positive rows": distribution(positive, labelled=True),
        "among negative rows": distribution(positive, labelled=False),
    }
    return _criterion("separation", given, by, positive, distance, **options)


def sufficiency(
    by: By, *, bins: int = 10, positive: Any = None, min_rows: int = MIN_ROWS
) -> Measure:
    """A score means the same in every group: the highest calibration error within one."""

    def highest(estimates: groups.Groups, _: Bound | None) -> Estimate:
        return groups.worst(estimates, Bound.of("<=", 0))

    errors = [metrics.calibration_error(bins=bins, positive=positive)]
    return _criterion("sufficiency", errors, by, positive, highest, min_rows=min_rows)


def _criterion(
    name: str,
    measures: list[Measure] | dict[str, Measure],
    by: By,
    positive: Any = None,
    compare: groups.Comparison = groups.gap,
    /,
    *,
    ratio: bool = False,
    reference: Any = None,
    min_rows: int = MIN_ROWS,
) -> Measure:
    if ratio and compare is not groups.gap:
        raise DeclarationError(f"{name} is a distance between distributions, and has no ratio")
    compare = groups.ratio if ratio else compare
    parts = measures if isinstance(measures, dict) else {m.name: m for m in measures}
    each = {n: m.compared(compare, attributes(by), reference, min_rows) for n, m in parts.items()}

    def plan(table: Table, bound: Bound | None) -> Plan:
        plans = {part: measure.plan(table, bound) for part, measure in each.items()}
        if len(plans) == 1:
            return next(iter(plans.values()))
        return groups.extreme_of(plans, highest=not ratio)

    given = {"reference": reference, "positive": positive}
    options = [f"{key}={show(plain(value))}" for key, value in given.items() if value is not None]
    full_name = f"{name}{'_ratio' * ratio}({', '.join([*keys_of(by), *options])})"
    advice = f"mlci.remedies.thresholds(..., criterion={name!r}) shows what a fix would cost"
    first = next(iter(each.values()))
    return replace(first, name=full_name, plan=plan, fires=None, advice=advice * (name in REMEDIED))
