"""mlci as a program calls it. Each interface prepares a case, and returns the work to time."""

import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import polars as pl

import mlci
from benchmarks.speed.case import Case
from benchmarks.speed.features import FEATURES
from benchmarks.speed.worker import Lap, read

ONE_BY_ONE = BATCH = 50_000


def prepare(case: Case, interface: str, folder: Path) -> Callable[[], Any]:
    feature, served = FEATURES[case.feature], interface in ("monitor", "observe")
    frames = {
        name: read(folder, "polars" if served else interface, name)
        for name in ("table", *feature.others)
    }
    models = {name: mlci.Model(folder / f"{name}.joblib") for name in feature.models}
    for name in models:  # a long run has no warm-up, and must not count scikit-learn's import
        joblib.load(folder / f"{name}.joblib")

    def data(name: str) -> mlci.Data:
        return mlci.Data(frames[name], **feature.roles)

    suite = feature.checks and mlci.Suite(
        data("table"), model=models.get("model"), checks=feature.checks(case, data)
    )
    if served:
        logging.getLogger("mlci").addHandler(logging.NullHandler())  # alerts are expected
        profile = (
            "reference" in frames and mlci.Suite(data("reference"), checks=suite.checks).profile()
        )
        rows = _as_served(frames["table"], case, folder)
        return lambda: _monitor(suite, profile or None, rows, case, interface == "observe")
    if feature.call:
        return lambda: feature.call(frames["table"], suite)

    def run() -> Any:
        report = suite.run(baseline=models.get("baseline"))
        statuses = {result.status for result in report.results}
        expected = (
            statuses - {"passed", "inconclusive"} == {"failed"}
            if case.failing
            else statuses == {"passed"}
        )
        assert expected, f"the verdict is not the one expected:\n{report}"
        return feature.answer(report)

    return run


def _as_served(table: pl.DataFrame, case: Case, folder: Path) -> list:
    """In time order and with the model's outputs: rows, or batches if there are many."""
    feature = FEATURES[case.feature]
    if feature.models:
        model = joblib.load(folder / "model.joblib")
        inputs = table[list(model.feature_names_in_)].to_pandas()
        table = table.with_columns(score=model.predict_proba(inputs)[:, 1])
    if "time" in feature.roles:
        table = table.sort(feature.roles["time"])
    return table.to_dicts() if case.rows <= ONE_BY_ONE else list(table.iter_slices(BATCH))


def _monitor(
    suite: mlci.Suite, profile: mlci.Profile | None, sent: list, case: Case, in_caller: bool
) -> Lap:
    """Until every row is judged and saved, or only until the caller has handed them over."""
    one_by_one = case.rows <= ONE_BY_ONE
    options = {"reference": profile, "window": 1_000 if one_by_one else BATCH}
    with (
        tempfile.TemporaryDirectory() as folder,
        mlci.Monitor(suite, directory=folder, **options) as monitor,
    ):
        observe = monitor.observe if one_by_one else monitor.observe_many
        began = time.perf_counter()
        for item in sent:
            observe(item)
        handed_over = time.perf_counter()
        monitor.flush()
        seconds = (handed_over if in_caller else time.perf_counter()) - began
        counts, alerts = monitor.counts(), monitor.alerts()
    assert counts["processed"] == counts["observed"], counts
    assert not counts["errors"] + counts["malformed"], (counts, alerts)
    assert bool(alerts) == case.failing, f"the alerts are not those expected: {alerts}"
    return Lap(seconds, counts["processed"])
