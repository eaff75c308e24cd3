"""What `n` and `o` stand for: the mean of a score from 0 to 1 for each row."""

import inspect
import marshal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from mlci.checks import expressions
from mlci.checks.measure import Measure, RowScore
from mlci.checks.metrics import accuracy
from mlci.checks.metrics.classes import prediction
from mlci.data.table import Table
from mlci.errors import DataError, DeclarationError
from mlci.gate.evidence import Flags, Floats, Scoring

Given = Measure | pl.Expr | Callable[[Any, Any], Any] | None


@dataclass(frozen=True)
class Metric:
    name: str
    """It changes whenever the scores could, so that an old verdict is not replayed for them."""
    score: RowScore

    @classmethod
    def of(cls, given: Given) -> "Metric":
        given = accuracy() if given is None else given
        if isinstance(given, Measure) and given.per_row:
            return cls(given.name, given.per_row)
        if isinstance(given, pl.Expr):
            return cls(expressions.describe(given), RowScore(lambda _: given, binary=False))
        if callable(given):
            return cls(_versioned_name(given), RowScore(_called(given), binary=False))
        raise DeclarationError(
            f"{given!r} is not the mean of a score from 0 to 1 on rows that are the same for every "
            "model. metric= takes accuracy, recall, false_positive_rate, false_negative_rate or "
            "brier from mlci.metrics, a polars expression, or a function(labels, predictions)"
        )

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.score.binary, self.score.every_row_counts)

    def scores(self, table: Table) -> tuple[Floats, Flags]:
        """Each row's score, NaN without a label, and whether the row counts."""
        value = self.score.value(table).cast(pl.Float64).fill_nan(None)
        found = table.frame.select(value=value, labelled=pl.col(table.label()).is_not_null())
        values, labelled = (column.to_numpy() for column in found.collect())
        counts = ~np.isnan(values)
        if self.score.every_row_counts and (labelled & ~counts).any():
            raise DataError("the metric must give every labelled row a score")
        return np.where(labelled, np.nan_to_num(values), np.nan), counts


def _called(function: Callable[[Any, Any], Any]) -> Callable[[Table], pl.Expr]:
    def value(table: Table) -> pl.Expr:
        labels, predictions = table.frame.select(table.label(), prediction(table)).collect()
        known, scores = labels.is_not_null(), np.full(table.height, np.nan)
        if known.any():
            given = function(labels.filter(known).to_numpy(), predictions.filter(known).to_numpy())
            if np.shape(given) != (known.sum(),):
                raise DataError("the metric must return a score for each row, and not their mean")
            scores[known.to_numpy()] = given
        return pl.lit(pl.Series(scores))

    return value


def _versioned_name(function: Callable[..., Any]) -> str:
    import joblib

    name = getattr(function, "__name__", type(function).__name__)
    try:
        return f"{name}@{joblib.hash(_essence(function, set()))[:8]}"
    except Exception as error:
        raise DeclarationError(
            f"metric={name} uses something that cannot be pickled, so mlci could not tell when it "
            "changes; write it as a plain function or a polars expression"
        ) from error


def _essence(value: object, seen: set[int]) -> object:
    """A function's code with the values that it captured, which its name alone would not show."""
    if isinstance(value, partial):
        parts = [value.func, *value.args, *value.keywords.keys(), *value.keywords.values()]
        return [_essence(part, seen) for part in parts]
    if inspect.ismodule(value):
        return value.__name__
    if not inspect.isfunction(value):
        return value
    if id(value) in seen or "site-packages" in value.__code__.co_filename:
        return value.__qualname__
    seen.add(id(value))
    used, code = inspect.getclosurevars(value), value.__code__
    captured = [
        *used.globals.values(),
        *used.nonlocals.values(),
        value.__defaults__,
        value.__kwdefaults__,
    ]
    with suppress(OSError):  # the text, unlike the bytecode, is the same in every Python
        return [inspect.getsource(value), *(_essence(part, seen) for part in captured)]
    return [marshal.dumps(code), *(_essence(part, seen) for part in captured)]
