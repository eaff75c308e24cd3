"""`mlci run`, `mlci log` and recording from pytest."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import by_name

CHANGE = "accuracy.change >="


def verdicts(runs):
    return [(run["commit"], run["baseline"], run["passed"]) for run in runs]


def test_each_commit_is_judged_against_the_last_good_one(team, project):
    project.commit("Add the data")
    first = team.cut_at(70)
    (run,) = project.json("run")
    assert (run["commit"], by_name(run)[CHANGE]["status"]) == (first, "skipped")

    better, worse, still_worse, mended = (team.cut_at(age) for age in (60, 80, 75, 55))
    runs = project.json("run")
    assert verdicts(runs) == [
        (better, first, True),
        (worse, better, False),
        (still_worse, better, False),
        (mended, better, True),
    ]
    assert [by_name(run)[CHANGE]["value"] for run in runs] == [0.1, -0.2, -0.15, 0.05]
    assert ["age.between" in by_name(run) for run in runs] == [False, False, False, True]
    assert project.json("log")[1:] == runs

    assert project.json("run") == []
    assert len(project.json("run", f"{first}..HEAD")) == 4
    assert team.calls() == [70, 60, 80, 75, 55]
    assert project.git("rev-list", "--count", "mlci-ledger") == "5"


def test_new_data_is_predicted_anew(team, project):
    team.cut_at(70)
    project.json("run")
    project.write("data.csv", "id,age,y\n1,60,1\n")
    assert by_name(project.json("run", "HEAD")[0])["accuracy >="]["value"] == 0


def test_the_working_tree_and_index_are_left_alone(team, project, tmp_path):
    team.cut_at(70)
    team.cut_at(60)
    project.write("model.py", "raise SystemExit").write("staged.txt", "x").git("add", "staged.txt")
    os.utime(project.path / "data.csv", (1, 1))  # tempts git to refresh the index

    def state():
        files = [p for p in project.path.rglob("*") if ".git" not in p.parts and p.is_file()]
        return {p: p.read_bytes() for p in [*files, project.path / ".git/index"]}

    before = state()
    (tmp_path / "scratch").mkdir()
    (run,) = project.json("run", TMPDIR=str(tmp_path / "scratch"), PYTHONDONTWRITEBYTECODE="")
    assert by_name(run)[CHANGE]["value"] == 0.1
    assert state() == before
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_blocked_head_stays_blocked(team, project):
    team.predictions_at(60)
    team.predictions_at(70)
    assert [project.mlci("run").returncode for _ in range(2)] == [1, 1]
    assert project.mlci("run", "HEAD", "--baseline", "HEAD").returncode == 0


def test_an_interrupted_run_resumes(team, project):
    commits = [team.cut_at(70)]
    project.json("run")
    commits += [team.cut_at(age) for age in (69, 68, 67)]
    command = [sys.executable, "-m", "mlci", "run"]
    options = {"cwd": project.path, "env": project.environment(), "start_new_session": True}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as running:
        while 68 not in team.calls() and running.poll() is None:
            time.sleep(0.01)
        os.killpg(running.pid, signal.SIGINT)
    assert 1 <= len(project.json("run")) <= 2
    assert [run["commit"] for run in project.json("log")] == commits
    assert team.calls().count(69) == 1


def test_the_log(team, project):
    team.predictions_at(60)
    project.mlci("run")
    _, broke, _ = (team.predictions_at(age) for age in (55, 70, 65))
    project.mlci("run")
    since = f"ages: {CHANGE} has been failing since {broke[:7]} (Predict from 70)"
    assert since in project.mlci("log").stdout
    trend = project.mlci("log", "--check", "accuracy >=").stdout
    assert [line.split()[2] for line in trend.splitlines()[3:]] == ["0.9", "0.95", "0.8", "0.85"]
    assert project.mlci("log", "--check", "nothing").returncode == 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["nowhere"], "no commit 'nowhere'"),
        (["nowhere..HEAD"], "no commit 'nowhere'"),
        (["HEAD..HEAD"], "nothing to judge"),
        (["--baseline", "nowhere"], "no commit 'nowhere'"),
        (["--suite", "agse"], "no suite 'agse', only 'ages'"),
        (["--push"], "no remote"),
    ],
)
def test_wrong_calls(team, project, arguments, complaint):
    team.predictions_at(60)
    done = project.mlci("run", *arguments)
    assert done.returncode == 2
    assert complaint in done.stderr


def test_unreadable_input_records_nothing(team, project):
    assert "not in a git repository" in project.mlci("run").stderr
    team.predictions_at(60)
    (project.path / "data.csv").unlink()
    assert project.mlci("run").returncode == 2
    project.write("assertions/test_ages.py", "import nothing_like_it")
    assert "No module named 'nothing_like_it'" in project.mlci("run").stderr
    assert project.json("log") == []


def test_pytest_records_only_when_asked_and_only_committed_work(team, project):
    commit = team.predictions_at(60)
    assert project.pytest().returncode == 0
    project.write("data.csv", (project.path / "data.csv").read_text() + "\n")
    assert "Not recorded" in project.pytest("--mlci-record").stdout
    assert project.json("log") == []
    project.git("checkout", ".")
    assert f"Recorded for {commit[:7]}." in project.pytest("--mlci-record", "-n2").stdout
    assert project.json("run") == []


@pytest.mark.parametrize(
    "narrowing",
    [["-k", "between"], ["assertions/test_other.py"], ["--ignore=assertions/test_ages.py"]],
)
def test_a_partial_run_makes_no_baseline(team, project, narrowing):
    project.write(
        "assertions/test_other.py",
        """
        import mlci
        other = mlci.Suite(mlci.Data("data.csv"), checks=[mlci.column("y").between(0, 1)])
        """,
    )
    good = team.predictions_at(60)
    project.mlci("run")
    team.predictions_at(80)
    assert project.pytest("--mlci-record", *narrowing).returncode == 0
    assert project.mlci("run", "--suite", "other").returncode == 0
    team.predictions_at(75)
    assert [(run["baseline"], run["passed"]) for run in project.json("run")] == [(good, False)] * 2


def test_a_suite_that_pytest_skips_is_not_left_out_in_silence(team):
    skipped = 'import mlci, pytest\npytest.importorskip("absent")\nmore = mlci.Suite()'
    team.project.write("assertions/test_more.py", skipped)
    team.predictions_at(50)
    assert "test_more.py was skipped" in team.project.mlci("run").stderr
    assert "does not count as judged" in team.project.pytest("--mlci-record").stdout


def test_a_run_says_that_it_left_out_an_edited_model(team, project):
    team.predictions_at(50)
    assert "as committed" not in project.mlci("run").stderr
    project.write("predictions.csv", "id,prediction\n")
    assert "as committed, without the changes to 'predictions.csv'" in project.mlci("run").stderr


def test_a_run_that_stops_leaves_no_passing_junit_file(team, project):
    team.predictions_at(50)
    assert project.mlci("run", "--junit", "junit.xml").returncode == 0
    assert project.mlci("run", "--junit", "junit.xml", "--suite", "absent").returncode == 2
    assert "<error message=\"there is no suite 'absent'" in (project.path / "junit.xml").read_text()
