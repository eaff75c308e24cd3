import json
import runpy

import polars as pl

from mlci import Monitor
from mlci.labels.served import Traffic

SUITE = """
    import mlci
    data = mlci.Data("absent.csv", id="id", entity="who", time="t", label="y")
    checks = [mlci.flicker(within=2).violation_rate() <= 0.5, mlci.max_jump(0.9, column="score")]
    live = mlci.Suite(data, model=mlci.Model("absent.joblib"), checks=checks)
    sealed = mlci.Data("test.csv", id="id", entity="who", time="t", label="y")
    gate = mlci.Gate("n > 0.5 +/- 0.1", data=sealed, model=live.model, reliability=0.9, steps=2)
    other = mlci.Suite(data, checks=[mlci.flicker(within=2)])
"""


def test_a_monitor_s_rows_become_labels_unless_they_are_sealed(project):
    sealed = "".join(f"r{t},a,{t},{t / 2},1\n" for t in range(150, 400))
    project.write("test.csv", f"id,who,t,x,y\n{sealed}")
    project.write("test_it.py", SUITE).commit("Start")
    live = runpy.run_path(str(project.path / "test_it.py"))["live"]
    with Monitor(live, directory=project.path / "monitoring", window=20) as monitor:
        for t in range(200):
            score = 0.4 if t % 50 == 19 else t / 1000 + 0.8
            monitor.observe({"id": f"r{t}", "who": "a", "t": t, "x": t / 2, "score": score})
    project.json("labels", "propose", "--from", "monitoring", "--include", "x")
    project.json("labels", "import", "proposals.csv", "--from", "monitoring")
    kept = pl.read_parquet(project.path / "labels.parquet").sort("time")
    assert kept.select("id", "current", "proposed", "x").rows() == [
        (f"r{t}", 0, 1, t / 2) for t in (19, 69, 119)
    ]
    picked = project.json("labels", "select", "--from", "monitoring", "--budget", "3")
    assert (picked["suite"], picked["by"]) == ("live", {"flicker": 3})
    (event,) = project.git("ls-tree", "-r", "--name-only", "mlci-ledger").split()
    assert json.loads(project.git("show", f"mlci-ledger:{event}"))["firing"]["flicker"] == 0.02


def test_firing_is_counted_since_the_last_round_of_the_same_monitor():
    then = Traffic(monitor="a", rows=100, violations={"f": 20})
    assert Traffic(monitor="a", rows=300, violations={"f": 30}).firing(then) == {"f": 0.05}
    assert Traffic(monitor="b", rows=300, violations={"f": 30}).firing(then) == {"f": 0.1}
