"""Measures made of the confusion matrix. They all share one tally."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure, RowScore
from mlci.checks.metrics.classes import (
    Average,
    all_classes,
    average_of,
    differs,
    is_class,
    named,
    positive_class,
)
from mlci.checks.plan import Estimate, Plan, rate, rate_of, transformed, undefined
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.models.names import PREDICTION
from mlci.text import show


@dataclass(frozen=True)
class Cells:
    """One class against the rest: counts, or arrays of them."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any


class Confusion:
    def __init__(self, counts: Iterable[Sequence[Any]]) -> None:
        """Each count is a label, a prediction and their rows."""
        self.right: Counter[Any] = Counter()
        self.labelled: Counter[Any] = Counter()
        self.predicted: Counter[Any] = Counter()
        self.selected: Counter[Any] = Counter()  # with the unlabelled rows
        self.rows = self.missing = 0
        for label, prediction, rows in counts:
            self.rows += rows
            self.selected[prediction] += rows
            if label is None:
                self.missing += rows
                continue
            self.labelled[label] += rows
            self.predicted[prediction] += rows
            self.right[label] += rows * (label == prediction)

    def cells(self, positive: Any) -> Cells:
        tp = self.right[positive]
        fp, fn = self.predicted[positive] - tp, self.labelled[positive] - tp
        return Cells(tp, fp, fn, self.rows - self.missing - tp - fp - fn)


RATES: dict[str, Callable[[Cells], tuple[Any, Any]]] = {
    "selection_rate": lambda c: (c.tp + c.fp, c.tp + c.fp + c.fn + c.tn),
    "recall": lambda c: (c.tp, c.tp + c.fn),
    "false_positive_rate": lambda c: (c.fp, c.fp + c.tn),
    "false_negative_rate": lambda c: (c.fn, c.fn + c.tp),
    "precision": lambda c: (c.tp, c.tp + c.fp),
    "false_discovery_rate": lambda c: (c.fp, c.fp + c.tp),
    "false_omission_rate": lambda c: (c.fn, c.fn + c.tn),
    "misclassification_rate": lambda c: (c.fp + c.fn, c.tp + c.fp + c.fn + c.tn),
}
"""Each rate's numerator and denominator."""
_AMONG_LABELS = {
    "recall": (True, True),
    "false_positive_rate": (False, True),
    "false_negative_rate": (True, False),
}
"""Rates whose rows no model can choose: whether the label is positive, and the prediction."""


def accuracy() -> Measure:
    return _of_mistakes("accuracy", _accuracy, counts_wrong=False)


def misclassification_rate() -> Measure:
    """The share of predictions that are wrong."""

    def share(confusion: Confusion) -> Estimate:
        right, labelled = confusion.right.total(), confusion.labelled.total()
        return rate(labelled - right, labelled, confusion.rows, confusion.missing)

    return _of_mistakes("misclassification_rate", share, counts_wrong=True)


def precision(*, positive: Any = None, average: Average | None = None) -> Measure:
    """Of the rows predicted positive, the share that are."""
    return _metric("precision", "is predicted", positive, average)


def recall(*, positive: Any = None, average: Average | None = None) -> Measure:
    """Of the positive rows, the share predicted so."""
    return _metric("recall", "is labelled", positive, average)


def f1(*, positive: Any = None, average: Average | None = None) -> Measure:
    # F1 rises with the share of true positives among the rows that either side calls positive.
    # That share is binomial, which gives F1 an exact interval.
    return _metric(
        "f1",
        "is labelled or predicted",
        positive,
        average,
        lambda c: (c.tp, c.tp + c.fp + c.fn),
        lambda share: 2 * share / (1 + share),
    )


def false_positive_rate(*, positive: Any = None) -> Measure:
    """Of the negative rows, the share predicted positive."""
    return _metric("false_positive_rate", "is labelled other than", positive)


def false_negative_rate(*, positive: Any = None) -> Measure:
    """Of the positive rows, the share predicted negative."""
    return _metric("false_negative_rate", "is labelled", positive)


def false_omission_rate(*, positive: Any = None) -> Measure:
    """Of the rows predicted negative, the share that are positive."""
    return _metric("false_omission_rate", "is predicted other than", positive)


def false_discovery_rate(*, positive: Any = None) -> Measure:
    """Of the rows predicted positive, the share that are negative."""
    return _metric("false_discovery_rate", "is predicted", positive)


def selection_rate(*, positive: Any = None) -> Measure:
    """The share of rows predicted positive. It needs no labels."""

    def plan(table: Table) -> Plan:
        chosen = positive_class(table, all_classes(table), positive)
        return rate_of(table.frame, is_class(table, PREDICTION, chosen))

    return Measure.of(named("selection_rate", positive), plan, PREDICTION)


def shared_selection_rate(positive: Any) -> Measure:
    """The same, from the other rates' tally where there are labels, which saves a pass."""
    alone = selection_rate(positive=positive)

    def plan(table: Table) -> Plan:
        if table.roles.label not in table.schema:
            return alone.plan(table, None)
        chosen = positive_class(table, all_classes(table), positive)
        return _of_confusion(table, lambda c: rate(c.selected[chosen], c.rows, c.rows, 0))

    return Measure.of(alone.name, plan, PREDICTION)


def _metric(
    name: str,
    lacking: str,
    positive: Any,
    average: Average | None = None,
    fraction: Callable[[Cells], tuple[int, int]] | None = None,
    rising: Callable[[float], float] | None = None,
) -> Measure:
    def of_class(confusion: Confusion, chosen: Any) -> Estimate:
        cells = confusion.cells(chosen)
        hits, trials = (fraction or RATES[name])(cells)
        why = f"no row {lacking} {show(chosen)}"
        share = rate(hits, trials, confusion.rows, confusion.missing, why)
        share = replace(share, details={"counts": vars(cells)})
        return replace(transformed(share, rising), step=2 * share.step) if rising else share

    def averaged(confusion: Confusion) -> Estimate:
        classes = sorted(confusion.labelled.keys() | confusion.predicted.keys())
        each = [of_class(confusion, chosen) for chosen in classes]
        weights = [1 if average == "macro" else confusion.labelled[c] for c in classes]
        if not classes:
            return undefined(confusion.rows, confusion.missing)
        return average_of(each, weights, classes)

    def plan(table: Table) -> Plan:
        table.label()
        classes = all_classes(table)
        if average == "micro":  # with one label a row, each of these comes to the accuracy
            return _of_confusion(table, _accuracy)
        if average:
            return with_fold_interval(_of_confusion(table, averaged))
        chosen = positive_class(table, classes, positive)
        return _of_confusion(table, lambda confusion: of_class(confusion, chosen))

    def row_score(table: Table) -> pl.Expr:
        chosen = positive_class(table, all_classes(table), positive)
        labelled, predicted = _AMONG_LABELS[name]
        counts = is_class(table, table.label(), chosen) == labelled
        hit = is_class(table, PREDICTION, chosen) == predicted
        return pl.when(counts).then(hit.cast(pl.Float64))

    full_name = named(name, positive, average, ("macro", "weighted", "micro"))
    measure = Measure.of(full_name, plan, PREDICTION)
    if average or name not in _AMONG_LABELS:
        return measure
    return replace(measure, per_row=RowScore(row_score, every_row_counts=False))


def _of_mistakes(
    name: str, finish: Callable[[Confusion], Estimate], *, counts_wrong: bool
) -> Measure:
    def plan(table: Table) -> Plan:
        all_classes(table)
        return _of_confusion(table, finish)

    def wrong(table: Table) -> pl.Expr:
        return differs(table, table.label(), PREDICTION)

    def row_score(table: Table) -> pl.Expr:
        all_classes(table)
        return (wrong(table) == counts_wrong).cast(pl.Float64)

    return replace(Measure.of(name, plan, PREDICTION), fires=wrong, per_row=RowScore(row_score))


def _accuracy(confusion: Confusion) -> Estimate:
    right, labelled = confusion.right.total(), confusion.labelled.total()
    return rate(right, labelled, confusion.rows, confusion.missing)


def _of_confusion(table: Table, finish: Callable[[Confusion], Estimate]) -> Plan:
    keys = {"label": pl.col(table.label()), "prediction": pl.col(PREDICTION)}

    def of_counts(counts: pl.DataFrame) -> Estimate:
        columns = (counts.get_column(name).to_list() for name in (*keys, "rows"))
        return finish(Confusion(zip(*columns, strict=True)))

    return Plan((Tally(table.frame, keys),), of_counts)
