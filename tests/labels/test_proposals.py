import csv
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import mlci
from mlci.checks.certainty import chance_of
from mlci.cli import reviewing
from mlci.data.spreadsheet import write_sheet
from mlci.labels.calibration import calibrated
from mlci.labels.importing import keep_labels
from mlci.labels.review import Review

COLUMNS = ["id", "entity", "time", "action", "current", "proposed"]
COLUMNS += ["confidence", "severity", "assertion", "model"]
PETS = pl.DataFrame({"id": ["a", "b"], "p": ["fox", "owl"], "model": ["T", "S"]})


def says(value, name, confidence=1.0):
    return mlci.rule(pl.col("id") != "a").correct_with(value, confidence=confidence).named(name)


def pets(*checks):
    return mlci.Suite(mlci.Data(PETS, id="id", prediction="p"), checks=checks)


def test_those_that_agree_share_a_row():
    found = pets(says("dog", "one", 0.9), says(None, "abstains"), says("dog", "two", 0.95))
    proposals = found.propose_labels(include=["model", "id"])
    assert proposals.columns == [*COLUMNS, "model_"]
    assert proposals.rows() == [
        ("a", None, None, "modify", "fox", "dog", 0.95, 1.0, "one; two", None, "T")
    ]
    assert found.correct().select("p", "prediction", "corrected").rows() == [
        ("dog", "dog", True),
        ("owl", "owl", False),
    ]
    assert PETS["p"][0] == "fox"


def test_a_tie_abstains_and_a_rival_takes_from_the_confidence():
    tied = pets(says("dog", "one"), says("cat", "two"))
    assert tied.propose_labels(min_confidence=0).is_empty()
    assert not tied.correct(min_confidence=0)["corrected"].any()
    unequal = pets(says("dog", "one", 0.9), says("cat", "two", 0.8))
    assert unequal.propose_labels().is_empty()
    found = unequal.propose_labels(min_confidence=0).select("proposed", "confidence")
    assert found.rows() == [("dog", pytest.approx(9 / 14, abs=1e-4))]


def test_nothing_to_propose_is_an_empty_table():
    for check in (mlci.column("id").unique(), says("fox", "what it is already")):
        assert pets(check).propose_labels().schema.names() == COLUMNS
        assert pets(check).propose_labels().is_empty()
    with pytest.raises(mlci.MlciError, match="no column 'colour'"):
        pets(says("dog", "one")).propose_labels(include=["colour"])


def blips(labels):
    """Every tenth prediction is 1."""
    frame = pl.DataFrame({"t": range(1000), "p": (np.arange(1000) % 10 == 5) * 1, "y": labels})
    data = mlci.Data(frame, time="t", prediction="p", label="y")
    return mlci.Suite(data, checks=[mlci.flicker(within=3)])


def test_labels_give_the_precision_and_calibrate_the_rows_without_one():
    assert blips([None] * 1000).propose_labels().height == 100
    real = blips([int(t % 10 == 5 and t > 100) if t < 400 else None for t in range(1000)])
    assert real.propose_labels().is_empty()
    assert real.propose_labels(min_confidence=0)["confidence"].mean() == pytest.approx(
        0.3, abs=0.05
    )
    assert real.assertion_precision(min_confidence=0).rows() == [
        ("flicker", 100, 40, 0.25, 100, 40, 0.25)
    ]
    with pytest.raises(mlci.MlciError, match="the labels hold text"):
        blips(["0"] * 1000).propose_labels()


def test_calibration_recovers_the_true_chances_and_one_label_moves_little():
    random = np.random.default_rng(0)
    odds = random.normal(0, 2, 20_000)
    true = chance_of(0.5 * odds - 1)
    stated = chance_of(odds)
    assert calibrated(stated, stated, random.random(20_000) < true) == pytest.approx(true, abs=0.03)
    assert 0.5 < calibrated(np.array([0.9]), np.array([0.9]), np.array([False]))[0] < 0.9


def edited(path, change):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows = change(rows) or rows
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";", restval="")
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def exported(tmp_path):
    frame = pl.DataFrame(
        {
            "id": [f"{i:03}" for i in range(40)],
            "who": "=cmd()",
            "t": [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=i) for i in range(40)],
            "p": ["-1" if i % 10 == 5 else "+1" for i in range(40)],
            "size": np.arange(40, dtype=np.int16),
        }
    )
    data = mlci.Data(frame, id="id", entity="who", time="t", prediction="p")
    suite = mlci.Suite(data, checks=[mlci.flicker(within=timedelta(hours=3))])
    proposals = suite.propose_labels(include=["size"])
    write_sheet(proposals, tmp_path / "a.csv")
    return suite, proposals, tmp_path / "a.csv"


def test_an_edited_sheet_comes_back_with_its_types(exported):
    suite, proposals, path = exported
    assert proposals.height == 4
    assert_frame_equal(suite.read_labels(path), proposals)

    def change(rows):
        rows[0] |= {"proposed": "-1", "action": "Modify", "note": "it was real"}
        rows[1]["proposed"] = rows[2]["action"] = ""

    edited(path, change)
    expected = proposals[[0, 3]].with_columns(
        proposed=pl.Series(["-1", "+1"]), note=pl.Series(["it was real", None])
    )
    assert_frame_equal(suite.read_labels(path), expected)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[1].update(action="yes"), "row 3: the action is 'yes'"),
        (lambda rows: rows[1].update(proposed="+2"), "has the label '+2'"),
        (lambda rows: rows[1].update(time="1/2/24 5:00"), "row 3, column 'time'"),
        (lambda rows: rows[1].update(id="", entity="", time=""), "row 3: it has no id"),
        (lambda rows: [*rows, rows[0] | {"proposed": "-1"}], "rows 2, 6 give one row different"),
        (lambda rows: [row.pop("id") and row for row in rows], "no column 'id'"),
    ],
)
def test_a_slip_is_named(exported, change, words):
    suite, _, path = exported
    edited(path, change)
    with pytest.raises(mlci.MlciError) as error:
        suite.read_labels(path)
    assert words in str(error.value)


SUITE = """
    import mlci
    data = mlci.Data("rows.csv", id="id", time="t", prediction="p")
    plain = mlci.Suite(data, checks=[mlci.column("id").unique()])
    steady = mlci.Suite(data, checks=[mlci.flicker(within=3)])
"""


def test_the_commands(project):
    rows = pl.DataFrame({"id": range(100, 140), "t": range(40), "p": np.arange(40) % 10 == 5})
    rows.write_csv(project.write("test_it.py", SUITE).path / "rows.csv")
    project.commit("Start")
    assert project.json("labels", "propose", "--include", "t")["proposals"] == 4
    assert project.json("labels", "import", "proposals.csv")["total"] == 4

    assert project.json("labels", "select", "--budget", "6")["by"] == {"flicker": 4, "random": 2}
    edited(project.path / "to-label.csv", lambda rows: [r | {"proposed": "TRUE"} for r in rows[:5]])
    assert (
        "Took 5 labels; labels.parquet now holds 5"
        in project.mlci("labels", "import", "to-label.csv").stdout
    )
    kept = pl.read_parquet(project.path / "labels.parquet")
    assert (kept["proposed"].to_list(), kept["id"].dtype) == ([True] * 5, pl.Int64)
    (event,) = project.git("ls-tree", "-r", "--name-only", "mlci-ledger").split()
    assert json.loads(project.git("show", f"mlci-ledger:{event}"))["firing"] == {"flicker": 0.1}

    rows.write_parquet(project.path / "rows.parquet")
    with pytest.raises(mlci.MlciError, match="holds no imported labels"):
        keep_labels(kept, project.path / "rows.parquet", ())
    assert pl.read_parquet(project.path / "rows.parquet").height == 40


def test_headings_in_another_case_and_order(exported):
    suite, proposals, path = exported
    edited(path, lambda rows: [{k.upper(): r[k] for k in reversed(r)} | {"": ""} for r in rows])
    assert_frame_equal(suite.read_labels(path), proposals)


def test_without_ids_a_later_label_replaces_that_of_its_time(tmp_path):
    frame = pl.DataFrame({"t": [0, 1, 2, 2, 3, 4], "p": [*"aabcaa"]})
    suite = mlci.Suite(mlci.Data(frame, time="t", prediction="p"), checks=[mlci.flicker(within=2)])
    proposals = suite.propose_labels(min_confidence=0)
    write_sheet(proposals, tmp_path / "a.csv")
    assert_frame_equal(suite.read_labels(tmp_path / "a.csv"), proposals)
    assert keep_labels(proposals, tmp_path / "a.parquet", ()) == 2
    assert (
        keep_labels(proposals[0].with_columns(current=pl.lit("a")), tmp_path / "a.parquet", ()) == 1
    )


def test_boxes_come_back_as_a_person_moved_them(tmp_path):
    frame = pl.DataFrame({"f": [0, 1, 2, 3, 6, 7, 8, 9], "x": 0, "y": 0, "w": 9, "h": 9})
    data = mlci.Data(frame, time="f", box=[*"xywh"])
    suite, path = mlci.Suite(data, checks=[mlci.boxes.flicker(within=2)]), tmp_path / "a.csv"
    write_sheet(suite.propose_labels(min_confidence=0), path)
    edited(path, lambda rows: rows[0].update(x="1.5") or rows[1].update(action=""))
    assert suite.read_labels(path).select("time", "action", *"xywh").rows() == [
        (4, "add", 1.5, 0, 9, 9)
    ]
    edited_text = path.read_text().replace("1.5", "")
    path.write_text(edited_text)
    with pytest.raises(mlci.MlciError, match="row 2: a box needs all of"):
        suite.read_labels(path)


def test_a_suite_that_proposes_nothing_gives_the_header_and_a_metric_is_no_assertion(tmp_path):
    data = mlci.Data(pl.DataFrame({"id": range(9), "p": 1}), id="id", prediction="p")
    suite = mlci.Suite(data, checks=[mlci.metrics.selection_rate() <= 0.5])
    with Review.of(suite) as review:
        summary = reviewing.propose(review, tmp_path / "p.csv", None, [])
        with pytest.raises(mlci.MlciError, match="exists"):
            reviewing.propose(review, tmp_path / "p.csv", None, [])
    assert (summary.facts["proposals"], summary.facts["assertions"]) == (0, [])
    assert "proposes corrections" in summary.note
    assert (tmp_path / "p.csv").read_text("utf-8-sig").split() == [
        ",".join(suite.propose_labels().columns)
    ]
