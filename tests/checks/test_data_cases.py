"""Inputs on which data validators have been known to be silently wrong."""

import json
import math
import tracemalloc
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import measured, result

import mlci
from mlci import column, metrics

TOKYO = timezone(timedelta(hours=9))


def test_only_a_rules_own_columns_excuse_a_row(contain):
    table = contain({"start": [9, None], "end": [4, 1], "memo": [None, "x"]})
    found = result(table, mlci.rule(pl.col("start") <= pl.col("end")))
    assert (found.status, found.rows, found.violations, found.missing) == ("failed", 2, 1, 1)


def test_nan_is_missing_under_every_bound(contain):
    table = contain({"kg": [2.5, math.nan]})
    kg = column("kg")
    for check in (kg.between(0, None), kg.between(None, 9), mlci.rule(pl.col("kg") < 9)):
        found = result(table, check)
        assert (found.status, found.violations, found.missing) == ("passed", 0, 1)
    assert result(table, kg.not_missing()).status == "failed"


def test_nullable_integers():
    table = pd.DataFrame({"n": pd.array([4, pd.NA, 90], dtype="Int64")}, index=[7, 3, 5])
    report = mlci.Suite(mlci.Data(table), checks=[column("n").between(None, 50)]).run()
    assert report.results[0].missing == 1
    assert report.failing_rows("n.between").to_dicts() == [{"position": 2, "n": 90}]


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float64])
def test_a_column_with_no_values(contain, dtype):
    table = contain({"zip": pl.Series([None] * 6, dtype=dtype), "n": range(6)})
    presence = result(table, column("zip").presence() >= 0.9)
    assert (presence.status, presence.value) == ("failed", 0)
    codes = column("zip")
    for check in (
        codes.between(0, 9),
        codes.one_of(["a"]),
        codes.one_of([1]),
        codes.matches("a"),
        codes.has_type(int),
        codes.unique(),
        codes.mean() > 0,
        codes.std() > 0,
        codes.max() < 1,
        codes.quantile(0.5) < 1,
        codes.distinct() < 1,
    ):
        assert result(table, check).status == "inconclusive", check


def test_a_table_with_no_rows_blocks(contain):
    data = mlci.Data(contain(pl.DataFrame(schema={"a": pl.Int64, "y": pl.Int64})), label="y")
    checks = [
        column("a").between(0, 1),
        column("a").unique(),
        column("a").distinct() <= 5,
        mlci.row_count() <= 5,
        mlci.has_columns("a"),
        metrics.accuracy() >= 0,
    ]
    report = mlci.Suite(data, model=mlci.Model(len), checks=checks).run()
    assert {found.status for found in report.results} == {"inconclusive"}
    assert not report.passed


def test_an_unknown_column_spoils_only_its_own_check(contain):
    checks = [column("age").between(0, 9), column("agee").max() < 9, column("town").unique()]
    data = mlci.Data(contain({"age": [1, 2], "town": ["a", "a"]}))
    results = mlci.Suite(data, checks=checks).run().results
    assert [found.status for found in results] == ["passed", "error", "failed"]
    assert "the columns are 'age', 'town'" in results[1].message


def test_a_rule_that_fails_while_running_spoils_only_itself():
    checks = [mlci.rule(pl.col("t").cast(pl.Int64) > 0), column("t").unique()]
    results = mlci.Suite(mlci.Data(pl.DataFrame({"t": ["1", "x"]})), checks=checks).run().results
    assert [found.status for found in results] == ["error", "passed"]


def test_a_suite_needs_checks():
    with pytest.raises(mlci.MlciError, match="at least one check"):
        mlci.Suite(mlci.Data("never-read.csv"), checks=[])


def test_a_range_fails_in_every_container(contain):
    found = result(contain({"age": [30, 400]}), column("age").between(0, 120))
    assert (found.status, found.violations) == ("failed", 1)


def test_infinities_fire_and_the_json_is_strict(contain):
    data = mlci.Data(contain({"p": [0.5, math.inf, -math.inf, math.nan]}))
    checks = [column("p").between(0, 1), column("p").max() <= 1, column("p").mean() <= 1]
    report = mlci.Suite(data, checks=checks).run()
    assert (report.results[0].violations, report.results[0].missing) == (2, 1)
    assert [found.status for found in report.results] == ["failed", "failed", "inconclusive"]
    assert json.loads(report.to_json(), parse_constant=pytest.fail)["passed"] is False


@pytest.fixture(params=["csv", "pandas", "polars"])
def one_instant(request, tmp_path):
    texts = ["2024-03-01T09:00+09:00", "2024-03-01 01:00:00+01:00"]
    if request.param == "csv":
        (tmp_path / "t.csv").write_text("\n".join(["at", *texts]))
        return tmp_path / "t.csv"
    columns = {"at": [datetime.fromisoformat(text) for text in texts]}
    return pd.DataFrame(columns) if request.param == "pandas" else pl.DataFrame(columns)


def test_two_zones_are_one_instant(one_instant):
    assert measured(one_instant, column("at").distinct()).value == 1
    for midnight in (datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 3, 1, 9, tzinfo=TOKYO)):
        assert result(one_instant, column("at").between(midnight, midnight)).status == "passed"
        assert result(one_instant, column("at").max() <= midnight).status == "passed"


def test_a_time_with_no_zone_cannot_be_compared_with_one_that_has(one_instant):
    naive = datetime(2024, 3, 1)
    at = column("at")
    for check in (at.between(naive, None), at.min() >= naive, mlci.rule(pl.col("at") >= naive)):
        found = result(one_instant, check)
        assert found.status == "error"
        assert "no time zone" in found.message


def test_a_date_as_a_bound_is_its_whole_day(contain):
    table = contain({"at": [datetime(2024, 1, 1), datetime(2024, 1, 31, 23, 59)]})
    assert result(table, column("at").between("2024-01-01", date(2024, 1, 31))).status == "passed"
    assert result(table, column("at").max() <= date(2024, 1, 31)).status == "passed"
    assert result(table, column("at").between(None, "2024-01-30")).violations == 1


def test_bounds_from_a_date_column_survive_json(contain):
    table = contain({"day": [date(2024, 1, 1), date(2024, 2, 29)]})
    ends = [column("day").min() >= date.min, column("day").max() <= date.max]
    saved = json.loads(mlci.Suite(mlci.Data(table), checks=ends).run().to_json())
    low, high = (found["value"] for found in saved["results"])
    assert result(table, column("day").between(low, high)).status == "passed"


def test_integers_as_column_names():
    assert measured(pd.DataFrame(np.eye(2)), column(1).mean()).value == 0.5


@pytest.mark.parametrize("container", ["pandas", "arrow", "csv"])
def test_two_columns_of_one_name(container, tmp_path):
    import pyarrow as pa

    (tmp_path / "t.csv").write_text("amt,amt\n1,2\n")
    table = {
        "pandas": pd.DataFrame([[1, 2]], columns=["amt", "amt"]),
        "arrow": pa.table([[1], [2]], names=["amt", "amt"]),
        "csv": tmp_path / "t.csv",
    }[container]
    found = result(table, column("amt").between(0, 1))
    assert (found.status, found.message) == ("error", "more than one column is named 'amt'")


def test_duplicate_rows_over_many_categories():
    codes = np.random.default_rng(0).integers(0, 50, (2_000, 8))
    table = pd.DataFrame(np.vstack([codes, codes[:3]])).astype(str).astype("category")
    tracemalloc.start()
    found = result(table, mlci.no_duplicate_rows())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.violations == table.duplicated(keep=False).sum() == 6
    assert peak < 20e6


def test_the_callers_table_is_not_changed():
    table = pd.DataFrame({"x": [1.0, np.nan], "y": [0, 1]}, index=[5, 9])
    before = table.copy()

    def careless(batch):
        batch.loc[0, "x"] = 99
        batch["extra"] = 1
        return [0, 1]

    assert result(table, metrics.accuracy() >= 1, model=careless, label="y").status == "passed"
    pd.testing.assert_frame_equal(table, before)
