"""No mistake at the command line ends in a traceback."""

import shlex
import sys

import pytest

from mlci import cli

SUITE = """
import mlci
table = mlci.Suite(mlci.Data("a.csv", id="id", label="y"), checks=[mlci.column("x").mean() > 0])
"""
MISTAKES = """
nonsense
init
init absent.csv
init assertions
init a.csv --label z
init a.csv --label y --model absent.joblib
init a.csv --columns a
init --github --action nonsense
run nonsense
run a..b
run HEAD..HEAD
run --baseline nonsense
run --suite absent
run --push
run --markdown assertions
run --junit a.csv/junit.xml
log --last 0
plan nonsense --reliability 0.9
plan 'n > 0.8 +/- 0.01' --reliability nan
plan 'n > 0.8 +/- 0.01' --reliability 0.9 --steps 99999999999999999999
plan 'n > 0.8 +/- 0.01' --reliability 0.9 --mode x
plan 'n - o > 0 +/- 0.01' --reliability 0.9 --disagreement 2
plan 'n - o > 0 +/- 0.01' --reliability 0.9 --rows -1
report nonsense
report --out a.csv/report.html
alerts --from absent
alerts import absent
alerts import assertions
alerts replay absent.csv
alerts replay a.csv --window 0
alerts replay a.csv --reference a.csv
labels select --budget -1
labels import absent.csv
testset status
testset request
testset import absent.csv
testset retire
ledger sync
ledger override nonsense --reason why
"""


@pytest.fixture
def command(project, monkeypatch, capsys):
    """In this process, since what is tested is that nothing but SystemExit comes out."""
    project.write("a.csv", "id,x,y\n1,2,0\n2,3,1\n").write("assertions/test_mistaken.py", SUITE)
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(cli.gc, "freeze", lambda: None)

    def run(line):
        sys.modules.pop("test_mistaken", None)
        monkeypatch.setattr(sys, "argv", ["mlci", *shlex.split(line)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize("line", MISTAKES.strip().splitlines())
def test_a_wrong_call_is_named(project, command, line):
    project.commit("Start")
    status, complaint = command(line)
    assert (status, bool(complaint.strip())) == (2, True)


COMMANDS = ["run", "log", "report", "alerts", "testset status", "ledger verify", "init --github"]


@pytest.mark.parametrize("line", COMMANDS)
@pytest.mark.parametrize("state", ["no repository", "no commit", "bad settings", "bad suite"])
def test_a_project_in_a_bad_state_gets_an_answer(project, command, state, line):
    if state == "no commit":
        project.git("init", "-q")
    elif state != "no repository":
        name = "pyproject.toml" if state == "bad settings" else "assertions/test_mistaken.py"
        project.write(name, "[tool").commit("Start")
    status, complaint = command(line)
    assert status == 2 if line == "run" else status in (0, 1, 2)
    assert status != 2 or complaint.startswith("mlci: ")
