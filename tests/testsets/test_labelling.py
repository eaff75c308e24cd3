import polars as pl
import pytest


def fill(lab, name="to-label.csv"):
    """Labels a request truly, and gives its ids."""
    path = lab.project.path / name
    asked = pl.read_csv(path)
    assert asked.columns == ["id", "y", "x", "town"]
    asked.drop("y").join(lab.table.select("id", "y"), on="id").write_csv(path)
    return asked["id"].to_list()


@pytest.mark.parametrize(("accuracy", "status"), [(0.8, "passed"), (0.6, "failed")])
def test_rounds_ask_only_for_disagreements_and_stop_at_the_verdict(lab, accuracy, status):
    lab.runs()
    lab.save(lab.table.with_columns(y=None))
    pending = lab.judge(accuracy)
    assert (pending.status, lab.used()) == ("inconclusive", [1])
    assert "pending" in pending.message

    asked = []
    while lab.project.json("testset", "request")["rows"]:
        asked += fill(lab)
        lab.project.json("testset", "import", "to-label.csv")
    disagreements = lab.table.filter(pl.col("x").is_between(*sorted((0.7, accuracy))))["id"]
    assert set(asked) < set(disagreements)
    assert len(set(asked)) == len(asked) <= 60
    assert (lab.runs()[0].results[0].status, lab.used()) == (status, [1])
    assert '"y"' not in lab.project.git("grep", "-h", "", "mlci-ledger")


def test_one_missing_label_makes_it_pending_and_holds_the_set(lab):
    lab.runs()
    lab.save(lab.table.with_columns(y=pl.when(pl.col("x") > pl.col("x").min()).then("y")))
    waiting = lab.model(0.9)
    assert "pending" in lab.runs()[0].results[0].message
    assert "judges nothing else" in lab.judge(0.95).message
    lab.save(lab.table)
    assert (lab.runs(waiting)[0].results[0].status, lab.used()) == ("passed", [1])


def test_a_step_whose_commit_was_amended_is_settled_in_another_clone(lab):
    lab.save(lab.table.drop("y"))
    lab.declare(label=None)
    lab.project.commit("Hand the labels over")
    remote = lab.share()
    assert "pending" in lab.judge(0.9, push=True).message
    lab.project.git("commit", "-q", "--amend", "-m", "Reworded")
    lab.project.git("push", "-q", "origin", "main")
    keeper = lab.clone(remote, "keeper").project
    assert keeper.json("testset", "request")["rows"] == 20
    assert pl.read_csv(keeper.path / "to-label.csv").columns[:2] == ["id", "label"]


def test_mistakes_in_a_request_are_named_and_no_label_is_lost(lab):
    lab.save(lab.table.with_columns(y=None))
    lab.judge(0.8)
    lab.project.mlci("testset", "request")
    row = fill(lab)[0]
    assert "may hold edits" in lab.project.mlci("testset", "request").stderr
    for cells, complaint in [
        ("99999,1", "that the test set lacks"),
        (f"{row},7", "--new-classes"),
        (f"{row},1\n{row},0", "different labels"),
    ]:
        lab.project.write("wrong.csv", f"id,y\n{cells}\n")
        done = lab.project.mlci("testset", "import", "wrong.csv")
        assert done.returncode == 2
        assert complaint in done.stderr
