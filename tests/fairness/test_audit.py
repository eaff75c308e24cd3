"""The audit's table, and what is said when criteria cannot hold together."""

import json
import runpy

import numpy as np
import polars as pl
import pytest
from public_tables import COMPAS, from_counts
from support import ROOT

import mlci
from mlci import fairness, metrics
from mlci.checks.conflicts import Demand, attainable
from mlci.checks.metrics.confusion import RATES, Cells
from mlci.errors import DataError


def data(counts):
    return mlci.Data(from_counts(counts), label="y", prediction="p")


def test_compas(contain):
    table = mlci.Data(contain(from_counts(COMPAS)), label="y", prediction="p")
    audit = fairness.audit(table, by="race", reference="Caucasian")
    row = audit.groups.row(0, named=True)
    assert [row[cell] for cell in ("race", "tn", "fp", "fn", "tp")] == [
        "African-American",
        *COMPAS["African-American"],
    ]
    assert row["false_positive_rate_ratio"] == pytest.approx(0.4485 / 0.2345, abs=1e-3)
    assert row["false_discovery_rate"] == 805 / (805 + 1_369)
    assert (row["false_positive_rate_parity"], row["precision_parity"]) == ("outside", "within")
    assert "Chouldechova" in repr(audit)
    assert json.loads(audit.to_json())["groups"][0] == row


def test_small_empty_and_missing_groups_are_shown():
    audit = fairness.audit(
        data({"a": (400, 100, 100, 400), "<b>": (3, 0, 0, 0), None: (2, 2, 2, 2)}), "race"
    )
    assert audit.reference == "a"
    assert audit.groups["race"].to_list() == ["<b>", "a", None]
    assert audit.groups.select("^recall(_low|_high|_parity)?$").row(0) == (None, 0, 1, "small")
    assert "'<b>', '(missing)'" in audit.notes[0]
    assert "<b>" not in audit._repr_html_()
    assert "<b>" in repr(audit)


def test_without_labels_it_gives_the_selection_rate():
    model = mlci.Model(lambda batch: batch["p"])
    audit = fairness.audit(mlci.Data(from_counts(COMPAS)), "race", model=model)
    assert audit.gaps["rate"].to_list() == ["selection_rate"]
    assert audit.groups["selection_rate"].to_list() == [2_174 / 3_696, 854 / 2_454]
    assert audit.notes == ()


def test_unlabelled_rows_count_only_towards_selection():
    table = pl.DataFrame({"rows": ["a", "a", "b"], "y": [1, None, 1], "p": [0, 1, 1]})
    groups = fairness.audit(mlci.Data(table, label="y", prediction="p"), "rows").groups
    assert groups.select("rows_", "rows", "missing", "selection_rate", "recall").row(0) == (
        "a",
        2,
        1,
        0.5,
        0,
    )


@pytest.mark.parametrize(
    ("table", "by", "complaint"),
    [
        (from_counts(COMPAS), "rase", "is it 'race'"),
        (from_counts(COMPAS).clear(), "race", "no rows"),
        (from_counts(COMPAS).head(5), "race", "only one group"),
        (pl.DataFrame({"y": 1, "p": 1, "id": range(10_001)}), pl.col("id"), "at most 10,000"),
    ],
)
def test_bad_input(table, by, complaint):
    with pytest.raises(DataError, match=complaint):
        fairness.audit(mlci.Data(table, label="y", prediction="p"), by)


def conflicts(counts, *checks):
    results = mlci.Suite(data(counts), checks=checks).run().results
    return [found.details.get("conflict") for found in results], results[0].message


def test_criteria_that_cannot_hold_together_say_so():
    odds, precision = fairness.equalized_odds("race"), fairness.predictive_parity("race")
    unrelated = fairness.misclassification_parity("race") <= 0.5
    found, message = conflicts(COMPAS, odds <= 0.02, precision <= 0.02, unrelated)
    clash = {
        "checks": ["equalized_odds(race) <=", "predictive_parity(race) <="],
        "attainable": False,
    }
    assert found == [clash, clash, None]
    assert "cannot hold together" in message
    assert "0.514 for 'African-American' against 0.394" in message
    found, message = conflicts(COMPAS, odds <= 0.1, precision <= 0.1)
    assert found == [clash | {"attainable": True}, None]
    assert "leave room" in message


def test_plain_measures_conflict_too():
    rates = (metrics.false_positive_rate, metrics.false_negative_rate, metrics.precision)
    found, _ = conflicts(COMPAS, *(rate().gap("race") <= 0.02 for rate in rates))
    assert [len(clash["checks"]) for clash in found] == [3, 3, 3]


def test_no_conflict_is_claimed_without_cause():
    odds, precision = (
        fairness.equalized_odds("race") <= 0.01,
        fairness.predictive_parity("race") <= 0.01,
    )
    equal_base_rates = {"a": (400, 100, 100, 400), "b": (250, 250, 250, 250)}
    assert conflicts(equal_base_rates, odds, precision)[0] == [None, None]
    assert conflicts(COMPAS, fairness.equal_opportunity("race") <= 0.01, precision)[0] == [
        None,
        None,
    ]
    assert conflicts(COMPAS, odds, precision.where(pl.col("p") == 1))[0] == [None, None]


def test_the_search_agrees_with_trying_every_count():
    random, answers = np.random.default_rng(0), []
    for _ in range(150):
        one, other = (Cells(*random.integers(20, 200, 4)) for _ in range(2))
        rates = random.choice(list(RATES), 3, replace=False)
        limits = random.uniform(0, 0.08, 3)
        tp, fp = np.meshgrid(np.arange(one.tp + one.fn + 1), np.arange(one.fp + one.tn + 1))
        moved_tp, moved_fp = tp - one.tp, fp - one.fp
        first = Cells(tp, fp, one.fn - moved_tp, one.tn - moved_fp)
        second = Cells(
            other.tp - moved_tp, other.fp - moved_fp, other.fn + moved_tp, other.tn + moved_fp
        )
        possible = np.min(list(vars(second).values()), axis=0) >= 0
        with np.errstate(all="ignore"):
            gaps = [abs(np.divide(*RATES[r](first)) - np.divide(*RATES[r](second))) for r in rates]
        over = np.nanmin(np.max(gaps - limits[:, None, None], axis=0)[possible])
        answers.append(
            attainable(
                [Demand(r, False, x) for r, x in zip(rates, limits, strict=True)], one, other
            )
        )
        # Whole counts are a little coarser than the shares that the search tries.
        assert answers[-1] if over <= 0 else not answers[-1] or over < 0.02
    assert 30 < sum(answers) < 120


def test_the_example_runs_as_it_stands(capsys):
    example = runpy.run_path(str(ROOT / "examples/audit.py"))
    statuses = [found.status for found in example["hiring"].run().results]
    assert statuses == ["passed", "passed", "failed", "failed"]
    assert "Thresholds for equal_opportunity" in capsys.readouterr().out
