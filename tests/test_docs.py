"""Runs each page of the manual, top to bottom, in a fresh copy of the example income project.

- `python`: saved if its first line is a comment with a path, else run.
- `pycon`: a doctest, which shares its names with the page's other blocks.
- `console`: each `$ ` line is run. What follows must be its output, with `...` for any text.
- `toml`, `yaml`: saved if the first line is a comment with a path.
"""

import doctest
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, Project

from examples import income

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LENIENT = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S)


EXAMPLE_PAGES = [page for page in PAGES if {"python", "pycon", "console"} & {*dict(blocks(page))}]


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("income"))
    income.write(project.path)
    project.write(".gitignore", ".pytest_cache\n").commit("Add the data and the model")
    return project.path


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_shows(page, template, tmp_path, monkeypatch):
    project = Project(shutil.copytree(template, tmp_path / "income"))
    monkeypatch.chdir(project.path)
    monkeypatch.setenv("COLUMNS", "100")
    names = {"__name__": "manual"}
    for language, text in blocks(page):
        if saved := re.match(r"# ([\w./-]+\.(?:py|toml|ya?ml))\b", text):
            project.write(saved[1], text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(text, names, page.name, None, None)
            outcome = doctest.DocTestRunner(optionflags=LENIENT).run(examples, clear_globs=False)
            assert not outcome.failed
            names.update(examples.globs)
        elif language == "console":
            for command, shown in re.findall(
                r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M
            ):
                run_command(project, command, shown)


def run_command(project, command, shown):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = project.call("bash", "-c", f"exec 2>&1; {command}", PATH=path, COLUMNS="100", **IDENTITY)
    if not shown:
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        return
    # Commit ids differ from run to run.
    expected = re.sub(r"\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7}\b", "...", shown)
    matches = doctest.OutputChecker().check_output(expected, done.stdout, LENIENT)
    assert matches, f"{command}\n{done.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
