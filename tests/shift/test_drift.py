import json
import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from scipy.spatial import distance
from support import result

import mlci
from mlci import Data, drift
from mlci.checks.shift.categories import _tally


def looked(reference, current, roles=(), **options):
    roles = dict(roles)
    check = drift(Data(pl.DataFrame(reference), **roles), **options)
    return result(pl.DataFrame(current), check, **roles)


def profiled(columns, **roles):
    return mlci.Suite(Data(pl.DataFrame(columns), **roles), checks=[mlci.row_count() > 0]).profile()


def normal(seed, rows, columns=3):
    random = np.random.default_rng(seed)
    return {f"x{i}": random.normal(size=rows) for i in range(columns)}


def test_a_shift_is_named_with_its_direction_and_the_usual_distances(contain):
    old, new = normal(0, 20_000), normal(1, 5_000)
    new["x1"] += 0.5
    found = result(contain(new), drift(Data(contain(old))))
    assert (found.status, found.details["drifted"]) == ("failed", ["x1"])
    assert "x1 rose" in found.message
    (column,) = found.details["columns"]
    assert column["ks"] == pytest.approx(stats.ks_2samp(old["x1"], new["x1"])[0], abs=0.005)
    exact = stats.wasserstein_distance(old["x1"], new["x1"])
    assert column["wasserstein"] == pytest.approx(exact, abs=0.01)
    was, now = (np.array([b[side] for b in column["bins"]]) for side in ("reference", "current"))
    assert (len(was), was.sum(), now.sum()) == pytest.approx((10, 1, 1), abs=1e-3)
    assert column["psi"] == pytest.approx(((now - was) * np.log(now / was)).sum(), rel=0.02)
    assert column["jensen_shannon"] == pytest.approx(distance.jensenshannon(was, now, 2), rel=0.01)


@pytest.mark.parametrize(("scale", "verb"), [(2, "spread out"), (0.5, "narrowed")])
def test_a_change_of_spread_is_called_that(scale, verb):
    assert verb in looked(normal(0, 5_000, 1), {"x0": normal(1, 5_000)["x0"] * scale}).message


def test_one_column_goes_missing_and_the_others_are_still_judged():
    new = normal(1, 2_000) | {"x0": [None] * 2_000}
    new["x2"] += 1
    found = looked(normal(0, 2_000), new)
    assert found.details["drifted"] == ["x0", "x2"]
    assert "x0 is missing rose from 0% to 100%" in found.message


def test_an_absent_column_and_one_of_another_kind_are_drift():
    found = looked(normal(0, 500), {"x0": ["1.5"] * 500, "x1": normal(1, 500)["x1"]})
    assert "x0 holds text, where the reference holds numbers" in found.message
    assert "x2 is absent" in found.message


def test_missing_and_infinite_values_in_the_reference_are_tracked_apart(tmp_path):
    def column(seed, missing):
        values = normal(seed, 4_000, 1)["x0"]
        values[np.random.default_rng(seed).random(4_000) < missing] = np.nan
        values[[5, 50]] = np.inf, -np.inf
        return {"x": values}

    profiled(column(0, 0.3)).save(tmp_path / "p.json")
    assert result(pl.DataFrame(column(1, 0.3)), drift(tmp_path / "p.json")).status == "passed"
    assert (
        "x is missing fell"
        in result(pl.DataFrame(column(1, 0.1)), drift(tmp_path / "p.json")).message
    )


def test_a_constant_column():
    assert looked({"r": ["EU"] * 80}, {"r": ["EU"] * 80}).status == "passed"
    assert "'US'" in looked({"r": ["EU"] * 80}, {"r": ["US"] * 80}).message
    assert looked({"r": [0.0] * 80}, {"r": [1e-9] * 80}).status == "passed"
    assert looked({"r": [3] * 80}, {"r": [4] * 80}).status == "failed"


def test_a_real_but_tiny_shift_passes_unless_asked_for():
    old, new = normal(0, 1_000_000, 1), {"x0": normal(1, 1_000_000, 1)["x0"] + 0.01}
    assert looked(old, new).status == "passed"
    assert looked(old, new, min_effect=0).status == "failed"


@pytest.mark.parametrize("values", [[0.5, 1.5, 2.5], [0.1, 0.7, 1234.567], [0, 1, 2]])
def test_rounding_is_no_drift(values):
    old = np.tile(values, 500).astype(float)
    for new in (old + 1e-9, old - 1e-9, old.astype(np.float32)):
        assert looked({"x": old}, {"x": new}).status == "passed"
        assert looked({"x": new}, {"x": old}).status == "passed"


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-12)])
def test_a_shift_is_seen_at_any_scale(offset, scale):
    old, new = normal(0, 3_000)["x0"], normal(1, 3_000)["x0"] + 0.5
    assert looked({"x": old * scale + offset}, {"x": new * scale + offset}).status == "failed"


@pytest.mark.parametrize("rows", [500, 3_000, 20_000])
@pytest.mark.parametrize("skew", [0, 1])
def test_many_categories_raise_no_false_alert(rows, skew, tmp_path):
    shares = 1 / np.arange(1, 1001) ** skew
    random, names = np.random.default_rng(rows), [f"v{i}" for i in range(1_000)]
    for _ in range(4):
        old, new = ({"c": random.choice(names, rows, p=shares / shares.sum())} for _ in range(2))
        profiled(old).save(tmp_path / "p.json")
        assert result(pl.DataFrame(new), drift(tmp_path / "p.json")).status == "passed"


def test_a_change_spread_thinly_over_many_categories_is_seen():
    random, names = np.random.default_rng(0), [f"v{i}" for i in range(1_000)]
    shares = random.permutation([1.5, 0.5] * 500) / 1_000
    found = looked(
        {"c": random.choice(names, 20_000)}, {"c": random.choice(names, 20_000, p=shares)}
    )
    assert "the mix of c changed" in found.message


def test_a_rare_label_and_a_few_unseen_values_count():
    def rows(seed, fraud, new):
        random = np.random.default_rng(seed)
        kinds = random.choice(["a", "b", "c"], 10_000, p=[0.5, 0.5 - new, new])
        return {"y": (random.random(10_000) < fraud).astype(int), "kind": kinds}

    found = looked(rows(0, 0.005, 0), rows(1, 0.04, 0.02), {"label": "y"})
    assert found.details["drifted"] == ["y", "kind"]
    assert "the share of y = 1 rose" in found.message
    assert "('c')" in found.message


def test_a_change_in_how_columns_go_together_is_seen_though_each_is_unchanged():
    old, new = normal(0, 5_000), normal(1, 2_000)
    old["x2"] = 0.7 * old["x0"] + np.sqrt(0.51) * old["x2"]
    found = looked(old, new)
    assert found.details["together"]["columns"] == found.details["drifted"] == ["x0", "x2"]
    assert f"from {stats.kendalltau(old['x0'], old['x2'])[0]:.1f}"[:-1] in found.message


def test_ids_and_times_are_no_features_and_roles_pass_to_the_reference():
    def rows(start):
        times = [datetime(2024, 1, 1) + timedelta(hours=start + i) for i in range(500)]
        return pl.DataFrame({"id": range(start, start + 500), "t": times, **normal(start, 500)})

    assert result(rows(500), drift(Data(rows(0))), id="id", time="t").status == "passed"
    assert result(rows(500), drift(Data(rows(0))), time="t").details["drifted"] == ["id"]


def test_the_suites_model_scores_the_reference():
    old, new = normal(0, 3_000), normal(1, 3_000)
    new["x0"] += 1
    check = drift(Data(pl.DataFrame(old)))
    found = result(pl.DataFrame(new), check, model=lambda b: {"score": 1 / (1 + np.exp(-b["x0"]))})
    assert set(found.details["drifted"]) == {"x0", "score", "prediction"}


def test_false_alerts_are_rare_also_for_rows_correlated_in_time():
    def rows(seed, count, memory):
        noise = np.random.default_rng(seed).normal(size=(5, count + 500))
        series = signal.lfilter([1], [1, -memory], noise)[:, 500:]
        return {f"x{i}": row for i, row in enumerate(series)}

    for memory in (0, 0.8, 0.95):
        runs = [
            looked(rows(seed, 5_000, memory), rows(seed + 99, 500, memory)) for seed in range(30)
        ]
        assert sum(found.status == "failed" for found in runs) <= 1


def test_a_reference_that_is_sorted_stays_sharp():
    old, new = pl.DataFrame(normal(0, 20_000)), normal(1, 2_000)
    old = old.with_columns(y=(pl.col("x0") * 2).round().clip(-4, 4))
    new["x0"] += 0.3
    for key in ("x0", "y"):
        assert "x0" in looked(old.sort(key), new, {"label": "y"}).details["drifted"]


def test_a_pass_says_what_could_have_been_seen_and_too_few_rows_are_no_pass():
    found = looked(normal(0, 500), normal(1, 500))
    assert found.details["visible"] == pytest.approx(0.117, abs=0.005)
    assert "0.12" in found.message
    assert looked(normal(0, 500), normal(1, 2)).status == "inconclusive"


def test_free_text_is_compared_by_length_and_never_stored(tmp_path):
    notes = {"note": [f"secret {i}" for i in range(1_000)], "kind": ["a"] * 999 + ["secret"]}
    profiled(notes).save(tmp_path / "p.json")
    assert "secret" not in (tmp_path / "p.json").read_text()
    longer = pl.DataFrame(notes).with_columns(pl.col("note") + " and more")
    assert "the length of note rose" in result(longer, drift(tmp_path / "p.json")).message


def test_a_profile_is_small_and_survives_saving(tmp_path):
    columns = normal(0, 20_000, 20)
    columns |= {"y": (columns["x0"] + columns["x1"] > 0).astype(int), "p": (columns["x0"] > 0) * 1}
    profile = profiled(columns, label="y", prediction="p")
    profile.save(tmp_path / "p.json")
    assert mlci.Profile.load(tmp_path / "p.json") == profile
    assert (tmp_path / "p.json").stat().st_size < 150_000


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: text.replace('"counts":[', '"counts":[1,', 1), "is damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format": 2}), "newer format"),
    ],
)
def test_a_profile_that_cannot_be_used_says_why(spoil, cause, tmp_path):
    (tmp_path / "p.json").write_text(spoil(profiled(normal(0, 100)).model_dump_json()))
    found = result(pl.DataFrame(normal(0, 100)), drift(tmp_path / "p.json"))
    assert found.status == "error"
    assert cause in found.message


def test_mistakes_are_named():
    rows = pl.DataFrame(normal(0, 100))
    assert "no column 'x9'" in result(rows, drift(Data(rows), columns=["x9"])).message
    assert "no rows" in result(rows, drift(Data(rows.clear()))).message
    assert "no profile" in result(rows, drift("nowhere.json")).message
    for declare in (
        lambda: drift(rows),
        lambda: drift("p.json", min_effect=2),
        lambda: drift("p.json").where(pl.col("x0") > 0),
    ):
        with pytest.raises(mlci.MlciError):
            declare()


def test_a_file_of_predictions_cannot_score_the_reference_so_the_features_are_compared(tmp_path):
    pl.DataFrame({"id": range(500), "prediction": 1}).write_csv(tmp_path / "predictions.csv")
    old, new = (pl.DataFrame(normal(n, 500)).with_row_index("id", n) for n in (500, 0))
    found = result(new, drift(Data(old)), model=tmp_path / "predictions.csv", id="id")
    assert found.status == "passed"


def test_a_profile_survives_a_formatter_and_no_change_to_a_value(tmp_path):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 12)))
    data = mlci.Data(rows.with_columns(y=pl.col("column_11") > 0), label="y")
    profile, file = mlci.Suite(data, checks=[drift(data)]).profile(), tmp_path / "p.json"
    profile.save(file)
    file.write_text(json.dumps(json.loads(file.read_text()), sort_keys=True, indent=2))
    assert profile.relation is not None
    assert mlci.Profile.load(file) == profile
    file.write_text(file.read_text().replace('"numbers"', '"Numbers"', 1))
    with pytest.raises(mlci.MlciError, match="has changed since it was saved"):
        mlci.Profile.load(file)


@pytest.mark.parametrize("parts_held", [0, 10])
def test_files_in_parts_give_the_result_of_whole_tables(tmp_path, monkeypatch, parts_held):
    old, new = normal(0, 3_000), normal(1, 3_000)
    new["x1"] = (new["x1"] + 0.5).round(1)
    expected = looked(old, new)
    monkeypatch.setattr("mlci.parts.frames.PART_ROWS", 700)
    monkeypatch.setattr("mlci.checks.shift.rows._PARTS_HELD", parts_held)
    for name, columns in {"old": old, "new": new}.items():
        pl.DataFrame(columns).write_parquet(tmp_path / f"{name}.parquet")
    assert expected.details["drifted"] == ["x1"]
    assert result(tmp_path / "new.parquet", drift(Data(tmp_path / "old.parquet"))) == expected


def test_sorted_columns_are_not_all_kept(monkeypatch):
    monkeypatch.setattr("mlci.checks.shift.rows.SAMPLE", 500)
    monkeypatch.setattr(  # polars' own copy would not be traced
        "mlci.parts.columns.ordered", lambda column: np.sort(column.to_numpy())
    )
    table = pl.DataFrame(normal(0, 50_000, 40))
    check = drift(profiled(table))
    tracemalloc.start()
    found, (_, peak) = result(table, check), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.status == "passed"
    assert peak < table.estimated_size() / 4


@pytest.mark.parametrize(
    "dtype",
    [pl.String, pl.Categorical, pl.Float32, pl.Int8, pl.Boolean, pl.List(pl.String), pl.Null],
)
@pytest.mark.parametrize("late", [[], [7, 7, 9]])
def test_a_long_columns_counts_are_those_of_its_values(dtype, late):
    numbers = pl.Series("x", [0, 1, 1, None, 2] * 4_000 + late)
    is_text = dtype in (pl.String, pl.Categorical, pl.List(pl.String))
    column = numbers.cast(pl.String) if is_text else numbers
    if dtype == pl.List:
        column = column.reshape((-1, 1)).arr.to_list()
    column = column.cast(dtype, strict=False)
    expected = column.drop_nulls().value_counts().rows()
    assert sorted(_tally(column, dtype).rows(), key=str) == sorted(expected, key=str)
