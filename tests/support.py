"""What several test files share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import mlci

ROOT = Path(__file__).parents[1]


def result(table, check, *, model=None, baseline=None, **roles):
    """One check's result."""
    if model is not None and not isinstance(model, mlci.Model):
        model = mlci.Model(model)
    if baseline is not None and not isinstance(baseline, mlci.Model):
        baseline = mlci.Model(baseline)
    suite = mlci.Suite(mlci.Data(table, **roles), model=model, checks=[check])
    return suite.run(baseline=baseline).results[0]


def measured(table, measure, **options):
    """A measure's result, under a bound that every number meets."""
    return result(table, measure >= -1e300, **options)


def public_data(name):
    folder = os.environ.get("MLCI_TEST_DATA")
    if not folder:
        pytest.skip("MLCI_TEST_DATA does not name the folder of public data")
    return Path(folder, name)


class Project:
    """A user's folder, driven through the real commands."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return self

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = self.call("git", *identity, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, subject):
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def clone(self, path, *options):
        self.git("clone", "-q", *options, self.path.as_uri(), str(path))
        return Project(path)

    def environment(self, **variables):
        ours = ("CI", "GITHUB_", "PYTEST_", "GIT_")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        quiet = {"GIT_CONFIG_GLOBAL": os.devnull, "PYTHONDONTWRITEBYTECODE": "1", "COLUMNS": "200"}
        return kept | quiet | variables

    def call(self, *command, **variables):
        env = self.environment(**variables)
        return subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True)

    def pytest(self, *arguments, **variables):
        return self.call(sys.executable, "-m", "pytest", *arguments, **variables)

    def mlci(self, *arguments, **variables):
        done = self.call(Path(sys.executable).with_name("mlci"), *arguments, **variables)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **variables):
        done = self.mlci(*arguments, "--json", **variables)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)


def by_name(run):
    return {found["name"]: found for found in run["results"]}
