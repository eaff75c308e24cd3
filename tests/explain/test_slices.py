import itertools
import json
import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import public_data

from mlci.errors import MlciError
from mlci.explain import search
from mlci.explain.binning import binned
from mlci.explain.conditions import describe, expression
from mlci.explain.slices import find_slices
from mlci.explain.worse import worse_slices


def conjunctions(table, depth):
    """Every one that has a row, with its rows."""
    for length in range(1, depth + 1):
        for names in itertools.combinations(table.columns, length):
            groups = table.with_row_index().group_by(names).agg("index")
            for *values, rows in groups.rows():
                yield dict(zip(names, values, strict=True)), rows


def brute_force(table, errors, alpha, min_support, depth):
    scored = []
    for conditions, rows in conjunctions(table, depth) if errors.any() else ():
        score = alpha * (errors[rows].mean() / errors.mean() - 1)
        score -= (1 - alpha) * (len(errors) / len(rows) - 1)
        if score > 1e-9 and len(rows) >= min_support:
            scored.append((score, conditions, len(rows)))
    return sorted(scored, key=lambda entry: (-round(entry[0], 9), len(entry[1])))


def random_table(random, rows, width):
    values = ["a", "b", None, "c", "d"]
    columns = {}
    for i in range(width):
        shares = random.dirichlet(np.ones(random.integers(1, 6)))
        codes = random.choice(len(shares), rows, p=shares)
        columns[f"c{i}"] = pl.Series([values[code] for code in codes], dtype=pl.String)
    if width > 1 and random.random() < 0.3:
        columns["c1"] = columns["c0"]
    return pl.DataFrame(columns)


ERRORS = {
    "binary": lambda random, lift: 1.0 * (random.random(len(lift)) < 0.1 + 0.4 * lift),
    "rare": lambda random, lift: 1.0 * (random.random(len(lift)) < 0.02),
    "smooth": lambda random, lift: random.exponential(1 + lift),
    "wild": lambda random, lift: random.pareto(0.7, len(lift)) * (1 + lift),
    "vast": lambda random, lift: 1e200 * (random.integers(0, 4, len(lift)) + lift),
    "tiny": lambda random, lift: 1e-12 * (random.integers(0, 4, len(lift)) + lift),
}


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([1, 5, 63, 64, 65, 300, 2000]),
    width=st.integers(1, 5),
    kind=st.sampled_from(sorted(ERRORS)),
    alpha=st.sampled_from([0.3, 0.7, 0.95, 0.99, 1.0]),
    k=st.sampled_from([1, 3, 10, 40]),
    min_support=st.sampled_from([1, 4, 30]),
    depth=st.sampled_from([1, 2, 3, None]),
)
def test_equals_brute_force(seed, rows, width, kind, alpha, k, min_support, depth):
    random = np.random.default_rng(seed)
    table = random_table(random, rows, width)
    errors = ERRORS[kind](random, table["c0"].eq_missing("a").to_numpy())
    found = find_slices(table, errors, k=k, alpha=alpha, min_support=min_support, max_depth=depth)
    expected = brute_force(table, errors, alpha, min_support, depth or width)
    assert [s.score for s in found] == pytest.approx([e[0] for e in expected[:k]], abs=1e-8)
    assert [len(s.conditions) for s in found] == [len(e[1]) for e in expected[:k]]
    truth = {describe(conditions): (score, size) for score, conditions, size in expected}
    assert len({str(s) for s in found}) == len(found)
    for one in found:
        assert (one.score, one.size) == pytest.approx(truth[str(one)], abs=1e-8)


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(sorted(ERRORS)), paired=st.booleans())
def test_the_surest_excess_equals_brute_force(seed, kind, paired):
    random = np.random.default_rng(seed)
    table = random_table(random, 1500, 4)
    losses = ERRORS[kind](random, table["c0"].eq_missing("a").to_numpy())
    old = ERRORS[kind](random, np.zeros(1500)) if paired else None
    unit = losses.max()
    excess = (losses - (old if paired else losses.mean())) / unit
    choices = [(column.value_counts()["count"] >= 30).sum() for column in table]
    tried = {1: sum(choices), 2: sum(a * b for a, b in itertools.combinations(choices, 2))}
    best = 0.0
    for conditions, rows in conjunctions(table, 2):
        if len(rows) >= 30:
            level = 0.01 / 2 ** len(conditions) / tried[len(conditions)]
            error = max(excess[rows].std(ddof=1), excess.std()) / math.sqrt(len(rows))
            best = max(best, excess[rows].mean() - stats.t.isf(level, len(rows) - 1) * error)
    found = next(worse_slices(table, losses, old), None)
    assert (found.at_least if found else 0.0) == pytest.approx(best * unit, rel=1e-6, abs=0)


@pytest.mark.parametrize("number", range(1, 18))
def test_cases_of_the_sliceline_package(number):
    folder = public_data("sliceline_cases")
    case = json.loads((folder / "expected.json").read_text())[f"experiment_{number}"]
    table = pl.read_csv(folder / case["file"])
    features, support = table.drop("error").cast(pl.String), case["min_sup"]
    options = {
        "alpha": case["alpha"],
        "max_depth": case["max_l"],
        "min_support": math.ceil(support * len(table)) if support < 1 else support,
    }
    expected = {}
    for values, known in zip(case["expected_slices"], case["expected_statistics"], strict=True):
        pairs = zip(features.columns, values, strict=True)
        figures = known["slice_score"], known["slice_size"], known["slice_average_error"]
        expected[describe({n: str(v) for n, v in pairs if v is not None})] = pytest.approx(figures)
    # That package also returns what ties with the k-th.
    found = find_slices(features, table["error"], k=max(case["k"], len(expected)), **options)
    assert {str(s): (s.score, s.size, s.mean_error) for s in found} == expected


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": random.integers(0, 100, rows),
            "country": random.choice(["DE", "FR", "US"], rows),
            "income": pl.Series(random.lognormal(10, 1, rows)).scatter(range(0, rows, 9), None),
            "member": random.random(rows) < 0.5,
            "plan": random.choice(list("abcdef"), rows),
        }
    )


@pytest.mark.parametrize("real", [False, True])
def test_a_planted_slice_is_found_in_any_container(real):
    table, random = people(20_000), np.random.default_rng(1)
    planted = table.select(pl.col("age").is_between(30, 39) & (pl.col("country") == "DE"))
    planted = planted.to_series().to_numpy()
    errors = (
        random.exponential(1 + 4 * planted) if real else random.random(20_000) < 0.1 + planted / 2
    )
    for features in (table, table.lazy(), table.to_pandas(), table.to_arrow()):
        best = find_slices(features, pd.Series(errors))[0]
        assert str(best) == 'age in [30, 40) and country = "DE"'
        assert (best.size, best.significant) == (planted.sum(), True)
    inside, rest = errors[planted], errors[~planted]
    expected = math.sqrt(2) * (inside.mean() - rest.mean()) / math.sqrt(inside.var() + rest.var())
    assert best.effect_size == pytest.approx(expected)
    assert (best.conditions["age"].low, best.conditions["country"]) == (30, "DE")


@pytest.mark.parametrize("kind", ["binary", "rare", "smooth", "wild"])
def test_random_errors_give_no_significant_slice(kind):
    table, random = people(2_000), np.random.default_rng(2)
    findings = alarms = 0
    for _ in range(60):
        errors = ERRORS[kind](random, np.zeros(2_000))
        found = find_slices(table, errors, alpha=1.0, k=3, max_depth=2)
        findings += len(found)
        alarms += any(one.significant for one in found) or any(worse_slices(table, errors))
    assert findings == 180
    assert alarms <= 1


def test_missing_is_a_value():
    table = people(5_000).with_columns(pl.col("income").fill_null(math.nan))
    best = find_slices(table, table["income"].is_nan())[0]
    assert (str(best), best.conditions) == ("income is missing", {"income": None})
    assert len(table.filter(best.expression)) == best.size


def test_folding_keeps_one_of_the_slices_with_nearly_the_same_rows():
    table = people(5_000).with_columns(
        code=pl.col("country").str.to_lowercase(), usual=pl.int_range(pl.len()) % 20 > 0
    )
    errors = table["country"] == "DE"
    assert len({s.size for s in find_slices(table, errors, k=3)}) == 1
    folded = find_slices(table, errors, k=3, fold=True)
    assert str(folded[0]) == 'country = "DE"'
    assert [s.size < 0.8 * folded[0].size for s in folded] == [False, True, True]


def test_many_copies_of_a_column_do_not_blow_up_an_unlimited_search():
    table = pl.DataFrame({f"copy{i}": ["a", "b"] * 200 for i in range(24)})
    found = find_slices(table, [1, 0, 0, 0] * 100, k=3, max_depth=None)
    assert [len(s.conditions) for s in found] == [1, 1, 1]


STEPS = np.random.default_rng(3).integers(0, 500, 1_000)
COLUMNS = {
    "floats": pl.Series(STEPS / 7 - 30),
    "float32": pl.Series(STEPS / 10, dtype=pl.Float32),
    "few float32": pl.Series(STEPS % 3 / 10, dtype=pl.Float32),
    "close": pl.Series(1e9 + STEPS * 1e-6),
    "infinite": pl.Series(np.where(STEPS < 150, -np.inf, np.where(STEPS > 350, np.inf, STEPS))),
    "huge": pl.Series(STEPS + 2**62),
    "bytes": pl.Series(STEPS % 256, dtype=pl.UInt8),
    "mostly zero": pl.Series(np.where(STEPS < 470, 0, STEPS)),
    "decimal": pl.Series([Decimal(int(step)) / 4 for step in STEPS]),
    "dates": pl.Series([date(2020, 1, 1) + timedelta(int(step)) for step in STEPS]),
    "times": pl.Series([datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=int(s)) for s in STEPS]),
    "durations": pl.Series([timedelta(seconds=int(step)) for step in STEPS]),
    "booleans": pl.Series(STEPS > 99),
    "text": pl.Series(["NaN", "", 'say "x"'] * 333 + ["rare"]),
    "categories": pl.Series(STEPS % 300).cast(pl.String).cast(pl.Categorical),
    "nothing": pl.Series([None] * 1_000),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_condition_picks_the_rows_that_were_counted(kind):
    table = pl.DataFrame({"x": COLUMNS[kind]})[[*range(1_000), None, None]]
    column = binned(table.to_series(), 1)
    assert len(column.values) > (kind != "nothing") * 2
    for code, value in enumerate(column.values):
        picked = table.select(expression({"x": value}, table.schema)).to_series()
        assert picked.to_list() == (column.codes == code).tolist(), value
    assert column.codes.max() < len(column.values)


def test_a_common_value_gets_a_bin_of_its_own():
    values = binned(COLUMNS["mostly zero"], 1).values
    assert [describe({"x": value}) for value in values] == ["x = 0", "x >= 200"]


@pytest.mark.parametrize(
    ("errors", "options", "message"),
    [
        ([1, 0], {}, "3 rows, and errors has the shape"),
        ([1, None, 0], {}, "missing or infinite on 1 of 3 rows, first at position 1"),
        ([1, -2, 0], {}, "position 1 holds -2"),
        (["a", "b", "c"], {}, "numbers or booleans"),
        ([1, 0, 0], {"alpha": 0}, "alpha is above 0"),
        ([1, 0, 0], {"min_support": 0.1}, "a number of rows"),
        ([1, 0, 0], {"k": 0}, "k is a whole number"),
    ],
)
def test_bad_input_is_named(errors, options, message):
    with pytest.raises(MlciError, match=message):
        find_slices({"x": [1, 2, 3]}, errors, **options)


def test_no_errors_no_rows_and_a_matrix():
    assert find_slices({"x": [1, 2]}, [0, 0]) == find_slices({"x": []}, []) == []
    best = find_slices(np.array([[1, 2], [1, 3], [4, 3], [4, 2]]), [1, 1, 0, 0], min_support=1)[0]
    assert best.conditions == {"x0": 1}


def test_a_search_past_the_limits_is_refused(monkeypatch):
    table, errors = people(2_000), np.random.default_rng(0).random(2_000)
    with pytest.raises(MlciError, match="too many slices"):
        next(worse_slices(table, errors, most_work=1_000))
    monkeypatch.setattr(search, "_MOST_BYTES", 100)
    with pytest.raises(MlciError, match="too many slices"):
        find_slices(table, errors, alpha=1.0)


def test_a_hopeless_search_is_refused_after_a_small_part_of_the_work(monkeypatch):
    random, left, extend = np.random.default_rng(0), [], search._Search.extend

    def watched(self, branch):
        left.append(self.work_left)
        extend(self, branch)

    monkeypatch.setattr(search._Search, "extend", watched)
    features, errors = random.integers(0, 3, (20_000, 60)), random.random(20_000) < 0.2
    with pytest.raises(MlciError, match="too many slices"):
        find_slices(features, errors, alpha=1.0, min_support=50, max_depth=None)
    assert left[-1] > 0.9 * search.MOST_WORK


def test_rows_may_be_lists_and_one_column_is_no_table():
    best = find_slices([[1, "a"], [1, "b"], [4, "b"], [4, "a"]], [1, 1, 0, 0], min_support=1)[0]
    assert best.conditions == {"x0": 1}
    with pytest.raises(MlciError, match="one column"):
        find_slices(pl.Series([1, 2]).to_pandas(), [0, 1])
