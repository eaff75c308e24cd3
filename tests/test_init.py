"""`mlci init` writes a suite that passes on fresh data and fails on broken data."""

import runpy
from datetime import date, timedelta
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import public_data

import mlci
from mlci.starter.writing import write_suite

ADULT = (
    "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,sex,"
    "capital-gain,capital-loss,hours-per-week,native-country,income"
)
PUBLIC = {
    "adult/adult.data.gz": ("income", ADULT, "hours-per-week", "workclass"),
    "bank_marketing/bank-additional.csv": ("y", None, "duration", "job"),
    "bike_sharing/hour.csv.gz": ("cnt", None, "temp", "season"),
}


def sample(rows, seed):
    random = np.random.default_rng(seed)
    weight = random.normal(70, 12, rows)
    return pl.DataFrame(
        {
            "row": np.arange(rows) + seed * rows,
            "weight": weight,
            "income": random.lognormal(10, 1, rows),
            "balance": random.standard_t(8, rows),
            "claims": random.poisson(0.4, rows),
            "gain": random.exponential(900, rows) * (random.random(rows) < 0.05),
            "optional": np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
            'odd "name", too': random.choice(["a, b", 'q"', "rare"], rows, p=[0.6, 0.399, 0.001]),
            "town": [f"town {n}" for n in random.zipf(1.5, rows)],
            "day": [
                date(2024, 1, 1) + timedelta(int(d) + seed) for d in random.integers(0, 90, rows)
            ],
            "y": np.where(weight + random.normal(0, 8, rows) > 80, "yes", "no"),
        }
    )


@pytest.fixture
def blocked_by(tmp_path, monkeypatch):
    """Profiles one table, and gives a function from another to the checks that block it."""
    monkeypatch.chdir(tmp_path)

    def learn(table, label, model=None):
        table.write_parquet("table.parquet")
        write_suite(Path("table.parquet"), label=label, model=model, id=None, columns=None)
        suite = runpy.run_path("assertions/test_table.py")["table"]

        def judge(other):
            other.write_parquet("table.parquet")
            return [found.message for found in suite.run().results if found.blocks]

        assert judge(table) == []
        return judge

    return learn


@pytest.mark.parametrize("rows", [100, 1_000, 20_000])
def test_fresh_samples_pass(blocked_by, rows):
    judge = blocked_by(sample(rows, 0), "y")
    alarms = [judge(sample(min(rows, 1_000), seed)) for seed in range(1, 41)]
    assert sum(map(bool, alarms)) <= 1, [alarm for alarm in alarms if alarm]


def test_broken_samples_fail(blocked_by):
    judge, fresh = blocked_by(sample(5_000, 0), "y"), sample(5_000, 1)
    for name in ("weight", "income", "balance", "optional"):
        for factor in (1.609, 1 / 1.609, 1_000):
            assert judge(fresh.with_columns(pl.col(name) * factor)), (name, factor)
    for name in fresh.columns:
        assert judge(fresh.drop(name)), name
    for name, category in (('odd "name", too', 'q"'), ("town", "town 1"), ("y", "yes")):
        assert judge(fresh.with_columns(pl.col(name).replace(category, "renamed"))), name


@pytest.mark.parametrize(
    ("label", "kind"), [("y", LogisticRegression), ("income", LinearRegression)]
)
def test_with_a_model(blocked_by, label, kind):
    table = sample(3_000, 0)
    inputs = table.select("weight").to_pandas()
    joblib.dump(kind().fit(inputs, table[label]), "m.joblib")
    judge = blocked_by(table, label, "m.joblib")
    assert judge(sample(1_000, 1)) == []
    joblib.dump(kind().fit(inputs / -50, table[label]), "m.joblib")
    assert judge(table)


@pytest.mark.parametrize("name", PUBLIC)
def test_halves_of_public_data(blocked_by, name):
    label, columns, number, category = PUBLIC[name]
    whole = mlci.Data(public_data(name), columns=columns and columns.split(",")).read()
    shuffled = whole.frame.collect().sample(fraction=1, shuffle=True, seed=0)
    first, second = shuffled[: whole.height // 2], shuffled[whole.height // 2 :]
    judge = blocked_by(first, label)
    assert judge(second) == judge(second[:1_000]) == []
    assert judge(second.with_columns(pl.col(number) * 1.8))
    assert judge(second.drop(number))
    is_first = pl.col(category) == second[category].mode()[0]
    assert judge(second.with_columns(pl.when(is_first).then(9).otherwise(category).alias(category)))


@pytest.mark.parametrize("name", PUBLIC)
def test_init_then_pytest_on_public_data(project, name):
    label, columns, *_ = PUBLIC[name]
    options = ["--columns", columns] if columns else []
    assert project.mlci("init", public_data(name), "--label", label, *options).returncode == 0
    assert project.pytest().returncode == 0


def test_it_overwrites_nothing_and_names_mistakes(project):
    project.write("t.csv", "a,b\n1,2\n")
    assert "the columns are 'a', 'b'" in project.mlci("init", "t.csv", "--label", "c").stderr
    assert "no file" in project.mlci("init", "t.csv", "--label", "b", "--model", "m.pkl").stderr
    assert not (project.path / "assertions").exists()
    project.write("assertions/test_t.py", "mine")
    assert project.mlci("init", "t.csv").returncode == 2
    assert (project.path / "assertions/test_t.py").read_text() == "mine"
