"""Each kind of model gives what it gives when called directly."""

import pickle
import sys

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import skops.io
import xgboost
from sklearn import metrics as sk
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import measured

import mlci
from mlci import metrics

random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "hours per week": random.normal(40, 9, 400),
        "age": random.integers(18, 80, 400),
        "job": random.choice(["cook", "pilot", "nurse"], 400),
    }
)
NUMBERS = X.drop(columns="job")
CATEGORIES = X.astype({"job": pd.CategoricalDtype(["pilot", "cook", "nurse"])})
STRENGTH = (X["hours per week"] - 40) / 9 + (X["job"] == "pilot") + random.normal(size=400)
Y = (STRENGTH > 0.5).astype(int)


def table_with(labels):
    """In another order than the model's, and with a column that it does not know."""
    return X[["job", "age", "hours per week"]].assign(note="n", y=labels)


def assert_agrees(model, labels, predictions, scores, table=None, tolerance=1e-9, **roles):
    data = mlci.Data(table_with(labels) if table is None else table, label="y", **roles)
    suite = mlci.Suite(data, model=model, checks=[metrics.accuracy() > 0, metrics.log_loss() > 0])
    accuracy, loss = suite.run().results
    assert accuracy.value == pytest.approx(sk.accuracy_score(labels, predictions)), accuracy.message
    assert loss.value == pytest.approx(sk.log_loss(labels, scores), abs=tolerance), loss.message


def pipeline(labels):
    prepare = make_column_transformer((OneHotEncoder(), ["job"]), (StandardScaler(), list(NUMBERS)))
    return make_pipeline(prepare, LogisticRegression()).fit(X, labels)


def save(model, path):
    if path.suffix == ".skops":
        skops.io.dump(model, path)
    elif path.suffix == ".pickle":
        path.write_bytes(pickle.dumps(model))
    else:
        joblib.dump(model, path, compress=3)
    return path


LABELS = {
    "numbers": Y,
    "truths": Y == 1,
    "words": Y.map({0: "stay", 1: "leave"}),
    "three": pd.cut(STRENGTH, 3, labels=["low", "mid", "high"]).astype(str),
}


@pytest.mark.parametrize("name", ["m.joblib", "m.pkl", "m.pickle", "m.skops", None])
@pytest.mark.parametrize("classes", LABELS)
def test_scikit_learn(tmp_path, name, classes):
    labels = LABELS[classes]
    fitted = pipeline(labels)
    model = mlci.Model(save(fitted, tmp_path / name) if name else fitted, batch_size=150)
    assert_agrees(model, labels, fitted.predict(X), fitted.predict_proba(X))


def test_the_score_is_the_positive_classs_wherever_it_stands():
    labels = LABELS["words"]
    fitted = pipeline(labels)
    leaves = fitted.predict_proba(X)[:, 0]
    options = {"label": "y", "positive": "leave"}
    found = measured(table_with(labels), metrics.auc(), model=fitted, **options)
    assert found.value == pytest.approx(sk.roc_auc_score(Y, leaves))
    strict = mlci.Model(fitted, threshold=0.8)
    found = measured(table_with(labels), metrics.selection_rate(), model=strict, **options)
    assert found.value == np.mean(leaves >= 0.8)


def test_a_models_own_threshold_counts():
    fitted = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(NUMBERS, Y)
    assert_agrees(mlci.Model(fitted), Y, fitted.predict(NUMBERS), fitted.predict_proba(NUMBERS))


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("classes", ["numbers", "three"])
def test_onnx_pipeline(tmp_path, zipmap, classes):
    labels = LABELS[classes]
    fitted = pipeline(labels)
    example = X.astype({"job": object} | dict.fromkeys(NUMBERS, "float32"))[:1]
    graph = skl2onnx.to_onnx(fitted, example, options={"zipmap": zipmap})
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    model = mlci.Model(tmp_path / "m.onnx")
    assert_agrees(model, labels, fitted.predict(X), fitted.predict_proba(X), tolerance=1e-5)


def test_onnx_matrix(tmp_path):
    matrix = NUMBERS.to_numpy("float32")
    fitted = LinearRegression().fit(matrix, STRENGTH)
    (tmp_path / "m.onnx").write_bytes(skl2onnx.to_onnx(fitted, matrix[:1]).SerializeToString())
    model = mlci.Model(tmp_path / "m.onnx", features=list(NUMBERS))
    found = measured(table_with(STRENGTH), metrics.r2(), model=model, label="y")
    assert found.value == pytest.approx(fitted.score(matrix, STRENGTH), abs=1e-5)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("bare", [False, True])
def test_boosted_trees_with_categories(tmp_path, contain, library, bare):
    if library == "lightgbm":
        fitted = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1).fit(CATEGORIES, Y)
        booster = fitted.booster_
    else:
        fitted = xgboost.XGBClassifier(n_estimators=9, enable_categorical=True).fit(CATEGORIES, Y)
        booster = fitted.get_booster()
    model = mlci.Model(save(booster if bare else fitted, tmp_path / "m.joblib"))
    expected = fitted.predict(CATEGORIES), fitted.predict_proba(CATEGORIES)
    assert_agrees(model, Y, *expected, table=contain(table_with(Y)), tolerance=1e-6)


def test_parquet_keeps_the_order_of_categories(tmp_path):
    CATEGORIES.assign(y=CATEGORIES["job"].cat.codes).to_parquet(tmp_path / "t.parquet")
    model = mlci.Model(lambda batch: batch["job"].cat.codes)
    assert measured(tmp_path / "t.parquet", metrics.accuracy(), model=model, label="y").value == 1


def test_a_file_of_predictions_is_joined_by_id(tmp_path):
    fitted = pipeline(Y)
    scores = fitted.predict_proba(X)[:, 1]
    pd.DataFrame({"key": X.index, "score": scores})[::-1].to_csv(tmp_path / "p.csv", index=False)
    table = table_with(Y).rename_axis("key")
    assert_agrees(mlci.Model(tmp_path / "p.csv"), Y, fitted.predict(X), scores, table, id="key")


def test_a_model_receives_columns_without_a_role():
    seen = []
    model = mlci.Model(lambda batch: seen.append(list(batch)) or [1] * len(batch))
    measured(table_with(Y), metrics.accuracy(), model=model, label="y", id="note")
    assert seen == [["job", "age", "hours per week"]]


def test_another_interpreter(tmp_path):
    fitted = pipeline(Y)
    model = mlci.Model(save(fitted, tmp_path / "m.joblib"), python=sys.executable)
    assert_agrees(model, Y, fitted.predict(X), fitted.predict_proba(X))


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (mlci.Model(LogisticRegression().fit(NUMBERS.assign(y=Y), Y)), "receive the label"),
        (mlci.Model(len, features=["age", "y"]), "receive the label"),
        (mlci.Model(len, features=["height"]), "'height', which the data lacks"),
        (mlci.Model(lambda batch: [1, 0]), "2 values for 400 rows"),
        (mlci.Model(lambda batch: None), "a NoneType for 400 rows"),
        (mlci.Model(lambda batch: batch), "none is named prediction"),
        (mlci.Model(lambda batch: [np.nan] * 400), "missing on 400 of 400"),
        (mlci.Model(lambda batch: 1 / 0), "ZeroDivisionError"),
        (mlci.Model(lambda batch: sys.exit(0)), "SystemExit"),
        (mlci.Model(lambda batch: Y, threshold=0.3), "threshold="),
        (mlci.Model("absent.joblib"), "there is no file absent.joblib"),
        (mlci.Model("absent:predict"), "No module named 'absent'"),
        (mlci.Model("m.joblib", python="/no/python"), "could not be started"),
    ],
)
def test_a_broken_model_spoils_only_its_own_checks(model, complaint):
    checks = [metrics.accuracy() > 0, mlci.column("age").min() >= 18]
    data = mlci.Data(table_with(Y), label="y")
    broken, other = mlci.Suite(data, model=model, checks=checks).run().results
    assert (broken.status, other.status) == ("error", "passed")
    assert complaint in broken.message


def test_an_input_may_have_an_outputs_name_only_in_that_role():
    table, model = pd.DataFrame({"prediction": [0, 0], "x": 1, "y": 1}), lambda batch: [1, 1]
    assert (
        "name of an output" in measured(table, metrics.accuracy(), model=model, label="y").message
    )
    found = measured(table, metrics.accuracy(), model=model, label="y", prediction="prediction")
    assert found.value == 1


def test_two_projects_with_modules_of_one_name(tmp_path, monkeypatch):
    for answer in (0, 1):
        root = tmp_path / str(answer)
        (root / "src").mkdir(parents=True)
        (root / "pyproject.toml").touch()
        (root / "src" / "twin.py").write_text(f"def predict(batch): return [{answer}] * len(batch)")
        monkeypatch.chdir(root)
        model = eval('mlci.Model("twin:predict")', {"mlci": mlci})  # as in a notebook
        assert measured(X, metrics.selection_rate(), model=model).value == answer
