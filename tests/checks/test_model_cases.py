"""Inputs on which metrics and model wrappers have been known to be silently wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as reference
from support import measured, result

import mlci
from mlci import metrics

ROLES = {"label": "y", "prediction": "p"}


def test_one_class_only(contain):
    table = contain({"y": [0] * 25, "p": [0] * 25, "s": [0.1] * 25})
    assert measured(table, metrics.accuracy(), **ROLES).value == 1
    for measure in (metrics.recall(), metrics.auc(), metrics.f1(), metrics.average_precision()):
        assert measured(table, measure, score="s", **ROLES).status == "inconclusive"


@pytest.mark.parametrize(
    "model",
    [
        lambda batch: batch["x"] % 2,
        lambda batch: pd.Series(batch["x"].to_numpy() % 2, index=range(5_000, 5_000 + len(batch))),
        lambda batch: batch.sort_values("x", ascending=False)["x"] % 2,
        lambda batch: pd.DataFrame({"prediction": batch["x"] % 2}).sample(frac=1, random_state=0),
    ],
    ids=["own index", "foreign index", "sorted", "shuffled table"],
)
def test_an_index_never_misaligns(model):
    table = pd.DataFrame({"x": range(1_000), "y": np.arange(1_000) % 2}).iloc[700:]
    found = measured(table, metrics.accuracy(), model=mlci.Model(model, batch_size=64), label="y")
    assert (found.value, found.rows) == (1, 300)


def test_missing_is_a_group(contain):
    table = contain({"region": ["n", "s", None, "s"], "y": [1, 1, 1, 1], "p": [1, 1, 0, 1]})
    found = measured(table, metrics.accuracy().gap(by="region"), **ROLES)
    assert found.value == 1
    assert [(g["group"], g["rows"]) for g in found.details["groups"]] == [
        ("n", 1),
        ("s", 2),
        (None, 1),
    ]


def test_no_positive_prediction(contain):
    table = contain({"g": ["a", "b"], "y": [1, 0], "p": [0, 0]})
    assert measured(table, metrics.selection_rate().gap(by="g"), **ROLES).value == 0
    assert measured(table, metrics.selection_rate().ratio(by="g"), **ROLES).status == "inconclusive"


@pytest.mark.parametrize("classes", [["high", "low", "mid"], ["ham", "spam"], [1, 2], [-1, 1]])
def test_a_binary_metric_asks_which_class_is_positive(contain, classes):
    table = contain({"y": classes, "p": classes})
    found = measured(table, metrics.recall(), **ROLES)
    assert found.status == "error"
    assert "positive=" in found.message
    assert ", ".join(map(repr, classes)) in found.message
    assert measured(table, metrics.recall(positive=classes[0]), **ROLES).value == 1
    assert measured(table, metrics.recall(), positive=classes[1], **ROLES).value == 1
    assert measured(table, metrics.recall(positive="Spam"), **ROLES).status == "error"


@pytest.mark.parametrize("labels", [[1, 0, 1], [True, False, True], [1.0, 0.0, 1.0]])
@pytest.mark.parametrize("predictions", [[1, 0, 0], [True, False, False], [1.0, 0.0, 0.0]])
def test_true_and_one_are_equal(contain, labels, predictions):
    table = contain({"y": labels, "p": predictions})
    assert measured(table, metrics.recall(), **ROLES).value == 0.5
    assert measured(table, metrics.accuracy(), **ROLES).value == 2 / 3


def test_labels_and_predictions_of_different_types():
    found = measured(pl.DataFrame({"y": [1, 0], "p": ["1", "0"]}), metrics.accuracy(), **ROLES)
    assert found.status == "error"
    assert "Int64" in found.message
    assert "String" in found.message


def test_scores_given_as_predictions_are_refused():
    found = measured(pl.DataFrame({"y": [1, 0], "p": [0.9, 0.2]}), metrics.accuracy(), **ROLES)
    assert found.status == "error"
    assert "`score`" in found.message


def test_classes_without_support(contain):
    scores = np.random.default_rng(0).dirichlet(np.ones(4), 40)
    labels = np.array([0, 3] * 20)
    table = contain({"y": labels} | {f"score_{i}": scores[:, i] for i in range(4)})
    roles = {"label": "y", "score": [f"score_{i}" for i in range(4)]}
    areas = [reference.roc_auc_score(labels == c, scores[:, c]) for c in (0, 3)]
    for measure, expected in [
        (metrics.accuracy(), np.mean(scores.argmax(axis=1) == labels)),
        (metrics.log_loss(), reference.log_loss(labels, scores, labels=range(4))),
        (metrics.auc(average="macro"), np.mean(areas)),
    ]:
        assert measured(table, measure, **roles).value == pytest.approx(expected)


def test_a_missing_prediction_is_an_error(contain):
    table = contain({"y": [1, 0, 1], "p": [1, None, None]})
    stored = measured(table, metrics.accuracy(), **ROLES)
    called = measured(table, metrics.accuracy(), model=lambda batch: batch["p"], label="y")
    for found in (stored, called):
        assert found.status == "error"
        assert "missing on 2 of 3 rows" in found.message


def test_a_missing_label_is_counted(contain):
    found = measured(contain({"y": [1, None, 0], "p": [1, 1, 1]}), metrics.accuracy(), **ROLES)
    assert (found.value, found.rows, found.missing) == (0.5, 3, 1)


@pytest.mark.parametrize(
    ("ids", "complaint"),
    [
        ([1, 2], "no prediction for 1 row"),
        ([1, 2, 3, 4], "no row for 1 prediction"),
        ([1, 2, 2], "repeated on 2 rows"),
    ],
)
def test_ids_that_do_not_match(tmp_path, ids, complaint):
    pl.DataFrame({"id": ids, "prediction": 1}).write_csv(tmp_path / "p.csv")
    table = pl.DataFrame({"id": [1, 2, 3], "y": 1})
    found = measured(table, metrics.accuracy(), model=tmp_path / "p.csv", id="id", label="y")
    assert found.status == "error"
    assert complaint in found.message


def test_old_and_new_are_not_confused(contain):
    table = contain({"x": [5, 6], "y": [1, 1]})
    models = {"model": lambda b: [1] * len(b), "baseline": lambda b: [0] * len(b), "label": "y"}
    change = measured(table, metrics.accuracy().change(), **models)
    assert (change.value, change.details["old"], change.details["new"]) == (1, 0, 1)
    assert measured(table, metrics.disagreement(), **models).value == 1
    assert result(table, metrics.disagreement() <= 0, **models).status == "failed"
