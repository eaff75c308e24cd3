"""A model's outputs as numbers that an explanation can follow."""

import polars as pl

from mlci.data.table import Table
from mlci.explain.search import Floats
from mlci.models.names import PREDICTION, SCORE
from mlci.models.outputs import class_scores
from mlci.text import show


def has_fractions(table: Table, name: str | None) -> bool:
    if name is None or name not in table.schema or not table.schema[name].is_float():
        return False
    return bool(table.frame.select((pl.col(name) != pl.col(name).floor()).any()).collect().item())


def is_quantity(table: Table) -> bool:
    """Whether the prediction is an amount, and not a class."""
    return has_fractions(table, PREDICTION) or (
        has_fractions(table, table.roles.label) and table.schema[PREDICTION].is_numeric()
    )


def outputs_of(table: Table) -> pl.DataFrame:
    """The finest that the model gives: its scores, else its predictions."""
    names = list(class_scores(table).values()) or [SCORE if SCORE in table.outputs else PREDICTION]
    return table.frame.select(names).collect()


def distances(one: pl.DataFrame, other: pl.DataFrame, *, as_classes: bool) -> Floats:
    """How far apart two sets of outputs are on each row."""
    if as_classes:
        return (one[PREDICTION] != other[PREDICTION]).cast(pl.Float64).to_numpy()
    gaps = one.cast(pl.Float64).to_numpy() - other.cast(pl.Float64).to_numpy()
    summed: Floats = abs(gaps).sum(axis=1)
    return summed


def followed(row: Table, whole: Table) -> tuple[str, pl.Expr]:
    """The one number that explains a row's prediction, and its name."""
    by_class = class_scores(row)
    if SCORE in row.outputs and len(by_class) <= 2:
        return SCORE, pl.col(SCORE).cast(pl.Float64)
    if not by_class and is_quantity(whole):
        return PREDICTION, pl.col(PREDICTION).cast(pl.Float64)
    predicted = row.frame.select(PREDICTION).collect().item()
    if predicted in by_class:
        return by_class[predicted], pl.col(by_class[predicted]).cast(pl.Float64)
    return f"prediction = {show(predicted)}", (pl.col(PREDICTION) == predicted).cast(pl.Float64)
