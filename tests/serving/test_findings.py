"""The same suite finds the same on the same rows, in CI and in serving."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from streams import ROLES, feed, suite_of, traffic

import mlci
from mlci import Data, column, metrics


def test_a_window_gets_the_results_that_ci_gives(watching):
    rows = traffic(1, 1_000).with_columns(
        group=pl.col("id") % 3, x2=pl.when(pl.col("x2") < 1).then("x2")
    )
    checks = [
        column("x0").between(-2, 2),
        column("x2").presence() >= 0.9,
        column("id").unique(),
        column("x1").quantile(0.9) <= 2,
        column("y").share(1) >= 0.4,
        metrics.accuracy() >= 0.5,
        metrics.recall().gap(by="group") <= 0.2,
        metrics.selection_rate() <= 0.9,
        column("nowhere").mean() <= 1,
    ]
    monitor = watching(suite_of(*checks))
    for row in rows.iter_rows(named=True):
        monitor.observe(row)
    monitor.flush()

    def essence(results):
        return {r.name: (r.status, r.value, r.rows, r.violations, r.missing) for r in results}

    expected = mlci.Suite(Data(rows, **ROLES), checks=checks).run()
    assert essence(monitor.results()) == essence(expected.results)
    alerts = {alert.check: alert for alert in monitor.alerts()}
    assert alerts.keys() == {"x0.between", "x2.presence >=", "nowhere.mean <="}
    assert alerts["x0.between"].column == "x0"
    assert alerts["x0.between"].message == expected["x0.between"].message
    assert monitor.kept_rows()["id"].equals(expected.failing_rows("x0.between")["id"])


def test_checks_that_need_a_baseline_or_another_table_are_left_out(watching):
    other = Data(traffic(1, 100))
    checks = [metrics.accuracy().change() >= 0, mlci.no_shared_ids(other), mlci.row_count() > 0]
    monitor = watching(suite_of(*checks), window=50)
    assert feed(monitor, traffic(1, 100)) == []
    assert [result.name for result in monitor.results()] == ["row_count >"]
    assert monitor.left_out().keys() == {"accuracy.change >=", "no_shared_ids"}


def test_scores_give_predictions_by_the_models_threshold(watching):
    model = mlci.Model("never/loaded.joblib", threshold=0.8)
    suite = mlci.Suite(Data("nowhere.csv"), model=model, checks=[metrics.selection_rate() >= 0])
    monitor = watching(suite, window=4)
    feed(monitor, pl.DataFrame({"score": [0.1, 0.6, 0.7, 0.9]}))
    assert monitor.results()[0].value == 0.25


def test_outputs_may_come_under_their_roles_names(watching):
    monitor = watching(suite_of(metrics.auc() >= 0, label="y", score="p"), window=3)
    feed(monitor, [{"y": 0, "p": 0.1}, {"y": 1, "score": 0.9}, {"y": 0, "p": 0.95}])
    assert monitor.results()[0].value == 0.5


def readings(seed, rows, entities):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "who": random.integers(0, entities, rows),
            "t": np.cumsum(random.integers(1, 3, rows)),
            "prediction": (random.random(rows) < 0.1) * 1,
        }
    )


TIMED = {"id": "id", "entity": "who", "time": "t", "prediction": "prediction"}


@pytest.mark.parametrize(("window", "entities"), [(1, 2), (7, 1), (50, 10), (1_000, 10)])
def test_assertions_over_time_find_the_same_across_calls_windows_and_restarts(
    watching, window, entities
):
    rows = readings(window, 60 if window == 1 else 600, entities)
    checks = [mlci.flicker(within=8 * entities), mlci.transitions({0: [0, 1], 1: [0]})]
    expected = mlci.Suite(Data(rows, **TIMED), checks=checks).run()
    for part in rows.iter_slices(250):
        monitor = watching(suite_of(*checks, **TIMED), "shared", window=window)
        feed(monitor, *part.iter_slices(13))
    monitor.close()
    assert expected["flicker"].violations
    assert monitor.totals()["violations"] == {r.name: r.violations for r in expected.results}
    kept = monitor.kept_rows()
    flagged = kept.filter(pl.col("flagged_by").str.contains("flicker"))
    assert flagged["id"].equals(expected.failing_rows("flicker")["id"])
    again = mlci.Suite(Data(kept, **TIMED), checks=checks).run()
    assert set(flagged["id"]) <= set(again.failing_rows("flicker")["id"])


def test_endless_new_entities_and_violations_take_bounded_memory(watching):
    suite = suite_of(mlci.flicker(within=5), column("t").between(None, 0), **TIMED)
    monitor = watching(suite, window=100, max_rows=300)
    feed(monitor, readings(0, 5_000, 10**9))
    assert max(frame.height for frame in monitor._turns.watch.memory.frames.values()) <= 450
    assert monitor.kept_rows()["id"].max() == 4_999


def test_a_violation_does_not_wait_for_its_window(watching):
    monitor = watching(suite_of(column("x").between(0, 1), mlci.row_count() >= 100))
    (alert,) = feed(monitor, [{"id": "a", "x": 0.5}, {"id": "b", "x": 7}])
    assert (alert.window, alert.details["examples"]) == (0, {"id": ["b"]})
    monitor.close()
    assert len(monitor.alerts()) == 1
    assert monitor.totals()["violations"]["x.between"] == 1


CLAMP = column("prediction").between(0, 10).correct_with(pl.col("prediction").clip(0, 10))


@pytest.mark.parametrize(
    "shape",
    [
        np.array,
        list,
        pd.Series,
        lambda values: {"prediction": np.array(values)},
        lambda values: pd.DataFrame({"prediction": values}),
        lambda values: pd.Series(values)[::-1],
    ],
)
def test_a_correction_replaces_an_output_in_line_and_the_violation_still_counts(watching, shape):
    monitor = watching(suite_of(CLAMP), correct=True)
    answer = monitor.wrap(lambda batch: shape((batch["x"] * 2).tolist()))(
        pd.DataFrame({"x": [1, 9, -1]})
    )
    assert type(answer) is type(shape([0]))
    values = answer["prediction"] if isinstance(answer, dict | pd.DataFrame) else answer
    assert [values[i] for i in range(3)] == [2, 10, 0]
    monitor.close()
    assert monitor.kept_rows()["prediction"].to_list() == [18, -2]
    assert monitor.counts()["corrected"] == 2


def test_corrections_are_opt_in_and_a_broken_one_leaves_the_answer(watching):
    assert watching(suite_of(CLAMP)).wrap(lambda row: 99)({"x": 1}) == 99
    fallback = column("x").between(0, 1).correct_with(-1)
    monitor = watching(suite_of(CLAMP), correct=[fallback])
    predict = monitor.wrap(lambda row: 5)
    assert [predict({"x": 0.5}), predict({"x": 2}), predict({"z": 2})] == [5, -1, 5]
    monitor.flush()
    assert "left uncorrected" in monitor.alerts()[0].message
    with pytest.raises(mlci.MlciError, match="cannot correct in line"):
        watching(suite_of(CLAMP), correct=[mlci.flicker(within=2)])
