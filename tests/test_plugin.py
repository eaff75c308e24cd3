"""The pytest plugin, through a real pytest."""

import sys
from xml.etree import ElementTree

import pytest

SUITE = """
import polars as pl

import mlci
from mlci import column, metrics

data = mlci.Data("data.csv", label="y")
people = mlci.Suite(data, model=mlci.Model("model:predict"), checks=[
    column("age").between(0, 120),
    metrics.accuracy() >= 0.9,
    (metrics.recall().where(pl.col("age") > 30) >= 0.9).warn(),
    (column("age").max() < 99).named("nobody [very] old::really"),
])
"""
MODEL = """
def predict(batch):
    with open("calls", "a") as calls:
        calls.write("x")
    return batch["age"] > 45
"""


@pytest.fixture
def people(project):
    project.write("pyproject.toml", "").write("data.csv", "age,y\n20,0\n30,0\n40,1\n50,1\n")
    return project.write("model.py", MODEL).write("assertions/test_people.py", SUITE)


def calls(project):
    return len((project.path / "calls").read_text()) if (project.path / "calls").exists() else 0


def test_each_check_is_a_test(people):
    done = people.pytest("-v", "--junitxml=out.xml")
    assert done.returncode == 1
    assert "assertions/test_people.py::people::age.between PASSED" in done.stdout
    assert "1 failed, 2 passed, 1 xfailed" in done.stdout
    assert "people: blocked (1 failed, 1 warning, 2 passed)" in done.stdout
    assert calls(people) == 1
    failure = ElementTree.parse(people.path / "out.xml").find(".//failure")
    first, *_, last = failure.text.splitlines()
    assert first == "accuracy is 0.75, and must be >= 0.9"
    assert last == "assertions/test_people.py:9: failed"


def test_selecting_shrinks_the_work(people):
    ids = [line for line in people.pytest("--co", "-q").stdout.splitlines() if "::" in line]
    assert len(ids) == 4
    assert "1 passed" in people.pytest(ids[-1]).stdout
    assert "1 passed, 3 deselected" in people.pytest("-k", "between").stdout
    assert calls(people) == 0


def test_stopping_and_rerunning(people):
    assert "1 failed, 1 passed in" in people.pytest("-x").stdout
    again = people.pytest("--lf").stdout
    assert "1 failed" in again
    assert "passed" not in again.splitlines()[-1]


def test_xdist_predicts_once_and_reports_once(people):
    done = people.pytest("-n2")
    assert "1 failed, 2 passed, 1 xfailed" in done.stdout
    assert done.stdout.count("people: blocked (1 failed, 1 warning, 2 passed)") == 1
    assert calls(people) == 1


def test_paths_start_at_the_root_from_any_folder(people):
    done = people.call("sh", "-c", f"cd assertions && {sys.executable} -m pytest -k between")
    assert "1 passed" in done.stdout


def test_suites_in_a_list_are_found_and_none_runs_twice(people):
    people.write(
        "assertions/test_more.py",
        """
        import mlci
        from test_people import data, people

        by_limit = [mlci.Suite(data, checks=[mlci.row_count() > n]) for n in (1, 2)]
        """,
    )
    ids = people.pytest("--co", "-q").stdout
    assert "test_more.py::by_limit.1::row_count >" in ids
    assert "6 tests collected" in ids


def test_a_project_without_suites_imports_nothing_heavy(project):
    project.write("test_plain.py", "def test_plain(): assert 1 + 1 == 2")
    project.write(
        "conftest.py",
        """
        import sys

        def pytest_unconfigure():
            heavy = {"polars", "pandas", "numpy", "scipy", "pydantic", "git", "rich", "typer"}
            print("loaded", sorted(m for m in sys.modules if m in heavy or m.startswith("mlci")))
        """,
    )
    assert "loaded ['mlci', 'mlci.plugin', 'mlci.plugin.starting']" in project.pytest().stdout


def test_declaring_reads_nothing_and_imports_no_pytest(project):
    project.write("declare.py", SUITE + "import sys; print('pytest' in sys.modules, people.name)")
    assert project.call(sys.executable, "declare.py").stdout == "False people\n"


def test_a_run_needs_no_network(people):
    people.write(
        "conftest.py",
        """
        import os, sys

        sys.addaudithook(lambda event, _: os._exit(9) if event.startswith("socket.connect") else 0)
        """,
    )
    assert "2 passed" in people.pytest().stdout


def test_mlci_is_not_compiled_anew_and_python_is_left_as_it_was(people):
    people.write(
        "run.py",
        """
        import gc, sys, pytest

        before = gc.get_threshold()
        pytest.main(["-k", "between"])
        print("as it was:", gc.get_threshold() == before, gc.get_freeze_count())
        print("loader:", type(sys.modules["mlci.suite"].__loader__).__name__)
        print("finders:", [f for f in sys.meta_path if type(f).__module__.startswith("mlci")])
        """,
    )
    told = people.call(sys.executable, "run.py").stdout
    assert "as it was: True 0\nloader: SourceFileLoader\nfinders: []" in told


def test_git_is_not_asked_again_for_each_failing_check(people):
    checks = "[(mlci.row_count() > 9).named(str(n)) for n in range(40)]"
    suite = f"import mlci\nmany = mlci.Suite(mlci.Data('data.csv'), checks={checks})"
    people.write("assertions/test_people.py", suite).commit("Start")
    assert "40 failed" in people.pytest(GIT_TRACE=str(people.path / "trace")).stdout
    assert 0 < (people.path / "trace").read_text().count("built-in: git") < 20
