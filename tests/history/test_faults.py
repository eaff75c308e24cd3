"""The ledger holds all that it acknowledged, whatever happens around it."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from filelock import FileLock, Timeout
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support import Project

from mlci.history.ledger import Ledger
from mlci.history.repository import Repository
from mlci.history.verifying import problems
from mlci.results import Event

KILLS = int(os.environ.get("MLCI_TEST_KILLS", 5))


class Note(Event):
    text: str


def notes(ledger):
    return {note.text for note in ledger.events("notes", Note)}


def ledger_of(project):
    return Ledger(Repository(project.path))


def files_of(project):
    paths = (p for p in project.path.rglob("*") if ".git" not in p.parts and p.is_file())
    return {path: path.read_bytes() for path in (*paths, project.path / ".git/index")}


def test_a_run_killed_at_any_moment_loses_nothing_that_it_showed(team, tmp_path):
    project, chance = team.project, random.Random(0)
    (temporary := tmp_path / "temporary").mkdir()
    team.predictions_at(50)
    began = time.perf_counter()
    project.mlci("run")
    lasts, shown = time.perf_counter() - began, set()
    for kill in range(KILLS):
        for age in (51, 50):
            team.predictions_at(age + kill % 3)
        before = files_of(project)
        with subprocess.Popen(
            [sys.executable, "-m", "mlci", "run"],
            cwd=project.path,
            env=project.environment(TMPDIR=str(temporary)),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as run:
            run.stderr.readline()  # "Judging ...": the imports are done
            time.sleep(chance.uniform(0, lasts / 3))
            # Half of the time its git dies with it, and half of the time that lives on.
            (os.killpg if kill % 2 else os.kill)(run.pid, signal.SIGKILL)
            shown |= set(re.findall(r"^([0-9a-f]{7}) ", run.stdout.read(), re.M))
        assert files_of(project) == before
        assert shown <= {commit[:7] for commit in ledger_of(project).commits()}
        assert len(list(temporary.glob("mlci-*/"))) <= 3
    assert project.mlci("run", TMPDIR=str(temporary)).returncode in (0, 1)
    assert len(project.json("log")) == 1 + 2 * KILLS
    assert list(problems(ledger_of(project))) == []
    assert list(temporary.glob("mlci-*")) == []
    project.git("fsck")


@pytest.mark.parametrize("room", [0, 200, 1000])
def test_a_full_disk_is_named_and_no_verdict_is_shown_that_was_not_kept(team, room):
    team.predictions_at(50)
    team.project.mlci("run")
    commit = team.predictions_at(51)

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    options = {"cwd": team.project.path, "env": team.project.environment(), "text": True}
    command = [sys.executable, "-m", "mlci", "run"]
    done = subprocess.run(command, preexec_fn=fill, capture_output=True, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr
    assert [(run["commit"], run["passed"]) for run in team.project.json("run")] == [(commit, True)]


WRITER = """
import sys
from pathlib import Path
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository
from mlci.results import Event

class Note(Event):
    text: str

ledger = Ledger(Repository(Path.cwd()))
for number in range(3):
    ledger.append("notes", Note(text=f"{sys.argv[1]}.{number}"))
ledger.push()
"""


def test_eight_writers_in_four_clones(project, tmp_path):
    project.commit("Start")
    remote = project.clone(tmp_path / "remote.git", "--bare")
    clones = [remote.clone(tmp_path / f"clone{number}") for number in range(4)]
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, str(number)], cwd=clones[number % 4].path)
        for number in range(8)
    ]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert len(notes(ledger_of(remote.clone(tmp_path / "later")))) == 24


def test_no_other_writer_of_a_clone_moves_a_branch_during_a_push(project, tmp_path, monkeypatch):
    project.commit("Start")
    ledger = ledger_of(project.clone(tmp_path / "remote.git", "--bare").clone(tmp_path / "clone"))
    ledger.append("notes", Note(text="mine"))
    attempt, pushes = ledger.repository.attempt, []

    def watched(command, *arguments, **options):
        if command == "push":
            with pytest.raises(Timeout):
                FileLock(ledger.repository.private / "ledger.lock").acquire(timeout=0)
            pushes.append(arguments)
        return attempt(command, *arguments, **options)

    monkeypatch.setattr(ledger.repository, "attempt", watched)
    ledger.push()
    assert len(pushes) == 1


def test_a_lock_that_a_kill_left_behind_is_cleared(team):
    team.predictions_at(50)
    (lock := team.project.path / ".git/refs/heads/mlci-ledger.lock").touch()
    os.utime(lock, (0, 0))
    assert len(team.project.json("run")) == 1


@pytest.mark.parametrize("content", ["", "f" * 40])
def test_a_damaged_branch_is_not_an_empty_ledger(team, content):
    team.predictions_at(50)
    team.project.mlci("run")
    (team.project.path / ".git/refs/heads/mlci-ledger").write_text(content)
    done = team.project.mlci("run")
    assert done.returncode == 2
    assert "mlci-ledger is damaged" in done.stderr


class Clones(RuleBasedStateMachine):
    """Against a model in which each clone, and the remote, is a set."""

    which = st.sampled_from([0, 1])

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.remote = Project(self.folder / "remote.git")
        self.remote.git("init", "-q", "--bare")
        self.ledgers = [ledger_of(self.remote.clone(self.folder / name)) for name in "ab"]
        self.held, self.shared, self.count = [set(), set()], set(), 0

    def note(self):
        self.count += 1
        return Note(text=str(self.count))

    @rule(clone=which)
    def append(self, clone):
        self.ledgers[clone].append("notes", note := self.note())
        self.held[clone].add(note.text)

    @rule(clone=which)
    def fetch(self, clone):
        self.ledgers[clone].fetch()
        self.held[clone] |= self.shared

    @rule(clone=which)
    def push(self, clone):
        self.ledgers[clone].push()
        self.shared = self.shared | self.held[clone]
        self.held[clone] = set(self.shared)

    @rule(clone=which)
    def charge(self, clone):
        note, seen = self.note(), []
        ledger = self.ledgers[clone]
        ledger.append_if_current(lambda: seen.append(notes(ledger)) or ("notes", note))
        assert seen == [self.shared | self.held[clone]]
        self.shared = {*seen[0], note.text}
        self.held[clone] = set(self.shared)

    @rule()
    def delete_the_remotes_branch(self):
        self.remote.git("update-ref", "-d", "refs/heads/mlci-ledger")
        self.shared = set()

    @invariant()
    def each_holds_what_it_should(self):
        assert [notes(ledger) for ledger in self.ledgers] == self.held

    def teardown(self):
        for ledger in self.ledgers:
            ledger.repository.close()
        shutil.rmtree(self.folder)


TestClones = Clones.TestCase
TestClones.settings = settings(max_examples=15, stateful_step_count=12)


def test_a_ledger_of_the_first_format_opens_whole(project):
    commit = project.commit("Start")
    project.git("checkout", "-q", "--orphan", "mlci-ledger")
    project.git("rm", "-qrf", ".")
    shutil.copytree(Path(__file__).with_name("ledger-1"), project.path, dirs_exist_ok=True)
    project.commit("Record")
    project.git("checkout", "-q", commit)
    assert project.json("ledger", "verify")["problems"] == []
    runs = project.json("log", "--all")
    assert [(run["passed"], run["override"]) for run in runs] == [(True, None), (True, "Accepted")]
    (standing,) = project.json("testset", "status")
    assert (standing["state"], standing["history"][0]["status"]) == ("retired", "failed")
    assert [alert["column"] for alert in project.json("alerts")] == ["x"]
