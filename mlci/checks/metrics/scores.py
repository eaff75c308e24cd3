"""Measures of a classifier's scores."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure, RowScore
from mlci.checks.metrics.classes import average_of, is_class, label_classes, named, positive_class
from mlci.checks.plan import Estimate, Plan, mean_of, tidy, undefined
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.errors import DataError
from mlci.models.names import SCORE
from mlci.models.outputs import class_scores
from mlci.stats import intervals, ranking
from mlci.text import listing, show

Average = Literal["macro", "weighted"]
Ranking = Callable[[ranking.Counts, ranking.Counts], Estimate]


def auc(*, positive: Any = None, average: Average | None = None) -> Measure:
    """The area under the ROC curve. An average takes each class against the rest."""

    def area(positives: ranking.Counts, negatives: ranking.Counts) -> Estimate:
        smaller = int(min(positives.sum(), negatives.sum()))
        if not smaller:
            return Estimate(None, 0, note="all labelled rows are of one class")
        value = tidy(ranking.area_under_roc(positives, negatives), 1)
        return Estimate(
            value,
            0,
            bounds=lambda level: intervals.auc_interval(value, smaller, level),
            method="Hoeffding (conservative)",
            step=1 / smaller,
        )

    return _ranking_metric("auc", area, positive, average, has_formula=True)


def average_precision(*, positive: Any = None, average: Average | None = None) -> Measure:
    """The area under the precision-recall curve, without interpolation."""

    def area(positives: ranking.Counts, negatives: ranking.Counts) -> Estimate:
        if not positives.sum():
            return Estimate(None, 0, note="no labelled row is positive")
        value = tidy(ranking.average_precision(positives, negatives), 1)
        return Estimate(value, 0, step=1 / float(positives.sum()))

    return _ranking_metric("average_precision", area, positive, average, has_formula=False)


def log_loss(*, positive: Any = None) -> Measure:
    def plan(table: Table) -> Plan:
        pairs = _with_outcomes(table, positive)
        if len(pairs) == 1:
            pairs.append((~pairs[0][0], 1 - pairs[0][1]))
        of_label = pl.coalesce(pl.when(is_it).then(score) for is_it, score in pairs)
        tiny = sys.float_info.epsilon  # keeps a sure mistake finite, as in scikit-learn
        return mean_of(table.frame, -of_label.clip(tiny, 1 - tiny).log(), (0.0, math.inf))

    return Measure.of(named("log_loss", positive), plan, SCORE)


def brier(*, positive: Any = None) -> Measure:
    """The mean squared error of the probability; summed over the classes if there are over two."""

    def errors(table: Table) -> list[pl.Expr]:
        return [(s - is_it.cast(pl.Float64)) ** 2 for is_it, s in _with_outcomes(table, positive)]

    def plan(table: Table) -> Plan:
        each = errors(table)
        total = each[0] if len(each) <= 2 else pl.sum_horizontal(each, ignore_nulls=False)
        return mean_of(table.frame, total, (0.0, 1.0 if len(each) <= 2 else 2.0))

    def row_score(table: Table) -> pl.Expr:
        each = errors(table)
        if len(each) > 2:
            raise DataError("over more than two classes, brier can exceed 1: give it positive=")
        return each[0].clip(0, 1)

    measure = Measure.of(named("brier", positive), plan, SCORE)
    return replace(measure, per_row=RowScore(row_score, binary=False))


def score_of(table: Table, positive: Any) -> tuple[Any, pl.Expr]:
    """The positive class, and its score."""
    by_class, labels = class_scores(table), _labels(table)
    chosen = positive_class(table, sorted({*labels, *by_class}, key=str), positive)
    if chosen in by_class:
        return chosen, table.numbers(by_class[chosen])
    if SCORE not in table.outputs:
        raise DataError(
            f"there is no score for class {show(chosen)}: the model must give probabilities, "
            "or Data(score=...) name their column"
        )
    scored = table.roles.positive
    if scored is None:
        scored = 1 if set(labels) <= {0, 1} else chosen
    if scored != chosen and len({*labels, scored, chosen}) > 2:
        raise DataError(f"the score is that of class {show(scored)}, not of {show(chosen)}")
    return chosen, table.numbers(SCORE) if scored == chosen else 1 - table.numbers(SCORE)


def _labels(table: Table) -> list[Any]:
    return [] if table.roles.label is None else label_classes(table)


def every_class(table: Table) -> dict[Any, pl.Expr]:
    by_class, labels = class_scores(table), _labels(table)
    if not by_class and len(labels) <= 2:
        chosen, score = score_of(table, None)
        return {chosen: score} | {label: 1 - score for label in labels if label != chosen}
    if unscored := [label for label in labels if label not in by_class]:
        raise DataError(
            f"there is no score for class {listing(unscored)}: with several classes, each needs "
            "a column score_<class>"
        )
    return {label: table.numbers(name) for label, name in by_class.items()}


def probabilities(table: Table, positive: Any) -> dict[Any, pl.Expr]:
    """The probability of each class, or of the positive one alone."""
    if positive is None and class_scores(table):
        scores = every_class(table)
    else:
        scores = dict([score_of(table, positive)])
    low, high = pl.min_horizontal(scores.values()).min(), pl.max_horizontal(scores.values()).max()
    low, high = table.frame.select(low=low, high=high).collect().row(0)
    if low < -1e-6 or high > 1 + 1e-6:
        raise DataError(f"the scores run from {show(low)} to {show(high)}: not probabilities")
    return scores


def _with_outcomes(table: Table, positive: Any) -> list[tuple[pl.Expr, pl.Expr]]:
    """For each class that is scored: whether a row is of it, and its probability."""
    scores = probabilities(table, positive)
    return [(is_class(table, table.label(), label), score) for label, score in scores.items()]


def _ranking_metric(
    name: str, area: Ranking, positive: Any, average: Average | None, *, has_formula: bool
) -> Measure:
    def of_class(counts: pl.DataFrame) -> Estimate:
        rows, labelled = int(counts["rows"].sum()), int(counts["count"].sum())
        if not labelled:
            return undefined(rows, rows)
        counts = counts.filter(counts["count"] > 0).sort("score", descending=True)
        positives = counts["sum"].to_numpy().astype(np.float64)
        estimate = area(positives, counts["count"].to_numpy() - positives)
        return replace(estimate, rows=rows, missing=rows - labelled, limits=(0.0, 1.0))

    def plan(table: Table) -> Plan:
        scores = every_class(table) if average else dict([score_of(table, positive)])
        tallies = tuple(
            Tally(table.frame, {"score": s}, is_class(table, table.label(), c), ("count", "sum"))
            for c, s in scores.items()
        )

        def averaged(*outcomes: pl.DataFrame) -> Estimate:
            # A class that no row has cannot be ranked, and is left out.
            found = [(c, o, int(o["sum"].sum())) for c, o in zip(scores, outcomes, strict=True)]
            supported = [entry for entry in found if entry[2]]
            each = [of_class(outcome) for _, outcome, _ in supported or found]
            if each[0].value is None:
                return each[0]
            weights = [1 if average == "macro" else support for _, _, support in supported]
            return average_of(each, weights, [label for label, _, _ in supported])

        plain = Plan(tallies, averaged if average else of_class)
        return plain if has_formula and not average else with_fold_interval(plain)

    return Measure.of(named(name, positive, average, ("macro", "weighted")), plan, SCORE)
