"""A table that is judged in parts, with everything spilled, gives what it gives in memory."""

import os
import signal
import subprocess
import sys

import large
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import ks_2samp
from sklearn.metrics import average_precision_score, roc_auc_score
from support import measured, result

import mlci
from mlci import column, fairness, metrics
from mlci.data.splitting import in_parts
from mlci.models import calling
from mlci.testsets.imprint import Rows

TABLE = large.make_table(3_000)


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    large.shrink_memory(monkeypatch, rows=700)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return large.write(TABLE, tmp_path_factory.mktemp("files"))


def test_results_messages_and_failing_rows(files, monkeypatch):
    monkeypatch.setattr("mlci.diagnosis.MOST_ROWS", 2_000)
    found, expected = large.run(files), large.run(TABLE)
    large.assert_same(found, expected)
    for one in expected.results:
        if one.violations or "values_per" in one.name:
            assert_frame_equal(found.failing_rows(one.name), expected.failing_rows(one.name))


def test_values_against_other_libraries(files):
    rows = TABLE.to_pandas()
    labelled = rows.dropna(subset="y")
    roles = {"label": "y", "score": "signal"}
    for measure, expected in [
        (metrics.auc(), roc_auc_score(labelled["y"], labelled["signal"])),
        (metrics.average_precision(), average_precision_score(labelled["y"], labelled["signal"])),
        (column("rising").quantile(0.37), rows["rising"].quantile(0.37)),
        (column("id").distinct(), rows["id"].nunique()),
        (column("time").values_per("user"), rows.groupby("user")["time"].nunique().max()),
    ]:
        assert measured(files, measure, **roles).value == pytest.approx(expected, rel=1e-12)
    repeats = rows["id"].dropna().duplicated(keep=False).sum()
    assert result(files, column("id").unique()).violations == repeats


def test_keys_that_are_few_at_first_and_many_later(tmp_path):
    values = np.concatenate([np.zeros(1_000), np.arange(1_000)])
    files = large.write(pl.DataFrame({"x": values}), tmp_path)
    assert measured(files, column("x").distinct()).value == 1_000
    assert measured(files, column("x").quantile(0.75)).value == np.quantile(values, 0.75)


def test_files_whose_types_differ(tmp_path):
    pl.DataFrame({"x": np.arange(800, dtype=np.int32)}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"x": [np.nan, *np.arange(799.0, 1_600)]}).write_parquet(tmp_path / "b.parquet")
    found = result(tmp_path / "*.parquet", column("x").unique())
    assert (found.violations, found.missing) == (2, 1)


def test_a_scope_without_rows(files):
    nowhere = pl.col("time") < 0
    chosen = [
        column("id").unique().where(nowhere),
        metrics.average_precision().where(nowhere) >= 0,
        column("rising").quantile(0.5).where(nowhere).gap("group") >= 0,
        mlci.flicker(within=3).where(nowhere),
    ]
    large.assert_same(large.run(files, chosen), large.run(TABLE, chosen))


def test_a_model_sees_each_row_once_with_the_types_of_the_whole_table(tmp_path):
    sizes = pd.Categorical(["small"] * 1_999 + ["large"], ["small", "medium", "large"])
    rows = pd.DataFrame({"size": sizes, "count": pd.array([1] * 1_999 + [None], dtype="Int64")})
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=300)
    seen = []

    def model(batch):
        seen.append((len(batch), [*batch["size"].cat.categories], batch["count"].dtype))
        return batch["size"].cat.codes

    assert measured(tmp_path / "rows.parquet", column("prediction").max(), model=model).value == 2
    assert sum(rows for rows, *_ in seen) == 2_000
    assert all(n <= 700 and types == [[*sizes.categories], float] for n, *types in seen)


def test_a_missing_output_is_named_by_its_place_in_the_whole_table(files):
    def model(batch):
        return {"score": batch["signal"].where(batch["signal"] != TABLE["signal"][2_500])}

    found = measured(files, metrics.auc(), model=model, label="y")
    assert "score is missing on 1 of 3,000 rows, first at position 2500" in found.message


def test_an_unchanged_model_is_skipped(files):
    both = {"model": large.model, "baseline": lambda batch: large.model(batch)}
    assert result(files, metrics.auc().change() > 0, label="y", **both).status == "skipped"


def test_a_disk_that_cannot_take_the_spill(files, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    found = result(files, column("id").unique())
    assert found.status == "error"
    assert "set TMPDIR to another disk" in found.message


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="it lists a process's open files")  # noqa: PTH112
def test_a_kill_leaves_no_file(files, tmp_path):
    script = f"""
import glob, os, signal, mlci, mlci.parts.frames, mlci.parts.pool
mlci.parts.frames.PART_ROWS, mlci.parts.pool.UNSPILLED_BYTES = 700, 0
def model(batch):
    if any("{tmp_path}" in os.path.realpath(fd) for fd in glob.glob("/proc/self/fd/*")):
        os.kill(os.getpid(), signal.SIGKILL)
    return batch["signal"]
checks = [mlci.column("prediction").mean() > 0]
mlci.Suite(mlci.Data("{files}"), model=mlci.Model(model), checks=checks).run()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert done.returncode == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("time", [None, "time", "sorted"])
def test_drift_and_its_profile(tmp_path, monkeypatch, time):
    monkeypatch.setattr("mlci.checks.shift.rows.SAMPLE", 500)
    monkeypatch.setattr("mlci.checks.shift.rows._PARTS_HELD", 0)
    monkeypatch.setattr("mlci.parts.columns._SAMPLED", 10)
    before = TABLE.with_columns(
        sorted=pl.int_range(pl.len()),
        note=pl.col("signal").cast(pl.String),
        wild=pl.when(pl.col("signal") > 0.99).then(np.inf).otherwise(pl.col("signal").round(1)),
        gone=pl.col("signal"),
        retyped=pl.col("signal"),
    )
    after = before.drop("gone").with_columns(
        pl.col("signal") ** 2,
        pl.col("wild") * 2,
        pl.col("note") + "!!",
        pl.col("group").replace("a", "new"),
        pl.col("retyped").cast(pl.String),
    )

    def judged(old, new):
        roles = {"id": "id", "label": "y", "time": time}
        model, reference = mlci.Model(large.model), mlci.Data(old, **roles)
        suite = mlci.Suite(mlci.Data(new, **roles), model=model, checks=[mlci.drift(reference)])
        return suite.run().results[0], suite.profile()

    expected = judged(before, after)
    assert {"signal", "wild", "note", "group", "gone", "retyped"} < {
        *expected[0].details["drifted"]
    }
    assert (
        judged(large.write(before, tmp_path / "a"), large.write(after, tmp_path / "b")) == expected
    )


def test_a_csv_file_too_large_for_memory(tmp_path, monkeypatch):
    TABLE.write_csv(tmp_path / "rows.csv")
    chosen = large.checks()[1::3]
    expected = large.run(tmp_path / "rows.csv", chosen)
    monkeypatch.setattr("mlci.data.store.MOST_BYTES_IN_MEMORY", 0)
    large.assert_same(large.run(tmp_path / "rows.csv", chosen), expected)


def test_a_query_too_large_for_memory(files, monkeypatch):
    runs = []
    query = pl.scan_parquet(files).map_batches(lambda rows: runs.append(len(rows)) or rows)
    monkeypatch.setattr("mlci.data.store.MOST_BYTES_IN_MEMORY", 0)
    chosen = large.checks()[2::5]
    large.assert_same(large.run(query, chosen), large.run(TABLE, chosen))
    assert sum(runs) == len(TABLE)
    assert not mlci.Data(query).read().in_memory


def test_importances_on_a_sample(files):
    def importances(source):
        model, checks = mlci.Model(large.model), [metrics.accuracy() >= 0]
        suite = mlci.Suite(mlci.Data(source, **large.ROLES), model=model, checks=checks)
        return suite.importances(sample=200)

    assert_frame_equal(importances(files), importances(TABLE))


def test_rows_shared_with_a_large_table(files, tmp_path):
    ours = pl.concat([TABLE.tail(40), large.make_table(900, seed=1)])
    for check in (mlci.no_shared_ids, mlci.no_shared_rows):
        found, expected = (result(ours, check(mlci.Data(s)), id="id") for s in (files, TABLE))
        assert (found.violations, found.missing) == (expected.violations, expected.missing)
        assert found.violations >= 35
        both = result(large.write(ours, tmp_path), check(mlci.Data(files)), id="id")
        assert (both.message, both.missing) == (found.message, found.missing)


def test_too_many_groups_are_refused_at_the_first_part(tmp_path, monkeypatch):
    monkeypatch.setattr("mlci.parts.frames.PART_ROWS", 11_000)
    pl.DataFrame({"x": range(22_000)}).write_parquet(tmp_path / "rows.parquet")
    found = measured(tmp_path / "rows.parquet", column("x").mean().gap("x"))
    assert "x makes at least 11,000 groups" in found.message


def test_a_column_without_values_by_group(tmp_path):
    rows = TABLE.with_columns(nothing=pl.lit(None, pl.Float64))
    check = column("nothing").quantile(0.5).gap("time") <= 1
    assert result(large.write(rows, tmp_path), check) == result(rows, check)


def test_a_model_is_loaded_once_for_all_parts(files, monkeypatch):
    loaded, load = [], calling.load
    monkeypatch.setattr(calling, "load", lambda *given: loaded.append(1) or load(*given))
    assert measured(files, column("score").mean(), model=large.model).rows == len(TABLE)
    assert len(loaded) == 1


def test_duplicate_rows_in_different_parts(tmp_path):
    assert result(large.write(TABLE, tmp_path), mlci.no_duplicate_rows()).status == "passed"
    first, last = (
        TABLE.head(1).with_columns(signal=zero, y=pl.lit(None, pl.Int64)) for zero in (0.0, -0.0)
    )
    rows = pl.concat([first, TABLE, last])
    assert result(large.write(rows, tmp_path), mlci.no_duplicate_rows()).violations == 2


@pytest.mark.parametrize("apart", [0, 0.3, 2])
def test_the_distance_between_groups_scores(tmp_path, apart):
    """Further apart, a group has no scores in some partitions, and then in none of another's."""
    rows = TABLE.drop_nulls("group").with_columns(
        pl.when(pl.col("signal") < 0.9).then(pl.col("signal") + apart * (pl.col("group") == "a"))
    )
    rows = rows.with_columns(pl.col("signal").fill_null(np.inf))
    each = [own["signal"] for own in rows.partition_by("group")]
    widest = max(ks_2samp(a, b, method="asymp").statistic for a in each for b in each)
    found, expected = (
        measured(source, fairness.independence("group"), score="signal")
        for source in (large.write(rows, tmp_path), rows)
    )
    assert found.value == pytest.approx(widest, abs=1e-12)
    assert (found.message, found.interval) == (expected.message, expected.interval)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_one_entitys_times_do_not_change_anothers_result(tmp_path, dtype):
    rows = pl.DataFrame(
        {
            "user": np.append(np.arange(1_500) // 3, -1),
            "time": pl.Series(
                [0.1, 0.2, 0.4002] * 250 + [0.1, 0.2, 0.4] * 250 + [1e13], dtype=dtype
            ),
            "level": [0, 3, 0] * 500 + [0],
        }
    )
    flicker = mlci.flicker(within=0.3, column="level")
    jump = mlci.max_jump(3, per=0.1, column="level")
    for source in (rows, large.write(rows, tmp_path)):
        assert result(source, flicker, entity="user", time="time").violations == 250
        assert result(source, jump, entity="user", time="time").violations == 0


@pytest.mark.parametrize(
    ("flaw", "told"),
    [
        (pl.col("id"), "accuracy is 1,"),
        (pl.col("id").cast(pl.String), "accuracy is 1,"),
        (pl.col("id") + 5, "no prediction for 5 rows, no row for 5 predictions (id 0, 1, 2, 3000,"),
        (pl.col("id").clip(9), "in the file, id is missing or repeated on 10 rows"),
    ],
)
def test_a_file_of_predictions(tmp_path, flaw, told):
    rows = pl.DataFrame({"id": range(3_000), "y": TABLE["signal"] > 0.5})
    predicted = rows.sample(fraction=1, shuffle=True, seed=0).select(flaw, prediction="y")
    predicted.write_parquet(file := tmp_path / "predictions.parquet")
    for source in (rows, large.write(rows, tmp_path / "rows")):
        found = measured(source, metrics.accuracy(), model=str(file), id="id", label="y")
        assert told in found.message


def test_a_test_sets_rows_are_found_in_parts(tmp_path):
    """Text is a number in some parts alone, and other parts have no text at all."""
    at = pl.int_range(pl.len())
    rows = TABLE.with_columns(
        code=pl.when(at < 2_500).then(at.cast(pl.String)).otherwise(pl.lit("none such")),
        note=pl.when(at > 1_500).then(pl.format("Note {}", at)),
        number=pl.when(at > 900).then((at / 4).cast(pl.String)),
    )
    rows = pl.concat([rows, rows.tail(100)])

    def read(source):
        return Rows(in_parts(mlci.Data(source, id="id", label="y").read()))

    found, expected = read(large.write(rows, tmp_path)), read(rows)
    imprint = read(rows.gather_every(3)).imprint.stored()
    assert {"code", "note", "number"} < {*imprint.key}
    assert found.imprint == expected.imprint
    assert found.overlap(imprint) == expected.overlap(imprint)
    assert found.overlap(imprint).of_table == pytest.approx(1 / 3, abs=0.01)
    assert (found.among(imprint) == expected.among(imprint)).all()
    assert found.overlap(read(rows.with_columns(signal=1 - pl.col("signal"))[:999]).imprint) is None
