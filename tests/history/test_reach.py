"""A verdict or an override holds for what it was given for, and no more."""

import pytest

from mlci.history.baseline import default_baseline
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository
from mlci.results import Result, Run


def judged(folder, commit, *, passed):
    """Records a comparison with the usual baseline, and gives the run as it stands."""
    ledger = Ledger(Repository(folder))
    status = "passed" if passed else "failed"
    results = (Result(suite="s", name="change", status=status, message="", compares=True),)
    about = {"subject": "", "baseline": default_baseline(ledger, commit), "complete": True}
    return ledger.record(Run(commit=commit, passed=passed, results=results, **about))


def overridden(project, model):
    commit = project.write("model", model).commit(model)
    Ledger(Repository(project.path)).override(commit, "accepted")
    return commit


@pytest.fixture
def first(project):
    return judged(project.path, project.write("model", "good").commit("good"), passed=True).commit


@pytest.mark.parametrize("own_side_passed", [True, False])
def test_merging_an_overridden_commit_excuses_only_that_side(project, first, own_side_passed):
    theirs = overridden(project, "worse")
    project.git("checkout", "-q", "-b", "mine", first)
    judged(project.path, project.write("other", "x").commit("mine"), passed=own_side_passed)
    project.git("merge", "-q", theirs, "-m", "Merge")
    merge = project.git("rev-parse", "HEAD")
    assert judged(project.path, merge, passed=False).passed == own_side_passed


def test_going_back_to_an_overridden_tree_is_blocked(project, first):
    assert judged(project.path, overridden(project, "worse"), passed=False).passed
    project.write("model", "better").git("commit", "-qam", "better", "--date=2090-01-01T00:00:00")
    judged(project.path, project.git("rev-parse", "HEAD"), passed=True)
    back = project.write("model", "worse").commit("Revert")
    assert not judged(project.path, back, passed=False).passed


def test_one_projects_pass_makes_no_baseline_for_its_neighbour(project):
    ours, theirs = project.path / "a", project.path / "b"
    good = project.write("a/pyproject.toml", "").write("b/pyproject.toml", "").commit("good")
    judged(ours, good, passed=True)
    bad = project.commit("bad for a")
    judged(ours, bad, passed=False), judged(theirs, bad, passed=True)
    docs = project.commit("docs")
    assert [judged(one, docs, passed=True).baseline for one in (ours, theirs)] == [good, bad]
