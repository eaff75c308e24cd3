"""Measures of a classifier's scores."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import polars as pl

from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure, RowScore
from mlci.checks.metrics.classes import average_of, is_class, label_classes, named, positive_class
from mlci.checks.plan import Estimate, Plan, mean_of, tidy, undefined
from mlci.data.table import Table
from mlci.engine.tally import Around, Digest, Tally
from mlci.errors import DataError
from mlci.models.names import SCORE
from mlci.models.outputs import class_scores
from mlci.stats import intervals, ranking
from mlci.text import listing, show

Average = Literal["macro", "weighted"]
Share = Callable[[ranking.Counts, ranking.Counts, float, float], float]
"""The part of an area that lies at some scores, given the positives and negatives above them."""
Area = Callable[[float, int, int], Estimate]
"""From the sum of those parts, and all positives and negatives."""


def auc(*, positive: Any = None, average: Average | None = None) -> Measure:
    """The area under the ROC curve. An average takes each class against the rest."""

    def area(pairs: float, positives: int, negatives: int) -> Estimate:
        smaller = min(positives, negatives)
        if not smaller:
            return Estimate(None, 0, note="all labelled rows are of one class")
        value = tidy(pairs / (positives * negatives), 1)
        return Estimate(
            value,
            0,
            bounds=lambda level: intervals.auc_interval(value, smaller, level),
            method="Hoeffding (conservative)",
            step=1 / smaller,
        )

    return _ranking_metric("auc", ranking.pairs_in_order, area, positive, average, has_formula=True)


def average_precision(*, positive: Any = None, average: Average | None = None) -> Measure:
    """The area under the precision-recall curve, without interpolation."""

    def area(precisions: float, positives: int, _: int) -> Estimate:
        if not positives:
            return Estimate(None, 0, note="no labelled row is positive")
        return Estimate(tidy(precisions / positives, 1), 0, step=1 / positives)

    share = ranking.summed_precision
    return _ranking_metric("average_precision", share, area, positive, average, has_formula=False)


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
    low, high = table.collect(table.frame.select(low=low, high=high)).row(0)
    if low < -1e-6 or high > 1 + 1e-6:
        raise DataError(f"the scores run from {show(low)} to {show(high)}: not probabilities")
    return scores


def _with_outcomes(table: Table, positive: Any) -> list[tuple[pl.Expr, pl.Expr]]:
    """For each class that is scored: whether a row is of it, and its probability."""
    scores = probabilities(table, positive)
    return [(is_class(table, table.label(), label), score) for label, score in scores.items()]


class _Ranked(NamedTuple):
    rows: int = 0
    labelled: int = 0
    positives: int = 0
    share: float = 0.0


def _ranking_metric(
    name: str,
    share: Share,
    area: Area,
    positive: Any,
    average: Average | None,
    *,
    has_formula: bool,
) -> Measure:
    def in_range(counts: pl.DataFrame, around: Around) -> _Ranked:
        rows, labelled, hits = (int(counts[name].sum()) for name in ("rows", "count", "sum"))
        columns = (counts[name].to_numpy() for name in ("score", "count", "sum"))
        positives, negatives = ranking.by_score(*columns)
        higher, higher_hits = around.above.get("count", 0), around.above.get("sum", 0)
        own = share(positives, negatives, higher_hits, higher - higher_hits)
        return _Ranked(rows, labelled, hits, own)

    digest = Digest(in_range, ("score",), ("score",), ordered=True, takes_repeats=True)

    def ranked(outcome: pl.DataFrame) -> _Ranked:
        return _Ranked(*map(sum, zip(*digest.answers(outcome), strict=True)))

    def of_class(found: _Ranked) -> Estimate:
        rows, labelled, positives, total = found
        if not labelled:
            return undefined(rows, rows)
        estimate = area(total, positives, labelled - positives)
        return replace(estimate, rows=rows, missing=rows - labelled, limits=(0.0, 1.0))

    def plan(table: Table) -> Plan:
        scores = every_class(table) if average else dict([score_of(table, positive)])
        is_of = {c: is_class(table, table.label(), c) for c in scores}
        tallies = tuple(
            Tally(table.frame, {"score": score}, is_of[c], ("count", "sum"), digest=digest)
            for c, score in scores.items()
        )

        def averaged(*outcomes: pl.DataFrame) -> Estimate:
            # A class that no row has cannot be ranked, and is left out.
            pairs = zip(scores, map(ranked, outcomes), strict=True)
            found = [(label, one, one.positives) for label, one in pairs]
            supported = [entry for entry in found if entry[2]]
            each = [of_class(one) for _, one, _ in supported or found]
            if each[0].value is None:
                return each[0]
            weights = [1 if average == "macro" else support for _, _, support in supported]
            return average_of(each, weights, [label for label, _, _ in supported])

        plain = Plan(tallies, averaged if average else lambda outcome: of_class(ranked(outcome)))
        return plain if has_formula and not average else with_fold_interval(plain)

    return Measure.of(named(name, positive, average, ("macro", "weighted")), plan, SCORE)
