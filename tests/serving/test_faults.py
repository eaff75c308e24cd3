"""What `flush` acknowledged survives, and what is damaged or too large is named."""

import errno
import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from streams import feed, suite_of, traffic
from support import ROOT

import mlci
from mlci import column, metrics
from mlci.serving import forks
from mlci.serving.delivery import Delivery
from mlci.serving.folder import Folder

PLAIN = (column("x0").between(-9, 9),)
SCORED = (metrics.accuracy() >= 0.5,)
SAVED = Path(__file__).with_name("format-1")
forking = pytest.mark.skipif(sys.platform != "linux", reason="it needs a safe fork")


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@forking
@pytest.mark.parametrize("job", ["kills 4", "writers 0.3", "disk 0.7"])
def test_kills_failed_writes_and_eight_writers_lose_nothing(job):
    command = [sys.executable, "-m", "benchmarks.monitor_faults", *job.split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "none is lost" in done.stdout, done.stderr


@forking
def test_a_process_that_ends_flushes_and_an_assertion_that_hangs_does_not_hold_it(project):
    script = """
        import multiprocessing, threading, mlci
        from mlci.serving import worker
        def serve(check, directory):
            global monitor
            suite = mlci.Suite(mlci.Data("unread.csv"), checks=[check])
            monitor = mlci.Monitor(suite, directory=directory)
            monitor.observe({"x": 2})
        context, check = multiprocessing.get_context("fork"), mlci.column("x").between(0, 1)
        (child := context.Process(target=serve, args=(check, "child"))).start()
        child.join()
        worker._EXIT_PATIENCE = 0.2
        serve(mlci.assertion(lambda inputs, outputs: threading.Event().wait()), "hung")
    """
    done = project.call(sys.executable, "-c", textwrap.dedent(script))
    assert done.returncode == 0, done.stderr
    assert json.loads((project.path / "child/state.json").read_text())["totals"]["rows"] == 1


def test_rows_held_on_a_full_disk_outlast_another_workers_turn(watching, monkeypatch):
    one, other = (watching(suite_of(*PLAIN), "folder") for _ in range(2))
    monkeypatch.setattr(one._turns.folder, "write", full)
    one.observe_many(traffic(1, 30))
    assert one.flush() is False
    feed(other, traffic(2, 4))
    monkeypatch.undo()
    assert one.flush() is True
    assert other.totals()["rows"] == 34


def test_a_label_that_comes_on_a_full_disk_costs_no_other_waiting_row(watching, monkeypatch):
    monitor, rows = watching(suite_of(*SCORED), max_bytes=400_000), traffic(1, 1_500)
    feed(monitor, rows.drop("y"))
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", full)
        monitor.label(0, 1)
        monitor.flush()
    monitor.label_many(rows[1:])
    monitor.flush()
    assert (monitor.totals()["labelled"], monitor.totals()["expired"]) == (1_500, 0)


def test_a_forked_workers_rows_leave_the_spool_only_once_they_are_saved(watching, monkeypatch):
    monitor = watching(suite_of(*PLAIN))
    spool = monitor.directory / "spool"
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", full)
        files = forks.hand_over(Delivery([traffic(1, 5)], dropped=2), spool, 10**6)
        assert [monitor.flush(), monitor.flush()] == [False, False]
        assert forks.spooled(spool) == files
    monitor.flush()
    assert (monitor.totals()["rows"], monitor.totals()["dropped"]) == (5, 2)
    assert forks.spooled(spool) == []


def test_a_forked_worker_that_nobody_judges_says_so(watching, monkeypatch, caplog):
    monitor = watching(suite_of(*PLAIN))
    monkeypatch.setattr(forks, "polars_works", lambda: False)
    monkeypatch.setattr("mlci.serving.worker._SPOOL_PATIENCE", 0.05)
    feed(monitor, [{"x0": 1}])
    assert "Make the monitor before the fork" in caplog.text


def nested(depth, wrap):
    return wrap(nested(depth - 1, wrap)) if depth else 1


def endless():
    (value := []).append(value)
    return value


@pytest.mark.parametrize("contain", [list, pd.DataFrame])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nested(500, lambda inner: [inner]), "deeply nested"),
        (lambda: nested(9, lambda inner: {"a": inner}), "deeply nested"),
        (endless, "deeply nested"),
        (lambda: [0.5] * 2**18, "too large"),
        (lambda: "a" * 2**21, "larger than 1 MiB"),
        (lambda: {"a": ["a" * 2**19] * 3}, "larger than 1 MiB"),
        (lambda: dict.fromkeys(map(str, range(2_001)), 1), "2,000 different keys"),
        (lambda: nested(8, lambda inner: [inner]), None),
        (lambda: ["a" * 2**19], None),
    ],
)
def test_a_value_past_a_limit_is_left_out_and_its_row_is_judged(watching, contain, make, cause):
    monitor = watching(suite_of(*PLAIN), window=40)
    rows = [{"x0": 10, "v": make()}, *[{"x0": 0, "v": None}] * 39]
    messages = {alert.check: alert.message for alert in feed(monitor, contain(rows))}
    assert "1 of 40 rows" in messages.pop("x0.between")
    assert cause in messages["malformed rows"] if cause else not messages
    assert monitor.kept_rows()["v"].has_nulls() == bool(cause)


def test_a_row_with_too_many_columns_is_refused(watching):
    monitor = watching(suite_of(*PLAIN))
    (alert,) = feed(monitor, [{"x0": 0}, dict.fromkeys(map(str, range(50_000)), 1)])
    assert "over 2,000 columns" in alert.message
    assert monitor.totals()["rows"] == 1


@pytest.fixture
def saved(watching, tmp_path):
    """Opens a copy of a folder of format 1, with 250 rows of which the last 100 have no label."""
    shutil.copytree(SAVED / "monitoring", tmp_path / "old")
    checks = [column("x0").between(-2, 2), *SCORED, mlci.drift("unread.json")]
    return lambda: watching(suite_of(*checks), "old", reference=SAVED / "profile.json", window=100)


def test_a_folder_and_a_profile_of_format_1_carry_on(saved):
    monitor = saved()
    assert {a.column for a in monitor.alerts() if not a.resolved} == {"x0", "x2"}
    assert monitor.kept_rows()["x0"].abs().min() > 2
    monitor.label_many(pl.DataFrame({"id": range(150, 250), "y": 1}))
    feed(monitor, traffic(2, 50, start=250))
    assert [monitor.totals()[name] for name in ("rows", "labelled", "windows")] == [300, 300, 3]
    assert mlci.Profile.load(SAVED / "profile.json").relation is not None


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "spoil", "cause"),
    [
        ("data/*.arrow", flipped, "is missing or damaged"),
        ("data/*.arrow", lambda content: b"", "is missing or damaged"),
        ("state.json", lambda content: content[:200], "is damaged"),
        ("state.json", lambda content: b"{}", "is damaged"),
        (
            "state.json",
            lambda content: content.replace(b'"format":1', b'"format":2'),
            "has a newer",
        ),
    ],
)
def test_a_damaged_or_newer_file_is_named(saved, tmp_path, pattern, spoil, cause):
    file = min((tmp_path / "old").glob(pattern))
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(mlci.MlciError, match=f"{file.name} {cause}"):
        saved()


def test_a_bad_label_is_named_and_its_row_still_waits(watching, tmp_path):
    monitor = watching(suite_of(*SCORED), window=4)
    feed(monitor, [{"id": id, "prediction": 1} for id in ("007", "008", "009", "010")])
    (tmp_path / "labels.csv").write_text("ID;Y\n007;1\n008;#DIV/0!\n009;0\n")
    monitor.label_many(tmp_path / "labels.csv")
    monitor.label("010", "yes")
    assert "no number, at id '008'" in feed(monitor)[0].message
    monitor.label_many([{"id": "008", "y": 1}, {"id": "010", "y": 1}])
    monitor.flush()
    assert (monitor.results()[0].value, monitor.totals()["malformed"]) == (0.75, 2)
