"""What the monitor finds, and what it does not."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import signal
from streams import ROLES, feed, found, profile_of, reference, suite_of, traffic
from support import public_data

import mlci
from mlci import Data, column, concept_shift, drift, metrics

BOTH = (
    drift("unused.json"),
    concept_shift("unused.json"),
)


def test_a_steady_stream_raises_nothing(watching):
    monitor = watching(suite_of(*BOTH), reference=reference(), window=500)
    assert feed(monitor, traffic(1, 100_000)) == []
    assert monitor.totals()["windows"] == 200


@pytest.mark.parametrize("seed", range(3))
def test_a_small_shift_in_one_of_twenty_features_is_named_within_eight_windows(watching, seed):
    monitor = watching(suite_of(drift(reference(20))), window=500)
    before, after = traffic(seed + 1, 10_000, features=20), traffic(9, 4_000, features=20)
    (alert,) = feed(monitor, before, after.with_columns(pl.col("x7") + 0.3))
    assert (alert.kind, alert.column) == ("drift", "x7")
    assert 20 <= alert.window < 28
    assert alert.message.startswith("x7 rose")
    assert {"ks", "psi", "jensen_shannon", "wasserstein", "bins"} <= alert.details.keys()


def test_an_episode_is_one_alert_and_ends(watching):
    told = []
    monitor = watching(suite_of(drift(reference())), window=500, on_alert=told.append)
    moved = traffic(2, 20_000).with_columns(pl.col("x2") + 0.4)
    first, second = feed(monitor, moved, traffic(3, 5_000), moved.head(3_000))
    assert (first.last_window, second.resolved) == (39, None)
    assert first.first_seen <= first.last_seen <= first.resolved
    assert [(alert.id, bool(alert.resolved)) for alert in told] == [
        (first.id, False),
        (first.id, True),
        (second.id, False),
    ]


def test_moved_inputs_are_drift_and_lower_performance_but_no_concept_shift(watching):
    monitor = watching(suite_of(*BOTH), reference=reference(), window=500)
    alerts = feed(monitor, traffic(4, 40_000, shift=1.5))
    assert found(alerts) == {("drift", "x1"), ("performance", None)}


def test_a_fall_in_performance_is_foreseen_without_labels(watching):
    monitor = watching(suite_of(*BOTH), reference=reference(), window=500)
    alerts = feed(monitor, traffic(4, 3_000, shift=1.5).drop("y"))
    (alert,) = [alert for alert in alerts if alert.kind == "performance"]
    assert "expected to rise" in alert.message


def test_a_changed_relation_is_concept_shift_and_no_drift(watching):
    monitor = watching(suite_of(*BOTH), reference=reference(), window=500)
    alerts = feed(monitor, traffic(5, 2_000), traffic(6, 2_000, flipped=True))
    assert {(alert.kind, alert.window) for alert in alerts} == {
        ("concept-shift", 4),
        ("performance", 4),
    }


def test_outputs_drift_under_their_own_kind_and_may_be_left_out(watching):
    rows = traffic(7, 3_000).drop("y")
    suite = suite_of(drift(reference()))
    alerts = feed(watching(suite), rows.with_columns(prediction=1))
    assert found(alerts) == {("prediction-drift", "prediction")}
    assert feed(watching(suite), rows.drop("prediction")) == []


def test_columns_that_go_together_differently_and_thin_changes(watching):
    def rows(seed, changed):
        random, names = np.random.default_rng(seed), [f"v{i}" for i in range(1_000)]
        a, b = random.normal(size=(2, 20_000))
        shares = np.array([1.6, 0.4] * 500 if changed else [1.0] * 1_000) / 1_000
        b = b if changed else 0.6 * a + 0.8 * b
        return pl.DataFrame({"a": a, "b": b, "c": random.choice(names, 20_000, p=shares)})

    monitor = watching(suite_of(drift(profile_of(rows(0, False))), id="id"), window=500)
    assert feed(monitor, rows(1, False)) == []
    messages = sorted(alert.message for alert in feed(monitor, rows(2, True)))
    assert [message[:12] for message in messages] == ["a and b go t", "the mix of c"]


@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_correlated_in_time_raise_nothing(watching, shuffled):
    def rows(seed, count):
        noise = np.random.default_rng(seed).normal(size=(5, count))
        return pl.DataFrame(list(signal.lfilter([1], [1, -0.8], noise)))

    old = (
        rows(0, 20_000).sample(fraction=1, shuffle=shuffled, seed=0)
        if shuffled
        else rows(0, 20_000)
    )
    assert feed(watching(suite_of(drift(Data(old)), id="id"), window=500), rows(1, 75_000)) == []


def served(seed, rows, accuracy):
    right = np.random.default_rng(seed).random(rows) < accuracy
    return pl.DataFrame({"y": right * 1, "prediction": np.ones(rows, int), "x": right * 1.0})


@pytest.mark.parametrize("check", [metrics.accuracy() >= 0.85, column("x").mean().between(0.85, 1)])
def test_a_threshold_alerts_on_evidence_and_not_on_an_unlucky_window(watching, check):
    monitor, rows = watching(suite_of(check), window=500), served(0, 50_000, 0.855)
    assert (rows["y"].to_numpy().reshape(-1, 500).mean(axis=1) < 0.85).sum() > 20
    assert feed(monitor, rows) == []
    (alert,) = feed(monitor, served(1, 15_000, 0.83))
    assert (alert.kind, alert.check) == ("check", check.name)
    assert feed(monitor, served(2, 10_000, 0.9))[0].resolved


def test_a_rare_violation_gathers_evidence_over_small_windows(watching):
    check = column("x").between(1, 1).violation_rate() <= 0.001
    assert feed(watching(suite_of(check), window=100), served(0, 20_000, 0.9993)) == []
    assert len(feed(watching(suite_of(check), window=100), served(0, 20_000, 0.995))) >= 1


def test_performance_is_watched_within_a_window(watching):
    profile = profile_of(served(0, 20_000, 0.9).drop("x"), **ROLES | {"id": None})
    monitor = watching(suite_of(mlci.row_count() > 0), reference=profile, window=100_000)
    assert feed(monitor, served(1, 5_010, 0.9)) == []
    assert found(feed(monitor, served(2, 300, 0.7))) == {("performance", None)}


@pytest.mark.parametrize("rows", [10_000, 17_424])
def test_elec2(watching, rows):
    data = pl.read_csv(public_data("elec2") / "elec2.csv.gz").drop("date")
    old = Data(data.head(rows))
    suite = suite_of(drift(old), concept_shift(old), label="class")
    alerts = feed(watching(suite, window=500), data.slice(rows))
    woke = (17_424 - rows) // 500
    for name in ("vicprice", "vicdemand", "transfer"):
        assert (
            woke
            <= min(a.window for a in alerts if (a.kind, a.column) == ("drift", name))
            <= woke + 1
        )
    assert "concept-shift" in {alert.kind for alert in alerts}


def test_a_log_is_replayed_in_time_order_with_the_suites_model():
    start = datetime(2024, 1, 1, tzinfo=UTC)
    rows = pl.concat([traffic(1, 14_400), traffic(2, 14_400, shift=1), traffic(3, 14_400)])
    times = pl.datetime_range(start, start + timedelta(days=30), "1m", closed="left", eager=True)
    log = Data(rows.drop("prediction", "y").with_columns(t=times).reverse(), time="t")
    old = Data(traffic(0, 10_000).drop("prediction", "y"), id="id")
    suite = mlci.Suite(old, model=mlci.Model(lambda b: (b["x1"] > 0) * 1), checks=[drift(old)])
    for window in (timedelta(days=1), 1_440):
        alerts = mlci.replay(suite, log, window=window)
        assert found(alerts) == {("drift", "x1"), ("prediction-drift", "prediction")}
        days = {(a.first_seen.day, a.last_seen.day, a.resolved.day) for a in alerts}
        assert days == {(11, 20, 23)}


def test_a_root_of_a_mean_is_judged_on_small_windows():
    rows = pl.DataFrame({"y": 0.0, "prediction": np.random.default_rng(0).normal(size=300) ** 3})
    suite = suite_of(metrics.rmse().between(0.01, 50), label="y", prediction="prediction")
    assert mlci.replay(suite, mlci.Data(rows), window=10) == []
