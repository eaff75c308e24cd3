from collections import Counter

import numpy as np
import polars as pl
import pytest

import mlci
from mlci.labels.bandit import pick, weights
from mlci.labels.selection import Round


def test_weights_are_the_falls():
    before = {"a": 0.2, "b": 0.1, "c": 0.1}
    assert weights({"a": 0.1, "b": 0.2}, {}) == {"a": 1, "b": 1}
    assert weights({"a": 0.1, "b": 0.2, "new": 0.3}, before) == {"a": 0.5, "b": 0, "new": 0.25}
    assert weights({"a": 0.199, "b": 0.2}, before) == {}
    assert weights({"c": 0.099}, before) != {}


def test_a_quarter_is_even_and_the_rest_goes_by_the_falls():
    severities = {name: (np.arange(30_000) % 3 == i) * 1.0 for i, name in enumerate("abc")}
    picked = pick(severities, {"a": 0.3, "b": 0.1, "c": 0}, 6000, np.random.default_rng(0))
    counts = Counter(picked.values())
    assert (len(picked), counts["c"]) == (6000, 500)
    assert counts["a"] == pytest.approx(500 + 4500 * 0.75, abs=90)
    assert all(severities[name][row] for row, name in picked.items())


def test_a_row_s_chance_goes_by_its_rank_and_not_its_severity():
    random, severity = np.random.default_rng(0), np.array([0, 1000, 1, 2])
    counts = Counter(row for _ in range(3000) for row in pick({"a": severity}, {"a": 1}, 1, random))
    assert [counts[row] / 3000 for row in range(4)] == pytest.approx(
        [0, 3 / 6, 1 / 6, 2 / 6], abs=0.03
    )


@pytest.fixture
def repository(project, monkeypatch):
    """Relative to a notebook's declarations, which have no file."""
    project.commit("Start")
    monkeypatch.chdir(project.path)
    return lambda *args, **options: eval(
        "mlci.Suite(*a, **o)", {"mlci": mlci, "a": args, "o": options}
    )


POOL = pl.DataFrame({"id": range(200), "s": np.linspace(0, 1, 200), "y": [0] * 10 + [None] * 190})


def rounds(declare, *limits, frame=POOL, budget=10, **options):
    data = mlci.Data(frame, id="id", score="s", label="y")
    for limit in limits:
        suite = declare(data, checks=[mlci.column("score").between(limit, 1).named("low")])
        yield suite.select_labels(budget, **options)


def test_rounds_follow_the_firing_and_never_repeat_a_row(repository):
    first, fell, stayed = rounds(repository, 0.3, 0.25, 0.25)
    assert [{*r["assertion"]} for r in (first, fell, stayed)] == [{"low"}, {"low"}, {"uncertainty"}]
    assert sorted(stayed["id"]) == [*range(95, 105)]
    (rest,) = rounds(repository, 0.25, budget=500, fallback="random")
    assert sorted(pl.concat([first, fell, stayed, rest])["id"]) == [*range(10, 200)]
    assert next(rounds(repository, 0.25)).is_empty()


def test_the_seed_decides_and_not_the_order_of_rows(repository, project):
    picks = []
    for frame, seed in ((POOL, 0), (POOL.reverse(), 0), (POOL, 1)):
        picks += [r["id"].to_list() for r in rounds(repository, 0.3, frame=frame, seed=seed)]
        project.git("branch", "-D", "mlci-ledger")
    assert picks[0] == picks[1] != picks[2]


def test_a_tie_is_offered_first(repository):
    odd = mlci.rule(pl.col("id") != 77)
    checks = [odd.correct_with(5).named("five"), odd.correct_with(6).named("six")]
    suite = repository(mlci.Data(POOL, id="id", score="s", label="y"), checks=checks)
    assert suite.select_labels(1).select("id", "assertion").rows() == [(77, "disputed")]


def test_a_doubted_label_is_asked_for_again(repository):
    frame = pl.DataFrame({"t": range(5), "y": [*"aabaa"]})
    suite = repository(
        mlci.Data(frame, time="t", label="y"), checks=[mlci.flicker(within=2, column="y")]
    )
    assert suite.select_labels(3)["time"].to_list() == [2]


def test_for_a_detector_it_is_the_frame_that_lacks_a_box(repository):
    frame = pl.DataFrame(
        {"f": [0, 1, 2, 4, 5] * 2, "x": [0] * 5 + [99] * 5, "y": 0, "w": 9, "h": 9}
    )
    data = mlci.Data(frame, time="f", box=[*"xywh"])
    picked = repository(data, checks=[mlci.boxes.flicker(within=2)]).select_labels(9)
    assert picked.select("time", "assertion").row(0) == (3, "boxes.flicker")
    assert sorted(picked["time"]) == [*range(6)]


def test_rows_need_a_name(repository):
    suite = repository(mlci.Data(POOL, score="s"), checks=[mlci.column("score").between(0, 1)])
    with pytest.raises(mlci.MlciError, match=r"Data\(id="):
        suite.select_labels(1)


def test_the_stored_form_of_a_round():
    text = '{"format":1,"time":"2027-01-04T10:00:00Z","seed":0,"firing":{"a":0.5},"picked":["7"]}'
    stored = Round.model_validate_json(text)
    assert (stored.firing, stored.picked, stored.traffic) == ({"a": 0.5}, ("7",), None)


def test_sealed_rows_never_leave(project):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"id": range(6000), "a": random.random(6000), "b": random.random(6000)})
    rows[:3000].with_columns(y=1).write_parquet(project.path / "test.parquet")
    rows[2998:].write_parquet(project.path / "pool.parquet")
    project.write("model.py", "def predict(batch):\n    return batch['a'] * 0\n")
    project.write(
        "test_it.py",
        """
        import mlci
        model, sealed = mlci.Model("model:predict"), mlci.Data("test.parquet", id="id", label="y")
        gate = mlci.Gate("n > 0.5 +/- 0.1", data=sealed, model=model, reliability=0.9, steps=2)
        checks = [mlci.column("prediction").between(1, 1).correct_with(1)]
        pool = mlci.Suite(mlci.Data("pool.parquet", id="id"), model=model, checks=checks)
        leak = mlci.Suite(sealed, model=model, checks=checks)
        """,
    ).commit("Start")
    assert "is sealed" in project.mlci("labels", "propose", "--suite", "leak").stderr
    for command in (["propose"], ["select", "--budget", "9999"]):
        project.json("labels", *command, "--suite", "pool", "--out", f"{command[0]}.parquet")
        assert sorted(pl.read_parquet(project.path / f"{command[0]}.parquet")["id"]) == [
            *range(3000, 6000)
        ]
