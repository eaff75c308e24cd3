"""Conformal sets and intervals: their promise in simulation and on CIFAR-10, and their checks."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import measured, public_data, result

import mlci
from mlci import conformal
from mlci.errors import DataError
from mlci.stats.conformal import chance_of_at_most, cut_off, rank

ERRORS = {"label": "y", "prediction": "p"}


@pytest.mark.parametrize(("rows", "coverage"), [(9, 0.9), (10, 0.9), (99, 0.07), (200, 0.95)])
def test_the_promise_is_kept_and_no_more(rows, coverage):
    # With uniform scores, a cut-off is its own coverage.
    cuts = [cut_off(scores, coverage) for scores in np.random.default_rng(0).random((4_000, rows))]
    assert coverage - 0.005 <= np.mean(cuts) <= coverage + 1 / (rows + 1) + 0.005
    assert (rank(99, 0.07), cut_off(np.arange(8.0), 0.9)) == (7, np.inf)


def test_the_count_covered_has_the_stated_law():
    expected = stats.betabinom(300, 91, 10).cdf(np.arange(301))
    assert chance_of_at_most(100, 0.9, 300) == pytest.approx(expected)
    scores = np.random.default_rng(0).random((5_000, 400))
    covered = [(row[100:] <= cut_off(row[:100], 0.9)).sum() for row in scores]
    assert 0.03 < np.mean(expected[covered] <= 0.05) <= 0.06


@pytest.mark.parametrize("coverage", [0.9, 0.99])
def test_cifar_10(coverage):
    table = pl.read_csv(public_data("label_errors") / "cifar10_test_probs.csv.gz")
    roles = {"id": "id", "label": "label", "score": [f"p{i}" for i in range(10)]}
    found = []
    for seed in range(10):
        shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
        halves = shuffled[:5_000], shuffled[5_000:]
        calibration, test = (mlci.Data(half, **roles) for half in halves)
        sets, by_class = (
            conformal.sets(calibration, coverage=coverage, by=by) for by in (None, "label")
        )
        checks = [
            sets.coverage() > 0,
            sets.size() < 2,
            by_class.coverage().worst("label") > coverage - 0.06,
        ]
        checks += [sets.covers(alpha=0.001), by_class.covers(alpha=0.001)]
        report = mlci.Suite(test, checks=checks).run()
        assert report.passed
        found.append(report.results[0].value)
    assert np.mean(found) == pytest.approx(
        coverage, abs=3 * np.sqrt(2 * coverage * (1 - coverage) / 50_000)
    )

    (first, labels), (second, truth) = (
        (half[:, 2:].to_numpy(), half["label"].to_numpy()) for half in halves
    )
    least = np.sort(first[np.arange(5_000), labels])[-int(np.ceil(5_001 * coverage))]
    assert sets.predict(test)["set"].to_list() == [
        np.flatnonzero(row >= least).tolist() for row in second
    ]
    assert found[-1] == np.mean(second[np.arange(5_000), truth] >= least)
    assert coverage > 0.9 or result(halves[1], sets.covers("label"), **roles).status == "failed"


def regression(seed, spread=(1, 4), rows=2_000):
    random = np.random.default_rng(seed)
    group, x = random.integers(0, 2, rows), random.normal(size=rows)
    return pl.DataFrame(
        {
            "g": np.array(["calm", "wild"])[group],
            "p": x,
            "y": random.normal(x, np.take(spread, group)),
        }
    )


def test_intervals_by_group_repair_uneven_coverage(contain):
    calibration, table = mlci.Data(contain(regression(0)), **ERRORS), contain(regression(1))
    shared, own = conformal.intervals(calibration), conformal.intervals(calibration, by="g")
    assert result(table, shared.covers(), **ERRORS).status == "passed"
    uneven = result(table, shared.covers("g"), **ERRORS)
    assert uneven.status == "failed"
    assert "g = 'wild'" in uneven.message
    assert result(table, own.covers("g"), **ERRORS).status == "passed"
    widths = [
        entry["value"] for entry in measured(table, own.size().gap("g"), **ERRORS).details["groups"]
    ]
    assert widths == pytest.approx(2 * stats.norm.ppf(0.95) * np.array([1, 4]), rel=0.08)


def test_a_shift_breaks_the_promise_and_the_rows_are_given():
    predictor = conformal.intervals(mlci.Data(regression(0), **ERRORS))
    data = mlci.Data(regression(1, (1, 5)), **ERRORS)
    report = mlci.Suite(data, checks=[predictor.covers()]).run()
    outside = (
        predictor.predict(data).with_row_index().filter(~pl.col("y").is_between("low", "high"))
    )
    assert not report.passed
    assert report.failing_rows(report.results[0].name)["position"].equals(outside["index"])


def test_a_model_scores_both_tables_and_new_rows_need_no_label():
    calibration = pl.DataFrame(
        {"x": np.arange(1, 20) / 20, "y": ["ham"] * 14 + ["spam"] * 4 + ["ham"]}
    )
    sets = conformal.sets(mlci.Data(calibration, label="y", positive="spam"))
    model = mlci.Model(lambda batch: {"score": batch["x"]})
    found = sets.predict(
        mlci.Data(pl.DataFrame({"x": [0.1, 0.31, 0.71]}), positive="spam"), model=model
    )
    assert [sorted(classes) for classes in found["set"]] == [["ham"], ["ham", "spam"], ["spam"]]


def test_an_unseen_group_gets_every_answer_and_a_small_one_is_not_passed():
    predictor = conformal.intervals(mlci.Data(regression(0), **ERRORS), by="g")
    table = pl.concat([regression(1), pl.DataFrame({"g": ["new"], "p": [0.0], "y": [99.0]})])
    assert predictor.predict(mlci.Data(table, **ERRORS)).select("low", "high").row(-1) == (
        -np.inf,
        np.inf,
    )
    assert result(table, predictor.size() <= 100, **ERRORS).status == "failed"
    found = result(table, predictor.covers(), **ERRORS)
    assert found.status == "inconclusive"
    assert "g = 'new' has only 1 labelled row" in found.message


def test_unlabelled_rows_are_left_out():
    scores = np.random.default_rng(0).random((2, 400))
    labels = [
        pl.Series(np.random.default_rng(1).random(400) < s).scatter(range(7), None) for s in scores
    ]
    calibration, table = (
        pl.DataFrame({"s": s, "y": y}) for s, y in zip(scores, labels, strict=True)
    )
    sets = conformal.sets(mlci.Data(calibration, label="y", score="s"), by="y")
    for check in (sets.covers(), sets.coverage() > 0.8):
        found = result(table, check, label="y", score="s")
        assert (found.status, found.rows, found.missing) == ("passed", 400, 7)


@pytest.mark.parametrize(
    ("calibration", "options", "complaint"),
    [
        (mlci.Data(regression(1), **ERRORS), {}, "both fitted on and judged"),
        (mlci.Data(regression(0, rows=8), **ERRORS), {}, "needs 9 labelled rows"),
        (mlci.Data(regression(0), label="y"), {}, "need outputs"),
        (mlci.Data(regression(0), prediction="p"), {}, "needs labels"),
        (mlci.Data(regression(0), **ERRORS), {"by": "y"}, "new rows have no 'y'"),
    ],
)
def test_unusable_calibration(calibration, options, complaint):
    with pytest.raises(DataError, match=complaint):
        conformal.intervals(calibration, **options).predict(mlci.Data(regression(1), **ERRORS))


def test_shared_rows_are_told_from_shared_numbering():
    first, second = (regression(seed).with_row_index("id") for seed in (0, 1))
    coverage = conformal.intervals(mlci.Data(first, id="id", **ERRORS)).coverage()
    assert measured(second, coverage, id="id", **ERRORS).status == "passed"
    assert (
        "5 rows would be"
        in measured(pl.concat([second, first[:5]]), coverage, id="id", **ERRORS).message
    )


def test_predictors_share_one_pass_over_their_calibration_rows():
    def rows(count):
        return mlci.Data(pl.DataFrame({"x": range(count), "y": range(count)}), label="y")

    asked, calibration = [], rows(100)
    model = mlci.Model(lambda batch: asked.append(len(batch)) or batch["x"] + 0.5)
    checks = [conformal.intervals(calibration, coverage=c).covers() for c in (0.8, 0.9)]
    assert mlci.Suite(rows(50), model=model, checks=checks).run().passed
    assert asked == [50, 100]
