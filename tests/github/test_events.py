import json
import re
import shutil
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from support import ROOT

from mlci.history.alerts import Alert, record
from mlci.history.baseline import default_baseline
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository

SUITE = """
import mlci
from mlci import column, metrics

ages = mlci.Suite(mlci.Data("data.csv", id="id", label="y"), model=mlci.Model("p.csv"), checks=[
    column("age").between(0, 120),
    column("age").mean() >= 10,
    metrics.accuracy() >= 0.5,
    metrics.accuracy().change() >= -0.01,
])
"""


def trained(project, age):
    rows = "".join(f"{row},{int(row >= age)}\n" for row in range(100))
    return project.write("p.csv", f"id,prediction\n{rows}")


def cut_at(project, age):
    return trained(project, age).commit(f"Cut at {age}")


@pytest.fixture
def base(github):
    """Main's commit, whose model is right on every row."""
    rows = "".join(f"{age},{age},{int(age >= 50)}\n" for age in range(100))
    github.developer.write("data.csv", f"id,age,y\n{rows}").write("assertions/test_ages.py", SUITE)
    commit = cut_at(github.developer, 50)
    github.push()
    return commit


def worse_then_docs(team):
    cut_at(team, 60)
    return team.write("README.md", "Ages.").commit("Describe")


@pytest.mark.parametrize("event", ["merge", "head", "merge_group", "push"])
def test_plain_pytest_finds_the_baseline_in_a_shallow_clone(github, base, event):
    team = github.developer
    head = worse_then_docs(team)
    if event == "merge_group":
        team.git("push", "-q", "origin", "HEAD:refs/heads/queue")
        job = github.job(event, {event: {"base_sha": base}}, head, "refs/remotes/origin/queue")
    else:
        job = github.push() if event == "push" else github.pull_request(1, at_head=event == "head")
    assert job.pytest(*["-n2"] * (event == "merge")) == 1, job.log
    assert job.summary.count("## ❌ mlci: blocked") == 1
    assert f"against {base[:7]}" in job.summary
    assert "| ❌ failed | ages: accuracy.change >= | 0.9 | 1 | \\-0.1 |" in job.summary
    assert len(re.findall("^::error file=assertions/test_ages.py,line=8,", job.log, re.M)) == 1
    assert github.api.requests == []


def test_a_checkout_of_the_base_is_not_compared_with_itself(github, base):
    worse_then_docs(github.developer)
    job = github.pull_request(1, event="pull_request_target")
    assert job.pytest() == 1
    assert "compared with itself" in job.summary


def test_a_push_is_compared_with_the_last_commit_that_passed(github, base):
    team = github.developer
    team.mlci("run", "--push")
    cut_at(team, 60)
    for number in range(7):
        team.commit(f"Change something else, {number}")
    github.push()
    team.commit("And again")
    job = github.push()
    assert job.run("mlci", "run", "--push") == 1
    assert f"against {base[:7]}" in job.summary


@pytest.mark.parametrize(
    ("event", "edited", "against_head"),
    [("schedule", "p.csv", True), ("schedule", ".gitignore", False), ("push", "p.csv", False)],
)
def test_a_model_retrained_in_a_job_must_beat_heads(
    github, base, monkeypatch, event, edited, against_head
):
    head = cut_at(github.developer, 60)
    job = github.push()
    job.checkout.write(edited, "anew")
    for name, value in (job.variables | {"GITHUB_EVENT_NAME": event}).items():
        monkeypatch.setenv(name, value)
    found = default_baseline(Ledger(Repository(job.checkout.path)), None)
    assert found == (head if against_head else base)


def test_json_stays_json_beside_annotations_alerts_and_edits(github, base):
    team, now = github.developer, datetime.now(UTC)
    about = {"id": "1", "source": "live", "suite": "ages", "kind": "drift", "check": "drift"}
    ledger = Ledger(Repository(team.path))
    record(ledger, [Alert(message="age has risen", first_seen=now, last_seen=now, **about)])
    ledger.push()
    cut_at(team, 60)
    job = github.pull_request(1)
    trained(job.checkout, 50)
    done = job.checkout.mlci("run", "--json", **job.variables)
    assert [run["passed"] for run in json.loads(done.stdout)] == [False]
    assert re.findall(r"^::(\w+) (\w+)", done.stderr, re.M) == [
        ("error", "file"),
        ("warning", "title"),
    ]
    assert "### Alerts\n\n- ages: drift: age has risen" in job.summary
    assert "without the changes to 'p.csv'" in job.summary


def test_the_summary_shows_what_a_change_loosened_or_removed(github, base):
    team = github.developer
    looser = SUITE.replace(">= 0.5", ">= 0.4").replace("120", "200").replace(">= 10", ">= 20")
    team.write(
        "assertions/test_ages.py", looser.replace("metrics.accuracy().change() >= -0.01,", "")
    )
    cut_at(team, 60)
    job = github.pull_request(1)
    assert job.pytest("-k", "not mean") == 0
    assert job.summary.startswith("## ✅ mlci: passed in part")
    assert re.findall(r"^- (\w+ ages: [\w.]+)", job.summary, re.M) == [
        "Changed ages: age.between",
        "Loosened ages: accuracy",
        "Removed ages: accuracy.change",
    ]


def test_an_override_lets_a_pull_request_and_its_squash_through(github, base):
    team = github.developer
    team.git("checkout", "-q", "-b", "worse")
    worse_then_docs(team)
    assert team.mlci("ledger", "override", "--reason", " ").returncode == 2
    team.mlci("ledger", "override", "--reason", "The old labels were wrong", "--push")
    team.git("checkout", "-q", "main")
    team.write("notes.txt", "Main has moved on.").commit("Take notes")
    github.push()
    team.git("checkout", "-q", "worse")
    job = github.pull_request(1)
    assert (job.run("mlci", "run", "--push"), job.pytest()) == (0, 0), job.log
    assert job.summary.count("The old labels were wrong") == 2

    team.git("checkout", "-q", "main")
    team.git("merge", "-q", "--squash", "worse")
    squashed = team.commit("Squash")
    assert github.push().run("mlci", "run", "--push") == 0
    cut_at(team, 70)
    job = github.push()
    assert job.run("mlci", "run", "--push") == 1
    assert f"against {squashed[:7]}" in job.summary
    team.mlci("ledger", "sync")
    assert "override: The old labels were wrong" in team.mlci("log").stdout


def test_text_stays_text(github, base):
    nasty = "a|b <img src=x> [l](http://x.test) @all #1 100%\n::set-output name=a::b ##[error]"
    check = f'column("age").between(0, 5).named({nasty!r}), mlci.has_columns({nasty!r}),'
    team = github.developer
    team.write("assertions/test_ages.py", SUITE.replace('column("age").between(0, 120),', check))
    team.commit("::add-mask::x ##[group]")
    job = github.pull_request(1)
    assert (job.pytest("-rA"), job.action(baseline=base)) == (1, 1)
    assert job.action(baseline="$(touch planted); x") == 2
    assert not (job.checkout.path / "planted").exists()
    commands = re.findall(r"^\s*::([\w-]+)", job.log, re.M)
    assert set(commands) == {"error", "warning"}
    assert "##[" not in re.sub(r"(?m)^::.*", "", job.log)
    assert "100%25%0A%3A%3Aset-output" in job.log
    for markup in ("a|b", "<img", "[l]", "http://", "@all", "#1"):
        assert markup not in job.summary


def test_other_systems_get_junit_and_markdown(github, base):
    team = github.developer
    cut_at(team, 60)
    assert team.mlci("run", "--junit", "out/junit.xml", "--markdown", "out/a.md").returncode == 1
    assert team.pytest("--mlci-markdown=out/b.md").returncode == 1
    assert (team.path / "out/a.md").read_text() == (team.path / "out/b.md").read_text()
    suite = ElementTree.parse(team.path / "out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "1")


def test_verify_names_an_edited_and_a_deleted_event(github, base):
    team = github.developer
    team.mlci("run")
    cut_at(team, 60)
    team.mlci("run")
    team.git("checkout", "-q", "mlci-ledger")
    edited, deleted = team.path.glob("runs/*/*/*")
    edited.write_text(edited.read_text().replace("Cut", "Cat"))
    deleted.unlink()
    team.commit("Tidy up")
    problems = team.json("ledger", "verify")["problems"]
    assert [edited.name in problems[0], deleted.name in problems[1]] == [True, True]


def test_the_action_installs_its_own_version(github, base, tmp_path):
    job = github.pull_request(1)
    # pip reads its "no" options the other way round.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    job.variables |= offline | {"PIP_TARGET": str(tmp_path / "site")}
    job.action(install="true", extras="onnx", baseline="unknown")  # which ends the run early
    assert (tmp_path / "site/mlci/py.typed").exists(), job.log


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
@pytest.mark.parametrize("options", [[], ["--action", "team/mlci@v1"]])
def test_workflows_pass_actionlint(github, base, options):
    team = github.developer
    assert team.mlci("init", "--github", *options).returncode == 0
    assert team.mlci("init", "--github").returncode == 2
    ours = [*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/workflows/*.yml")]
    done = team.call("actionlint", ".github/workflows/mlci.yml", *ours)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("command", [("mlci", "run", "--push"), ("pytest", "--mlci-push")])
def test_a_job_asks_the_remote_once_before_it_judges_and_once_before_it_pushes(
    github, base, command
):
    Ledger.at(github.developer.path).override(base, "so that there is a ledger")
    Ledger.at(github.developer.path).push()
    github.developer.commit("Go on")
    job = github.push()
    trace = job.checkout.path.with_name("trace")
    assert job.run(*command, GIT_TRACE=str(trace)) == 0
    assert trace.read_text().count("git ls-remote") == 2
    assert trace.read_text().count("+refs/heads/mlci-ledger:") == 1
