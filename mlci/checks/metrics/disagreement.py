"""Where the new model and the baseline differ."""

from dataclasses import replace

import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.measure import Measure
from mlci.checks.metrics.classes import differs, prediction
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.models.names import OLD_PREDICTION, PREDICTION
from mlci.options import number


def disagreement(*, tolerance: float = 0.0) -> Measure:
    """The share of predictions that differ from the baseline's, by more than `tolerance`."""
    tolerance = number("tolerance", tolerance)

    def fires(table: Table) -> pl.Expr:
        assert table.baseline is not None
        prediction(table), prediction(table.baseline)
        new, old = table.kind(PREDICTION), table.kind(OLD_PREDICTION)
        if new != old:
            raise DataError(f"the model predicts {new}, and the baseline predicts {old}")
        if tolerance:
            return (table.numbers(PREDICTION) - table.numbers(OLD_PREDICTION)).abs() > tolerance
        return differs(table, PREDICTION, OLD_PREDICTION)

    name = f"disagreement(tolerance={tolerance:g})" if tolerance else "disagreement"
    return replace(Assertion.of(name, "", fires, PREDICTION).rate, compares=True)
