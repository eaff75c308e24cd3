"""What a suite's model relies on: over all rows, and for one."""

from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import polars as pl

from mlci.checks.losses import loss_of
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.explain.local import RowExplanation, lime, shap_values
from mlci.explain.permuting import Shuffle, input_columns, sampled, share
from mlci.models.names import PREDICTION
from mlci.options import choice, whole_number
from mlci.workspace import Workspace

if TYPE_CHECKING:
    from mlci.suite import Suite

Overall = Literal["permutation", "shap"]
Local = Literal["lime", "shap"]
_ROWS_FOR_SHAP = 50


def importances(suite: "Suite", method: Overall, sample: int | None) -> pl.DataFrame:
    choice("method", method, get_args(Overall))
    if sample is not None:
        whole_number("sample, a number of rows,", sample, 2)
    with Workspace() as workspace:
        table = _predicted(suite, workspace)
        if method == "permutation":
            return permutation_importances(sampled(table, sample))
        rows = np.random.default_rng(1).permutation(table.height)[: sample or _ROWS_FOR_SHAP]
        weights = pl.concat(row.weights for row in shap_values(table, rows))
        means = weights.group_by("feature").agg(shap=pl.col("weight").abs().mean())
        return means.sort(-pl.col("shap"), "feature")


def explain_row(suite: "Suite", position: int, method: Local) -> RowExplanation:
    choice("method", method, get_args(Local))
    position = whole_number("position", position, 0)
    with Workspace() as workspace:
        table = _predicted(suite, workspace)
        if position >= table.height:
            raise DataError(f"there is no position {position:,} among {table.height:,} rows")
        if method == "lime":
            return lime(table, position)
        return shap_values(table, np.array([position]))[0]


def permutation_importances(table: Table) -> pl.DataFrame:
    """`feature`, `reliance` and, where there are labels, `loss_increase`."""
    names, shuffle = input_columns(table), Shuffle(table)
    is_labelled = table.roles.label in table.schema and PREDICTION in table.outputs
    loss = loss_of(table).values.mean() if is_labelled else pl.lit(None, pl.Float64)
    spread, rows = shuffle.spread().sum(), []
    for name, shuffled in zip(names, shuffle.tables([[name] for name in names]), strict=True):
        relied = share(shuffle.moved(shuffled).sum(), spread)
        rows.append((name, relied, shuffled.frame.select(loss).collect().item()))
    schema = {"feature": pl.String, "reliance": pl.Float64, "loss_increase": pl.Float64}
    found = pl.DataFrame(rows, schema, orient="row")
    increase = pl.col("loss_increase") - table.frame.select(loss).collect().item()
    return found.with_columns(increase.round(12)).sort(-pl.col("reliance"), maintain_order=True)


def _predicted(suite: "Suite", workspace: Workspace) -> Table:
    if suite.model is None:
        raise DataError("an explanation calls the model, so it needs Suite(model=...)")
    if workspace.table(suite.data).height < 2:
        raise DataError("an explanation needs a table of two rows or more")
    return workspace.predicted(suite.data, suite.model, suite.name)
