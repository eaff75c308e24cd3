"""Writes a GitHub Actions workflow."""

import json
import os
import re
import sys
from contextlib import closing, suppress
from importlib.metadata import distribution
from pathlib import Path

from mlci.errors import MlciError
from mlci.history.repository import Repository

_WORKFLOW = """\
name: mlci

# No path filters: a required check must always report. An unchanged model costs no step.
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # edited: a new base needs a new verdict
  merge_group:
  push:
    branches: [{branch}]

permissions:
  contents: write # to push the ledger's branch
  pull-requests: write # to keep one comment up to date

jobs:
  mlci:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: {folder}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "{python}"
{install}{judge}"""
_WITH_ACTION = """\
      - uses: {action}
        with:
          working-directory: {folder}
"""
_WITHOUT_ACTION = """\
      - run: python -m mlci run --push
        env:
          GITHUB_TOKEN: ${{ github.token }}
"""


def write_workflow(root: Path, action: str | None) -> str:
    """Says what was written."""
    action = action or _origin()
    if action and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise MlciError(f"--action is OWNER/REPOSITORY@REF, not {action!r}")
    with closing(Repository(root)) as repository:
        top = repository.top
        default = repository.attempt("symbolic-ref", "--short", "refs/remotes/origin/HEAD")[1]
        branch = default.removeprefix("origin/") or repository.git("branch", "--show-current")
    target = top / ".github/workflows/mlci.yml"
    if target.exists():
        raise MlciError(f"{os.path.relpath(target)} is already there, and mlci overwrites nothing")
    folder = json.dumps(root.relative_to(top).as_posix())
    needs = "-r requirements.txt" if (root / "requirements.txt").exists() else "."
    installs = needs != "." or (root / "pyproject.toml").exists()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(
        _WORKFLOW.format(
            branch=json.dumps(re.sub(r"[+!]", r"\\\g<0>", branch or "main")),
            folder=folder,
            python=f"{sys.version_info.major}.{sys.version_info.minor}",
            install=f"      - run: python -m pip install {needs}\n"
            if installs or not action
            else "",
            judge=_WITH_ACTION.format(action=action, folder=folder) if action else _WITHOUT_ACTION,
        ),
        "utf-8",
    )
    also = "" if action else ", and mlci too; or name mlci's action with --action OWNER/mlci@REF"
    return f"Wrote {os.path.relpath(target)}. See that it installs what your model needs{also}."


def _origin() -> str | None:
    """mlci's own repository and commit, where pip installed it from GitHub."""
    with suppress(KeyError, ModuleNotFoundError):
        source = json.loads(distribution("mlci").read_text("direct_url.json") or "{}")
        if found := re.search(r"github\.com[/:]([\w.-]+/[\w.-]+?)(\.git)?$", source["url"]):
            return f"{found[1]}@{source['vcs_info']['commit_id']}"
    return None
