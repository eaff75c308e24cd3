"""How sure a model was of its own predictions, for weighing them against each other."""

import numpy as np
import polars as pl

from mlci.checks.inspector import evaluated
from mlci.checks.timeline import Array
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.models.names import PREDICTION, SCORE
from mlci.models.outputs import class_scores


def values_of(table: Table, column: str) -> pl.Series:
    """The column that an assertion looks at."""
    if column == PREDICTION and column not in table.schema:
        raise DataError(
            "there is no prediction: give Suite(model=...) or Data(prediction=...), "
            "or name another column, such as the labels, with column="
        )
    return evaluated(table, table.column(column))


def certainty(table: Table, column: str) -> Array | None:
    """The chance of each prediction against the next best class, where the scores tell it."""
    if column not in (PREDICTION, table.roles.prediction) or PREDICTION not in table.outputs:
        return None
    predicted, by_class = pl.col(PREDICTION), class_scores(table)
    if SCORE not in table.outputs and not by_class:
        return None
    if table.schema[PREDICTION] == pl.Boolean:
        predicted = predicted.cast(pl.Int8)
    classes = set(table.distinct(PREDICTION))
    positive = 1 if table.roles.positive is None and classes <= {0, 1} else table.roles.positive
    if table.roles.box and SCORE in table.outputs:
        own = pl.col(SCORE)
    elif classes and len(by_class) > 1 and classes <= by_class.keys():
        own = pl.coalesce(pl.when(predicted == c).then(by_class[c]) for c in classes)
        rival = pl.max_horizontal(pl.when(predicted != c).then(n) for c, n in by_class.items())
        own = pl.when(pl.min_horizontal(by_class.values()) >= 0).then(own / (own + rival))
    elif SCORE in table.outputs and positive is not None and len(classes - {positive}) <= 1:
        own = pl.when(predicted == positive).then(SCORE).otherwise(1 - pl.col(SCORE))
    else:
        return None
    found = evaluated(table, own.cast(pl.Float64))
    return (
        found.to_numpy() if found.is_between(0, 1).fill_null(bool(table.roles.box)).all() else None
    )


def log_odds(chance: Array, floor: float = 0.02) -> Array:
    chance = np.clip(chance, floor, 1 - floor)
    return np.asarray(np.log(chance / (1 - chance)))


def chance_of(odds: Array) -> Array:
    """From log odds."""
    return np.asarray(0.5 + 0.5 * np.tanh(odds / 2))
