"""Nothing raises into serving, and nothing is lost in silence."""

import asyncio
import errno
import logging
import shutil
import sys
import textwrap
import threading
import time
import uuid
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from streams import feed, found, reference, suite_of, traffic

import mlci
from mlci import column, drift, metrics
from mlci.serving.folder import Folder

PLAIN = (column("x0").between(-9, 9),)
SCORED = (metrics.accuracy() >= 0.5,)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_rows_are_counted_once_and_the_last_ones_are_held(watching):
    monitor = watching(suite_of(*PLAIN), window=100)
    feed(monitor, traffic(1, 301))
    monitor.flush()
    assert [monitor.counts()[name] for name in ("observed", "processed", "dropped")] == [
        301,
        301,
        0,
    ]
    assert (monitor.totals()["rows"], monitor.totals()["windows"]) == (301, 3)
    monitor.close()
    monitor.observe({"x0": 1})
    assert (monitor.totals()["windows"], monitor.counts()["dropped"]) == (4, 1)


@pytest.mark.parametrize("contain", ["to_pandas", "to_arrow", "to_dicts", "to_dict", "clone"])
@pytest.mark.parametrize("count", [3, 300])
def test_any_table_can_be_observed(watching, contain, count):
    monitor, rows = watching(suite_of(column("x0").mean() <= 9), window=count), traffic(1, count)
    assert feed(monitor, getattr(rows, contain)()) == []
    assert monitor.results()[0].value == pytest.approx(rows["x0"].mean())


@pytest.mark.parametrize("contain", ["to_pandas", "to_arrow", "clone"])
@pytest.mark.parametrize("count", [1, 2, 40])
def test_a_batch_of_any_size_keeps_its_types(watching, contain, count):
    checks = [column(name).between(0, 0.1) for name in ("collect", "score")]
    monitor = watching(suite_of(*checks, column("lazy").not_missing()), window=3 * count)
    rows = pl.DataFrame({"collect": np.full(count, 0.1, "f4"), "lazy": np.full(count, 2**63, "u8")})
    predict = monitor.wrap(lambda batch: pd.DataFrame({"score": np.full(count, 0.1, "f4")}))
    for batch in (rows, rows, rows.with_columns(text=pl.lit("a"))):
        predict(getattr(batch, contain)())
    assert feed(monitor) == []
    assert [result.rows for result in monitor.results()] == [3 * count] * 3


def test_small_tables_that_cannot_be_joined_are_each_judged_in_their_order(watching):
    monitor = watching(suite_of(column("x").between(0, 0)))
    for start in range(1, 200, 50):
        kinds = pd.Categorical(map(str, range(start, start + 50)))
        monitor.observe_many(pd.DataFrame({"x": range(start, start + 50), "kind": kinds}))
    for x in (201, 202, 202.5, 203):
        monitor.observe_many(pl.DataFrame({"kind": str(x), "x": x}))
    monitor.close()
    kept = monitor.kept_rows()
    assert kept["x"].to_list() == [*range(1, 203), 202.5, 203]
    assert kept["kind"].cast(float).equals(kept["x"])


def test_the_caller_may_reuse_its_row_and_its_table(watching):
    monitor, row = watching(suite_of(column("x").max() <= 9), window=3), {"x": 1}
    table = pd.DataFrame({"x": [2, 3]})
    monitor.observe(row)
    monitor.observe_many(table)
    row["x"] = table.loc[0, "x"] = 99
    assert feed(monitor) == []


@pytest.mark.parametrize(
    "bad",
    [
        None,
        "text",
        [1, 2],
        pd.DataFrame({"x0": [1], "x1": [2]}),
        {},
        {"x0": "many"},
        {"x0": object()},
        {"x0": [1, "a"]},
        {"x0": 10**30},
        {"x0": b"\xff"},
        {"x0": datetime(2024, 1, 1)},
        {"x0": 1.0, "note": "\ud800"},
    ],
)
@pytest.mark.parametrize("alone", [False, True])
def test_a_malformed_row_is_a_finding_and_the_others_are_still_judged(watching, bad, alone):
    monitor = watching(suite_of(*PLAIN), window=10)
    for row in [{"x0": 1.0}, {"x0": 50}, bad, {"x0": np.float32(2)}]:
        monitor.observe(row)
        monitor.flush() if alone else None
    monitor.close()
    assert {alert.check for alert in monitor.alerts()} == {"malformed rows", "x0.between"}
    assert (monitor.counts()["processed"], monitor.totals()["malformed"]) == (4, 1)
    assert monitor.totals()["violations"] == {"x0.between": 1}


def test_a_row_without_its_prediction_does_not_blind_the_window(watching):
    monitor = watching(suite_of(*SCORED), window=3)
    (alert,) = feed(monitor, [{"y": 1, "prediction": 1}, {"y": 1}, {"y": 0, "prediction": 1}])
    assert "prediction or score is missing" in alert.message
    assert monitor.results()[0].value == 0.5


def test_rows_with_a_score_alone_are_judged_among_rows_with_predictions(watching):
    monitor = watching(suite_of(*SCORED), window=4)
    rows = [{"y": 1, "prediction": 0, "score": 0.9}, *({"y": 1, "score": s} for s in (0, 0.6, 1))]
    assert feed(monitor, rows) == []
    assert (monitor.results()[0].value, monitor.results()[0].rows) == (0.5, 4)


def test_a_broken_assertion_is_a_finding_of_its_own(watching):
    @mlci.assertion
    def broken(inputs, outputs):
        raise RuntimeError("no luck")

    alerts = feed(watching(suite_of(broken, column("x0").between(0, 0)), window=10), traffic(1, 50))
    assert [alert.check for alert in alerts] == ["x0.between", "broken"]
    assert "no luck" in alerts[1].message


def test_overflow_is_dropped_and_counted(watching):
    monitor = watching(suite_of(*PLAIN), queue_size=100)
    with monitor._worker._busy:
        for _ in range(250):
            monitor.observe({"x0": 1})
        monitor.observe_many(traffic(1, 50))
    monitor.flush()
    assert [monitor.counts()[name] for name in ("observed", "processed", "dropped")] == [
        300,
        100,
        200,
    ]
    assert monitor.totals()["dropped"] == 200


def test_a_full_disk_stops_neither_serving_nor_alerts(watching, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monitor = watching(suite_of(*PLAIN), "folder", window=100)
    feed(monitor, traffic(1, 150))
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", full)
        assert len(feed(monitor, traffic(2, 100).with_columns(x0=10.0))) == 1
    assert "No space left" in caplog.text
    assert monitor.counts()["errors"] >= 1
    monitor.flush()
    assert watching(suite_of(*PLAIN), "folder").totals()["rows"] == 250


def test_a_folder_that_was_removed_is_made_again(watching):
    monitor = watching(suite_of(*PLAIN), "folder")
    feed(monitor, traffic(1, 10))
    shutil.rmtree(monitor.directory)
    monitor.flush()
    assert watching(suite_of(*PLAIN), "folder").totals()["rows"] == 10


def test_a_window_closes_by_time(watching):
    monitor = watching(suite_of(*PLAIN), window=timedelta(milliseconds=100))
    monitor.observe({"x0": 1})
    eventually(lambda: monitor.totals()["windows"] == 1)


def test_wrapped_functions_are_observed_and_their_errors_are_their_own(watching):
    monitor = watching(suite_of(column("prediction").mean() >= 0, column("x").max() <= 9), window=5)

    async def later(batch):
        return {"prediction": batch["x"] * 2}

    batch = pd.DataFrame({"x": [1, 2]})
    assert monitor.wrap(lambda b: b.pop("x").to_numpy())(batch.copy()).tolist() == [1, 2]
    assert asyncio.run(monitor.wrap(later)(batch))["prediction"].tolist() == [2, 4]
    assert monitor.wrap(lambda row: 6)({"x": 3}) == 6
    with pytest.raises(ZeroDivisionError):
        monitor.wrap(lambda b: 1 / 0)(batch)
    assert feed(monitor) == []
    assert [result.value for result in monitor.results()] == [3, 3]


def test_a_method_and_a_function_that_returns_a_coroutine_can_be_wrapped(watching):
    monitor = watching(suite_of(column("prediction").mean() >= 0), window=2)

    class Service:
        @monitor.wrap
        def predict(self, row):
            return row["x"]

    assert Service().predict({"x": 1}) == 1
    assert asyncio.run(monitor.wrap(lambda row: asyncio.sleep(0, row["x"]))({"x": 5})) == 5
    assert (feed(monitor), monitor.results()[0].value) == ([], 3)


def test_late_labels_join_by_id_from_calls_and_files_after_a_restart(watching, tmp_path):
    rows = traffic(1, 30_000)
    first = watching(suite_of(*SCORED), "folder", window=30_000)
    first.label(0, rows["y"][0])  # before its row
    feed(first, rows.drop("y"))
    first.close()
    rows.slice(100).select("id", "y").reverse().write_csv(tmp_path / "labels.csv")
    second = watching(suite_of(*SCORED), "folder", window=30_000)
    second.label_many(tmp_path / "labels.csv")
    for id, label in rows[1:100].select("id", "y").rows():
        second.label(str(id), bool(label))
    second.label("unknown", 1)
    second.close()
    assert second.alerts() == []
    assert second.results()[0].value == (rows["y"] == rows["prediction"])[1:].mean()
    assert (second.totals()["labelled"], second.totals()["unmatched"]) == (30_000, 1)


@pytest.mark.parametrize("id", [uuid.uuid4(), b"\xff", 7.0, "7"], ids=lambda id: type(id).__name__)
def test_any_kind_of_id_joins(watching, id):
    monitor = watching(suite_of(*SCORED, mlci.has_columns("y")), window=1)
    monitor.observe({"id": id, "prediction": 1, "tags": ["a"]})
    monitor.flush()
    monitor.label(id, 1)
    assert feed(monitor) == []
    assert monitor.totals()["labelled"] == 1


def test_labels_that_cannot_be_used_are_findings(watching):
    monitor = watching(suite_of(*SCORED))
    monitor.label_many("nowhere.csv")
    assert "no file nowhere.csv" in feed(monitor)[0].message


def test_labels_that_never_come_fill_neither_memory_nor_the_disk(watching):
    monitor = watching(suite_of(*SCORED), max_bytes=500_000)
    feed(monitor, *(traffic(i, 20_000, start=20_000 * i).drop("y") for i in range(8)))
    assert sum(file.stat().st_size for file in monitor.directory.rglob("*")) < 500_000
    assert monitor.totals()["expired"] > 100_000
    monitor.label(159_000, 1)
    monitor.label(0, 1)
    monitor.flush()
    assert monitor.totals()["labelled"] == 1


def test_restarts_and_shared_folders_gather_the_evidence_of_one_monitor(watching):
    suite, rows = suite_of(drift(reference())), traffic(1, 6_000).with_columns(pl.col("x2") + 0.27)
    (whole,) = feed(watching(suite, window=500), rows)
    assert whole.window >= 2
    pair = [watching(suite, "shared", window=500) for _ in range(2)]
    for at, part in enumerate(rows.iter_slices(300)):
        feed(pair[at % 2], part)
        restarted = feed(watching(suite, "restarted", window=500), part)
    for (alert,) in (restarted, pair[0].alerts(), pair[1].alerts()):
        assert (alert.window, alert.message) == (whole.window, whole.message)


def test_another_reference_starts_the_evidence_afresh(watching):
    moved = traffic(1, 2_000, shift=1)
    feed(watching(suite_of(drift(reference())), "folder"), moved)
    alerts = feed(watching(suite_of(drift(mlci.Data(moved))), "folder"), moved)
    assert ("drift", "x1") in found(alerts)
    assert all(alert.resolved for alert in alerts)


def test_threads_lose_no_row(watching):
    monitor = watching(suite_of(*PLAIN))

    def serve():
        for i in range(5_000):
            monitor.observe({"x0": 1.0}) if i % 500 else monitor.flush()

    threads = [threading.Thread(target=serve) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    monitor.flush()
    assert monitor.counts()["observed"] == monitor.totals()["rows"] == 19_960


@pytest.mark.skipif(sys.platform == "win32", reason="it has no fork")
def test_forked_workers_are_judged_and_a_kill_loses_only_unflushed_rows(project):
    script = """
        import os, signal, mlci
        suite = mlci.Suite(mlci.Data("unread.csv"), checks=[mlci.column("x").between(0, 1)])
        monitor = mlci.Monitor(suite, directory="monitoring", window=10)
        for _ in range(5):
            monitor.observe({"x": 0})
        monitor.flush()
        monitor.observe({"x": 0})
        for x in (1, 2):
            if not os.fork():
                signal.alarm(60)
                for _ in range(20):
                    monitor.observe({"x": x})
                monitor.flush()
                print(monitor.counts()["processed"], len(monitor.alerts()), flush=True)
                os._exit(0)
            os.wait()
        monitor.flush()
        monitor.observe({"x": 0})
        os.kill(os.getpid(), signal.SIGKILL)
    """
    done = project.call(sys.executable, "-c", textwrap.dedent(script))
    assert done.stdout.split() == ["20", "0", "20", "1"], done.stderr
    with mlci.Monitor(suite_of(*PLAIN), directory=project.path / "monitoring") as monitor:
        assert monitor.totals()["rows"] in (46, 47)


def test_what_cannot_be_loaded_raises_at_once(watching, tmp_path):
    (tmp_path / "file").touch()
    for cause, suite, options in [
        ("no profile", suite_of(drift("nowhere.json")), {}),
        ("200 labels", suite_of(mlci.concept_shift(mlci.Data(traffic(0, 10)))), {}),
        ("cannot keep a monitor", suite_of(*PLAIN), {"directory": "file"}),
        ("whole number", suite_of(*PLAIN), {"window": 0}),
        ("http", suite_of(*PLAIN), {"webhook": "file:///alerts"}),
    ]:
        with pytest.raises(mlci.MlciError, match=cause):
            watching(suite, **options)


def test_alerts_are_logged_and_a_broken_callback_is_counted(watching, caplog):
    monitor = watching(suite_of(*PLAIN), on_alert=lambda alert: 1 / 0)
    with caplog.at_level(logging.WARNING, "mlci"):
        feed(monitor, [{"x0": 10}])
    assert "x0 must be between" in caplog.records[0].message
    assert monitor.counts()["undelivered"] == 1
