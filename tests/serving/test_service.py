"""The example service, as a real server with two workers."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from examples import income
from examples.serving.running import call, connection, release, service
from mlci.serving.state import read_state


def test_two_workers_share_windows_labels_and_alerts(tmp_path):
    release(tmp_path)
    rows = income.people(800, 100_000).with_columns(pl.col("hours") + 8)
    rows[5, "age"] = 150

    def ask(part):
        for row in part.drop("high_income").iter_rows(named=True):
            with connection(port) as line:  # a new one each time, so that both workers get some
                assert 0 <= json.loads(call(line, "/predict", row))["score"] <= 1

    with service(tmp_path) as port, ThreadPoolExecutor(4) as pool, connection(port) as line:
        list(pool.map(ask, rows.iter_slices(50)))
        call(line, "/labels", rows.select("id", high_income=1 - pl.col("high_income")).to_dicts())
        deadline = time.monotonic() + 60
        while b'mlci_labelled_total{suite="suite"} 800' not in call(line, "/metrics"):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        alerts = [(alert["kind"], alert["column"]) for alert in json.loads(call(line, "/alerts"))]
    assert alerts.count(("drift", "hours")) == alerts.count(("check", "age")) == 1
    assert {"concept-shift", "performance"} <= {kind for kind, _ in alerts}
    state = read_state(tmp_path / "monitoring")
    assert (state.totals["rows"], state.windows, state.totals["dropped"]) == (800, 4, 0)
    assert "Traceback" not in (tmp_path / "service.log").read_text()
