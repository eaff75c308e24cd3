import signal
import subprocess
import sys
import time

import polars as pl
import pytest
from support import result

import mlci

MODELS = """
import os, signal, time

def raises(batch):
    raise RuntimeError("no")

def hangs(batch):
    open(os.environ["HANGING"], "w").write(str(os.getpid()))
    time.sleep(1000)

def is_killed(batch):
    os.kill(os.getpid(), signal.SIGKILL)

def exits(batch):
    os._exit(0)

def is_short(batch):
    return [1]

def gives_nan(batch):
    return batch["x"] * float("nan")

def prints(batch):
    print("{}")
    os.write(1, b"chatter")
    with open(os.environ["CALLS"], "a") as calls:
        calls.write("x")
    return batch["x"]
"""
FAULTS = {
    "raises": "RuntimeError: no",
    "hangs": "no answer within 4 s",
    "is_killed": "it was killed",
    "exits": "ended with status 0",
    "is_short": "1 values for 2 rows",
    "gives_nan": "missing on 2 of 2 rows",
}
SUITES = """
import mlci

def suite(name):
    model = mlci.Model(f"faulty:{{name}}", timeout=4 if name == "hangs" else 60)
    checks = [mlci.metrics.accuracy() >= 1, mlci.row_count() > 1]
    return mlci.Suite(mlci.Data("data.csv", label="y"), model=model, checks=checks)

each = {{key: suite(name) for key, name in {names}.items()}}
"""


@pytest.fixture
def faulty(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("HANGING", str(tmp_path / "hanging"))
    return project.write("data.csv", "x,y\n0,0\n1,1\n").write("faulty.py", MODELS)


def test_a_faulty_model_spoils_only_its_own_checks(faulty):
    names = {name: name for name in [*FAULTS, "prints"]}
    faulty.write("assertions/test_all.py", SUITES.format(names=names)).commit("Go wrong")
    (run,) = faulty.json("run")
    errors = {r["suite"][5:]: r["message"] for r in run["results"] if r["status"] != "passed"}
    assert errors.keys() == FAULTS.keys()
    assert all(FAULTS[name] in message for name, message in errors.items()), errors
    assert "4 failed, 6 passed" in faulty.pytest("-k", "not hangs and not raises").stdout


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_a_model_predicts_once_for_all_suites_and_workers(faulty, tmp_path, options):
    suites = SUITES.format(names=dict.fromkeys(range(6), "prints"))
    each_its_own = "mlci.row_count() > 1 if key % 2 else mlci.column('x').presence() > 0"
    suites = suites.replace("suite(name)", "suite(name, key)")
    faulty.write("assertions/test_all.py", suites.replace("mlci.row_count() > 1", each_its_own))
    assert "12 passed" in faulty.pytest(*options).stdout
    assert (tmp_path / "calls").read_text() == "x"


def test_the_time_limit_holds_in_this_process_too():
    model = mlci.Model(lambda batch: time.sleep(1000), timeout=0.05)
    found = result(
        pl.DataFrame({"x": [1], "y": [1]}), mlci.metrics.accuracy() >= 1, model=model, label="y"
    )
    assert "no answer within 0.05 s" in found.message


def test_a_killed_run_leaves_no_model_running_and_the_next_removes_its_export(faulty, tmp_path):
    faulty.write("assertions/test_all.py", SUITES.format(names={0: "hangs"})).commit("Hang")
    (temporary := tmp_path / "temporary").mkdir()
    environment = faulty.environment(TMPDIR=str(temporary))
    with subprocess.Popen(
        [sys.executable, "-m", "mlci", "run"], cwd=faulty.path, env=environment
    ) as run:
        while not (
            (tmp_path / "hanging").exists() and (model := (tmp_path / "hanging").read_text())
        ):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(signal.SIGKILL)
    assert list(temporary.glob("mlci-*/faulty.py"))
    faulty.write("assertions/test_all.py", SUITES.format(names={0: "prints"})).commit("Answer")
    assert faulty.mlci("run", TMPDIR=str(temporary)).returncode == 0
    assert list(temporary.iterdir()) == []
    for _ in range(100):
        if faulty.call("ps", "-o", "stat=", "-p", model).stdout.strip()[:1] in ("", "Z"):
            return
        time.sleep(0.1)
    pytest.fail("the model outlived mlci")
