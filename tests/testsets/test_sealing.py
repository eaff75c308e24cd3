import json
import re

import polars as pl
import pytest
from support import public_data

import mlci
from mlci import column
from mlci.testsets import sealing

PEEK = """
peek = mlci.Suite(holdout, model=model, checks=[metrics.accuracy() >= 0.5])
"""


def everything_shown(lab):
    done = lab.project.pytest("--mlci-record", "-rA", "--showlocals", "--junitxml=../junit.xml")
    texts = [done.stdout, done.stderr, lab.project.path.with_name("junit.xml").read_text()]
    texts.append(json.dumps(lab.project.json("testset", "status")))
    texts.append(lab.project.git("grep", "-h", "", "mlci-ledger"))
    lab.project.git("branch", "-D", "mlci-ledger")
    clocks = r'\d{4}-\d\d-\d\dT[^"]+|time="[\d.]+"| in [\d.]+s.*'
    return [re.sub(clocks, "", text) for text in texts]


@pytest.mark.parametrize(("adaptivity", "flipped"), [("full", 0.72), ("none", 0.85)])
def test_nothing_shown_depends_on_the_labels_but_the_verdict(lab, adaptivity, flipped):
    lab.declare(adaptivity=adaptivity)
    lab.model(0.85)
    before = everything_shown(lab)
    wrong = pl.when(pl.col("x") < flipped).then(1 - pl.col("y")).otherwise("y")
    lab.save(lab.table.with_columns(y=wrong))
    lab.project.git("update-index", "--assume-unchanged", "holdout.csv")
    assert everything_shown(lab) == before
    assert ("is met" in before[0]) == (adaptivity == "full")


def test_what_a_model_prints_or_raises_stays_inside(lab):
    lab.project.write(
        "nosy.py",
        """
        def predict(batch):
            print(batch)
            __import__('logging').warning('%s', batch)
            raise ValueError(batch["town"].tolist())
        """,
    )
    lab.declare("n > 0.7 +/- 0.03", model="nosy:predict")
    lab.project.commit("Pry")
    for done in (lab.project.pytest("--mlci-record"), lab.project.mlci("run", "HEAD")):
        assert "it raised at nosy.py:4: ValueError" in done.stdout
        assert "Ulm" not in done.stdout + done.stderr


def test_a_broken_row_is_not_quoted(lab):
    with (lab.project.path / "holdout.csv").open("a") as file:
        file.write("1,2,secret,4,5\n")
    found = lab.judge()
    assert found.status == "error"
    assert "Expected 4 columns, got 5" in found.message
    assert "secret" not in found.message


def test_a_stray_cell_is_not_quoted(lab):
    with (lab.project.path / "holdout.csv").open("a") as file:
        file.write("99999,secret,secret,secret\n")
    found = lab.judge()
    assert found.status == "error"
    assert "row 3002 of holdout.csv" in found.message
    assert "secret" not in found.message


def test_a_suite_on_a_gates_rows_is_refused_before_the_first_step(lab):
    lab.declare(more=PEEK)
    done = lab.project.pytest()
    assert done.returncode == 1
    assert "is sealed" in done.stdout
    assert "accuracy is" not in done.stdout

    alone = (
        'import mlci\npeek = mlci.Suite(mlci.Data("holdout.csv"), checks=[mlci.row_count() > 0])'
    )
    lab.project.write("assertions/test_peek.py", alone)
    assert "is sealed" in lab.project.pytest("assertions/test_peek.py").stdout
    lab.declare()
    assert "is sealed" in lab.project.mlci("init", "holdout.csv", "--label", "y").stderr


def test_the_ledger_seals_copies_and_parts_until_the_set_is_retired(lab, monkeypatch):
    lab.judge(0.8)
    monkeypatch.chdir(lab.project.path)
    monkeypatch.setattr(sealing.SealedData, "declared", set())
    monkeypatch.setattr(mlci.project.Site, "root", lambda _: lab.project.path)

    def status(table):
        sealing._recorded.cache_clear()
        suite = mlci.Suite(mlci.Data(table), checks=[column("y").mean() <= 1])
        return suite.run().results[0].status

    sealed = lab.table
    lab.sample(30_000, seed=1)
    lab.save(sealed)
    tables = [sealed.to_pandas(), sealed.head(200), pl.concat([lab.table, sealed]), lab.table]
    assert list(map(status, tables)) == ["error", "error", "error", "passed"]
    lab.project.mlci("testset", "retire")
    assert status(sealed) == "passed"
    lab.table = sealed
    assert "retired" in lab.judge(0.9).message


def test_retiring_reveals_what_was_hidden(lab):
    lab.declare(adaptivity="none")
    assert [lab.judge(accuracy).status for accuracy in (0.8, 0.75)] == ["skipped"] * 2
    findings = lab.project.json("testset", "retire")
    assert [found["status"] for found in findings] == ["passed", "failed"]
    assert findings[0]["n"] == (lab.table["x"] < 0.8).mean()
    assert findings[0]["d"] == pytest.approx(lab.table["x"].is_between(0.7, 0.8).mean())


def test_eight_real_models(lab):
    table = pl.read_csv(public_data("emocontext_models/predictions.csv")).with_row_index("id")
    lab.save(table.select("id", y="label"))
    lab.declare("n - o > -0.01 +/- 0.015", adaptivity="none", steps=7)
    accuracies = []
    for name in [f"model_{number}" for number in range(8, 0, -1)]:
        lab.save(table.select("id", prediction=name), "p.csv")
        accuracies.append((table[name] == table["label"]).mean())
        if name == "model_8":
            lab.project.git("commit", "-qa", "--amend", "-m", name)
        else:
            assert lab.judge().status == "skipped"
    findings = lab.project.json("testset", "retire")
    assert [found["n"] for found in findings] == pytest.approx(accuracies[1:])
    by_gain = sorted(findings, key=lambda found: found["n"] - found["o"])
    assert [found["n"] < found["o"] for found in by_gain] == [True] * 2 + [False] * 5
    assert [found["status"] for found in by_gain[:2]] == ["failed"] * 2
    assert [found["status"] for found in by_gain[-3:]] == ["passed"] * 3
