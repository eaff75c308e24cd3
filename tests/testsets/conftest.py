import gc

import numpy as np
import polars as pl
import pytest
from support import Project

import mlci
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository
from mlci.runner import Runner
from mlci.testsets import sealing
from mlci.testsets.budget import budgets
from mlci.workspace import Workspace

GATE = """
from functools import partial
import mlci
import polars as pl
from mlci import metrics
holdout = mlci.Data({data!r}, id="id", label={label!r}, positive={positive})
model = mlci.Model({model!r})
gate = mlci.Gate({condition!r}, data=holdout, model=model, {options})
{more}
"""


class Lab:
    """A project with one gate, whose models are files of predictions with a chosen accuracy."""

    def __init__(self, project, rows=3000, seed=0):
        self.project = project
        self.sample(rows, seed)
        self.declare()

    def sample(self, rows, seed):
        random = np.random.default_rng(seed)
        self.table = pl.DataFrame(
            {
                "id": np.arange(rows),
                "x": random.random(rows),
                "town": random.choice(["Ulm", "Pau", "Rye"], rows),
                "y": random.integers(2, size=rows),
            }
        )
        self.save(self.table)

    def save(self, table, name="holdout.csv"):
        path = self.project.path / name
        table.write_csv(path) if name.endswith("csv") else table.write_parquet(path)

    def declare(self, condition="n - o > 0 +/- 0.02", *, more="", metric=None, **options):
        defaults = {"data": "holdout.csv", "model": "p.csv", "label": "y", "positive": None}
        files = {name: options.pop(name, default) for name, default in defaults.items()}
        options = {"reliability": 0.99, "adaptivity": "full", "steps": 3} | options
        listed = ", ".join(f"{name}={value!r}" for name, value in options.items())
        text = GATE.format(
            condition=condition, options=f"{listed}, metric={metric}", more=more, **files
        )
        self.project.write("assertions/test_gate.py", text)

    def model(self, accuracy):
        """Commits a model that is right where x is below `accuracy`."""
        right = pl.col("x") < accuracy
        prediction = pl.when(right).then("y").otherwise(1 - pl.col("y"))
        self.save(self.table.select("id", prediction=prediction), "p.csv")
        return self.project.commit(f"Reach {accuracy}")

    def runs(self, revisions=None, push=False):
        """What `mlci run` does, without the cost of a process."""
        sealing._recorded.cache_clear()
        gc.collect()
        file = self.project.path / "assertions/test_gate.py"
        names = {"__file__": str(file)}
        exec(compile(file.read_text(), file, "exec"), names)
        declared = {n: v for n, v in names.items() if isinstance(v, mlci.Gate | mlci.Suite)}
        with Workspace() as workspace:
            runner = Runner(self.project.path, workspace, declared, pushes=push)
            return [runner.judge(commit) for commit in runner.commits(revisions)]

    def judge(self, accuracy=None, **options):
        self.model(accuracy) if accuracy else self.project.commit("Change something else")
        return self.runs("HEAD", **options)[0].results[-1]

    def used(self):
        return [len(b.steps) for b in budgets(Ledger(Repository(self.project.path)))]

    def share(self):
        """Gives the project a bare remote."""
        remote = Project(self.project.path.with_name("remote.git"))
        remote.git("init", "-q", "--bare", "-b", "main")
        self.project.git("remote", "add", "origin", str(remote.path))
        self.project.git("push", "-q", "origin", "main")
        return remote

    def clone(self, remote, name):
        other = Lab.__new__(Lab)
        other.project, other.table = remote.clone(remote.path.with_name(name)), self.table
        return other


@pytest.fixture
def lab(project):
    """Its first model, right on 70% of rows, is committed."""
    made = Lab(project)
    made.model(0.7)
    return made
