"""Behaviour checks on models whose faults are known row by row."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from support import measured, result

import mlci
from mlci import behaviour
from mlci.errors import DeclarationError

PEOPLE = {
    "id": ["a", "b", "c", "d"],
    "sex": ["f", "m", "f", None],
    "income": [10, 50, 55, 90],
    "y": [0, 1, 1, 1],
}
ROLES = {"id": "id", "label": "y"}


def biased(batch):
    return {"score": (batch["income"] - 20 * (batch["sex"] == "f") + 10) / 100}


def report(table, check, model, **roles):
    return mlci.Suite(mlci.Data(table, **roles), model=mlci.Model(model), checks=[check]).run()


def test_invariance_names_a_pair_and_gives_the_rows(contain):
    ran = report(contain(PEOPLE), behaviour.invariance("sex"), biased, **ROLES)
    (found,) = ran.results
    assert (found.status, found.violations, found.rows) == ("failed", 2, 4)
    assert (
        "at id 'b', changing sex from 'm' to 'f' takes the prediction from 1 to 0" in found.message
    )
    assert found.details["pair"] == {
        "key": "id",
        "rows": ["b", "b"],
        "column": "sex",
        "values": ["m", "f"],
        "also_changed": [],
        "output": "prediction",
        "outputs": [1, 0],
    }
    shown = ran.failing_rows(found.name).select(
        "position", "income", "sex", "changed_sex", "changed_prediction"
    )
    assert shown.rows() == [(1, 50, "m", "f", 0), (2, 55, "f", "m", 1)]


def test_the_pair_is_among_the_rows_in_scope():
    check = behaviour.invariance("sex").where(pl.col("income") > 50)
    ran = report(pl.DataFrame(PEOPLE), check, biased, label="y")
    (found,) = ran.results
    assert (found.violations, found.rows, found.details["pair"]["rows"]) == (1, 2, [2, 2])
    assert ran.failing_rows(found.name)["position"].to_list() == [2]


@pytest.mark.parametrize(
    ("options", "violations", "missing"),
    [
        ({"of": "score"}, 4, 0),
        ({"of": "score", "tolerance": 0.21}, 0, 0),
        ({"values": ["f"]}, 1, 2),
        ({"values": ["x"]}, 1, 0),
    ],
)
def test_options(options, violations, missing):
    found = result(
        pl.DataFrame(PEOPLE), behaviour.invariance("sex", **options), model=biased, **ROLES
    )
    assert (found.violations, found.missing) == (violations, missing)


def test_one_of_many_values_is_caught_and_the_draw_is_seeded():
    table = pl.DataFrame({"country": np.arange(3_000) % 300})
    counts = [
        result(
            table, behaviour.invariance("country", seed=seed), model=lambda b: b["country"] == 7
        ).violations
        for seed in (0, 0, 1)
    ]
    assert 10 < counts[0] == counts[1] != counts[2]


def test_a_transform_and_a_counterfactual():
    def shout(batch):
        batch["sex"] = batch["sex"].str.upper()
        return batch.sample(frac=1, random_state=0)

    def pay_gap(before, after):
        return after.assign(income=before["income"] * np.where(after["sex"] == "f", 0.75, 1))

    source = pd.DataFrame(PEOPLE, index=[7, 7, 3, 1])
    found = result(source, behaviour.invariance(shout), model=biased, **ROLES)
    assert (found.name, found.violations, found.missing) == ("invariance(shout)", 1, 1)
    assert found.details["pair"]["rows"] == ["c", "c"]
    assert source["sex"].iloc[0] == "f"

    blind = {"model": lambda batch: batch["income"] >= 50, **ROLES}
    assert result(source, behaviour.invariance("sex"), **blind).status == "passed"
    found = result(source, behaviour.counterfactual("sex", pay_gap), **blind)
    assert (found.violations, found.details["pair"]["also_changed"]) == (1, ["income"])


@pytest.mark.parametrize(
    ("check", "status", "complaint"),
    [
        (behaviour.invariance(lambda b: b), "inconclusive", "no row has a different one"),
        (behaviour.invariance("constant"), "inconclusive", "no row has a different one"),
        (behaviour.robust_to_noise("constant"), "inconclusive", "no row has a different one"),
        (behaviour.invariance(lambda b: None), "error", "returned NoneType"),
        (behaviour.invariance(lambda b: b[1:]), "error", "returned 3 rows"),
        (behaviour.invariance(lambda b: b.assign(Sex="f")), "error", "'Sex', which is no input"),
        (behaviour.invariance(lambda b: b["y"]), "error", "raised KeyError"),
        (behaviour.invariance("sx"), "error", "is it 'sex'"),
        (behaviour.invariance("y"), "error", "no input of the model"),
        (behaviour.invariance("sex", values=[1]), "error", "cannot be compared"),
        (behaviour.invariance("sex", of="score_2"), "error", "gives no score_2"),
        (behaviour.monotonic("sex", "increasing"), "error", "not numbers"),
    ],
)
def test_nothing_passes_by_accident(check, status, complaint):
    found = result(pl.DataFrame(PEOPLE).with_columns(constant=1), check, model=biased, **ROLES)
    assert found.status == status
    assert complaint in found.message


@pytest.mark.parametrize(
    "check", [behaviour.invariance("sex"), behaviour.deterministic(), behaviour.latency() < 1]
)
def test_stored_predictions_are_not_a_model(tmp_path, check):
    table = pl.DataFrame(PEOPLE).head(3).with_columns(p=1)
    table.select("id", prediction="p").write_csv(tmp_path / "p.csv")
    for options in ({"prediction": "p"}, {"model": tmp_path / "p.csv"}):
        found = result(table, check, **options, **ROLES)
        assert found.status == "error"
        assert "a model that can be run" in found.message


def test_monotonic(contain):
    table = contain({"late": [0, 1, 2, 3, None], "debt": [1, 1, 2, 2, 2]})

    def score(batch):
        return (
            700 - 10 * batch["late"].fillna(0) + 15 * ((batch["late"] == 3) & (batch["debt"] > 1))
        )

    found = result(table, behaviour.monotonic("late", "decreasing"), model=score)
    assert (found.violations, found.missing) == (2, 1)
    assert "changing late from 2 to 3 takes the prediction from 680 to 685" in found.message
    for check in (
        behaviour.monotonic("late", "decreasing", tolerance=5),
        behaviour.monotonic("debt", "increasing"),
    ):
        assert result(table, check, model=score).status == "passed"
    assert result(table, behaviour.monotonic("debt", "decreasing"), model=score).violations == 1


def test_a_dip_between_the_values_tried_is_found():
    table = pl.DataFrame({"x": range(1_000)})
    found = result(
        table, behaviour.monotonic("x", "increasing"), model=lambda b: b["x"] - 2 * (b["x"] == 501)
    )
    assert found.details["pair"]["values"] == [500, 501]


def test_noise_flips_as_many_rows_as_theory_says():
    table = pl.DataFrame(
        {"x": np.random.default_rng(0).normal(0, 30, 40_000), "flag": [0, 1] * 20_000}
    )
    flipped = behaviour.robust_to_noise(scale=0.2).violation_rate()
    found = measured(table, flipped, model=lambda b: (b["x"] > 0) & b["flag"].isin([0, 1]))
    assert found.interval[0] < np.arctan(0.2) / np.pi < found.interval[1]


def test_noise_keeps_integers_whole_and_in_range():
    seen = []
    table = pl.DataFrame({"n": pl.Series([0, 1, 2, 255, None] * 200, dtype=pl.UInt8)})
    result(
        table,
        behaviour.robust_to_noise(scale=0.002),
        model=lambda b: seen.append(b["n"]) or [0] * len(b),
    )
    assert seen[1].isna().equals(seen[0].isna())
    assert set(seen[1].dropna()) == {0, 1, 2, 3, 254, 255}


def test_missing_values():
    def strict(batch):
        return batch["income"].astype(int) > 50

    table = pl.DataFrame(PEOPLE)
    found = result(table, behaviour.robust_to_missing(), model=strict, **ROLES)
    assert found.status == "error"
    assert "with 'income' missing" in found.message
    found = result(table, behaviour.robust_to_missing(), model=lambda b: b["income"] > 50, **ROLES)
    assert (found.violations, found.details["pair"]["values"]) == (2, [55, None])


@pytest.mark.parametrize(
    ("model", "status"),
    [
        (lambda b: b["x"] * 3, "passed"),
        (lambda b: (b["x"] + b["x"].sum()) - b["x"].sum(), "passed"),
        (lambda b: np.where(b["x"] > 0.5, np.inf, 0), "passed"),
        (lambda b: b["x"] + np.random.default_rng().normal(0, 1e-6, len(b)), "failed"),
        (lambda b: np.random.default_rng(0).choice(["a", "b"], len(b)), "failed"),
        (lambda b: b["x"].cummax(), "failed"),
    ],
    ids=["pure", "rounding", "infinite", "unseeded", "by position", "by other rows"],
)
def test_deterministic(model, status):
    table = pl.DataFrame({"x": stats.uniform(0.1).rvs(200, random_state=0)})
    assert result(table, behaviour.deterministic(), model=model).status == status


def test_latency_times_only_the_warm_calls(monkeypatch):
    clock, sizes = [0.0], []
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def model(batch):
        sizes.append(len(batch))
        clock[0] += 100 if len(sizes) <= 2 else 0.25
        return batch["income"]

    check = behaviour.latency(quantile=1, batch_size=8, calls=20) <= 0.1
    found = result(pl.DataFrame(PEOPLE), check, model=model)
    assert (found.status, found.value, found.rows) == ("failed", 0.25, 20)
    assert sizes == [4] + [8] * 23


def test_the_baseline_is_probed_too():
    change = behaviour.invariance("sex").violation_rate().change()
    found = measured(
        pl.DataFrame(PEOPLE), change, model=biased, baseline=lambda b: [1] * len(b), **ROLES
    )
    assert (found.details["new"], found.details["old"]) == (0.5, 0)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: behaviour.invariance([]),
        lambda: behaviour.invariance(pl.col("a") + 1),
        lambda: behaviour.invariance("a", values="fm"),
        lambda: behaviour.invariance("a", tolerance=float("nan")),
        lambda: behaviour.invariance("a", of="probability"),
        lambda: behaviour.invariance("a", tries=0),
        lambda: behaviour.monotonic("a", "up"),
        lambda: behaviour.robust_to_noise(scale=0),
        lambda: behaviour.latency(batch_size=10**6),
        lambda: behaviour.individual_fairness(-1),
    ],
)
def test_nonsense_is_refused_when_declared(declare):
    with pytest.raises(DeclarationError):
        declare()


def test_a_failing_row_shows_only_what_its_worst_copy_changed():
    table = pl.DataFrame({"a": [1.0, 5.0, 1.0], "b": [2.0, 2.0, 1.0], "c": [3.0, 1.0, 1.0]})
    model = mlci.Model(lambda batch: batch.sum(axis=1))
    report = mlci.Suite(mlci.Data(table), model=model, checks=[behaviour.robust_to_missing()]).run()
    shown = report.failing_rows("robust_to_missing()").select(pl.col("^changed_.*$"))
    assert shown.rows() == [(1, 2, None, 3), (None, 2, 1, 3), (None, 1, 1, 2)]
