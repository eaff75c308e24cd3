import json

import numpy as np
import polars as pl
import pytest
from support import result

import mlci
from mlci import diagnosis, metrics
from mlci.explain.worse import worse_slices

ROLES = {"id": "id", "label": "y"}


def flights(rows=12_000, seed=0):
    """`old` errs on 20% everywhere. `new` errs on 10%, but on 30% at LGA: better overall."""
    random = np.random.default_rng(seed)
    origin = random.choice(["EWR", "JFK", "LGA"], rows, p=[0.45, 0.4, 0.15])
    y, luck = random.integers(0, 2, rows), random.random(rows)
    table = {
        "id": np.arange(rows),
        "origin": origin,
        "rows": random.integers(0, 24, rows),
        "wind": random.exponential(10, rows),
        "y": y,
    }
    old, new = y ^ (luck < 0.2), y ^ (luck < np.where(origin == "LGA", 0.3, 0.1))
    return pl.DataFrame(table), old, new


def looking_up(outputs):
    return mlci.Model(lambda batch: outputs[batch["id"].to_numpy()], features=["id"])


TABLE, OLD, NEW = flights()
AT_LGA = (TABLE["origin"] == "LGA").to_numpy()
NEW_WRONG, OLD_WRONG = (TABLE["y"].to_numpy() != outputs for outputs in (NEW, OLD))


def judged(check, table=TABLE, new=NEW, old=OLD):
    return result(table, check, model=looking_up(new), baseline=looking_up(old), **ROLES)


def test_the_regression_that_an_average_hides_is_blocked_and_named():
    assert judged(metrics.accuracy().change() >= 0).status == "passed"
    found = judged(mlci.slice_regression() <= 0.02)
    assert found.status == "failed"
    (only,) = json.loads(found.model_dump_json())["details"]["slices"]
    assert (only["slice"], only["rows"]) == ('origin = "LGA"', AT_LGA.sum())
    assert only["loss"] == pytest.approx(NEW_WRONG[AT_LGA].mean())
    assert only["reference"] == pytest.approx(OLD_WRONG[AT_LGA].mean())
    assert 0.02 < found.value < only["loss"] - only["reference"]
    assert only["text"] in found.message


def test_a_slice_worse_than_the_whole():
    found = judged(mlci.slice_gap() <= 0.05)
    assert [one["slice"] for one in found.details["slices"]] == ['origin = "LGA"']
    assert found.details["slices"][0]["reference"] == pytest.approx(NEW_WRONG.mean())
    assert found.status == "failed"
    assert judged(mlci.slice_gap() <= 0, new=OLD).status == "passed"
    assert judged(mlci.slice_gap(columns=["wind"]) <= 0).status == "passed"
    assert judged(mlci.slice_gap().where(pl.col("origin") != "LGA") <= 0).status == "passed"


def test_separate_findings_are_listed_and_variations_are_folded():
    windy = (TABLE["rows"] >= 21).to_numpy()
    found = judged(mlci.slice_regression() <= 0, new=np.where(windy, 1 - TABLE["y"], NEW))
    assert [one["slice"] for one in found.details["slices"]] == ["rows >= 21", 'origin = "LGA"']


def test_a_slice_that_stands_out_is_followed_by_the_wider_one_that_is_worse_too():
    late = AT_LGA & (TABLE["rows"] >= 21).to_numpy()
    for others, expected in ((NEW, ['origin = "LGA"']), (OLD, [])):
        found = judged(mlci.slice_regression() <= 0, new=np.where(late, 1 - TABLE["y"], others))
        listed = [one["slice"] for one in found.details["slices"]]
        assert listed == ['origin = "LGA" and rows >= 21', *expected]


def test_neighbouring_ranges_are_told_as_one():
    hurt = AT_LGA & (TABLE["rows"].is_between(4, 14)).to_numpy()
    found = judged(metrics.accuracy().change() >= 0, new=np.where(hurt, 1 - TABLE["y"], OLD))
    (only,) = found.details["slices"]
    assert (only["slice"], only["rows"]) == ('origin = "LGA" and rows in [4, 15)', hurt.sum())
    assert 0.5 < only["at_least"] < only["loss"] - only["reference"]


def test_a_condition_that_chance_added_is_dropped():
    """The exact optimum is sometimes a lucky part of LGA. LGA itself is named all the same."""
    random, features, lucky = np.random.default_rng(3), TABLE.drop("id", "y"), 0
    for _ in range(20):
        rise = random.normal(0.1 * AT_LGA, 1)
        # One part of LGA is a little worse still, by less than could be shown.
        rise += 0.3 * (AT_LGA & (TABLE["rows"] >= 21).to_numpy()) + 0.3 * AT_LGA
        exact = [one.conditions for one in worse_slices(features, rise, 0 * rise)]
        plain = worse_slices(features, rise, 0 * rise, exact_first=False)
        assert {"origin": "LGA"} in exact
        if len(exact[0]) == 2 and next(plain).conditions == {"origin": "LGA"}:
            lucky += 1
    assert lucky >= 3


def test_scores_show_a_regression_that_flips_nothing():
    def scoring(doubt):
        scores = abs(TABLE["y"].to_numpy() - doubt)
        return mlci.Model(lambda batch: {"score": scores[batch["id"]]}, features=["id"])

    models = {"model": scoring(0.1 + 0.2 * AT_LGA), "baseline": scoring(0.1), **ROLES}
    assert result(TABLE, mlci.slice_regression() <= 0, **models).status == "passed"
    for check in (mlci.slice_regression(loss="brier") <= 0, metrics.log_loss().change() <= 0):
        found = result(TABLE, check, **models)
        assert 'origin = "LGA"' in found.message
        assert "Brier score 0.09, against 0.01 for the baseline" in found.message


def test_a_regression_model_and_a_loss_of_ones_own():
    random = np.random.default_rng(1)
    table = TABLE.with_columns(y=random.integers(0, 500, len(TABLE)))
    new = table["y"].to_numpy() + random.normal(0, 1 + 2 * AT_LGA)
    found = judged(mlci.slice_gap() <= 0.5, table, new).details["slices"][0]
    assert (found["slice"], found["loss_name"]) == ('origin = "LGA"', "mean absolute error")
    assert found["loss"] == pytest.approx(abs(new - table["y"].to_numpy())[AT_LGA].mean())
    squared = (pl.col("prediction") - pl.col("y")) ** 2
    found = judged(mlci.slice_regression(loss=squared) <= 1, table, new, table["y"].to_numpy())
    assert found.details["slices"][0]["loss"] == pytest.approx(9, rel=0.1)


def test_rows_without_a_label_are_left_out_and_too_few_are_inconclusive():
    def labelled(rows):
        return TABLE.with_columns(y=pl.when(pl.col("id") < rows).then("y"))

    assert judged(mlci.slice_gap() <= 0.05, labelled(9_000)).missing == 3_000
    for rows in (0, 59):
        assert judged(mlci.slice_gap() <= 0.05, labelled(rows)).status == "inconclusive"


@pytest.mark.parametrize("kind", ["flips", "heavy tails", "uneven spread"])
def test_a_slice_at_the_bound_is_rarely_blocked(kind):
    """The true rise is 0.05 at LGA and 0 elsewhere, and the promise is 1%."""
    random, blocked, features = np.random.default_rng(2), 0, TABLE[:3_000].drop("id", "y")
    rise = 0.05 * AT_LGA[:3_000]
    for _ in range(200):
        if kind == "flips":
            new, old = 1.0 * (random.random((2, 3_000)) < [0.03 + rise, 0.03 + 0 * rise])
        elif kind == "heavy tails":
            new, old = random.pareto(1.5, (2, 3_000)) / 100 + [rise, 0 * rise]
        else:
            new, old = random.exponential(0.01 + 4 * rise, (2, 3_000)) + np.outer([1, 0], rise)
        blocked += any(one.at_least > 0.05 for one in worse_slices(features, new, old))
    assert blocked <= 2


def test_a_failing_metric_names_its_worst_slice_and_a_passing_one_does_not_look(monkeypatch):
    found = judged(metrics.accuracy() >= 0.95)
    assert f'worst slice: origin = "LGA" ({AT_LGA.sum():,} rows): error rate' in found.message
    found = judged(metrics.recall() >= 0.95)
    assert found.details["slices"][0]["rows"] == (AT_LGA & (TABLE["y"] == 1).to_numpy()).sum()
    assert "slices" not in judged(metrics.accuracy().where(pl.col("origin") != "LGA") > 1).details
    assert "slices" not in judged(metrics.selection_rate() > 0.9).details
    monkeypatch.setattr(diagnosis, "_sample", None)
    assert judged(metrics.accuracy() >= 0.5).status == "passed"


def test_a_failing_comparison_counts_the_flips_each_way():
    found = judged(metrics.accuracy().change() >= 0.1)
    flips = found.details["flips"]
    assert (flips["changed"], flips["rows"]) == ((NEW != OLD).sum(), len(TABLE))
    assert flips["worse"] == (NEW_WRONG & ~OLD_WRONG).sum()
    assert flips["better"] == (OLD_WRONG & ~NEW_WRONG).sum()
    ways = {(way["from"], way["to"]): way["rows"] for way in flips["ways"]}
    assert ways == {(0, 1): (NEW > OLD).sum(), (1, 0): (NEW < OLD).sum()}
    assert flips["text"] in found.message
    assert found.details["slices"][0]["text"].endswith("for the baseline")


def test_flips_and_violations_say_where_they_gather():
    new = np.where(AT_LGA & (TABLE["rows"] < 2).to_numpy(), 1 - OLD, OLD)
    found = judged(metrics.disagreement() <= 0, TABLE.with_columns(y=None), new)
    count = (new != OLD).sum()
    assert f'gather where origin = "LGA" and rows < 2: {count} of {count} rows' in found.message
    found = judged(mlci.rule(pl.col("prediction") < 2), new=OLD + 2 * AT_LGA)
    assert found.details["patterns"][0]["pattern"] == 'origin = "LGA"'


def test_the_cost_of_an_explanation_is_bounded(monkeypatch):
    monkeypatch.setattr(diagnosis, "MOST_ROWS", 6_000)
    monkeypatch.setattr(diagnosis, "_MOST_WORK", 300_000)
    found = judged(metrics.accuracy() >= 0.95).details["slices"][0]
    assert found["slice"] == 'origin = "LGA"'
    assert found["rows"] == pytest.approx(AT_LGA.sum() / 2, rel=0.1)
    assert "in a sample of" in found["text"]
