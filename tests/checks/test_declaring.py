"""Names, mistakes in a declaration, and how measures combine."""

import json

import numpy as np
import polars as pl
import pytest
from support import measured, result

import mlci
from mlci import column, metrics

accuracy = metrics.accuracy()
ROLES = {"label": "y", "prediction": "p"}
# Accuracy is 0.8 in group a and 0.7 in group b.
GROUPS = pl.DataFrame({"g": ["a"] * 10 + ["b"] * 10, "y": 1, "p": [0] * 2 + [1] * 15 + [0] * 3})


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: 0.1 <= accuracy <= 0.3,
        lambda: (accuracy > 0) and (accuracy < 1),
        lambda: bool(column("x").unique()),
        lambda: bool(accuracy),
        lambda: accuracy == 1,
        lambda: accuracy != 1,
        lambda: accuracy >= float("nan"),
        lambda: accuracy >= accuracy,
        lambda: accuracy.between(0.9, 0.1),
        lambda: accuracy.where("age > 3"),
        lambda: accuracy.change().change(),
        lambda: (accuracy >= 0).confidence(95),
        lambda: (column("x").max() >= 0).confidence(0.95),
        lambda: column("x").mean().change(),
        lambda: column("x").between(None, None),
        lambda: column("x").one_of("abc"),
        lambda: column("x").matches("("),
        lambda: column("x").matches(None),
        lambda: column("x").quantile("0.5"),
        lambda: column("x").has_type([int]),
        lambda: column("x").values_per(["a", "b"]),
        lambda: (accuracy >= 0).confidence("95%"),
        lambda: mlci.unique(None),
        lambda: mlci.Data("x.csv", box=4),
        lambda: mlci.Data("x.csv", columns=3),
        lambda: column("x").histogram({"a": 50, "b": 50}),
        lambda: metrics.f1(average="mean"),
        lambda: mlci.Suite(mlci.Data("x.csv"), checks=[accuracy]),
        lambda: mlci.Suite(mlci.Data("x.csv"), checks=[True]),
        lambda: mlci.Suite(mlci.Data("x.csv"), checks=[accuracy >= 0.1, accuracy >= 0.2]),
        lambda: mlci.Suite("x.csv", checks=[accuracy >= 0]),
        lambda: mlci.Data([1, 2]),
        lambda: mlci.Model(3),
    ],
)
def test_mistakes_are_refused_where_they_are_made(mistake):
    with pytest.raises(mlci.MlciError):
        mistake()


@pytest.mark.parametrize(
    ("check", "name"),
    [
        (accuracy >= 0.5, "accuracy >="),
        (np.float64(0.5) <= accuracy, "accuracy >="),
        (metrics.f1(average="macro").change() > 0, "f1(macro).change >"),
        (accuracy.gap(by=["a", "b"]) <= 1, "accuracy.gap(a, b) <="),
        (accuracy.worst(by=pl.col("age") // 10) >= 1, "accuracy.worst(age // 10) >="),
        (accuracy.where(pl.col("age") > 60) >= 0, "accuracy.where(age > 60) >="),
        ((accuracy >= 0).where(pl.col("t") == "(x]"), 'accuracy.where(t == "(x]") >='),
        (column("age").mean().between(1, 2), "age.mean between"),
        (column("age").between(1, 2).warn(), "age.between"),
        (
            mlci.rule((pl.col("a") <= pl.col("b") * 2) & pl.col("c").is_null()).warn(),
            "rule((a <= (b * 2)) & c.is_null())",
        ),
        (mlci.rule(pl.col("c").is_in(["x", "y"])).warn(), 'rule(c.is_in("x", "y"))'),
    ],
)
def test_default_names_leave_out_the_bound(check, name):
    assert check.name == name


def test_groups():
    assert measured(GROUPS, accuracy.ratio("g"), **ROLES).value == 0.875
    assert result(GROUPS, accuracy.worst("g") >= 0.75, **ROLES).value == 0.7
    assert result(GROUPS, accuracy.worst("g") <= 0.75, **ROLES).value == 0.8
    assert result(GROUPS, accuracy.worst("g").between(0.7, 0.79), **ROLES).status == "failed"
    narrowed = accuracy.where(pl.col("g") == "a")
    assert measured(GROUPS, narrowed.gap("g"), **ROLES).status == "inconclusive"


def test_rounding_noise_does_not_fail_a_bound_that_is_met_exactly():
    assert result(GROUPS, accuracy.gap("g") <= 0.1, **ROLES).status == "passed"
    assert result(GROUPS, accuracy.gap("g") < 0.1, **ROLES).status == "failed"
    assert result(pl.DataFrame({"x": [0.1] * 3}), column("x").mean() <= 0.1).status == "passed"


def test_a_group_without_a_value_is_not_dropped():
    table = pl.DataFrame({"g": ["a", "b", "c"], "y": [1, 1, 0], "p": [1, 1, 1]})
    found = result(table, metrics.recall().gap("g") <= 0.1, **ROLES)
    assert found.status == "inconclusive"
    assert "g = 'c'" in found.message


def test_too_many_groups_are_refused():
    table = pl.DataFrame({"g": range(10_001), "y": 1, "p": 1})
    assert "10,001 groups" in measured(table, accuracy.gap("g"), **ROLES).message


def test_the_worst_change_is_not_the_change_of_the_worst():
    old = [1] * 9 + [0] * 6 + [1] * 5  # 0.9 and 0.5
    options = {**ROLES, "baseline": lambda batch: old}
    assert measured(GROUPS, accuracy.change().worst("g"), **options).value == -0.1
    assert measured(GROUPS, accuracy.worst("g").change(), **options).value == 0.2


def test_a_condition_on_outputs_uses_each_models_own():
    options = {**ROLES, "baseline": lambda batch: [1] * 4 + [0] * 16}
    chosen = mlci.row_count().where(pl.col("prediction") == 1)
    assert measured(GROUPS, chosen.change(), **options).value == 15 - 4


def test_an_unchanged_model_owes_no_gain():
    options = {**ROLES, "baseline": lambda batch: GROUPS["p"]}
    assert result(GROUPS, accuracy.change() >= 0.01, **options).status == "skipped"
    assert result(GROUPS, metrics.disagreement() <= 0, **options).status == "passed"
    equally_good = {**ROLES, "baseline": lambda batch: GROUPS["p"].reverse()}
    assert result(GROUPS, accuracy.change() >= 0.01, **equally_good).status == "failed"


def test_a_comparison_without_history_is_an_error():
    found = measured(GROUPS, accuracy.change(), model=lambda batch: batch["p"], label="y")
    assert found.status == "error"


@pytest.mark.parametrize(
    ("limit", "status"), [(0.5, "passed"), (0.7, "inconclusive"), (0.8, "failed")]
)
def test_confidence(limit, status):
    assert result(GROUPS, (accuracy >= limit).confidence(0.95), **ROLES).status == status


def test_a_failure_shows_enough_digits():
    found = result(pl.DataFrame({"x": [0.849999]}), column("x").mean() >= 0.85)
    assert found.message == "x.mean is 0.849999, and must be >= 0.85"


def test_the_report():
    hostile = "<b>[red]x"
    checks = [
        accuracy >= 0.5,
        (accuracy >= 0.9).named(hostile).warn(),
        column("no").unique().warn(),
    ]
    report = mlci.Suite(mlci.Data(GROUPS, **ROLES), checks=checks).run()
    assert report.passed
    assert report[hostile].status == "failed"
    report.raise_if_blocked()
    assert hostile in str(report)
    assert "&lt;b&gt;[red]x" in report._repr_html_()
    assert json.loads(report.to_json())["results"][0]["value"] == 0.75
    assert len(report.failing_rows("accuracy >=")) == 5

    blocked = mlci.Suite(mlci.Data(GROUPS, **ROLES), checks=[accuracy >= 0.9]).run()
    assert not blocked
    with pytest.raises(AssertionError, match=r"accuracy is 0\.75, and must be >= 0\.9"):
        blocked.raise_if_blocked()


def test_a_suite_scans_once_and_predicts_once(monkeypatch):
    scans, calls, collect_all = [], [], pl.collect_all
    monkeypatch.setattr(
        pl, "collect_all", lambda q, **o: scans.append(len(q)) or collect_all(q, **o)
    )
    model = mlci.Model(lambda batch: calls.append(len(batch)) or batch["p"])
    checks = [accuracy > 0, metrics.f1() > 0, metrics.recall() > 0]
    checks += [column("g").one_of(["a", "b"]), column("g").distinct() < 3]
    checks += [column("p").mean() > 0, column("p").between(0, 1)]
    assert mlci.Suite(mlci.Data(GROUPS, label="y"), model=model, checks=checks).run().passed
    assert (sum(scans), calls) == (2, [20])


def test_each_run_reads_the_source_afresh(tmp_path):
    suite = mlci.Suite(mlci.Data(tmp_path / "t.csv"), checks=[column("x").max() < 5])
    for text, passed in (("x\n1", True), ("x\n9", False)):
        (tmp_path / "t.csv").write_text(text)
        assert suite.run().passed is passed
