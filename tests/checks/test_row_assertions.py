from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import public_data, result

import mlci
from mlci.checks.consistency import agree, consistent
from mlci.checks.functions import assertion
from mlci.checks.label_errors import label_errors
from mlci.checks.steps import max_jump, transitions

ROLES = {"entity": "who", "time": "t", "prediction": "p"}
ROWS = st.lists(
    st.tuples(st.sampled_from("xy"), st.integers(0, 8), st.sampled_from([0, 1, 2, 5, None])),
    min_size=1,
    max_size=16,
)


def table(rows):
    return pl.DataFrame(rows, {"who": pl.String, "t": pl.Int64, "p": pl.Int64}, orient="row")


def series(values, **more):
    return pl.DataFrame({"who": "x", "t": range(len(values)), "p": values, **more})


def suite(frame, *checks, **roles):
    return mlci.Suite(mlci.Data(frame, **(roles or ROLES)), checks=checks)


def fired(frame, check, **roles):
    report = suite(frame, check, **roles).run()
    return report.failing_rows(report.results[0].name)["position"].to_list()


def previous(rows, who, t):
    earlier = [row for row in rows if row[0] == who and row[1] < t and row[2] is not None]
    return [row[2] for row in earlier if row[1] == max(r[1] for r in earlier)]


@given(ROWS)
def test_steps_and_consistency_are_their_definitions(rows):
    allowed, roles = {0: [1], 1: [2, 5], 9: 0}, {"entity": "who", "time": "t"}
    illegal, far, odd = [], [], []
    for at, (who, t, value) in enumerate(rows):
        if value is None:
            continue
        if before := previous(rows, who, t):
            illegal += [at] * all(value not in [old, *allowed.get(old, [])] for old in before)
            far += [at] * (not min(before) - 1 <= value <= max(before) + 1)
        own = [row[2] for row in rows if row[0] == who and row[2] is not None]
        odd += [at] * any(own.count(other) >= own.count(value) for other in {*own} - {value})
    assert fired(table(rows), transitions(allowed, column="p"), **roles) == illegal
    assert fired(table(rows), max_jump(1, column="p"), **roles) == far
    assert fired(table(rows), consistent("p"), **roles) == odd


def test_transitions_of_text_and_a_map_of_the_wrong_kind():
    frame = series(["off", "on", "off", "warm", "on"]).cast({"p": pl.Categorical})
    assert fired(frame, transitions({"off": "warm", "warm": ["on"], "on": ["off"]})) == [1]
    assert "cannot be compared" in result(frame, transitions({0: [1]}), **ROLES).message


def test_a_spike_is_corrected_and_a_step_is_not():
    frame = series([1.0, 1.1, 9.0, 1.3, 1.4, 8.0, 8.1])
    assert fired(frame, max_jump(0.5)) == [2, 3, 5]
    assert fired(series([0.1, 0.4]), max_jump(0.3)) == []
    proposals = suite(frame, max_jump(0.5)).propose_labels()
    assert proposals.select("time", "proposed").rows() == [(2, pytest.approx(1.2))]
    between_spikes = suite(series([1, 1, 9, 1, 9, 1, 1]), max_jump(1)).propose_labels()
    assert 3 not in between_spikes["time"]


def test_a_jump_for_each_length_of_time():
    times = [datetime(2024, 1, 1, hour) for hour in (0, 5, 6)]
    assert fired(series([0, 9, 12], t=times), max_jump(2, per=timedelta(hours=1))) == [2]


def test_the_most_common_value_is_proposed_and_a_tie_abstains():
    frame = pl.DataFrame(
        {"who": [*"xxxxyy"], "colour": [*"rrrbgb"], "doors": [2, 4, 4, 4, 2, 2], "id": range(6)}
    )
    both = suite(frame, consistent("colour", "doors"), entity="who", id="id")
    assert both.run().results[0].violations == 4
    assert both.propose_labels().select("id", "column", "proposed").rows() == [
        (0, "doors", "4"),
        (3, "colour", "r"),
    ]
    assert both.correct()["doors"].to_list() == [4, 4, 4, 4, 2, 2]
    assert fired(frame, consistent("colour", by="doors"), entity="who") == [3, 4, 5]
    assert "needs an identity" in result(frame, consistent("colour")).message


def test_a_sure_minority_is_less_likely_wrong():
    def confidence(score):
        frame = pl.DataFrame({"who": "x", "s": [0.7, 0.7, 0.7, score]})
        found = suite(frame, consistent(), entity="who", score="s", positive=1)
        return found.propose_labels(min_confidence=0)["confidence"].item()

    assert confidence(0.45) > 0.95 > 0.65 > confidence(0.01)


def test_two_sensors_or_models_agree():
    frame = series([1.0, 2.0, 3.0], other=[1.3, None, 5.0], word="a")
    found = result(frame, agree("other", tolerance=0.3), **ROLES)
    assert (found.violations, found.missing) == (1, 1)
    assert "holds text" in result(frame, agree("word"), **ROLES).message
    second = mlci.Model(lambda batch: batch["other"].isna())
    check = agree(second).where(pl.col("t") > 0)
    assert result(frame, check, model=lambda batch: batch["t"] > 0).violations == 1


def test_a_function_of_a_batch(contain):
    @assertion
    def minors_earn_little(inputs, outputs):
        """A minor must not be given a high income."""
        assert (list(inputs), list(outputs)) == (["age"], ["prediction"])
        return ((inputs["age"] < 18) & (outputs["prediction"] == 1)) * (18 - inputs["age"]), 0

    source = contain({"age": [12, 40, 16], "p": [1, 1, 1], "y": [0, 1, None]})
    found = suite(source, minors_earn_little, prediction="p", label="y")
    assert found.run()["minors_earn_little"].message.startswith("A minor must not be given a")
    assert found.propose_labels().select("id", "proposed", "severity").rows() == [
        (0, 0, 6),
        (2, 0, 2),
    ]


def test_a_function_of_an_entity_sees_time_order_whatever_the_order_of_rows():
    @assertion(per_entity=True)
    def never_falls(inputs, outputs):
        assert inputs["who"].nunique() == 1
        assert inputs["t"].is_monotonic_increasing
        highest = outputs["prediction"].cummax()
        return (highest - outputs["prediction"])[::-1], highest.where(inputs["t"] < 3), 0.9

    rows = [("x", 2, 3), ("y", 0, 9), ("x", 0, 1), ("x", 1, 5), ("x", 3, 4), ("y", 0, 8)]
    one, other = (suite(table(r), never_falls).propose_labels() for r in (rows, rows[::-1]))
    assert one.equals(other)
    assert one.filter(entity="x").select("time", "proposed", "confidence").rows() == [(2, 5, 0.9)]
    assert one["proposed"].dtype == pl.Int64


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda i, o: [1], "1 values for 2 rows"),
        (lambda i, o: None, "a NoneType for 2 rows"),
        (lambda i, o: [-1, 0], "it returned -1"),
        (lambda i, o: ["a", "b"], "a severity is a number"),
        (lambda i, o: ([1, 1], 0, 7), "a confidence lies between 0 and 1"),
        (lambda i, o: i["nope"], "it raised KeyError"),
    ],
)
def test_a_function_s_bad_answer_is_an_error(function, words):
    found = result(series([0, 1]), assertion(function), **ROLES)
    assert (found.status, words in found.message) == ("error", True), found.message


def test_a_missing_severity_leaves_the_row_out():
    found = result(series([0, 1]), assertion(lambda i, o: [np.nan, 0]), **ROLES)
    assert (found.status, found.missing) == ("passed", 1)


@pytest.mark.parametrize("flipped", [0, 0.2])
def test_label_errors_are_proposed_only_where_the_model_cannot_explain_them(flipped):
    random = np.random.default_rng(0)
    score = 1 / (1 + np.exp(-random.normal(0, 5, 20_000)))
    truth = random.random(20_000) < score
    names = np.array(["ham", "spam"])
    frame = pl.DataFrame({"s": score, "y": names[1 * (truth ^ (random.random(20_000) < flipped))]})
    found = suite(frame, label_errors(), score="s", label="y", positive="spam")
    proposals = found.propose_labels(min_confidence=0.5)
    assert found.run().results[0].violations > 20
    if not flipped:
        assert proposals.is_empty()
    else:
        right = (proposals["proposed"] == names[1 * truth[proposals["id"]]]).mean()
        assert right > proposals["confidence"].mean() > 0.75
        assert proposals["column"].unique().to_list() == ["y"]


def test_label_errors_finds_those_that_people_confirmed_in_cifar():
    folder, scores = public_data("label_errors"), [f"p{i}" for i in range(10)]
    data = mlci.Data(folder / "cifar10_test_probs.csv.gz", id="id", label="label", score=scores)
    checked = mlci.Suite(data, checks=[label_errors()])
    found = {*checked.run().failing_rows("label_errors")["id"]}
    votes = pd.read_csv(folder / "cifar10_mturk.csv")
    confirmed = {*votes["id"][votes["mturk_given"] < 3]}
    assert len(found) < 300
    assert len(found & confirmed) >= 0.75 * len(confirmed)
    assert checked.propose_labels().is_empty()  # most suspects there are rightly labelled
