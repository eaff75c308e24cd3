"""The ledger keeps everything, from any number of writers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlci.errors import HistoryError
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository
from mlci.results import Run


def ledger_of(project):
    return Ledger(Repository(project.path))


def run(number):
    commit = f"{number:040}"
    return Run(commit=commit, subject="", baseline=None, passed=True, complete=True, results=())


def test_writers_in_one_clone_lose_nothing(project):
    project.commit("First")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: ledger_of(project).record(run(number)), range(16)))
    assert len(ledger_of(project).commits()) == 16
    project.git("fsck", "--strict")


def test_clones_merge_by_union(project, tmp_path):
    project.commit("First")
    remote = project.clone(tmp_path / "remote.git", "--bare")
    clones = [remote.clone(tmp_path / f"clone{i}") for i in range(4)]

    def write(number):
        ledger = ledger_of(clones[number])
        ledger.record(run(number))
        ledger.push()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert len(ledger_of(remote.clone(tmp_path / "fresh")).commits()) == 4


def test_only_push_pushes(team, project, tmp_path):
    good = team.predictions_at(60)
    remote = project.clone(tmp_path / "remote.git", "--bare")
    one, other = (remote.clone(tmp_path / name) for name in ("one", "other"))
    one.mlci("run")
    assert "mlci-ledger" not in remote.git("branch")
    one.mlci("run", "--push")
    other.commit("Nothing")
    other.commit("Nothing again")
    assert other.pytest("--mlci-push").returncode == 0
    assert other.json("log")[-1]["baseline"] == good
    assert len(ledger_of(remote.clone(tmp_path / "fresh")).commits()) == 2


def test_an_unreachable_ledger_is_not_an_empty_one(project, tmp_path):
    project.commit("First")
    project.git("remote", "add", "origin", str(tmp_path / "gone"))
    with pytest.raises(HistoryError):
        ledger_of(project).fetch()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [(lambda text: text[:20], "is damaged"), (lambda text: json.dumps({"format": 2}), "newer")],
)
def test_a_record_that_cannot_be_read_is_named(project, spoil, complaint):
    project.commit("First")
    ledger_of(project).record(run(1))
    project.git("checkout", "-q", "mlci-ledger")
    (path,) = project.path.glob("runs/*/*/*.json")
    path.write_text(spoil(path.read_text()))
    project.commit("Spoil")
    with pytest.raises(HistoryError, match=f"{path.name}.* {complaint}"):
        ledger_of(project).verdict(run(1).commit)
