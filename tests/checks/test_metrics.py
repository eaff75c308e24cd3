"""Model measures against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from support import measured

from mlci import metrics


def value(table, measure, **roles):
    found = measured(table, measure, label="y", **roles)
    assert found.status == "passed", found.message
    return pytest.approx(found.value, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("negative", "positive"), [(0, 1), (False, True), ("no", "yes"), (1, 0)])
def test_binary(seed, negative, positive):
    random = np.random.default_rng(seed)
    score = random.random(300).round(seed + 1)  # with ties, and with scores of exactly 0 and 1
    y, p = random.random(300) < score * 0.8 + 0.1, score >= 0.5
    table = pl.DataFrame({"y": np.where(y, positive, negative), "s": score})
    tn, fp, fn, tp = sk.confusion_matrix(y, p).ravel()
    for measure, expected in [
        (metrics.accuracy(), sk.accuracy_score(y, p)),
        (metrics.precision(), sk.precision_score(y, p)),
        (metrics.recall(), sk.recall_score(y, p)),
        (metrics.recall(positive=negative), sk.recall_score(~y, ~p)),
        (metrics.f1(), sk.f1_score(y, p)),
        (metrics.auc(), sk.roc_auc_score(y, score)),
        (metrics.auc(average="macro"), sk.roc_auc_score(y, score)),
        (metrics.average_precision(), sk.average_precision_score(y, score)),
        (metrics.average_precision(positive=negative), sk.average_precision_score(~y, 1 - score)),
        (metrics.log_loss(), sk.log_loss(y, score)),
        (metrics.brier(), sk.brier_score_loss(y, score)),
        (metrics.selection_rate(), p.mean()),
        (metrics.false_positive_rate(), fp / (fp + tn)),
        (metrics.false_negative_rate(), fn / (fn + tp)),
        (metrics.false_omission_rate(), fn / (fn + tn)),
        (metrics.false_discovery_rate(), fp / (fp + tp)),
        (metrics.custom(sk.matthews_corrcoef), sk.matthews_corrcoef(y, p)),
    ]:
        assert expected == value(table, measure, score="s", positive=positive), measure


@pytest.mark.parametrize("classes", [[0, 1, 2, 3], ["a", "b", "c", "d"]])
@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
def test_several_classes(classes, average):
    random = np.random.default_rng(1)
    scores = random.dirichlet([3, 2, 1, 0.01], 400)  # the last class is never predicted
    y = random.choice(classes, 400, p=[0.5, 0.3, 0.15, 0.05])
    p = np.array(classes)[scores.argmax(axis=1)]
    table = pl.DataFrame({"y": y} | {f"p{i}": scores[:, i] for i in range(4)})
    roles = {"score": {label: f"p{i}" for i, label in enumerate(classes)}}
    options = {"average": average, "zero_division": 0}
    pairs = [
        (metrics.precision(average=average), sk.precision_score(y, p, **options)),
        (metrics.recall(average=average), sk.recall_score(y, p, **options)),
        (metrics.f1(average=average), sk.f1_score(y, p, **options)),
        (metrics.f1(positive=classes[1]), sk.f1_score(y == classes[1], p == classes[1])),
        (metrics.auc(positive=classes[2]), sk.roc_auc_score(y == classes[2], scores[:, 2])),
        (metrics.log_loss(), sk.log_loss(y, scores)),
        (metrics.brier(), sk.brier_score_loss(y, scores)),
    ]
    if average != "micro":
        pairs += [
            (
                metrics.auc(average=average),
                sk.roc_auc_score(y, scores, multi_class="ovr", average=average),
            ),
            (
                metrics.average_precision(average=average),
                sk.average_precision_score(y, scores, average=average),
            ),
        ]
    for measure, expected in pairs:
        assert expected == value(table, measure, **roles), measure


@pytest.mark.parametrize("dtype", [np.float64, np.uint8])
def test_regression(dtype):
    random = np.random.default_rng(2)
    y, p = (random.uniform(0, 200, 300).astype(dtype) for _ in range(2))
    table = pl.DataFrame({"y": y, "p": p})
    y, p = y.astype(float), p.astype(float)
    assert sk.mean_absolute_error(y, p) == value(table, metrics.mae(), prediction="p")
    assert sk.root_mean_squared_error(y, p) == value(table, metrics.rmse(), prediction="p")
    assert sk.r2_score(y, p) == value(table, metrics.r2(), prediction="p")


def test_a_function_of_scores_and_other_columns():
    def expected_loss(labels, scores, amounts):
        return np.sum(labels * (1 - scores) * amounts)

    table = pl.DataFrame({"y": [1, 1, 1, 0], "s": [0.5, 0.5, 0.75, 0.1], "amount": [10, 10, 4, 99]})
    assert (
        value(table, metrics.custom(expected_loss, of="score", columns=["amount"]), score="s") == 11
    )


def test_scores_that_are_not_probabilities():
    table = pl.DataFrame({"y": [0, 1], "s": [-2.0, 3.0]})
    assert value(table, metrics.auc(), score="s") == 1
    assert "not probabilities" in measured(table, metrics.brier(), label="y", score="s").message
