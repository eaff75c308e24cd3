import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest


def test_plain_pytest_spends_nothing_and_shows_only_what_was_charged(lab):
    lab.model(0.6)
    local, in_ci = lab.project.pytest("-rs"), lab.project.pytest(CI="true")
    assert (local.returncode, in_ci.returncode, lab.used()) == (0, 1, [])
    assert "1 skipped" in local.stdout
    assert "not recorded" in local.stdout
    assert "is not met" not in local.stdout + in_ci.stdout

    recorded = lab.project.pytest("--mlci-record", "-n2")
    assert (recorded.returncode, lab.used()) == (1, [1])
    assert "assertions/test_gate.py:7: failed" in recorded.stdout
    assert "is not met" in lab.project.pytest().stdout
    assert lab.project.json("run") == []


def test_uncommitted_work_is_not_charged(lab):
    lab.model(0.8)
    lab.save(lab.table.select("id", prediction="y"), "p.csv")
    done = lab.project.pytest("--mlci-record")
    assert (done.returncode, lab.used()) == (1, [])
    assert "uncommitted" in done.stdout


def test_with_a_remote_the_charge_must_reach_it(lab):
    remote = lab.share()
    assert "--push" in lab.judge(0.8).message

    hook = remote.path / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    refused = lab.project.json("run", "--push")[0]
    assert (refused["results"][0]["status"], lab.used()) == ("inconclusive", [])

    hook.unlink()
    moved = remote.path.rename(remote.path.with_name("away"))
    assert lab.runs(push=True)[0].results[0].status == "inconclusive"
    moved.rename(remote.path)
    assert lab.runs(push=True)[0].results[0].status == "passed"
    assert lab.clone(remote, "other").used() == [1]
    lab.project.git("remote", "remove", "origin")
    assert lab.used() == [1]


def test_of_two_clones_that_race_for_the_last_step_one_gets_it(lab):
    lab.declare(steps=1)
    lab.project.commit("Allow one step")
    remote = lab.share()
    rivals = [lab.clone(remote, name) for name in "ab"]
    for rival, accuracy in zip(rivals, (0.8, 0.9), strict=True):
        rival.model(accuracy)
    # Neither push is taken until both are on their way, so both have seen one step left.
    hook = remote.path / "hooks/pre-receive"
    hook.write_text(
        "#!/bin/sh\nmkdir -p waiting; touch waiting/$$\n"
        "for i in $(seq 600); do [ $(ls waiting | wc -l) -ge 2 ] && exit 0; sleep 0.1; done\n"
    )
    hook.chmod(0o755)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda rival: rival.project.json("run", "--push")[0], rivals))
    assert sorted(run["results"][0]["status"] for run in runs) == ["inconclusive", "passed"]
    assert lab.clone(remote, "later").used() == [1]


# Dies before or after the n-th git command that writes.
KILLED = """
import os, sys
from mlci.cli import main
from mlci.history.repository import Repository

left, attempt = int(os.environ["DIE_AT"]), Repository.attempt

def dying(self, command, *arguments, **options):
    global left
    writes = command in ("fast-import", "push", "update-ref")
    if writes and (left := left - 1) < 0:
        os._exit(9)
    return attempt(self, command, *arguments, **options)

Repository.attempt = dying
sys.argv = ["mlci", "run", "--push"]
main()
"""


@pytest.mark.parametrize("point", range(7))
def test_a_killed_run_shows_no_uncharged_verdict_and_never_pays_twice(lab, point):
    lab.model(0.8)
    remote = lab.share()
    killed = lab.project.call(sys.executable, "-c", KILLED, DIE_AT=str(point))
    assert killed.returncode == 9, killed.stderr
    if "is met" in killed.stdout + killed.stderr:
        assert lab.clone(remote, "then").used() == [1]
    assert lab.runs("HEAD", push=True)[0].results[0].status == "passed"
    assert lab.clone(remote, "later").used() == [1]


def test_a_damaged_step_is_not_an_unused_one(lab):
    lab.judge(0.8)
    lab.project.git("worktree", "add", "-q", "../ledger", "mlci-ledger")
    folder = lab.project.path.with_name("ledger")
    next(folder.glob("testsets/*/steps/*")).write_text("{")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, "commit", "-qam", "Damage"], cwd=folder, check=True)
    found = lab.judge(0.9)
    assert found.status == "error"
    assert "is damaged" in found.message
