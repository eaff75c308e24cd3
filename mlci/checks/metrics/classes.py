"""A classifier's classes: which there are, which is positive, and how several are averaged."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from mlci.checks.plan import Estimate, tidy
from mlci.data.table import Table
from mlci.data.values import NOTHING, NUMBER, as_class, plain
from mlci.errors import DataError, DeclarationError
from mlci.models.names import PREDICTION
from mlci.options import choice
from mlci.stats.intervals import Interval
from mlci.text import listing, show

Average = Literal["macro", "weighted", "micro"]


def named(
    metric: str, positive: Any, average: str | None = None, averages: Sequence[str] = ()
) -> str:
    """A metric's name with its options, which are checked on the way."""
    if average is not None:
        choice("average=", average, averages)
    if average is not None and positive is not None:
        raise DeclarationError(f"{metric} takes positive= or average=, not both")
    if positive is not None:
        return f"{metric}(positive={show(plain(positive))})"
    return f"{metric}({average})" if average else metric


def prediction(table: Table) -> pl.Expr:
    if not table.outputs:
        raise DataError("there are no predictions: give Suite(model=...) or Data(prediction=...)")
    if PREDICTION not in table.outputs:
        raise DataError(
            "there are scores but no predictions, and the two classes are not known: "
            "name the one that the score is for with Data(positive=...)"
        )
    return pl.col(PREDICTION)


def label_classes(table: Table) -> list[Any]:
    return _classes(table, table.label(), "labels", "for a regression, use mae, rmse or r2")


def all_classes(table: Table) -> list[Any]:
    """The classes among labels and predictions, once those are known to be comparable."""
    prediction(table)
    hint = "if they are probabilities, give them as `score`"
    if table.roles.label is None:
        return _classes(table, PREDICTION, "predictions", hint)
    labels = label_classes(table)
    label_kind, prediction_kind = table.kind(table.label()), table.kind(PREDICTION)
    if label_kind not in (prediction_kind, NOTHING):
        raise DataError(
            f"the labels are {label_kind} ({table.schema[table.label()]}: {listing(labels, 3)}) "
            f"and the predictions are {prediction_kind} ({table.schema[PREDICTION]}: "
            f"{listing(table.distinct(PREDICTION), 3)}), so they can never be equal"
        )
    return sorted({*labels, *_classes(table, PREDICTION, "predictions", hint)})


def positive_class(table: Table, classes: Sequence[Any], given: Any) -> Any:
    positive = table.roles.positive if given is None else as_class(plain(given))
    if set(classes) <= {0, 1} and positive in (None, 0, 1):
        return 1 if positive is None else positive
    if positive is None:
        several = " (or average=, where the metric has one)" if len(classes) > 2 else ""
        raise DataError(
            f"the classes are {listing(classes)}: say which is positive, with positive= on Data "
            f"or on the metric{several}"
        )
    if classes and positive not in classes:
        raise DataError(f"positive={positive!r} is not among the classes, {listing(classes)}")
    return positive


def is_class(table: Table, name: str, value: Any) -> pl.Expr:
    if table.kind(name) == NOTHING:
        return pl.lit(None, pl.Boolean)
    if table.kind(name) == NUMBER:
        return table.numbers(name).eq(value)
    return pl.col(name).cast(pl.String) == str(value)


def differs(table: Table, one: str, other: str) -> pl.Expr:
    if table.kind(one) == NUMBER:
        return table.numbers(one) != table.numbers(other)
    return pl.col(one).cast(pl.String) != pl.col(other).cast(pl.String)


def average_of(
    each: Sequence[Estimate], weights: Sequence[int], classes: Sequence[Any]
) -> Estimate:
    """A class without a value counts as 0, as in scikit-learn."""
    shares = [weight / sum(weights) for weight in weights]
    value = sum(share * (e.value or 0.0) for share, e in zip(shares, each, strict=True))
    step = max(share * (e.step or 1.0) for share, e in zip(shares, each, strict=True))

    def bounds(level: float) -> Interval:
        ends = [(0.0, 1.0) if e.value is None else e.interval(level / len(each)) for e in each]
        low, high = np.asarray(shares) @ np.asarray(ends)
        return float(low), float(high)

    by_class = [{"class": c, "value": e.value} for c, e in zip(classes, each, strict=True)]
    return Estimate(
        tidy(value, 1),
        each[0].rows,
        each[0].missing,
        details={"classes": sorted(by_class, key=lambda entry: entry["value"] or 0.0)[:100]},
        bounds=bounds,
        limits=(0.0, 1.0),
        step=step,
    )


def _classes(table: Table, name: str, what: str, hint: str) -> list[Any]:
    classes = table.distinct(name)
    if fractions := [value for value in classes if isinstance(value, float)]:
        raise DataError(f"the {what} are not classes, as they hold {show(fractions[0])}; {hint}")
    return classes
