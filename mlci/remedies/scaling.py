"""Temperature scaling: one number that makes a classifier's scores less sure, or more."""

import math
import sys

import numpy as np
import polars as pl
from scipy import special

from mlci.checks import metrics
from mlci.checks.grouping import By
from mlci.checks.metrics.classes import is_class
from mlci.checks.metrics.scores import every_class, probabilities
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.fairness import sufficiency
from mlci.models.model import Model
from mlci.models.names import PREDICTION
from mlci.remedies.remedy import HELD_OUT, Remedy, split

_MOST = 50.0
_TINY = sys.float_info.epsilon


def temperature(
    data: Data,
    by: By | None = None,
    *,
    model: Model | None = None,
    held_out: Data | float = HELD_OUT,
    seed: int = 0,
) -> Remedy:
    """The T with the least log loss, where each score p becomes p^(1/T) over the sum of those.

    Predictions stay as they are. With `by`, the effect on calibration within groups is given too.
    """
    from scipy.optimize import minimize_scalar

    table, judged = split(data, held_out, model, seed)
    probabilities(table, None)
    scores = every_class(table)
    if len(table.distinct(table.label())) < 2:
        raise DataError("a temperature needs labels of at least two classes to be fitted on")
    own = pl.coalesce(pl.when(is_class(table, table.label(), c)).then(s) for c, s in scores.items())
    columns = {str(i): score for i, score in enumerate([own, *scores.values()])}
    logs = np.log(table.frame.select(**columns).drop_nulls().collect().to_numpy().clip(_TINY))

    def loss(log_temperature: float) -> float:
        scaled = logs * math.exp(-log_temperature)
        return float(np.mean(special.logsumexp(scaled[:, 1:], axis=1) - scaled[:, 0]))

    reach = math.log(_MOST)
    found = math.exp(minimize_scalar(loss, bounds=(-reach, reach), method="bounded").x)

    def scaled(rows: Table) -> pl.DataFrame:
        names = [name for name in table.outputs if name != PREDICTION]
        rows.require(names)
        total = pl.sum_horizontal(score.clip(_TINY) ** (1 / found) for score in scores.values())
        each = {name: rows.numbers(name).clip(_TINY) ** (1 / found) / total for name in names}
        return rows.frame.select(**each).collect()

    measures = [metrics.accuracy(), metrics.log_loss(), metrics.calibration_error()]
    at_an_end = not 1.01 / _MOST < found < _MOST / 1.01
    return Remedy.judged(
        "Temperature scaling",
        pl.DataFrame({"temperature": [found]}),
        scaled,
        measures + ([] if by is None else [sufficiency(by)]),
        fitted_on=table,
        before=judged,
        after=judged.with_columns(scaled(judged)),
        notes=["The search ended at its limit, so no temperature suits these rows."] * at_an_end,
    )
