"""Data checks against pandas."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import measured, result

import mlci
from mlci import column

random = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "person": random.integers(0, 150, 300),
        "age": np.where(random.random(300) < 0.1, np.nan, random.integers(10, 90, 300)),
        "clock": random.normal(1.7e9, 1, 300),
        "town": random.choice(["Oslo", "Lima", "Pune", None], 300, p=[0.5, 0.3, 0.1, 0.1]),
    }
)
age, town = PEOPLE["age"].dropna(), PEOPLE["town"].dropna()


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (column("age").presence(), PEOPLE["age"].notna().mean()),
        (column("town").distinct(), town.nunique()),
        (column("age").values_per("person"), PEOPLE.groupby("person")["age"].nunique().max()),
        (column("age").min(), age.min()),
        (column("age").max(), age.max()),
        (column("age").mean(), age.mean()),
        (column("age").std(), age.std()),
        (column("clock").std(), PEOPLE["clock"].std()),
        *((column("age").quantile(q), age.quantile(q)) for q in (0, 0.137, 0.5, 1)),
        (column("town").share("Lima"), (town == "Lima").mean()),
        (column("town").histogram({"Oslo": 0.2, "Lima": 0.8}), 0.8 - (town == "Lima").mean()),
        (column("age").histogram([0.9, 0.1], edges=[50]), 0.9 - (age < 50).mean()),
        (mlci.row_count(), 300),
        (mlci.row_count().where(pl.col("age") > 500), 0),
        (column("age").between(18, 65).violation_rate(), 1 - age.between(18, 65).mean()),
    ],
    ids=lambda given: getattr(given, "name", ""),
)
def test_measures(measure, expected):
    assert measured(PEOPLE, measure).value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("assertion", "fires"),
    [
        (column("age").between(18, 65), ~age.between(18, 65)),
        (column("town").one_of(["Oslo", "Lima", None]), town == "Pune"),
        (column("age").one_of([20, 30.0, 40.5]), ~age.isin([20, 30])),
        (column("person").one_of([2.0, 3, 4.5]), ~PEOPLE["person"].isin([2, 3])),
        (column("town").matches("O|Lima"), town != "Lima"),
        (column("town").not_missing(), PEOPLE["town"].isna()),
        (column("age").unique(), age.duplicated(keep=False)),
        (mlci.unique("person", "town"), PEOPLE[["person", "town"]].dropna().duplicated(keep=False)),
        (
            mlci.no_duplicate_rows(ignore=["clock", "age"]),
            PEOPLE[["person", "town"]].duplicated(keep=False),
        ),
        (column("clock").has_type(int), PEOPLE["clock"] % 1 != 0),
        (
            column("person").unique().where(pl.col("town") == "Oslo"),
            PEOPLE["person"][PEOPLE["town"] == "Oslo"].duplicated(keep=False),
        ),
        (mlci.rule(pl.col("age") <= pl.col("age").mean() * 1.5), age > age.mean() * 1.5),
    ],
    ids=lambda given: repr(given) if isinstance(given, mlci.Assertion) else "",
)
def test_assertions_fire_on_the_right_rows(assertion, fires):
    report = mlci.Suite(mlci.Data(PEOPLE), checks=[assertion.named("it")]).run()
    assert report["it"].violations == fires.sum() > 0
    assert report.failing_rows("it")["position"].to_list() == fires.index[fires].tolist()


def test_most_common():
    assert result(PEOPLE, column("town").most_common().one_of(["Oslo"])).status == "passed"
    assert result(PEOPLE, column("town").most_common().one_of(["Lima"])).status == "failed"
    tied = pl.DataFrame({"t": ["a", "b"]})
    assert result(tied, column("t").most_common().one_of(["a"])).status == "inconclusive"


def test_required_columns():
    assert result(PEOPLE, mlci.has_columns("age", "town")).status == "passed"
    found = result(PEOPLE, mlci.has_columns(["age", "zip"]))
    assert (found.status, found.details["absent"]) == ("failed", ["zip"])


def test_types_do_not_depend_on_the_container(contain):
    columns = {
        int: [7, None],
        float: [0.5, None],
        str: ["x", None],
        bool: [True, None],
        date: [date(2024, 1, 1), None],
        datetime: [datetime(2024, 1, 1, 12), None],
    }
    also = {int: {float}, bool: {int, float}, date: {datetime}}
    table = contain({kind.__name__: values for kind, values in columns.items()} | {"n": [1, 2]})
    for held in columns:
        checks = [column(held.__name__).has_type(kind).named(kind.__name__) for kind in columns]
        results = mlci.Suite(mlci.Data(table), checks=checks).run().results
        passed = {kind for kind, r in zip(columns, results, strict=True) if r.status == "passed"}
        assert passed == {held} | also.get(held, set())


@pytest.mark.parametrize(
    "check",
    [
        column("town").between(0, 1),
        column("town").mean() > 0,
        column("town").one_of([1]),
        column("age").one_of(["20"]),
        column("age").share("20") < 1,
        column("age").between("a", "b"),
        mlci.rule(pl.col("age") + 1),
    ],
    ids=repr,
)
def test_a_check_of_the_wrong_kind_is_an_error(check):
    assert result(PEOPLE, check).status == "error"


def test_float32_holds_the_number_that_was_meant():
    table = pl.DataFrame({"x": [0.1, 0.1]}, schema={"x": pl.Float32})
    x = column("x")
    for check in (x.between(0, 0.1), x.one_of([0.1]), x.max() <= 0.1, x.quantile(0.5) <= 0.1):
        assert result(table, check).status == "passed", check


def test_bounds_beyond_a_columns_type():
    table = pl.DataFrame({"x": [0, 200]}, schema={"x": pl.UInt8})
    assert result(table, column("x").between(-5, 1_000)).status == "passed"
    assert result(table, column("x").one_of([-1, 0, 200, 456])).status == "passed"


def test_a_column_named_position():
    table = pl.DataFrame({"position": ["left", "up"]})
    report = mlci.Suite(mlci.Data(table), checks=[column("position").one_of(["left"])]).run()
    assert report.failing_rows("position.one_of").to_dicts() == [{"position": 1, "position_": "up"}]
