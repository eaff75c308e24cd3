"""Neighbours against a search of all pairs, and proxies against their known AUC."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import measured, result

import mlci
from mlci import behaviour


def test_all_pairs_of_a_small_table(contain):
    random = np.random.default_rng(0)
    x, kind, score = random.random(40) * 9, random.choice(["a", "b", "c"], 40), random.random(40)
    x[:3] = np.nan
    apart = abs(x[:, None] - x) / (np.nanmax(x) - np.nanmin(x))
    apart = np.where(np.isnan(apart), np.isnan(x)[:, None] != np.isnan(x), apart)
    gower = (apart + (kind[:, None] != kind)) / 2
    over = abs(score[:, None] - score) - 20 * gower
    check = behaviour.individual_fairness(20, neighbours=40)
    ran = mlci.Suite(
        mlci.Data(contain({"x": x, "kind": kind, "s": score}), score="s"), checks=[check]
    ).run()
    rows = ran.failing_rows("individual_fairness()")
    fired = np.flatnonzero(over.max(axis=1) > 0)
    assert 5 < len(fired) < 35
    assert rows["position"].to_list() == fired.tolist()
    assert rows["neighbour"].to_list() == over.argmax(axis=1)[fired].tolist()
    pair = ran.results[0].details["pair"]
    assert over[*pair["rows"]] == over.max()
    assert pair["distance"] == pytest.approx(gower[*pair["rows"]])


@pytest.mark.parametrize("rows", [2_000, 20_000])
def test_planted_twins_are_found_and_a_smooth_model_passes(rows):
    points = np.random.default_rng(0).random((rows, 30))
    points[:50] = points[50:100] + np.random.default_rng(1).normal(0, 0.005, (50, 30))
    table = pl.DataFrame(points).with_columns(s=points.mean(axis=1))
    check = behaviour.individual_fairness(1.1)
    assert result(table, check, score="s").status == "passed"
    bumped = table.with_columns(pl.col("s") + 0.03 * (pl.int_range(rows) < 50))
    assert result(bumped, check, score="s").violations == 100


def test_copies_do_not_hide_a_neighbour_and_an_attribute_can_be_ignored():
    table = pl.DataFrame({"x": [1, 2] * 200, "sex": ["f"] * 200 + ["m"] * 200})
    model = {"model": lambda batch: {"score": 0.2 * (batch["sex"] == "m")}}
    assert result(table, behaviour.individual_fairness(1), **model).status == "passed"
    found = result(table, behaviour.individual_fairness(1, ignore="sex"), **model)
    assert (found.violations, found.details["pair"]["distance"]) == (400, 0)


def test_the_users_distance():
    def years(a, b):
        return abs(a["age"] - b["age"])

    ages = np.arange(20, 60)
    table = pl.DataFrame({"id": ages + 100, "age": ages, "price": 2.0 * ages + 5 * (ages >= 40)})
    options = {"id": "id", "prediction": "price"}
    assert (
        result(table, behaviour.individual_fairness(7, distance=years), **options).status
        == "passed"
    )
    found = result(table, behaviour.individual_fairness(6, distance=years), **options)
    assert "ids 139 and 140 are 1 apart, and the prediction goes from 78 to 85" in found.message
    signed = behaviour.individual_fairness(6, distance=lambda a, b: a["age"] - b["age"])
    assert "a number from 0" in result(table, signed, **options).message


def test_proxies_reach_the_known_auc_and_are_named():
    random, rows = np.random.default_rng(0), 6_000
    group = random.integers(0, 2, rows)
    columns = {
        "noise": random.normal(size=rows),
        "height": random.normal(group * 1.5),
        "serial": [f"n{i}" for i in range(rows)],
        "empty": pl.Series([None] * rows, dtype=pl.Float64),
    }
    table = pl.DataFrame({"sex": np.array(["f", "m"])[group], "y": group, **columns})
    found = result(table, behaviour.proxies("sex") <= 0.7, label="y")
    best = stats.norm.cdf(1.5 / np.sqrt(2))
    assert found.status == "failed"
    assert found.value == pytest.approx(best, abs=0.025)
    alone = {entry["feature"]: entry["auc"] for entry in found.details["features"]}
    assert alone == pytest.approx(
        {"height": best, "noise": 0.5, "serial": 0.5, "empty": 0.5}, abs=0.025
    )
    assert "the features reach height" in found.message
    innocent = measured(table, behaviour.proxies("sex", columns=["noise", "serial"]))
    assert innocent.value == pytest.approx(0.5, abs=0.025)


def test_a_proxy_for_one_small_group_and_one_made_of_two_features():
    random, rows = np.random.default_rng(0), 2_000
    a, b = random.integers(0, 2, (2, rows))
    race = np.where((a != b) & (random.random(rows) < 0.1), "rare", random.choice(["x", "y"], rows))
    table = pl.DataFrame({"a": a, "b": b, "race": pl.Series(race).scatter(0, "lone")})
    found = measured(table, behaviour.proxies("race"))
    assert found.value == pytest.approx(0.76, abs=0.05)
    assert found.details["features"][0]["auc"] < 0.6
    assert "race = 'rare'" in found.message
    assert "too small to judge: 'lone'" in found.message
    assert measured(table.head(40), behaviour.proxies("race")).status == "inconclusive"
