"""A measure from the user's own function."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure
from mlci.checks.metrics.classes import prediction
from mlci.checks.metrics.scores import score_of
from mlci.checks.plan import Estimate, Plan, split_missing, undefined
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.errors import DeclarationError
from mlci.options import choice
from mlci.text import summary_of


def custom(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    of: Literal["prediction", "score"] = "prediction",
    columns: Sequence[str] = (),
    interval: bool = False,
) -> Measure:
    """`function(labels, outputs, *columns)` on NumPy arrays, as scikit-learn's metrics are called.

    The rows come in no particular order. Set `interval` if the value is like a mean, which does
    not grow with the number of rows: the function is then also called on parts of them.
    """
    choice("of=", of, ("prediction", "score"))
    name = name or getattr(function, "__name__", "<lambda>")
    if not callable(function) or name == "<lambda>":
        raise DeclarationError("custom() takes a function, and name= if the function has no name")
    columns = [columns] if isinstance(columns, str) else columns

    def plan(table: Table) -> Plan:
        output = prediction(table) if of == "prediction" else score_of(table, None)[1]
        given = [pl.col(table.label()), output, *map(table.column, columns)]
        keys = {f"argument{i}": column for i, column in enumerate(given)}

        def finish(counts: pl.DataFrame) -> Estimate:
            present, rows, missing = split_missing(counts, *keys)
            if present.is_empty():
                return undefined(rows, missing)
            present = present.sort(*keys)  # so that rounding does not vary from run to run
            arrays = [np.repeat(present[key].to_numpy(), present["rows"]) for key in keys]
            try:
                value = float(function(*arrays))
            except (ValueError, ZeroDivisionError) as error:  # how metrics say "undefined"
                return undefined(rows, missing, summary_of(error))
            if math.isnan(value):
                return undefined(rows, missing, "the function gives NaN")
            return Estimate(value, rows, missing)

        plain = Plan((Tally(table.frame, keys),), finish)
        return with_fold_interval(plain) if interval else plain

    return Measure.of(str(name), plan, of, *columns, has_interval=interval)
