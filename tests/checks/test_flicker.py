from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import result

import mlci
from mlci import column
from mlci.checks.assertion import inspector_of
from mlci.checks.flicker import flicker
from mlci.checks.timeline import Timeline
from mlci.models.outputs import stored_outputs, with_outputs

ROLES = {"entity": "who", "time": "t", "prediction": "p"}


def opened(frame, **roles):
    table = mlci.Data(frame, **(roles or ROLES)).read()
    return with_outputs(table, stored_outputs(table))


def series(values, times=None):
    times = range(len(values)) if times is None else times
    return pl.DataFrame({"who": "x", "t": list(times), "p": list(values)})


def fired(assertion, frame):
    return (inspector_of(assertion).severity(opened(frame)) > 0).arg_true().to_list()


def by_definition(rows, within):
    """Each row's A, or None."""

    def nearest(who, t, value, step):
        others = [r for r in rows if r[0] == who and (r[1] - t) * step > 0 and r[2] != value]
        when = min((r[1] for r in others), key=lambda at: abs(at - t), default=None)
        return when, {r[2] for r in others if r[1] == when}

    for who, t, value in rows:
        (start, before), (end, after) = nearest(who, t, value, -1), nearest(who, t, value, 1)
        yield (
            min(before) if len(before) == 1 and before == after and end - start <= within else None
        )


ROWS = st.tuples(st.sampled_from("xy"), st.integers(0, 12), st.sampled_from("aabbc"))


@settings(max_examples=150)
@given(
    st.lists(ROWS, min_size=1, max_size=25)
    | st.lists(ROWS, min_size=1, max_size=25, unique_by=lambda row: row[:2]),
    st.integers(2, 8),
)
def test_it_is_the_definition_in_any_order_and_within_its_reach(rows, within):
    frame = pl.DataFrame(rows, schema=["who", "t", "p"], orient="row")
    inspector, expected = inspector_of(flicker(within=within)), list(by_definition(rows, within))
    table, backwards = opened(frame), opened(frame.reverse())
    severity = inspector.severity(table)
    assert (severity > 0).to_list() == [a is not None for a in expected]
    assert inspector.severity(backwards).reverse().equals(severity)
    corrected = inspector.corrected(table, "prediction", 0)
    assert corrected.to_list() == [a or row[2] for a, row in zip(expected, rows, strict=True)]
    ours, theirs = (inspector.corrections(t, "prediction") for t in (table, backwards))
    assert ours.sort("position")["confidence"].equals(
        theirs.sort("position", descending=True)["confidence"]
    )
    reach, now = inspector.reach(table), rows[0][1]
    near = frame.filter(pl.col("t").is_between(now - reach.back, now + reach.ahead))
    assert inspector.severity(opened(near))[0] == severity[0]


def test_as_a_check_in_every_container(contain):
    columns = {"who": [*"xyxyxy", None], "t": [3, 1, 1, 2, 2, 3, 2], "p": [0, 1, 0, 1, 1, 1, 1]}
    found = result(contain(columns), flicker(within=2), **ROLES)
    assert (found.status, found.rows, found.violations, found.missing) == ("failed", 7, 1, 1)
    assert "first at position 4" in found.message
    gap = flicker(within=2).violation_rate().gap(pl.col("who").fill_null("y"))
    rate = result(contain(columns), gap <= 1, **ROLES)
    assert rate.value == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("start", "step", "within"),
    [
        (0.1, 0.1, 0.3),
        (date(2024, 1, 1), timedelta(days=1), 3),
        (date(2024, 1, 1), timedelta(days=1), timedelta(days=3)),
        (datetime(2024, 1, 1), timedelta(milliseconds=1), timedelta(milliseconds=3)),
        (timedelta(0), timedelta(hours=1), timedelta(hours=3)),
        (2**62, 1, 3),
    ],
)
def test_within_is_inclusive_for_each_type_of_time(start, step, within):
    frame = series("abbaaabbba", [start + i * step for i in range(10)])
    assert fired(flicker(within=within), frame) == [1, 2]


@pytest.mark.parametrize(
    ("times", "within", "roles", "words"),
    [
        ([datetime(2024, 1, 1)], 3, ROLES, "is a timedelta"),
        ([1], timedelta(seconds=3), ROLES, "not a timedelta"),
        (["noon"], 3, ROLES, "holds text"),
        ([1], 3, {"prediction": "p"}, "Data(time=...)"),
        ([1], 3, {"time": "t"}, "there is no prediction"),
    ],
)
def test_what_does_not_suit_is_named(times, within, roles, words):
    found = result(series("a", times), flicker(within=within), **roles)
    assert found.status == "error"
    assert words in found.message


@pytest.mark.parametrize("within", [0, -1, float("nan"), float("inf"), "3", True, timedelta(0)])
def test_within_is_a_length_of_time(within):
    with pytest.raises(mlci.MlciError, match="within="):
        flicker(within=within)


def test_no_usable_row_is_inconclusive():
    assert result(series("ab", [None, None]), flicker(within=2), **ROLES).status == "inconclusive"


def test_times_closer_than_the_sort_key_can_tell():
    random = np.random.default_rng(0)
    times = random.permutation(np.append(np.arange(2000) * 1e-9, [1e12, -1e12]))
    frame = pl.DataFrame({"who": random.integers(0, 3, 2002) * 10**12, "t": times, "p": 1})
    in_order = frame[Timeline.of(opened(frame)).positions]
    assert in_order["who"].rle_id().max() == 2
    assert in_order.select((pl.col("t").diff() > 0).over("who").all()).item()


def test_where_sees_only_its_rows_and_keeps_the_corrections():
    frame = series("aabca").with_columns(keep=pl.col("p") != "c")
    assert fired(flicker(within=4), frame) == []
    check = (flicker(within=4).violation_rate() <= 0).where(pl.col("keep")).named("f").warn()
    report = mlci.Suite(mlci.Data(frame, **ROLES), checks=[check]).run()
    assert (report["f"].rows, report["f"].value) == (4, 0.25)
    assert report.failing_rows("f").select("position", "severity").rows() == [(2, 1.25)]
    assert "".join(inspector_of(check).corrected(opened(frame), "prediction", 0)) == "aaaca"


def test_change_against_a_baseline():
    frame = series([0, 1, 0, 0]).rename({"p": "x"})
    check = flicker(within=2).where(pl.col("t") < 3).violation_rate().change() <= 0
    found = result(frame, check, model=lambda b: b["x"], baseline=lambda b: b["x"] * 0, time="t")
    assert (found.status, found.value) == ("failed", pytest.approx(1 / 3))


def test_on_labels():
    found = result(series("aba"), flicker(within=2, column="p"), time="t", label="p")
    assert (found.name, found.violations) == ("flicker(p)", 1)


@pytest.mark.parametrize("dwell", [30, 200])
def test_confidence_is_about_the_share_that_is_right(dwell):
    random = np.random.default_rng(dwell)
    truth = np.cumsum(random.random(40_000) < 1 / dwell) % 2
    noise = np.convolve(random.normal(size=40_001), [0.9, 0.44], "valid")
    score = 1 / (1 + np.exp(-2.2 * (noise + 2.2 * (truth - 0.5))))
    table = opened(pl.DataFrame({"t": range(40_000), "s": score}), time="t", score="s", positive=1)
    found = inspector_of(flicker(within=8)).corrections(table, "prediction")
    found = found.with_columns(right=found["proposed"] == truth[found["position"]])
    for low, high, off in ((0, 0.2, 0.05), (0.2, 0.85, 0.12), (0.85, 1, 0.05)):
        band = found.filter(pl.col("confidence").is_between(low, high))
        assert band["right"].mean() == pytest.approx(band["confidence"].mean(), abs=off)


def test_a_row_assertion_has_a_severity_and_takes_a_correction():
    frame = series([5, 12, -1])
    in_range = column("prediction").between(0, 9.5)
    inspector = inspector_of(in_range.correct_with(pl.col("prediction").clip(0, 9)).warn())
    assert inspector.severity(opened(frame)).to_list() == [0, 1, 1]
    assert inspector.reach(opened(frame)).over == "row"
    assert inspector.corrected(opened(frame), "prediction").to_list() == [5, 9, 0]
    fallback = inspector_of(in_range.correct_with(2.5))
    assert fallback.corrected(opened(frame), "prediction").to_list() == [5, 2.5, 2.5]
    with pytest.raises(mlci.MlciError, match="a correction holds text"):
        inspector_of(in_range.correct_with("x")).corrected(opened(frame), "prediction")
    assert inspector_of(column("t").unique()).reach(opened(frame)).over == "table"
    assert inspector_of(column("t").mean() <= 1) is None


def test_a_prediction_may_be_a_list():
    table = opened(series([[1], [1], [1, 2], [1], [1]]))
    assert inspector_of(flicker(within=2)).corrected(table, "prediction").to_list() == [[1]] * 5
