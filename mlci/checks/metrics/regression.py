"""Measures of a regression."""

import math

import polars as pl

from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure
from mlci.checks.metrics.classes import prediction
from mlci.checks.plan import Estimate, Plan, difference, mean_of, transformed, undefined
from mlci.data.table import Table
from mlci.engine.tally import MOMENTS, Tally
from mlci.models.names import PREDICTION

_NOT_NEGATIVE = (0.0, math.inf)


def mae() -> Measure:
    """The mean absolute error."""

    def plan(table: Table) -> Plan:
        return mean_of(table.frame, _error(table).abs(), _NOT_NEGATIVE)

    return Measure.of("mae", plan, PREDICTION)


def rmse() -> Measure:
    """The root of the mean squared error."""

    def plan(table: Table) -> Plan:
        squared = mean_of(table.frame, _error(table) ** 2, _NOT_NEGATIVE)
        return squared.then(lambda estimate: transformed(estimate, math.sqrt))

    return Measure.of("rmse", plan, PREDICTION)


def r2() -> Measure:
    """The share of the labels' variance that the predictions explain."""

    def finish(errors: pl.DataFrame, labels: pl.DataFrame) -> Estimate:
        rows, count, _, spread, low, high = labels.row(0)
        if low == high:
            return undefined(rows, rows - count, "the labels do not vary")
        value = difference(1.0, errors["sum"].item() / spread)
        return Estimate(value, rows, rows - count, limits=(-math.inf, 1.0))

    def plan(table: Table) -> Plan:
        errors = Tally(table.frame, value=_error(table) ** 2, statistics=("sum",))
        label = table.numbers(table.label())
        labels = Tally(table.frame, value=label, statistics=(*MOMENTS, "min", "max"))
        return with_fold_interval(Plan((errors, labels), finish))

    return Measure.of("r2", plan, PREDICTION)


def mean_prediction() -> Measure:
    """It needs no labels."""

    def plan(table: Table) -> Plan:
        prediction(table)
        return mean_of(table.frame, table.numbers(PREDICTION))

    return Measure.of("mean_prediction", plan, PREDICTION)


def _error(table: Table) -> pl.Expr:
    prediction(table)
    return table.numbers(PREDICTION) - table.numbers(table.label())
