"""Alerts from commits and from serving, through the command line."""

import polars as pl
from streams import feed, suite_of, traffic

import mlci

SUITE = """
    import mlci

    checked = mlci.Suite(
        mlci.Data("rows.parquet", id="id", label="y", prediction="prediction"),
        checks=[
            mlci.drift(mlci.Data("train.parquet")).warn(),
            mlci.concept_shift(mlci.Data("train.parquet")).warn(),
            mlci.column("x0").between(-9, 9),
        ],
    )
"""


def prepared(project):
    traffic(0, 5_000).write_parquet(project.path / "train.parquet")
    return project.write("assertions/test_rows.py", SUITE)


def judged(project, rows):
    rows.write_parquet(project.path / "rows.parquet")
    commit = project.commit("Refresh the rows")
    return commit, project.mlci("run").returncode


def test_commits_make_episodes(project):
    prepared(project)
    first, status = judged(project, traffic(1, 3_000, shift=1.5))
    second, _ = judged(project, traffic(2, 3_000, shift=1.5, flipped=True))
    third, _ = judged(
        project, traffic(3, 3_000).with_columns(x0=pl.col("x0").replace(pl.col("x0").max(), 99))
    )
    found = {(a["kind"], a["column"]): a for a in project.json("alerts")}
    assert status == 0
    assert {key: (a["commit"], a["last_commit"], a["resolved_by"]) for key, a in found.items()} == {
        ("drift", "x1"): (first, second, third),
        ("performance", None): (first, second, third),
        ("concept-shift", None): (second, second, third),
        ("check", None): (third, third, None),
    }
    shown = project.mlci("alerts", "--open").stdout
    assert f"first seen at {third[:7]}" in shown
    assert "1 alert, 1 open" in shown


def test_a_monitors_alerts_are_imported_once_and_block_no_commit(project, watching):
    prepared(project)
    monitor = watching(suite_of(mlci.column("x0").between(-9, 9)), window=10)
    feed(monitor, [{"x0": 99, "prediction": 1}])
    folder = str(monitor.directory)
    project.commit("Start")
    assert [a["resolved"] for a in project.json("alerts", "import", folder)] == [None]
    assert judged(project, traffic(1, 1_000))[1] == 0
    feed(monitor, traffic(1, 50))
    assert [len(project.json("alerts", "import", folder)) for _ in range(2)] == [1, 0]
    (alert,) = project.json("alerts")
    assert (alert["source"], bool(alert["resolved"])) == ("monitoring0", True)
    wrong = project.mlci("alerts", "import", "assertions")
    assert (wrong.returncode, "no monitor's folder" in wrong.stderr) == (2, True)


def test_a_replayed_log_is_recorded_once(project):
    prepared(project).commit("Start")
    rows = pl.concat([traffic(1, 2_000), traffic(2, 2_000, shift=1)]).drop("y")
    day = pl.date(2024, 3, 1) + pl.duration(days=pl.int_range(pl.len()) // 1_000)
    rows.with_columns(day=day).write_csv(project.path / "log.csv")
    for _ in range(2):
        found = project.json("alerts", "replay", "log.csv", "--time=day", "--window=1d", "--record")
    assert (found[0]["column"], found[0]["first_seen"][:10]) == ("x1", "2024-03-03")
    assert project.json("alerts") == found
