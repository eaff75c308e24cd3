import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

SUITE = """
import mlci
from mlci import metrics

model = mlci.Model("model.pkl")
daily = mlci.Suite(mlci.Data("validation.csv", id="id", label="y"), model=model, checks=[
    metrics.accuracy() >= 0.5,
    metrics.accuracy().change() >= -0.01,
])
better = mlci.Gate(
    "n - o > 0 +/- 0.015", data=mlci.Data("holdout.csv", id="id", label="y"), model=model,
    reliability=0.99, adaptivity="full", steps=3,
)
"""
CODE = """
import os

def predict(accuracy, rows):
    assert not any("ghs_" in value for value in os.environ.values())
    return (rows["x"] > 0.5) == (rows["luck"] < accuracy)
"""


def sample(project, name, seed):
    x, luck = np.random.default_rng(seed).random((2, 5000))
    table = pl.DataFrame({"x": x, "luck": luck, "y": (x > 0.5).astype(int)})
    table.with_row_index("id").write_csv(project.path / name)


def train(project, accuracy, branch=None):
    if branch:
        project.git("checkout", "-q", "-B", branch, "main")
    # Written by hand, since the pickle refers to a module that only the project has.
    content = f"cfunctools\npartial\n(cscoring\npredict\nF{accuracy}\ntR.".encode()
    (project.path / "model.pkl").write_bytes(content)
    return project.commit(f"Reach {accuracy}")


def squash(github, branch):
    github.developer.git("checkout", "-q", "main")
    github.developer.git("merge", "-q", "--squash", branch)
    github.developer.commit(f"Squash {branch}")
    return github.push()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_teams_week(github, api):
    team = github.developer
    team.git("lfs", "install", "--local")
    team.git("lfs", "track", "*.pkl", "*.bin")
    team.write("assertions/test_model.py", SUITE).write("scoring.py", CODE).write("big.bin", "x")
    sample(team, "validation.csv", 1), sample(team, "holdout.csv", 2)

    first = train(team, 0.6)
    job = github.push()
    assert job.action() == 0, job.log
    assert "first" in job.log

    train(team, 0.7, "better")
    job = github.pull_request(1)
    assert job.action(report=True) == 0, job.log
    assert job.outputs | {"report": ""} == {
        "passed": "true",
        "commit": job.variables["GITHUB_SHA"],
        "baseline": first,
        "steps-left": "2",
        "report": "",
    }
    assert "<html" in job.artifact
    fetched = list(job.checkout.path.glob(".git/lfs/objects/*/*/*"))
    assert len(fetched) == 2  # the two models, and not the other large file
    assert job.checkout.git("status", "--porcelain") == ""

    job = squash(github, "better")
    assert (job.action(), job.outputs["steps-left"]) == (0, "2"), job.log

    train(team, 0.65, "worse")
    job = github.pull_request(2)
    assert (job.action(), job.outputs["steps-left"]) == (1, "1"), job.log
    assert job.summary.startswith("## ❌ mlci: blocked")
    assert "::error file=assertions/test_model.py,line=7,title=daily%3A accuracy.change" in job.log
    assert "order labels for a new test set" in job.summary

    team.git("commit", "-q", "--amend", "-m", "Rebased")
    job = github.pull_request(2)
    assert (job.action(), job.outputs["steps-left"]) == (1, "1")
    assert (job.action(), job.outputs["steps-left"]) == (1, "1")
    assert ["no cost" in body for body in api.bodies(2)] == [True]

    team.git("checkout", "-q", "-B", "docs", "main")
    team.write("README.md", "A model.").commit("Describe the model")
    job = github.pull_request(3, fork=True)
    assert job.pytest("-k", "better") == 0
    assert re.search(r"skipped better: .*\nalarm +Test set \w+ has 1 step left", job.log)
    assert (job.action(token="read-only"), job.outputs["steps-left"]) == (0, "1"), job.log
    assert "::warning title=mlci::the pull request's comment was not updated" in job.log

    train(team, 0.9, "fork")
    job = github.pull_request(4, fork=True)
    assert job.action(token="read-only", report=True) == 1, job.log
    assert (job.outputs["steps-left"], "Blocked" in job.artifact) == ("1", True)
    assert "**inconclusive** better" in job.summary
    assert "is met" not in job.summary + job.log + job.artifact

    rivals = {}
    for number, accuracy in ((5, 0.78), (6, 0.8)):
        train(team, accuracy, f"rival{number}")
        rivals[f"rival{number}"] = github.pull_request(number)
    with ThreadPoolExecutor() as pool:
        statuses = dict(
            zip(pool.map(lambda job: job.action(), rivals.values()), rivals, strict=True)
        )
    assert sorted(statuses) == [0, 1]
    assert "is spent" in rivals[statuses[1]].summary
    job = squash(github, statuses[0])
    assert (job.action(), job.outputs["steps-left"]) == (0, "0"), job.log

    sample(team, "holdout.csv", 3)
    train(team, 0.9, "fresh")
    job = github.pull_request(7)
    assert (job.action(), job.outputs["steps-left"]) == (0, "2"), job.log

    assert team.json("ledger", "sync")["fetched"] > 10
    assert team.json("ledger", "verify")["problems"] == []
    assert [one["used"] for one in team.json("testset", "status")] == [3, 1]
    assert api.token not in team.git("log", "-p", "mlci-ledger")
