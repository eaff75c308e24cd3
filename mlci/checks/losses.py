"""How wrong the model is on each row, and the columns that could say where."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from mlci.checks import expressions
from mlci.checks.metrics.classes import all_classes, differs, prediction
from mlci.checks.metrics.scores import brier
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.explain.binning import can_bin
from mlci.explain.outputs import has_fractions
from mlci.models.names import PREDICTION
from mlci.parts.frames import selected

GivenLoss = pl.Expr | Literal["brier"] | None


@dataclass(frozen=True)
class Loss:
    name: str
    """That of its mean."""
    values: pl.Expr
    """Null on a row without a label."""


def is_regression(*tables: Table) -> bool:
    """Whether a label or a prediction has a fraction, under any of these models."""
    for table in tables:
        prediction(table)
    return any(has_fractions(t, name) for t in tables for name in (PREDICTION, t.roles.label))


def loss_of(table: Table, given: GivenLoss = None, *others: Table) -> Loss:
    """The user's own, else 1 for a wrong class or the absolute error, to suit `others` too."""
    if isinstance(given, str):
        per_row = brier().per_row
        assert per_row is not None
        return Loss("Brier score", per_row.value(table))
    if given is not None:
        table.require(sorted(expressions.columns_of(given)))
        types = table.frame.select(given).collect_schema().dtypes()
        if len(types) != 1 or not (types[0].is_numeric() or types[0] == pl.Boolean):
            raise DataError(f"the loss {expressions.describe(given)} must give one number a row")
        return Loss("mean loss", given.cast(pl.Float64).fill_nan(None))
    label = table.label()
    if is_regression(table, *others):
        return Loss("mean absolute error", (table.numbers(PREDICTION) - table.numbers(label)).abs())
    all_classes(table)
    return Loss("error rate", differs(table, label, PREDICTION).cast(pl.Float64))


def with_old_loss(table: Table, given: GivenLoss = None) -> tuple[Table, Loss, pl.Expr]:
    """The table with the baseline's loss added, the new model's loss, and the added column."""
    assert table.baseline is not None
    old = loss_of(table.baseline, given, table).values
    extended = table.with_columns(selected(table.baseline.frame, __old_loss=old))
    return extended, loss_of(table, given, table.baseline), pl.col("__old_loss")


def describing_columns(table: Table) -> list[str]:
    """Those that describe a row: not its id, its box, its label or the model's outputs."""
    roles = table.roles
    others = {roles.id, roles.label, *roles.box, *roles.outputs, *table.outputs}
    return [
        name
        for name, dtype in table.schema.items()
        if name not in others and not name.startswith("__") and can_bin(dtype)
    ]
