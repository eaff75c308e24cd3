"""What the report draws from a table's rows, each of a size that does not grow with them."""

from typing import Any

import numpy as np
import polars as pl

from mlci.checks.metrics.classes import all_classes
from mlci.data.table import Table
from mlci.data.values import as_class
from mlci.models.names import PREDICTION
from mlci.reporting.html.confusion import Matrix, matrices
from mlci.text import show

Details = dict[str, Any]
MOST_COLUMNS = 200
_BANDS, _BARS, _MOMENTS = 20, 30, 80


def columns(table: Table) -> list[Details]:
    """For the datasheet. No text from the rows is among it."""
    roles = {getattr(table.roles, role): role for role in ("id", "label", "entity", "time")}
    roles |= dict.fromkeys(table.roles.outputs, "output") | dict.fromkeys(table.roles.box, "box")
    types = dict(list(table.schema.items())[:MOST_COLUMNS])
    figures = {}
    for i, dtype in enumerate(types.values()):
        column = pl.nth(i)
        figures[f"missing{i}"] = column.null_count()
        if dtype.is_numeric() or dtype.is_temporal():
            figures |= {f"low{i}": column.min(), f"high{i}": column.max()}
        elif not (dtype.is_nested() or dtype.is_object()):
            figures[f"distinct{i}"] = column.drop_nulls().n_unique()
    found = table.frame.select(**figures).collect().row(0, named=True)

    def values(i: int) -> str:
        if found.get(f"low{i}") is not None:
            return f"{show(found[f'low{i}'])} to {show(found[f'high{i}'])}"
        return f"{found[f'distinct{i}']:,} distinct" if f"distinct{i}" in found else ""

    return [
        {"name": name, "role": roles.get(name, ""), "type": dtype.base_type().__name__}
        | {"missing": found[f"missing{i}"] / max(table.height, 1), "range": values(i)}
        for i, (name, dtype) in enumerate(types.items())
    ]


def confusion(table: Table) -> list[Matrix]:
    all_classes(table)
    pairs = table.frame.select(label=table.label(), prediction=PREDICTION).drop_nulls()
    counts = pairs.group_by("label", "prediction").len().collect().rows()
    return matrices([(as_class(a), as_class(b), rows) for a, b, rows in counts]) if counts else []


def residuals(table: Table) -> Details:
    """Label minus prediction: its spread by size of prediction, and its histogram."""
    predicted = table.numbers(PREDICTION)
    pairs = table.frame.select(at=predicted, residual=table.numbers(table.label()) - predicted)
    rows = pairs.filter(pl.col("residual").is_finite()).sort("at").collect().to_numpy()
    if not len(rows):
        return {}
    bands = np.array_split(rows, max(1, min(_BANDS, len(rows) // 10)))
    low, high = np.quantile(rows[:, 1], [0.005, 0.995])
    margin = 1e-6 * max(abs(low), abs(high), 1e-6)
    counts, edges = np.histogram(rows[:, 1].clip(low, high), _BARS, (low - margin, high + margin))
    return {
        "predictions": [float(band[:, 0].mean()) for band in bands],
        "quantiles": [np.quantile(band[:, 1], [0.1, 0.5, 0.9]).tolist() for band in bands],
        "shares": (counts / len(rows)).tolist(),
        "edges": edges.tolist(),
    }


def timeline(table: Table, fires: pl.Expr, target: str) -> Details:
    """The stretch in which an assertion fires most, of the entity on which it fires most."""
    roles = table.roles
    rows = table.frame.select(
        entity=pl.col(roles.entity) if roles.entity else pl.lit(None),
        time=pl.col(roles.time) if roles.time else pl.int_range(pl.len()),
        value=target,
        fires=fires.fill_null(False),
    )
    frame = rows.drop_nulls(["time", "value"]).collect()
    if not frame["fires"].any():
        return {}
    entity = frame.filter("fires")["entity"].mode().sort()[0] if roles.entity else None
    own = frame.filter(pl.col("entity").eq_missing(entity)).sort("time", maintain_order=True)
    fired = np.flatnonzero(own["fires"].to_numpy())
    starts = (fired - _MOMENTS // 8).clip(0)
    start = starts[np.argmax(np.searchsorted(fired, starts + _MOMENTS) - np.arange(len(fired)))]
    shown = own.slice(int(start), _MOMENTS)
    is_amount = shown["value"].dtype.is_numeric() and shown["value"].n_unique() > 6
    return {
        "of": f"{roles.entity} = {show(entity)}" if roles.entity else "all rows",
        "target": target,
        "times": [show(time, 12) for time in shown["time"]],
        "values": [float(value) if is_amount else str(value) for value in shown["value"]],
        "fires": shown["fires"].to_list(),
    }
