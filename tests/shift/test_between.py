import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier
from support import measured, public_data, result

import mlci
from mlci import Data, metrics


def test_shared_ids_are_found_however_they_were_saved(contain):
    train = Data(pl.DataFrame({"id": [1.0, 2.0, None]}))
    found = result(contain({"id": [2, 3, None], "x": [0] * 3}), mlci.no_shared_ids(train), id="id")
    assert (found.status, found.violations, found.missing) == ("failed", 1, 1)
    assert found.details["examples"] == {"id": [2]}


def test_shared_rows_are_found_under_other_ids_and_labels(contain):
    train = pl.DataFrame({"id": [1, 2], "x": [0.1, None], "c": ["a", "b"], "y": [0, 0]})
    test = {"id": [3, 4, 5], "x": [0.1, None, 0.1], "c": ["a", "b", "b"], "y": [1, 1, 1]}
    check = mlci.no_shared_rows(Data(train.cast({"x": pl.Float32, "c": pl.Categorical})))
    found = result(contain(test), check, id="id", label="y")
    assert found.details["examples"] == {"id": [3, 4]}


def test_keys_that_can_never_be_equal_are_an_error_and_no_pass():
    check = mlci.no_shared_ids(Data(pl.DataFrame({"id": ["1"]})))
    assert result(pl.DataFrame({"id": [1]}), check, id="id").status == "error"
    assert "needs ids" in result(pl.DataFrame({"id": [1]}), check).message


def noisy(seed, rows=2_000):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    y = (x + random.logistic(size=rows) > 1).astype(int)
    return pl.DataFrame({"x": x, "name": [f"n{i}" for i in range(rows)], "y": y})


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("y") * 10 + pl.col("x"),
        pl.when(pl.col("y") == 1).then(pl.col("x")),
        pl.col("y").replace_strict({0: "open", 1: "closed"}),
    ],
)
def test_a_leak_is_named(leak):
    assert measured(noisy(0), mlci.label_leakage(), label="y").value < 0.25
    found = result(noisy(0).with_columns(leak=leak), mlci.label_leakage() <= 0.9, label="y")
    assert (found.status, found.details["features"][0]["feature"]) == ("failed", "leak")


def test_the_bike_counts_are_a_sum_of_two_columns():
    (path,) = public_data("bike_sharing").glob("hour*")
    found = measured(path, mlci.label_leakage(), label="cnt", id="instant")
    assert (found.value, found.details["features"][0]["feature"]) == (
        1,
        "a sum of casual and registered",
    )
    honest = mlci.label_leakage(ignore=["casual", "registered"])
    assert measured(path, honest, label="cnt", id="instant").value < 0.8


def test_the_gap_between_train_and_test_shows_overfitting():
    train, test = noisy(1), noisy(2)
    tree = DecisionTreeClassifier().fit(train[["x"]].to_pandas(), train["y"])
    check = mlci.train_test_gap(metrics.accuracy(), Data(train)) <= 0.05
    found = result(test, check, model=tree, label="y")
    assert found.status == "failed"
    assert found.value == pytest.approx(1 - tree.score(test[["x"]].to_pandas(), test["y"]))
    assert found.interval[0] < found.value < found.interval[1]
