from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from support import result

import mlci
from mlci import Data, concept_shift, drift
from mlci.stats import boosting

ROLES = {"label": "y", "prediction": "p"}


def world(task, seed, rows=10_000, shift=0.0, changed=False):
    """The model is linear, and the truth is not."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(4, rows))
    x[1] += shift
    region = random.choice(["north", "south", "west"], rows)
    line = 1.5 * x[0] + 0.5 * x[2]
    truth = line + 0.8 * (x[1] ** 2 - 1) + (-3 * x[0] * (region == "west") if changed else 0)
    if task == "regression":
        y, p = truth + random.normal(size=rows), line
    elif task == "classes":
        names = np.array(["low", "mid", "high"])
        y, p = (names[np.digitize(v, [-1, 1])] for v in (truth + random.logistic(size=rows), line))
    else:
        y, p = (random.random(rows) < expit(truth)).astype(int), (line > 0).astype(int)
    return pl.DataFrame({**{f"x{i}": x[i] for i in range(4)}, "region": region, "y": y, "p": p})


@cache
def reference(task):
    suite = mlci.Suite(Data(world(task, 0, 20_000), **ROLES), checks=[mlci.row_count() > 0])
    return mlci.Profile.model_validate_json(suite.profile().model_dump_json())


TASKS = pytest.mark.parametrize("task", ["binary", "classes", "regression"])


@TASKS
@pytest.mark.parametrize("shift", [-1.5, 1.0, 3.0])
def test_moved_inputs_are_drift_and_no_concept_shift(task, shift):
    rows = world(task, 1, 30_000, shift)
    assert "x1" in result(rows, drift(reference(task)), **ROLES).details["drifted"]
    assert result(rows, concept_shift(reference(task)), **ROLES).status == "passed"


@TASKS
def test_a_changed_relation_is_found_and_placed_and_is_no_drift_of_the_features(task):
    rows = world(task, 2, 3_000, changed=True)
    found = result(rows, concept_shift(reference(task)), **ROLES)
    assert found.status == "failed"
    assert "where region = 'west'" in found.message
    assert set(result(rows, drift(reference(task)), **ROLES).details["drifted"]) <= {"y"}


@TASKS
def test_the_error_is_estimated_without_labels(task):
    for shift in (0, 1.5):
        rows = world(task, 3, shift=shift)
        off = (
            (pl.col("y") - pl.col("p")).abs()
            if task == "regression"
            else pl.col("y") != pl.col("p")
        )
        found = result(rows.drop("y"), concept_shift(reference(task)), **ROLES)
        assert found.status == "inconclusive"
        estimate = found.details["performance"]
        assert estimate["expected"] == pytest.approx(rows.select(off.mean()).item(), rel=0.15)
        assert estimate["falls"] == ("expected to rise" in found.message)
        assert estimate["falls"] == bool(shift)


def test_a_model_that_memorised_the_reference_raises_no_alert():
    features = [f"x{i}" for i in range(4)]
    train, test = world("binary", 4, 4_000).drop("p"), world("binary", 5).drop("p")
    forest = RandomForestClassifier(30, random_state=0).fit(train[features].to_pandas(), train["y"])
    found = result(test, concept_shift(Data(train)), model=forest, label="y")
    assert found.status == "passed"
    assert "performance" not in found.details


def test_inputs_that_the_reference_never_saw_are_not_judged():
    found = result(world("binary", 6, shift=20), concept_shift(reference("binary")), **ROLES)
    assert (found.status, found.details["unfamiliar"]) == ("inconclusive", 10_000)


def test_what_is_lacking_is_named():
    rows, check = world("binary", 7, 500), concept_shift(reference("binary"))
    assert "200 labels" in result(rows, concept_shift(Data(rows.head(50))), **ROLES).message
    assert "rests on 'x1'" in result(rows.drop("x1"), check, **ROLES).message
    assert "labels are text" in result(rows.cast({"y": pl.String}), check, **ROLES).message


def test_the_booster_learns_about_as_well_as_scikit_learns():
    train, test = (
        world("binary", seed).select(pl.col(pl.Float64), "y").to_numpy() for seed in (8, 9)
    )
    ours, gains = boosting.fit(train[:, :4].T, train[:, 4], is_chance=True)
    theirs = HistGradientBoostingClassifier(max_iter=40, max_depth=4).fit(train[:, :4], train[:, 4])
    loss = log_loss(test[:, 4], ours.predict(test[:, :4].T))
    assert loss < 1.02 * log_loss(test[:, 4], theirs.predict_proba(test[:, :4]))
    assert gains.argsort().tolist() == [3, 2, 1, 0]
