import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from gate.samples import one_model, two_models

from mlci.errors import DataError, DeclarationError
from mlci.gate.condition import parse
from mlci.gate.deciding import decide, judge
from mlci.gate.evidence import Evidence, Scoring
from mlci.gate.levels import Level
from mlci.gate.planning import plan

FLOOR = "n > 0.7 +/- 0.1"
NO_WORSE = "n - o > -0.04 +/- 0.04"


def sample_evidence(random, rows, scoring):
    models = two_models(random, rows, random.uniform(-0.06, 0.06), 0.2, both_wrong=0.04)
    new, old = 1.0 * (models["new"] == 1), 1.0 * (models["old"] == 1)
    if not scoring.binary:
        new, old = (0.9 * scores + 0.1 * random.random(rows) for scores in (new, old))
    return Evidence(
        new=new,
        old=old,
        differs=models["new"] != models["old"],
        coins=random.random(rows) < 0.5,
        counts=None if scoring.every_row_counts else random.random(rows) < 0.4,
    )


def showing(evidence, labelled):
    return replace(
        evidence,
        new=np.where(labelled, evidence.new, np.nan),
        old=np.where(labelled, evidence.old, np.nan),
        counts=None if evidence.counts is None else evidence.counts & labelled,
    )


@pytest.mark.parametrize("method", ["exact", "hoeffding", "bennett"])
@pytest.mark.parametrize(
    "scoring", [Scoring(), Scoring(binary=False), Scoring(every_row_counts=False)], ids=str
)
@pytest.mark.parametrize(
    "text",
    [
        "n > 0.72 +/- 0.04",
        NO_WORSE,
        "n - 1.1 * o > -0.11 +/- 0.04",
        f"{NO_WORSE} and n > 0.7 +/- 0.04 and d < 0.25 +/- 0.04",
    ],
)
def test_rounds_give_the_verdict_of_full_labels(text, scoring, method):
    condition, random = parse(text), np.random.default_rng(0)
    options = {"mode": "fp-free", "method": method, "level": Level(0.95), "scoring": scoring}
    for rows in (1200, 9000) * 5 if method == "exact" else (9000,) * 4:
        evidence = sample_evidence(random, rows, scoring)
        labelled = random.random(rows) < random.choice([0, 0.3])
        while (step := judge(condition, showing(evidence, labelled), **options)).rows_to_label.size:
            asked = step.rows_to_label
            assert step.status == "pending"
            assert not labelled[asked].any()
            assert (np.diff(asked) > 0).all()
            if text == NO_WORSE and scoring.is_accuracy:
                assert evidence.differs[asked].all()
            labelled[asked] = True
        assert step.status == judge(condition, evidence, **options).status


@pytest.mark.parametrize("condition", ["n > 0.75 +/- 0.02", "n - o > -0.01 +/- 0.01"])
@pytest.mark.parametrize("rows", [5000, 50_000])
def test_rounds_waste_few_labels_and_stay_within_the_plan(condition, rows):
    random = np.random.default_rng(1)
    for seed in range(5):
        commit = two_models(random, rows, 0.0, 0.08, both_right=0.79)
        options = {"new": commit["new"], "old": commit["old"], "reliability": 0.95, "seed": seed}
        labels = np.full(rows, np.nan)
        while (step := decide(condition, labels=labels, **options)).status == "pending":
            labels[step.rows_to_label] = 1
        assert step == decide(condition, labels=commit["labels"], **options)
        bought = np.isfinite(labels).sum()
        assert step.labels_used <= bought <= 1.25 * step.labels_used + 20
        share = np.mean(commit["new"] != commit["old"])
        assert bought <= plan(condition, reliability=0.95, disagreement=share, pool=rows).labels


def test_labelled_rows_are_not_taken_first():
    commit = one_model(np.random.default_rng(2), 5000, 0.5)
    flattering = np.where(commit["new"] == 1, 1, np.nan)
    assert decide(FLOOR, new=commit["new"], labels=flattering, reliability=0.99).status == "pending"


@pytest.mark.parametrize("method", ["exact", "hoeffding", "bennett"])
def test_too_much_disagreement_fails_without_a_label(method):
    commit = two_models(np.random.default_rng(3), 20_000, 0.1, 0.5) | {"labels": [None] * 20_000}
    condition = f"{NO_WORSE} and d < 0.2 +/- 0.04"
    decision = decide(condition, **commit, reliability=0.99, method=method)
    assert (decision.status, decision.labels_used) == ("failed", 0)
    assert not decision


@pytest.mark.parametrize(("threshold", "passed"), [(-0.08, True), (0, False)])
def test_nearly_equal_models_need_no_labels(threshold, passed):
    commit = two_models(np.random.default_rng(4), 20_000, 0, 0.01)
    decision = decide(f"n - o > {threshold} +/- 0.04", **commit, reliability=0.99)
    assert (decision.passed, decision.labels_used) == (passed, 0)


@pytest.mark.parametrize("method", ["exact", "hoeffding"])
@pytest.mark.parametrize(
    ("condition", "passed"),
    [
        ("n < 0.95 +/- 0.04", True),
        ("n < 0.7 +/- 0.04", False),
        ("o > 0.55 +/- 0.04", True),
        ("o > 0.75 +/- 0.04", False),
        ("d > 0.2 +/- 0.04", True),
        ("o - n > 0 +/- 0.04", False),
        ("o - n > -0.3 +/- 0.04", True),
        ("n - o - 0.5 * d > -0.1 +/- 0.04", True),
        ("n - o - 2 * d > -0.3 +/- 0.06", False),
        ("n + o > 1.3 +/- 0.04", True),
        ("n > -1 +/- 0.04", True),
    ],
)
def test_other_shapes_of_clause(condition, passed, method):
    commit = two_models(np.random.default_rng(5), 20_000, 0.2, 0.3)  # n = 0.845, o = 0.645
    assert decide(condition, **commit, reliability=0.99, method=method).passed == passed


@pytest.mark.parametrize(("mode", "threshold"), [("fp-free", 0.6), ("fn-free", 0.8)])
def test_the_papers_unknown_follows_the_mode(mode, threshold):
    condition, options = f"n > {threshold} +/- 0.1", {"mode": mode, "method": "hoeffding"}
    rows = plan(condition, reliability=0.95, **options).rows
    new = np.arange(rows) < 0.7 * rows
    assert new.mean() == 0.7
    decision = decide(condition, new=new, labels=np.ones(rows), reliability=0.95, **options)
    assert decision.passed == (mode == "fn-free")


def test_sorted_rows_are_shuffled_by_the_seed():
    arrays = {"new": np.arange(5000) < 2500, "labels": np.ones(5000), "reliability": 0.999}
    decisions = [decide(FLOOR, **arrays, seed=seed) for seed in range(10)]
    assert not any(decisions)
    assert len({decision.labels_used for decision in decisions}) > 1
    assert decide(FLOOR, **arrays, seed=3) == decisions[3]


@pytest.mark.parametrize(
    "container",
    [list, pd.Series, pd.Categorical, pl.Series, lambda values: pd.array(values, dtype="string")],
)
def test_containers_and_their_missing_values(container):
    def run(new, labels):
        return decide(FLOOR, new=container(new), labels=container(labels), reliability=0.9)

    text = ["cat", "dog"] * 100
    assert run(text, text).passed
    assert run(text, ["cat", None] * 100).status == "pending"
    with pytest.raises(DataError, match=r"no prediction for 1 of its rows, first at position 199"):
        run([*text[:-1], None], text)


@pytest.mark.parametrize(
    ("arrays", "problem"),
    [
        ({"new": [1] * 199}, "new has 199 rows but labels has 200"),
        ({"old": [1] * 201}, "old has 201 rows but labels has 200"),
        ({"new": [1.0] * 199 + [np.nan]}, "no prediction"),
        ({"new": ["a"] * 199 + [np.nan], "labels": ["a"] * 200}, "no prediction"),
        ({"new": ["1"] * 200}, "new holds text but labels holds numbers"),
        ({"new": [1] * 199 + ["1"]}, "new holds numbers and text"),
        ({"new": [0.9] * 200}, "look like scores"),
        ({"new": np.ones((200, 2))}, "one value a row"),
        ({"new": [[1], [1, 2]]}, "one value a row"),
        ({"new": [1] * 5, "labels": [1] * 5}, r"it has 5 rows and needs \d+"),
        ({"new": [], "labels": []}, "it has 0 rows"),
    ],
)
def test_unusable_arrays_are_refused(arrays, problem):
    with pytest.raises(DataError, match=problem):
        decide(FLOOR, **{"new": [1] * 200, "labels": [1] * 200} | arrays, reliability=0.9)


def test_a_comparison_needs_an_old_model():
    with pytest.raises(DeclarationError, match="old="):
        decide(NO_WORSE, new=[1], labels=[1], reliability=0.9)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"new": np.full(500, 1.5)}, "from 0 to 1"),
        ({"new": np.full(500, 0.5)}, "0 or 1"),
        ({"differs": np.zeros(500, bool)}, "equal predictions"),
        ({"differs": np.ones(500, int)}, "boolean"),
        ({"coins": np.zeros(3, bool)}, "one entry a row"),
        ({"counts": np.ones(500, bool)}, "counts must be given"),
    ],
)
def test_evidence_that_belies_its_metric_is_refused(changes, problem):
    evidence = replace(sample_evidence(np.random.default_rng(6), 500, Scoring()), **changes)
    with pytest.raises(DataError, match=problem):
        judge(parse(FLOOR), evidence, mode="fp-free", method="exact", level=Level(0.9))


@pytest.mark.parametrize("method", ["exact", "hoeffding"])
@pytest.mark.parametrize("text", [FLOOR, NO_WORSE])
def test_no_row_that_counts_is_a_fail(text, method):
    recall = Scoring(every_row_counts=False)
    evidence = sample_evidence(np.random.default_rng(7), 9000, recall)
    evidence = replace(evidence, counts=np.zeros(9000, bool))
    options = {"mode": "fn-free", "method": method, "level": Level(0.9), "scoring": recall}
    assert judge(parse(text), evidence, **options).status == "failed"


def test_deciding_does_not_import_scipy_stats():
    code = "import sys, mlci.gate.deciding; sys.exit('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
