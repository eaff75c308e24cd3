"""Changed columns reach the model with the types that it knows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mlci
from mlci.errors import DataError
from mlci.models import changing
from mlci.models.changing import predicted_with, rows_at
from mlci.workspace import Workspace


def predicted(source, function, **roles):
    return Workspace().predicted(mlci.Data(source, **roles), mlci.Model(function), "suite")


def outputs(tables):
    return [table.frame.collect()["prediction"].to_list() for table in tables]


@pytest.mark.parametrize(("cells", "calls"), [(1_000, [3, 6]), (1, [3, 3, 3])])
def test_each_change_gets_its_own_outputs(contain, monkeypatch, cells, calls):
    monkeypatch.setattr(changing, "_CELLS_PER_CALL", cells)
    seen = []

    def model(batch):
        seen.append(len(batch))
        assert list(batch) == ["a", "b"]
        return batch["a"] * 10 + batch["b"]

    table = predicted(contain({"a": [1, 2, 3], "b": [4, 5, 6], "y": [0, 1, 0]}), model, label="y")
    changes = [pl.DataFrame({"a": [3, 2, 1]}), pl.DataFrame({"b": [0.5, 0.5, 0.5]})]
    first, second = predicted_with(table, changes)
    assert outputs([first, second]) == [[34, 25, 16], [10.5, 20.5, 30.5]]
    assert first.frame.collect().select("a", "b", "y").row(0) == (3, 4, 0)
    assert seen == calls


def test_pandas_types_are_kept_and_the_source_is_not_changed():
    source = pd.DataFrame(
        {
            "size": pd.Categorical(["s", "l", None], ["s", "m", "l"], ordered=True),
            "count": pd.array([1, None, 3], "Int16"),
            "text": pd.Series(["a", None, "b"], dtype=object),
            7: np.float32([0.5, np.nan, 2]),
        }
    ).set_axis([9, 9, 4])
    before, seen = source.copy(), []
    table = predicted(source, lambda batch: seen.append(batch) or [0] * len(batch))
    list(predicted_with(table, [table.frame.drop("prediction").reverse().collect()]))
    pd.testing.assert_frame_equal(seen[1], source[::-1].reset_index(drop=True))
    assert seen[1]["text"][1] is None
    pd.testing.assert_frame_equal(source, before)


def test_a_new_category_keeps_the_codes_of_the_old():
    source = pd.DataFrame({"size": pd.Categorical(["s", "l"], ["s", "l"])})
    table = predicted(source, lambda batch: batch["size"].cat.codes)
    changes = [pl.DataFrame({"size": values}) for values in (["l", "s"], ["xl", "l"], ["a", "s"])]
    assert outputs(predicted_with(table, changes)) == [[1, 0], [2, 1], [3, 0]]


def test_some_rows(contain):
    table = predicted(contain({"a": [1, 2, 3], "b": [4, 5, 6]}), lambda b: b["a"] * 10 + b["b"])
    some = rows_at(table, np.array([2, 0]))
    assert outputs([some]) == [[36, 14]]
    assert outputs(predicted_with(some, [pl.DataFrame({"b": [0, 1]})])) == [[30, 11]]


def test_stored_outputs_cannot_be_predicted_again():
    table = Workspace().table(mlci.Data(pl.DataFrame({"a": [1], "p": [1]}), prediction="p"))
    with pytest.raises(DataError, match=r"Suite\(model="):
        list(predicted_with(table, [pl.DataFrame({"a": [2]})]))
