import json
import time

import numpy as np
import pytest
from gate.samples import two_models

from mlci.errors import DeclarationError
from mlci.gate.capacity import capacity, largest_disagreement, too_small
from mlci.gate.condition import parse
from mlci.gate.deciding import decide
from mlci.gate.evidence import Scoring
from mlci.gate.levels import Level
from mlci.gate.planning import compare_methods, plan

GAIN = "n - o > 0.02 +/- 0.01"


@pytest.mark.parametrize(
    ("condition", "reliability", "adaptivity", "steps", "size"),
    [
        ("n > 0.8 +/- 0.01", 0.9999, "none", 1, 46_052),
        ("n > 0.8 +/- 0.01", 0.9999, "none", 32, 63_381),
        ("n > 0.8 +/- 0.01", 0.9999, "firstChange", 32, 63_381),
        ("n > 0.8 +/- 0.01", 0.9999, "full", 32, 156_956),
        ("n > 0.8 +/- 0.05", 0.9999, "full", 32, 6_279),
        ("n - o > 0.02 +/- 0.1", 0.99, "full", 32, 5_496),
        ("n - o > 0.02 +/- 0.02", 0.998, "none", 7, 44_269),
    ],
)
def test_the_papers_hoeffding_sizes(condition, reliability, adaptivity, steps, size):
    planned = plan(
        condition, reliability=reliability, adaptivity=adaptivity, steps=steps, method="hoeffding"
    )
    assert (planned.rows, planned.labels) == (size, size)


@pytest.mark.parametrize(
    ("condition", "disagreement"), [(GAIN, 0.1), (f"{GAIN} and d < 0.1 +/- 0.01", None)]
)
def test_the_papers_bennett_sizes(condition, disagreement):
    options = {"reliability": 0.9999, "method": "bennett", "disagreement": disagreement}
    assert plan(condition, steps=32, **options).rows == 29_048
    assert plan(condition, steps=32, adaptivity="full", **options).rows == 67_706
    assert plan(condition, **options).labels == 2_189


@pytest.mark.parametrize(
    ("condition", "disagreement", "reliability", "adaptivity", "steps", "floor", "cap"),
    [
        ("n > 0.8 +/- 0.01", None, 0.99, "none", 1, 8_324, 9_115),
        ("n > 0.8 +/- 0.01", None, 0.9999, "full", 32, 87_455, 88_334),
        ("n > 0.9 +/- 0.01", None, 0.9999, "none", 32, 16_658, 17_115),
        ("n - o > -0.01 +/- 0.01", 0.02, 0.99, "none", 1, 19, 23),
        ("n - o > 0 +/- 0.01", 0.05, 0.99, "none", 32, 275, 307),
        (GAIN, 0.1, 0.9999, "none", 1, 1_251, 1_429),
        (GAIN, 0.1, 0.9999, "full", 32, 5_141, 6_047),
    ],
)
def test_exact_caps(condition, disagreement, reliability, adaptivity, steps, floor, cap):
    started = time.process_time()
    sizes = compare_methods(
        condition,
        reliability=reliability,
        adaptivity=adaptivity,
        steps=steps,
        disagreement=disagreement,
        pool=1_000_000,
    )
    assert time.process_time() - started < 1
    assert floor <= sizes["exact"]["labels"] <= cap


def test_the_comparison_is_plain_data_with_none_where_bennett_does_not_apply():
    sizes = compare_methods(GAIN, reliability=0.99, disagreement=0.1)
    assert json.loads(json.dumps(sizes)) == sizes
    assert sizes["exact"]["rows"] < sizes["bennett"]["rows"] < sizes["hoeffding"]["rows"]
    assert compare_methods(GAIN, reliability=0.99)["bennett"] is None
    assert compare_methods("n > 0.8 +/- 0.01", reliability=0.99)["bennett"] is None


@pytest.mark.parametrize("method", ["exact", "hoeffding"])
def test_disagreement_needs_rows_but_no_labels(method):
    planned = plan("d < 0.1 +/- 0.01", reliability=0.99, method=method)
    assert planned.labels == 0 < planned.rows


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"mode": "strict"}, "mode is one of"),
        ({"method": "t-test"}, "method is one of"),
        ({"method": "bennett"}, "bound on d"),
        ({"disagreement": 10}, "disagreement lies between 0 and 1"),
        ({"disagreement": 0}, "between 0 and 1, not at 0"),
        ({"pool": 0}, "pool is a whole number"),
    ],
)
def test_senseless_options_are_refused(options, problem):
    with pytest.raises(DeclarationError, match=problem):
        plan(GAIN, reliability=0.99, **options)


def test_d_cannot_share_a_clause_with_a_metric_of_some_rows():
    with pytest.raises(DeclarationError, match="clause of its own"):
        plan("n - d > 0.5 +/- 0.1", reliability=0.99, scoring=Scoring(every_row_counts=False))


def test_a_plan_spells_out_the_window_and_an_equal_models_chance():
    text = str(plan("n - o > -0.01 +/- 0.01", reliability=0.99))
    assert "fails at or below -0.01, passes at or above 0.01" in text
    assert "equally good model passes about 50% of the time" in text
    assert plan("n - o > -0.02 +/- 0.01", reliability=0.99).equal_model_passes >= 0.99
    assert plan("n - o > 0 +/- 0.01", reliability=0.99).equal_model_passes <= 0.01
    assert plan("n > 0.8 +/- 0.01", reliability=0.99).equal_model_passes is None


@pytest.mark.parametrize(
    ("method", "pool"), [("exact", None), ("exact", 8000), ("hoeffding", None), ("bennett", None)]
)
@pytest.mark.parametrize("threshold", [-0.065, -0.04])
def test_an_equal_models_chance_matches_simulation(method, pool, threshold):
    condition, options = f"n - o > {threshold} +/- 0.05", {"reliability": 0.99, "method": method}
    planned = plan(condition, disagreement=0.15, pool=pool, **options)
    random = np.random.default_rng(0)
    # Bennett's test spends some rows on bounding the disagreement.
    rows = planned.rows * (2 if method == "bennett" else 1)
    passed = [
        decide(condition, **two_models(random, rows, 0, 0.15), **options).passed for _ in range(200)
    ]
    assert np.mean(passed) == pytest.approx(planned.equal_model_passes, abs=0.12)


CONDITIONS = [
    "n > 0.8 +/- 0.01",
    "n - o > -0.02 +/- 0.01",
    GAIN,
    "n - 1.1 * o > -0.1 +/- 0.01 and d < 0.3 +/- 0.05",
]


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("method", ["exact", "hoeffding", "bennett"])
@pytest.mark.parametrize("mode", ["fp-free", "fn-free"])
def test_what_a_shortfall_asks_for_is_enough_and_no_less_is(condition, method, mode):
    options = {"mode": mode, "method": method, "level": Level(0.99, "full", 8, passes=1)}
    short = too_small(parse(condition), rows=900, **options)
    assert f"{short.rows_needed:,}" in str(short)
    assert too_small(parse(condition), rows=short.rows_needed, **options) is None
    assert too_small(parse(condition), rows=short.rows_needed - 1, **options) is not None
    assert too_small(parse(short.condition), rows=900, **options) is None
    assert f"+/- {short.tolerance:g}" in str(short)


def test_some_sets_are_too_small_for_any_tolerance():
    options = {"mode": "fp-free", "method": "exact", "level": Level(0.99)}
    short = too_small(parse("n > 0.95 +/- 0.01"), rows=20, **options)
    assert short.tolerance is None
    assert "No tolerance" in str(short)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("method", ["exact", "hoeffding"])
def test_capacity_is_the_inverse_of_a_plan(condition, method):
    options = {"reliability": 0.99, "steps": 4, "method": method, "disagreement": 0.2}
    answer = capacity(condition, rows=5000, **options)
    narrower = answer.condition.replace(f"+/- {answer.tolerance}", f"+/- {answer.tolerance} * 0.9")
    assert plan(answer.condition, **options).rows <= 5000 < plan(narrower, **options).rows


@pytest.mark.parametrize("condition", CONDITIONS[1:])
@pytest.mark.parametrize("disagreement", [0.05, 0.2, 1.0])
@pytest.mark.parametrize("reliability", [0.9, 1 - 1e-9])
def test_planned_rows_or_more_judge_the_planned_disagreement(condition, disagreement, reliability):
    planned = plan(condition, reliability=reliability, disagreement=disagreement).rows
    options = {"mode": "fp-free", "method": "exact", "level": Level(reliability)}
    for rows in (planned, planned + 1, planned + 7, 2 * planned):
        assert largest_disagreement(parse(condition), rows=rows, **options) >= disagreement - 1e-12
