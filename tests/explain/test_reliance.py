import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.inspection import permutation_importance
from support import result

import mlci
from mlci import metrics

ROWS = 4_000
random = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "id": np.arange(ROWS),
        "shape": random.normal(size=ROWS),
        "snow": random.normal(size=ROWS),
        "place": random.choice(["zoo", "wild"], ROWS),
        "noise": random.normal(size=ROWS),
    }
).with_columns(wolf=(2 * pl.col("shape") + pl.col("snow") > random.normal(size=ROWS)).cast(int))


def linear(shape, snow, wild=0.0):
    return mlci.Model(
        lambda b: shape * b["shape"] + snow * b["snow"] + wild * (b["place"] == "wild")
    )


def suite_of(model, table=TABLE, **roles):
    data = mlci.Data(table, id="id", **roles)
    return mlci.Suite(data, model=model, checks=[metrics.selection_rate() >= 0])


def test_reliance_of_a_linear_model_is_its_share_of_the_deviation():
    found = result(TABLE, mlci.reliance("snow") <= 0.1, model=linear(4, 3))
    assert (found.status, found.rows) == ("failed", ROWS)
    assert found.interval[0] < 3 / 5 < found.interval[1] < found.interval[0] + 0.1
    assert result(TABLE, mlci.reliance("snow", "shape") <= 1, model=linear(4, 3)).value == 1
    assert result(TABLE, mlci.reliance("snow") <= 0, model=linear(4, 0)).status == "passed"
    assert result(TABLE, mlci.reliance("snow", sample=99) <= 1, model=linear(4, 3)).rows == 99


def test_a_model_that_leans_on_the_id_is_caught():
    leaning = mlci.Model(lambda batch: np.where(batch["id"] % 2, "dog", "wolf"), features=["id"])
    assert result(TABLE, mlci.reliance("id") <= 0.01, model=leaning, id="id").value == 1


def test_reliance_never_passes_without_a_model_to_call(tmp_path):
    stored = TABLE.with_columns(prediction=pl.col("snow") > 0)
    check = mlci.reliance("snow") <= 0.01
    assert result(stored, check, prediction="prediction").status == "error"
    stored.select("id", "prediction").write_csv(tmp_path / "predictions.csv")
    assert result(TABLE, check, model=tmp_path / "predictions.csv", id="id").status == "error"
    for name in ("wolf", "snwo"):
        found = result(TABLE, mlci.reliance(name) <= 1, model=linear(1, 1), label="wolf")
        assert (found.status, name in found.message) == ("error", True)


def test_a_shift_names_the_feature_that_moved():
    check = mlci.reliance_shift() <= 0.1
    found = result(TABLE, check, model=linear(4, 3), baseline=linear(4, 0))
    assert (found.status, found.value) == ("failed", pytest.approx(3 / 5, abs=0.03))
    assert "reliance on snow is" in found.message
    assert [one["feature"] for one in found.details["reliance"]] == ["snow", "shape"]
    assert result(TABLE, check, model=linear(8, 6), baseline=linear(4, 3)).value < 1e-9


def test_loss_increase_agrees_with_scikit_learn():
    features, labels = TABLE.select("shape", "snow", "noise").to_pandas(), TABLE["wolf"].to_numpy()
    fitted = HistGradientBoostingClassifier(max_iter=15).fit(features, labels)
    expected = permutation_importance(fitted, features, labels, random_state=0).importances_mean
    found = suite_of(mlci.Model(fitted), label="wolf").importances()
    assert found["feature"].to_list() == ["shape", "snow", "noise", "id", "place"]
    assert found["loss_increase"].to_list() == pytest.approx([*expected, 0, 0], abs=0.02)


def test_lime_gives_each_condition_its_effect():
    row = TABLE.filter(pl.col("shape") > 1.5, pl.col("place") == "wild").row(0, named=True)
    found = suite_of(linear(2, 0, 1)).explain(row["id"])
    assert (found.of, found.output) == ("prediction", pytest.approx(2 * row["shape"] + 1))
    (_, shape, high), (_, place, wild), (_, _, rest) = found.weights.rows()[:3]
    assert (shape[:9], place) == ("shape >= ", 'place = "wild"')
    assert (high > 3, wild, abs(rest) < 0.15) == (True, pytest.approx(1, abs=0.1), True)
    assert 0.7 < found.fit < 1
    assert 'place = "wild"' in repr(found)


def test_several_classes_explain_the_one_predicted():
    def scores(batch):
        return {
            "score_a": 0.1 + 0.8 * (batch["place"] == "zoo"),
            "score_b": 0 * batch["snow"],
            "score_c": 0.1 + 0.8 * (batch["place"] != "zoo"),
        }

    found = suite_of(mlci.Model(scores)).explain(TABLE["place"].index_of("wild"))
    assert found.of == "score_c"
    assert found.weights.row(0) == ("place", 'place = "wild"', pytest.approx(0.8))


def test_shap_values_of_an_additive_model_are_its_terms():
    # So few rows that all of them are the background.
    table, state = TABLE[:50], np.random.get_state()[1].copy()
    suite = suite_of(linear(2, -1, 3), table)
    found = suite.explain(7, method="shap")
    terms = table.select(
        2 * pl.col("shape"), -pl.col("snow"), place=3 * (pl.col("place") == "wild")
    )
    terms.columns = ["shape", "snow", "place"]
    expected = {"id": 0, "noise": 0, "wolf": 0} | {c.name: c[7] - c.mean() for c in terms}
    assert dict(found.weights.select("feature", "weight").rows()) == pytest.approx(
        expected, abs=1e-9
    )
    assert found.output == pytest.approx(sum(terms.row(7)))
    assert set(suite.importances(method="shap", sample=3)["feature"][:3]) == set(terms.columns)
    assert (np.random.get_state()[1] == state).all()


def test_a_sealed_test_set_is_not_explained(project):
    TABLE.write_parquet(project.path / "sealed.parquet")
    script = """
        import mlci, pytest

        data = mlci.Data("sealed.parquet", id="id", label="wolf")
        model = mlci.Model(lambda rows: rows["snow"] > 0)
        gate = mlci.Gate("n > 0.5 +/- 0.1", data=data, model=model, reliability=0.9)
        suite = mlci.Suite(data, model=model, checks=[mlci.slice_gap() <= 0])

        def test_refused():
            for explain in (suite.importances, lambda: suite.explain(0)):
                with pytest.raises(mlci.MlciError, match="sealed"):
                    explain()
        """
    done = project.write("test_sealed.py", script).pytest("--mlci-report=report.html")
    assert "1 failed, 1 passed, 1 skipped" in done.stdout
    report = (project.path / "report.html").read_text()
    assert [word for word in ("sealed test set", "snow", "datasheet") if word in report] == [
        "sealed test set"
    ]
