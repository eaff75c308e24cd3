"""Every measure gives one result, whatever holds the table and however it is split."""

import inspect
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from large import shrink_memory
from sklearn.metrics import matthews_corrcoef

import mlci
from mlci import behaviour, conformal, fairness, metrics
from mlci.engine import scan

ROWS = 400
random = np.random.default_rng(0)
signal = random.random(ROWS)
TABLE = pl.DataFrame(
    {
        "number": np.where(random.random(ROWS) < 0.1, np.nan, random.normal(1e6, 1, ROWS)),
        "count": pl.Series(random.integers(0, 5, ROWS)).scatter([3, 77], None),
        "text": pl.Series(random.choice(["a", "b", "NA"], ROWS, p=[0.6, 0.3, 0.1])).scatter(
            5, None
        ),
        "group": pl.Series(random.choice(["x", "y"], ROWS)).scatter(range(0, ROWS, 4), None),
        "signal": signal,
        "y": pl.Series((random.random(ROWS) < signal).astype(int)).scatter([8, 9], None),
    }
)
MODEL = mlci.Model(lambda batch: {"score": batch["signal"]})
BASELINE = mlci.Model(lambda batch: {"score": (batch["signal"] + batch["count"].fillna(0) / 4) / 2})

# A new measure is found by itself, and fails here until its required parameters have values.
ARGUMENTS = {
    "low": 1e6 - 1,
    "high": 1e6 + 1,
    "values": ["a", "b"],
    "regex": "[ab]",
    "kind": int,
    "key": "count",
    "q": 0.3,
    "value": "a",
    "expected": {"a": 0.5, "b": 0.5},
    "function": matthews_corrcoef,
    "expression": pl.col("count") < pl.col("signal") * 6,
    "columns": "count",
    "other": mlci.Data(TABLE.head(50)),
    "train": mlci.Data(TABLE.head(200)),
    "measure": metrics.accuracy(),
    "by": "group",
    "change": "signal",
    "column": "signal",
    "carry": lambda before, after: after,
    "direction": "decreasing",
    "lipschitz": 1,
}
ON_TEXT = {"one_of", "matches", "share", "histogram", "most_common", "distinct", "values_per"}
# These need ids, entities, times or a second model, and are tried in their own tests.
NEED_ROLES = {"no_shared_ids", "agree", "consistent", "flicker", "max_jump", "transitions"}


def called(function):
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    return function(*(ARGUMENTS[p.name] for p in required))


def discovered():
    for name in metrics.__all__:
        function = getattr(metrics, name)
        yield called(function)
        if "average" in inspect.signature(function).parameters:
            yield from (function(average=average) for average in ("macro", "weighted"))
    for name in (name for name in dir(mlci.column("text")) if name[0] != "_" and name != "name"):
        yield called(getattr(mlci.column("text" if name in ON_TEXT else "number"), name))
    for function in (getattr(mlci, name) for name in mlci.__all__):
        if inspect.isfunction(function) and function.__name__ not in NEED_ROLES:
            returns = inspect.signature(function).return_annotation
            if returns in (mlci.Measure, mlci.Assertion, mlci.Check):
                yield called(function)


def checks():
    for found in discovered():
        if isinstance(found, mlci.Check):
            yield found
            continue
        if isinstance(found, mlci.Assertion):
            yield found.as_check()
            found = found.violation_rate()
        if found.name.endswith("most_common"):
            yield found.one_of(["a"])
            continue
        forms = [found, found.where(pl.col("count") > 0), found.gap("group"), found.worst("group")]
        if not found.compares and found.columns & {"prediction", "score"}:
            forms += [found.change(), found.change().worst("group"), found.ratio("group").change()]
        yield from (measure >= -1e9 for measure in forms)


def of_families():
    """These call the model or are by group already, so they take fewer forms."""
    calibration = mlci.Data(TABLE.with_columns(pl.col("signal") ** 1.1), label="y")
    for predictor in (conformal.sets(calibration, by="group"), conformal.intervals(calibration)):
        yield from (predictor.covers("group"), predictor.coverage() >= 0, predictor.size() >= 0)
    for module in (fairness, behaviour):
        for function in (getattr(module, name) for name in module.__all__):
            returns = inspect.signature(function).return_annotation
            if returns not in (mlci.Measure, mlci.Assertion) or function is behaviour.latency:
                continue
            found = (
                function("count") if function is behaviour.robust_to_missing else called(function)
            )
            measure = found.violation_rate() if returns is mlci.Assertion else found
            yield measure.where(pl.col("count") > 0) >= -1e9


CHECKS = [*checks(), *of_families()]


def run(source):
    suite = mlci.Suite(mlci.Data(source, label="y"), model=MODEL, checks=CHECKS)
    return suite.run(baseline=BASELINE).results


@pytest.fixture(scope="module")
def expected():
    return run(TABLE)


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        for field in ("status", "rows", "violations", "missing"):
            assert getattr(one, field) == getattr(other, field), (one, other)
        for field in ("value", "interval"):
            ours, theirs = getattr(one, field), getattr(other, field)
            assert ours == theirs or ours == pytest.approx(theirs, rel=1e-9, abs=1e-8), one


def test_every_measure_has_a_value(expected):
    assert len(expected) > 250
    assert [found for found in expected if found.value is None and "ratio" not in found.name] == []
    assert [found for found in expected if found.status == "error"] == []


def test_containers(contain, expected):
    assert_same(run(contain(TABLE)), expected)


def test_pandas_extension_types(expected):
    table = TABLE.to_pandas().convert_dtypes().astype({"text": "category", "group": object})
    assert isinstance(table["count"].dtype, pd.Int64Dtype)
    assert_same(run(table), expected)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_several_files(tmp_path, expected, suffix):
    for i, (start, end) in enumerate(pairwise([0, 1, 1, 150, ROWS])):
        getattr(TABLE[start:end], f"write_{suffix}")(tmp_path / f"part{i}.{suffix}")
    assert_same(run(tmp_path / f"part*.{suffix}"), expected)


def test_a_table_too_large_for_memory(tmp_path, expected, monkeypatch):
    shrink_memory(monkeypatch, rows=250)
    TABLE.write_parquet(tmp_path / "table.parquet")
    assert_same(run(tmp_path / "table.parquet"), expected)


@settings(max_examples=3, phases=[Phase.generate])  # shrinking would take minutes
@given(cuts=st.lists(st.integers(0, ROWS), min_size=1, max_size=5))
def test_merged_tallies_of_any_split(expected, cuts):
    def in_parts(tallies, **_):
        parts = []
        for start, end in pairwise([0, *sorted(cuts), ROWS]):
            frames = {id(t.frame): t.frame.slice(start, end - start) for t in tallies}
            sliced = [replace(t, frame=frames[id(t.frame)], offset=start) for t in tallies]
            parts.append(scan.scan(sliced, in_memory=False))
        return [tally.merge(outcomes) for tally, *outcomes in zip(tallies, *parts, strict=True)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mlci.checks.plan.scan", in_parts)
        assert_same(run(TABLE), expected)
