"""A measure's per-row form has the measure as its mean."""

import numpy as np
import polars as pl
import pytest
from support import measured

import mlci
from mlci import metrics
from mlci.errors import DataError
from mlci.workspace import Workspace

random = np.random.default_rng(0)
LABELS = pl.Series(random.choice(["ham", "spam"], 300)).scatter([4, 9], None)
TABLE = pl.DataFrame({"x": random.random(300), "g": random.integers(0, 2, 300), "y": LABELS})
ROLES = {"label": "y", "positive": "spam"}
MODEL = mlci.Model(lambda batch: {"score": batch["x"]})
WHOLE = [metrics.accuracy(), metrics.misclassification_rate(), metrics.brier()]
PARTIAL = [
    metrics.recall(),
    metrics.recall(positive="ham"),
    metrics.false_positive_rate(),
    metrics.false_negative_rate(),
    *(measure.where(pl.col("g") == 1) for measure in (*WHOLE, metrics.recall())),
]


@pytest.mark.parametrize("measure", WHOLE + PARTIAL, ids=lambda measure: measure.name)
def test_the_mean_is_the_measure(measure):
    table = Workspace().predicted(mlci.Data(TABLE, **ROLES), MODEL, "suite")
    scores = table.frame.select(measure.per_row.value(table)).collect().to_series()
    assert scores.mean() == pytest.approx(measured(TABLE, measure, model=MODEL, **ROLES).value)
    assert measure.per_row.every_row_counts == (scores.null_count() == 2)
    assert measure.per_row.binary == (set(scores.drop_nulls()) == {0, 1})
    assert scores[4] is None


def test_other_measures_have_none():
    accuracy = metrics.accuracy()
    others = [metrics.precision(), metrics.f1(), metrics.recall(average="macro"), accuracy.change()]
    others += [accuracy.gap("g"), accuracy.ratio("g"), accuracy.worst("g")]
    others.append(accuracy.where(pl.col("score") > 0.9))
    assert [measure for measure in others if measure.per_row] == []


def test_brier_over_three_classes_is_refused():
    data = mlci.Data(pl.DataFrame({"x": [0, 1, 2], "y": [0, 1, 2]}), label="y")
    table = Workspace().predicted(data, mlci.Model(lambda batch: np.eye(3)), "suite")
    with pytest.raises(DataError, match="positive="):
        metrics.brier().per_row.value(table)
