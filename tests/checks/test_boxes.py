from datetime import datetime, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import result

import mlci
from mlci.checks import boxes
from mlci.checks.boxes.overlap import one_to_one, overlapping

BOX = ["x", "y", "w", "h"]
ROLES = {"entity": "video", "time": "frame", "box": BOX, "score": "conf"}


def track(frames, x=0.0, speed=2.0, conf=0.97, video="v", **more):
    common = {"video": video, "y": 10.0, "w": 40.0, "h": 80.0, "conf": conf, **more}
    return [{"frame": f, "x": x + speed * f, **common} for f in frames]


def empty(frames):
    return [{"video": "v", "frame": f} for f in frames]


def suite(rows, *checks, **roles):
    table = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None)
    return mlci.Suite(mlci.Data(table, **ROLES | roles), checks=checks)


def fired(rows, check, **roles):
    report = suite(rows, check, **roles).run()
    return sorted(report.failing_rows(report.results[0].name).select("frame", "x").rows())


def iou(a, b):
    w = max(0, min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0]))
    h = max(0, min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1]))
    return w * h / (a[2] * a[3] + b[2] * b[3] - w * h)


@pytest.mark.parametrize("least", [0.05, 0.3, 0.7])
def test_pairs_and_matching_are_those_of_plain_loops(least, monkeypatch):
    monkeypatch.setattr("mlci.checks.boxes.overlap._PAIRS_AT_ONCE", 50)
    random = np.random.default_rng(0)
    a, b = (random.uniform([-20, 0, 5, 25], [20, 10, 60, 40], (80, 4)) for _ in range(2))
    ga, gb = random.integers(0, 3, (2, 80))
    every = [(iou(a[i], b[j]), i, j) for i in range(80) for j in range(80) if ga[i] == gb[j]]
    expected = sorted((pair for pair in every if pair[0] >= least), reverse=True)
    found = overlapping(a.T, ga, b.T, gb, least)
    assert {*zip(*found[:2], strict=True)} == {pair[1:] for pair in expected}
    greedy = {}
    for _, i, j in expected:
        if i not in greedy and j not in greedy.values():
            greedy[i] = j
    assert dict(zip(*one_to_one(found)[:2], strict=True)) == greedy


@pytest.mark.parametrize("marks", [[], [6, 7]])
def test_a_gap_is_filled_whether_or_not_its_frames_are_marked(marks):
    rows = track([*range(6), *range(8, 14)]) + empty(marks)
    assert fired(rows, boxes.flicker(within=2)) == [(8, 16.0)]
    assert fired(rows, boxes.flicker(within=1)) == []
    proposals = suite(rows, boxes.flicker(within=3)).propose_labels()
    assert proposals.select("entity", "time", "action", *BOX).rows() == [
        ("v", 6, "add", pytest.approx(12), 10, 40, 80),
        ("v", 7, "add", pytest.approx(14), 10, 40, 80),
    ]


@pytest.mark.parametrize(
    ("clock", "within"),
    [
        (lambda f: f * 5, 5),
        (lambda f: f * 0.04, 0.04),
        (lambda f: round(f * 1000 / 30), 35),
        (lambda f: datetime(2024, 1, 1) + timedelta(milliseconds=40 * f), timedelta(seconds=0.04)),
    ],
)
def test_the_frame_rate_is_found(clock, within):
    rows = [row | {"frame": clock(row["frame"])} for row in track([*range(6), *range(7, 14)])]
    (time,) = suite(rows, boxes.flicker(within=within)).propose_labels()["time"]
    assert time == (pytest.approx(clock(6)) if isinstance(time, float) else clock(6))


def test_irregular_times_have_only_the_frames_that_they_name():
    times = np.cumsum(np.random.default_rng(0).uniform(0.1, 1, 20))
    rows = [row | {"frame": t} for row, t in zip(track(range(20)), times, strict=True)]
    assert fired(rows, boxes.flicker(within=5)) == []
    rows[9] = empty([times[9]])[0]
    assert fired(rows, boxes.flicker(within=5)) == [(times[10], 20.0)]


def test_a_fast_object_is_followed_across_a_gap():
    rows = track([*range(6), *range(10, 16)], speed=15)
    assert fired(rows, boxes.flicker(within=5)) == [(10, 150.0)]


def test_classes_and_videos_are_kept_apart_and_ids_overrule_overlap():
    before, after = track(range(4), kind="car", track=1), range(5, 9)
    check = boxes.flicker(within=3)
    bus = before + track(after, kind="bus", track=1)
    assert fired(pl.DataFrame(bus).drop("track"), check, prediction="kind") == []
    assert fired(bus, check, prediction="kind") == [(5, 10.0)]
    assert fired(before + track(after, kind="car", track=2), check) == []
    assert fired(before + track(after, x=900, kind="car", track=1), check) == [(5, 910.0)]
    assert fired(before + track(after, video="w", kind="car", track=1), check) == []
    assert fired(track([0, 1, 3], track=-1) + track([2], x=500, track=-1), check) == [(3, 6.0)]


def test_a_brief_object_fires_except_at_the_ends_and_a_sure_one_is_not_removed():
    rows = track(range(20)) + track([0], x=300) + track([19], x=300) + track([3], x=700)
    rows += track([8, 9], x=500, conf=0.3) + track(range(8, 13), x=900, conf=0.3)
    assert fired(rows, boxes.appear(within=1)) == [(3, 706.0)]
    assert fired(rows, boxes.appear(within=2)) == [(3, 706.0), (8, 516.0), (9, 518.0)]
    proposals = suite(rows, boxes.appear(within=3)).propose_labels()
    assert proposals.select("time", "action").rows() == [(8, "remove"), (9, "remove")]


def test_multibox_is_every_triangle():
    random = np.random.default_rng(1)
    sides = random.uniform([0, 0, 30, 30], [40, 10, 40, 40], (120, 4))
    table = pl.DataFrame(sides, BOX).with_columns(video=0, frame=np.arange(120) // 6, conf=0.9)
    expected = {
        (frame, sides[i, 0])
        for frame in range(20)
        for three in combinations(range(6 * frame, 6 * frame + 6), 3)
        if all(iou(sides[a], sides[b]) >= 0.5 for a, b in combinations(three, 2))
        for i in three
    }
    assert 10 < len(expected) < 110
    assert fired(table, boxes.multibox()) == sorted(expected)
    assert suite(table, boxes.multibox()).propose_labels(min_confidence=0).is_empty()  # ties


def test_a_pile_keeps_its_best_box_and_a_box_is_removed_once():
    rows = track(range(9)) + track([4], y=12.0, conf=0.6) + track([4], y=14.0, conf=0.5)
    both = suite(rows, boxes.multibox(), boxes.appear(within=2))
    assert both.propose_labels().select("y", "assertion").sort("y").rows() == [
        (12.0, "boxes.multibox; boxes.appear"),
        (14.0, "boxes.multibox; boxes.appear"),
    ]


def test_agree():
    ours = track([0, 1, 2, 5]) + track([1], x=300)
    theirs = track([0, 1, 2, 4, 5], x=3) + track([2], x=600)
    other = mlci.Data(pl.DataFrame(theirs).rename({"x": "l"}), **ROLES | {"box": ["l", *"ywh"]})
    assert fired(ours, boxes.agree(other)) == [(1, 302.0), (2, 4.0), (5, 10.0)]
    assert fired(ours, boxes.agree(other).where(pl.col("frame") < 2)) == [(1, 302.0)]
    assert fired(ours, boxes.agree(mlci.Data(pl.DataFrame(ours), **ROLES))) == []
    elsewhere = mlci.Data(pl.DataFrame(ours + track([0], video="w")), **ROLES)
    assert fired(ours, boxes.agree(elsewhere)) == [(0, 0.0)]


def test_where_hides_boxes_and_not_their_frames():
    rows = [row | {"frame": row["frame"] ** 1.5} for row in track(range(9))]
    rows[4]["conf"] = 0.2
    assert fired(rows, boxes.flicker(within=9)) == []
    assert fired(rows, boxes.flicker(within=9).where(pl.col("conf") >= 0.5)) == [(5**1.5, 10.0)]


def test_no_box_at_all_is_inconclusive_and_no_role_is_an_error():
    nothing = pl.DataFrame(track(range(3))).with_columns(
        pl.lit(None).alias(c) for c in [*BOX, "conf"]
    )
    checks = [boxes.flicker(within=2), boxes.appear(within=2), boxes.multibox()]
    assert {r.status for r in suite(nothing, *checks).run().results} == {"inconclusive"}
    assert suite(nothing, *checks).propose_labels().is_empty()
    assert "Data(box=...)" in result(nothing, boxes.multibox(), time="frame").message


def crowd():
    random, rows = np.random.default_rng(0), []
    for i in range(40):
        frames = (start := random.integers(25)) + np.flatnonzero(random.random(i % 20 + 1) < 0.8)
        place = {"x": float(random.integers(6) * 10 - start), "speed": 1, "video": "vw"[i % 2]}
        rows += track(frames.tolist(), conf=random.choice([0.6, 0.9]), kind=i % 3 // 2, **place)
    return pl.DataFrame(rows)


def test_results_do_not_depend_on_the_order_of_rows():
    checks = [boxes.flicker(within=4), boxes.appear(within=4), boxes.multibox()]
    first, second = (
        suite(crowd().sample(fraction=1, shuffle=True, seed=seed), *checks, prediction="kind")
        for seed in (0, 1)
    )
    assert all(found.violations for found in first.run().results)
    assert [r.value for r in first.run().results] == [r.value for r in second.run().results]
    assert_frame_equal(*(s.propose_labels(min_confidence=0) for s in (first, second)))


def test_boxes_that_people_drew():
    rows = pl.DataFrame(track([*range(6), *range(7, 13)], name="car")).drop("conf")
    drawn = suite(rows, boxes.flicker(within=2), score=None, label="name")
    assert drawn.propose_labels().select("time", "proposed").rows() == [(6, "car")]


def test_precision_and_calibration_from_the_true_boxes_of_some_frames():
    seen = [f for f in range(200) if f % 10 != 5]
    rows = track(seen) + track([50], x=900, conf=0.5) + track([60], x=1500, conf=0.5)
    truth = track([f for f in range(100) if f in seen or f == 5]) + empty(range(15, 100, 10))
    truth = pl.DataFrame(truth + track([60], x=1500), infer_schema_length=None)
    truth = mlci.Data(truth, **ROLES | {"score": None})
    both = suite(rows, boxes.flicker(within=2), boxes.appear(within=2))
    assert both.assertion_precision(truth=truth, min_confidence=0).rows() == [
        ("boxes.flicker", 20, 10, 0.1, 20, 10, 0.1),
        ("boxes.appear", 2, 2, 0.5, 2, 2, 0.5),
    ]
    assert (both.propose_labels().height, both.propose_labels(truth=truth).height) == (20, 0)


FRAMES = pl.DataFrame({"id": range(100, 112), "video": "v", "frame": range(12)}).with_columns(
    image=pl.format("{}.jpg", "frame")
)


def detector(batch, blind=(6,)):
    assert list(batch) == ["image"]
    frames = [int(name.removesuffix(".jpg")) for name in batch["image"]]
    found = [
        (row, 2.0 * f, 10, 40, 80, 0.97, "car") for row, f in enumerate(frames) if f not in blind
    ]
    found += [(row, 500, 10, 40, 80, 0.3, "bus") for row, f in enumerate(frames) if f == 3]
    return pd.DataFrame(found[::-1], columns=["row", *BOX, "score", "prediction"])


def detecting(model, *checks):
    data = mlci.Data(FRAMES, id="id", entity="video", time="frame", box=BOX)
    return mlci.Suite(data, model=model, checks=checks)


@pytest.mark.parametrize("batch_size", [1, 5, 100])
def test_a_detector_returns_any_number_of_rows(batch_size):
    model = mlci.Model(detector, batch_size=batch_size)
    both = detecting(model, boxes.flicker(within=2), boxes.appear(within=2))
    columns = "id", "time", "action", "current", "proposed", "image", "model"
    assert both.propose_labels(include=["image"]).select(columns).rows() == [
        (106, 6, "add", None, "car", "6.jpg", "detector"),
        (103, 3, "remove", "bus", None, "3.jpg", "detector"),
    ]
    corrected = both.correct().drop_nulls("x").sort("frame")
    assert corrected.select("id", "x", "prediction").rows() == [
        (100 + f, 2.0 * f, "car") for f in range(12)
    ]
    assert corrected.filter("corrected")["frame"].to_list() == [6]


def test_a_detector_with_a_threshold_a_baseline_and_a_second_opinion():
    other = mlci.Model(lambda batch: detector(batch, blind=()))
    report = detecting(
        mlci.Model(detector, threshold=0.5),
        boxes.appear(within=2),
        boxes.flicker(within=2).violation_rate().change() <= 0,
        boxes.agree(other),
        mlci.column("w").between(50, None),
        mlci.row_count() <= 12,
    ).run(baseline=other)
    assert [r.value for r in report.results] == [0, pytest.approx(1 / 11), 2, 11, 12]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda found: found.drop(columns="row"), "left out 'row'"),
        (lambda found: found.assign(row=found["row"] + 5), "from 0 to 11"),
        (lambda found: found.assign(score=np.nan), "score is missing"),
        (lambda found: found.assign(x="left"), "x holds text"),
    ],
)
def test_a_detector_s_bad_answer_is_named(answer, words):
    model = mlci.Model(lambda batch: answer(detector(batch)))
    assert words in detecting(model, boxes.multibox()).run().results[0].message


def test_a_detector_that_finds_nothing_does_not_pass():
    assert not detecting(mlci.Model(lambda batch: []), boxes.multibox()).run().passed


def test_an_old_detector_runs_in_its_own_process(project):
    code = """
        def find(batch):
            rows = [i for i, name in enumerate(batch["image"]) if name not in {}]
            return dict(row=rows, x=0, y=0, w=9, h=9, score=0.9)
    """
    project.write("model.py", code.format([]))
    FRAMES.write_csv(project.path / "frames.csv")
    project.write(
        "test_it.py",
        """
        import mlci
        from mlci.checks import boxes
        data = mlci.Data("frames.csv", id="id", entity="video", time="frame", box=list("xywh"))
        check = boxes.flicker(within=2).violation_rate().change() <= 0
        suite = mlci.Suite(data, model=mlci.Model("model:find"), checks=[check])
        """,
    ).commit("See everything")
    project.write("model.py", code.format(["6.jpg"])).commit("Miss a frame")
    assert project.json("run")[0]["results"][0]["value"] == pytest.approx(1 / 11)
