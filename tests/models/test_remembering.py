import os
import time

import pandas as pd
import polars as pl

import mlci
from mlci.models.remembering import remembered


def test_a_full_cache_keeps_what_this_run_predicted(tmp_path, monkeypatch):
    monkeypatch.setattr("mlci.models.remembering.CACHE_BYTES", 0)
    parts, calls = [mlci.Data(pl.DataFrame({"x": [i]})).read() for i in range(3)], []

    def ask(model, part):
        def predict():
            calls.append(model)
            return pl.DataFrame({"prediction": [1]})

        remembered(tmp_path, model, part, predict, began)

    began = time.time()
    ask("earlier", parts[0])
    (old,) = tmp_path.glob("*.parquet")
    os.utime(old, (began - 60, began - 60))
    for part in parts * 2:
        ask("now", part)
    assert calls.count("now") == 3
    assert not old.exists()


def test_categories_in_another_order_are_another_table(tmp_path):
    def code(order):
        table = mlci.Data(pd.DataFrame({"size": pd.Categorical(["small"], order)})).read()
        codes = pl.DataFrame({"prediction": table.to_pandas(["size"])["size"].cat.codes})
        return remembered(tmp_path, "codes", table, lambda: codes).item()

    assert (code(["small", "large"]), code(["large", "small"])) == (0, 1)
