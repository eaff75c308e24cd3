"""The named criteria against published figures, Fairlearn and SciPy."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from public_tables import COMPAS, adult, from_counts, income_model
from scipy import stats
from sklearn import metrics as sk
from support import measured, public_data, result

import mlci
from mlci import fairness, metrics
from mlci.errors import DeclarationError

ROLES = {"label": "y", "prediction": "p"}


def by_group(found):
    return {entry["group"]: entry["value"] for entry in found.details["groups"]}


def test_compas_has_the_published_rates_and_fails_equalized_odds(contain):
    table = contain(from_counts(COMPAS))
    for criterion, published in [
        (fairness.false_positive_parity, [0.4485, 0.2345]),
        (fairness.false_negative_parity, [0.2799, 0.4772]),
    ]:
        rates = by_group(measured(table, criterion("race"), **ROLES))
        assert list(rates.values()) == pytest.approx(published, abs=5e-5)
    found = result(table, fairness.equalized_odds(by="race") <= 0.1, **ROLES)
    assert (found.status, found.rows) == ("failed", 6_150)
    assert found.value == pytest.approx(805 / 1_795 - 349 / 1_488)
    assert "0.4485 for race = 'African-American' (1,795 of its 3,696 rows)" in found.message
    assert "0.2345 for race = 'Caucasian' (1,488 of its 2,454 rows)" in found.message
    assert result(table, fairness.predictive_parity("race") <= 0.1, **ROLES).status == "passed"
    assert result(table, fairness.four_fifths("race"), **ROLES).status == "failed"


@pytest.fixture(scope="module")
def scored_adult():
    train, test = adult(public_data("adult"))
    return test.assign(p=income_model(train).predict(test.drop(columns="income")))


@pytest.mark.parametrize("by", [["sex"], ["race"], ["race", "sex"]], ids="+".join)
def test_adult_agrees_with_fairlearn(scored_adult, by):
    fair = pytest.importorskip("fairlearn.metrics")
    y, p, sensitive = scored_adult["income"], scored_adult["p"], scored_adult[by].astype(str)
    rates = {
        "demographic_parity": ("selection_rate", fair.selection_rate),
        "equal_opportunity": ("recall", fair.true_positive_rate),
        "predictive_parity": ("precision", sk.precision_score),
        "false_positive_parity": ("false_positive_rate", fair.false_positive_rate),
        "false_negative_parity": ("false_negative_rate", fair.false_negative_rate),
        "false_omission_parity": ("false_omission_rate", lambda y, p: y[p == 0].mean()),
        "false_discovery_parity": ("false_discovery_rate", lambda y, p: 1 - y[p == 1].mean()),
        "misclassification_parity": ("misclassification_rate", sk.zero_one_loss),
        "error_parity": ("misclassification_rate", sk.mean_absolute_error),
        "mean_prediction_parity": ("selection_rate", fair.mean_prediction),
    }
    functions = {name: function for name, (_, function) in rates.items()}
    frame = fair.MetricFrame(metrics=functions, y_true=y, y_pred=p, sensitive_features=sensitive)
    data = mlci.Data(scored_adult, label="income", prediction="p")
    audit = fairness.audit(data, by)
    for ratio, expected, odds in [
        (False, frame.difference(), fair.equalized_odds_difference),
        (True, frame.ratio(), fair.equalized_odds_ratio),
    ]:
        expected = {**expected, "equalized_odds": odds(y, p, sensitive_features=sensitive)}
        checks = [getattr(fairness, name)(by, ratio=ratio) >= 0 for name in expected]
        values = [found.value for found in mlci.Suite(data, checks=checks).run().results]
        assert values == pytest.approx(list(expected.values()), abs=1e-9)
        summary = dict(audit.gaps.select("rate", "ratio" if ratio else "gap").rows())
        for name, (rate, _) in rates.items():
            assert summary[rate] == pytest.approx(expected[name], abs=1e-9)
            assert audit.groups[rate].to_list() == pytest.approx(
                list(frame.by_group[name]), abs=1e-9
            )


def test_scores_are_compared_at_every_threshold():
    random = np.random.default_rng(0)
    group, y = random.integers(0, 4, 900), random.integers(0, 2, 900)
    score = random.beta(2 + group / 2 + y, 3).round(2)  # with ties
    table, roles = pl.DataFrame({"g": group, "y": y, "s": score}), {"label": "y", "score": "s"}

    def furthest(pairs, among=(True,)):
        return max(
            stats.ks_2samp(score[(group == a) & rows], score[(group == b) & rows]).statistic
            for a, b in pairs
            for rows in among
        )

    pairs = list(itertools.combinations(range(4), 2))
    for measure, expected in [
        (fairness.independence("g"), furthest(pairs)),
        (fairness.independence("g", reference=1), furthest([(1, 0), (1, 2), (1, 3)])),
        (fairness.separation("g"), furthest(pairs, [y == 0, y == 1])),
    ]:
        assert measured(table, measure, **roles).value == pytest.approx(expected)
    assert measured(table, fairness.independence("g"), score="s").value == pytest.approx(
        furthest(pairs)
    )


def test_sufficiency_sees_errors_that_cancel():
    table = from_counts({"a": (70, 0, 30, 0), "b": (30, 0, 70, 0)}).with_columns(s=0.5)
    assert measured(table, metrics.calibration_error(), label="y", score="s").value == 0
    assert measured(table, fairness.sufficiency("race"), label="y", score="s").value == 0.2


def test_a_reference_group_is_compared_on_both_sides():
    table = from_counts({"low": (80, 20, 0, 0), "middle": (50, 50, 0, 0), "high": (40, 60, 0, 0)})
    for reference, gap, ratio in [("middle", 0.3, 0.4), ("low", 0.4, 1 / 3), (None, 0.4, 1 / 3)]:
        for is_ratio, expected in [(False, gap), (True, ratio)]:
            measure = fairness.demographic_parity("race", reference=reference, ratio=is_ratio)
            assert measured(table, measure, prediction="p").value == pytest.approx(expected)
    found = measured(table, fairness.demographic_parity("race", reference="mid"), prediction="p")
    assert found.status == "error"
    assert "'high', 'low', 'middle'" in found.message


def test_demographic_parity_counts_unlabelled_rows(contain):
    table = contain({"g": list("aabb"), "y": [None, 0, None, 1], "p": [True, False, False, False]})
    found = measured(table, fairness.demographic_parity("g"), **ROLES)
    assert (found.value, found.rows, found.missing) == (0.5, 4, 0)


def test_numbers_are_binned(contain):
    ages = [*range(20, 120), None]
    table = contain({"age": ages, "p": [int(age is None or age >= 45) for age in ages]})
    found = measured(table, fairness.demographic_parity("age"), prediction="p")
    assert by_group(found) == {"< 45": 0, "[45, 70)": 1, "[70, 95)": 1, ">= 95": 1, None: 1}
    own = fairness.demographic_parity(fairness.binned("age", [40, 50]), reference=47)
    found = measured(table, own, prediction="p")
    assert (found.value, found.details["reference"]) == (0.5, "[40, 50)")
    as_they_are = measured(table, fairness.demographic_parity(pl.col("age")), prediction="p")
    assert as_they_are.details["group_count"] == 101


@pytest.mark.parametrize("sign", [1, -1])
def test_a_common_value_does_not_swallow_the_rest(sign):
    gains = [0] * 900 + [sign * value for value in range(1, 101)]
    table = pl.DataFrame({"gain": gains, "p": [0] * 900 + [1] * 100})
    assert measured(table, fairness.demographic_parity("gain"), prediction="p").value == 1


def test_a_small_group_is_never_passed_in_silence():
    table = from_counts({"a": (500, 0, 100, 400), "b": (500, 0, 100, 400), "c": (95, 0, 1, 4)})
    found = result(table, fairness.equal_opportunity("race") <= 0.1, **ROLES)
    assert (found.status, found.value) == ("inconclusive", 0)
    assert "too small to judge, under min_rows=30: race = 'c' (5 of its 100 rows)" in found.message
    assert [entry["small"] for entry in found.details["groups"]] == [False, False, True]
    for check in [
        fairness.equal_opportunity("race", min_rows=5) <= 0.1,
        (fairness.equal_opportunity("race") <= 0.1).where(pl.col("race") != "c"),
        fairness.demographic_parity("race") <= 0.5,
    ]:
        assert result(table, check, **ROLES).status == "passed"
    settled = result(table, fairness.equal_opportunity("race") <= 0.9, **ROLES)
    assert settled.status == "passed"
    assert "race = 'c'" in settled.message
    assert result(table, fairness.equalized_odds("race") <= 0.1, **ROLES).status == "inconclusive"


def test_a_group_without_the_rate_is_named_with_the_gap_of_the_rest():
    table = from_counts({"a": (50, 0, 10, 40), "b": (50, 0, 40, 10), "c": (9, 1, 0, 0)})
    found = result(table, fairness.equalized_odds("race") <= 0.1, **ROLES)
    assert (found.status, found.value) == ("inconclusive", None)
    assert "for race = 'c', no row is labelled 1" in found.message
    assert "Among the other groups it is 0.6" in found.message


def test_text_classes_and_json():
    words = pl.col("y", "p").replace_strict({0: "stays", 1: "returns"})
    table = from_counts(COMPAS).with_columns(words)
    assert "positive=" in measured(table, fairness.equalized_odds("race"), **ROLES).message
    found = measured(table, fairness.equal_opportunity("race", positive="returns"), **ROLES)
    assert found.value == pytest.approx(1_369 / 1_901 - 505 / 966)
    entry = json.loads(found.model_dump_json())["details"]["groups"][1]
    assert entry["counts"] == {"tn": 1_139, "fp": 349, "fn": 461, "tp": 505}
    assert entry["interval"] == pytest.approx(list(stats.binomtest(505, 966).proportion_ci()))


@pytest.mark.parametrize(
    "declare",
    [
        lambda: fairness.demographic_parity([]),
        lambda: fairness.demographic_parity(None),
        lambda: fairness.demographic_parity(["a", "a"]),
        lambda: fairness.demographic_parity(["a", "b"], reference="x"),
        lambda: fairness.demographic_parity("a", min_rows=-1),
        lambda: fairness.binned("a", [2, 1]),
        lambda: fairness.binned("a", 1),
        lambda: fairness.independence("a", ratio=True),
        lambda: fairness.binned("a", "12"),
    ],
)
def test_nonsense_is_refused_when_declared(declare):
    with pytest.raises(DeclarationError):
        declare()


def test_an_accurate_but_biased_model_is_blocked(project):
    from_counts({"a": (900, 10, 5, 85), "b": (900, 10, 50, 40)}).write_csv(
        project.path / "rows.csv"
    )
    project.write("model.py", "def predict(batch):\n    return batch['p']\n").write(
        "assertions/test_bias.py",
        """
        import mlci

        suite = mlci.Suite(
            mlci.Data("rows.csv", label="y"),
            model=mlci.Model("model:predict"),
            checks=[
                mlci.metrics.accuracy() >= 0.95,
                mlci.fairness.equal_opportunity(by="race") <= 0.1,
                mlci.behaviour.invariance("race"),
                mlci.behaviour.latency(calls=5) <= 10,
            ],
        )
        """,
    ).commit("Add a model")
    (run,) = project.json("run")
    assert not run["passed"]
    assert [found["status"] for found in run["results"]] == ["passed", "failed", "passed", "passed"]
    assert "remedies.thresholds" in run["results"][1]["message"]
