"""Each remedy against a direct calculation, and thresholds on Adult."""

import itertools

import numpy as np
import polars as pl
import pytest
from public_tables import adult, income_model
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import measured, public_data

import mlci
from mlci import fairness, remedies
from mlci.errors import DataError, MlciError, ModelError

ROLES = {"label": "y", "score": "s"}


def people(seed, rows=4_000):
    random = np.random.default_rng(seed)
    group = random.integers(0, 2, rows)
    x = random.normal(group * 1.5 - 1, 1.5)
    return pl.DataFrame(
        {
            "g": group,
            "x": x,
            "s": special.expit(x),
            "y": (random.logistic(size=rows) < x).astype(int),
        }
    )


def effect(remedy):
    return {name.partition("(")[0]: (old, new) for name, old, new, *_ in remedy.effect.rows()}


def test_thresholds_repair_adult():
    train, test = adult(public_data("adult"))
    scored = test.assign(s=income_model(train).predict_proba(test.drop(columns="income"))[:, 1])
    found = []
    for seed in range(21):
        rows = scored.sample(frac=1, random_state=seed)
        fit, held = (
            mlci.Data(part, label="income", score="s") for part in (rows[:8_000], rows[8_000:])
        )
        changes = effect(remedies.thresholds(fit, by="sex", held_out=held))
        found.append([*changes["equal_opportunity"], np.subtract(*changes["accuracy"])])
    before, after, cost = np.median(found, axis=0)
    assert after < 0.05 < before
    assert cost < 0.01


@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity", "equalized_odds"])
def test_thresholds_are_as_accurate_as_any_that_meet_the_criterion(criterion):
    table = people(0, 400)
    data = mlci.Data(table, **ROLES)
    remedy = remedies.thresholds(
        data, "g", criterion=criterion, tolerance=0.05, held_out=mlci.Data(people(1), **ROLES)
    )
    applied = remedy.apply(data)
    assert (
        measured(
            applied, getattr(fairness, criterion)("g"), label="y", prediction="prediction"
        ).value
        <= 0.05
    )

    curves = []
    for _, part in table.group_by("g"):
        y, s = part["y"].to_numpy() == 1, part["s"].to_numpy()
        chosen = s >= np.r_[s, 2][:, None]
        among = {
            "demographic_parity": [y | ~y],
            "equal_opportunity": [y],
            "equalized_odds": [y, ~y],
        }
        rates = np.transpose([chosen[:, rows].mean(axis=1) for rows in among[criterion]])
        curves.append(list(zip(rates, (chosen == y).sum(axis=1), strict=True)))
    best = max(m + n for (a, m), (b, n) in itertools.product(*curves) if abs(a - b).max() <= 0.047)
    assert (applied["y"] == applied["prediction"]).sum() >= best


def test_the_effect_is_that_on_the_held_out_rows(contain):
    held = people(1)
    remedy = remedies.thresholds(
        mlci.Data(contain(people(0)), **ROLES), "g", held_out=mlci.Data(contain(held), **ROLES)
    )
    limits = remedy.fitted["threshold"].to_numpy()[held["g"]]
    right = [
        ((held["s"].to_numpy() >= limit) == held["y"].to_numpy()).mean() for limit in (0.5, limits)
    ]
    assert effect(remedy)["accuracy"] == pytest.approx(right)
    _, before, after, low, _ = remedy.effect.row(1)
    assert low <= 0.01
    assert after < before / 3
    assert "fitted on 4,000 rows, judged on 4,000 others" in repr(remedy)


def test_small_and_unseen_groups_keep_their_predictions():
    table = pl.concat([people(0), people(1, 20).with_columns(g=pl.lit(2, pl.Int64))])
    words = pl.col("y").replace_strict({0: "no", 1: "yes"})
    roles = {"label": "y", "score": "s", "positive": "yes"}
    remedy = remedies.thresholds(mlci.Data(table.with_columns(words), **roles), "g")
    assert "left with the model's predictions: 2" in remedy.notes[0]
    new = pl.DataFrame(
        {
            "g": [0, 1, 2, 3, 3],
            "s": [0.45, 0.55, 0.55, 0.45, 0.55],
            "y": ["no", "yes", None, None, None],
        }
    )
    assert remedy.apply(mlci.Data(new, **roles))["prediction"].to_list() == [
        "yes",
        "no",
        "yes",
        "no",
        "yes",
    ]


def test_bins_are_those_of_the_rows_fitted_on():
    table = people(0).with_columns(age=pl.int_range(4_000) % 40 + pl.col("g") * 40)
    remedy = remedies.thresholds(mlci.Data(table, **ROLES), "age", criterion="demographic_parity")
    whole, few = (remedy.apply(mlci.Data(rows, score="s")) for rows in (table, table[:9]))
    assert remedy.fitted.height == 4
    assert whole[:9].equals(few)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"held_out": mlci.Data(people(0), **ROLES)}, "both fitted on and judged"),
        ({"held_out": 0}, "held_out="),
        ({"criterion": "predictive_parity"}, "criterion is one of"),
        ({"by": "y"}, "cannot use the label"),
        ({"by": pl.col("x") > 100}, "two groups"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, complaint):
    with pytest.raises(MlciError, match=complaint):
        remedies.thresholds(mlci.Data(people(0), **ROLES), **{"by": "g", **options})


@pytest.mark.parametrize("classes", [2, 4])
def test_the_temperature_that_was_applied_is_found(classes):
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.5, (20_000, classes))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    sure = special.softmax(logits * 2.5, axis=1)
    table = pl.DataFrame(sure).with_columns(y=labels, g=labels % 2)
    data = mlci.Data(
        table, label="y", score="column_1" if classes == 2 else table.columns[:classes]
    )
    remedy = remedies.temperature(data, by="g")
    found = remedy.fitted.item()
    assert found == pytest.approx(2.5, rel=0.04)
    assert (
        effect(remedy)["calibration_error"][1] < 0.02 < 0.1 < effect(remedy)["calibration_error"][0]
    )
    assert len(set(effect(remedy)["accuracy"])) == 1
    expected = special.softmax(logits * 2.5 / found, axis=1)[:, 1]
    assert remedy.apply(data)["score" if classes == 2 else "score_1"].to_numpy() == pytest.approx(
        expected, abs=1e-6
    )


def test_scores_that_are_no_probabilities_have_no_temperature():
    with pytest.raises(DataError, match="not probabilities"):
        remedies.temperature(mlci.Data(people(0), label="y", score="x"))


def by_hand(features, labels, weights):
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(
        features, labels, logisticregression__sample_weight=weights
    )


@pytest.mark.parametrize(
    "estimator", [make_pipeline(StandardScaler(), LogisticRegression()), by_hand]
)
def test_weights_make_label_and_group_independent(estimator):
    train, held = people(0).drop("s"), people(1).drop("s")
    data = mlci.Data(
        pl.concat([train, train[:9].with_columns(y=pl.lit(None, pl.Int64))]), label="y"
    )
    remedy = remedies.weights(data, "g", estimator=estimator, held_out=mlci.Data(held, label="y"))
    weighed, weight = remedy.apply(data).drop_nulls(), pl.col("sample_weight")
    rates = weighed.group_by("g").agg(rate=(pl.col("y") * weight).sum() / weight.sum())["rate"]
    assert rates.to_list() == pytest.approx([train["y"].mean()] * 2)
    model = by_hand(train.drop("y"), train["y"], weighed["sample_weight"].to_numpy())
    assert effect(remedy)["accuracy"][1] == pytest.approx(model.score(held.drop("y"), held["y"]))
    before, after = effect(remedy)["demographic_parity"]
    assert after < before / 3
    assert not hasattr(estimator, "n_features_in_")


def test_an_estimator_that_takes_no_weights_says_so():
    with pytest.raises(ModelError, match="sample_weight"):
        remedies.weights(mlci.Data(people(0), label="y"), "g", estimator=KNeighborsClassifier())


def test_weights_are_judged_on_other_rows_though_the_source_changes_its_order():
    rows, trained_on, judged_on = people(0).drop("s").with_row_index("n"), set(), set()

    def train(inputs, labels, weights):
        trained_on.update(inputs["n"])
        return lambda batch: judged_on.update(batch["n"]) or [1] * len(batch)

    data = mlci.Data(lambda: rows.sample(fraction=1, shuffle=True), label="y")
    remedies.weights(data, "g", estimator=train)
    assert sorted([*trained_on, *judged_on]) == rows["n"].to_list()
