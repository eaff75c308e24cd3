"""What the tests of large tables share: a small table that is taken for one, and checks on it."""

import numpy as np
import polars as pl
import pytest

import mlci
from mlci import column, fairness, metrics

ROLES = {"id": "id", "label": "y", "entity": "user", "time": "time"}


def shrink_memory(monkeypatch, rows):
    """A part then has so many rows, and all that is held is spilled."""
    monkeypatch.setattr("mlci.parts.frames.PART_ROWS", rows)
    monkeypatch.setattr("mlci.parts.pool.UNSPILLED_BYTES", 0)
    monkeypatch.setattr("mlci.engine.scan.FEW_KEYS", 5)


def make_table(rows, seed=0):
    random = np.random.default_rng(seed)

    def with_gaps(values):
        return pl.Series(values).scatter(np.flatnonzero(random.random(rows) < 0.03), None)

    signal = random.random(rows)
    return pl.DataFrame(
        {
            "id": with_gaps(random.integers(0, 40 * rows, rows)),
            "user": with_gaps(random.integers(0, rows // 30, rows).astype(str)).cast(
                pl.Categorical
            ),
            "time": with_gaps(random.integers(0, 200, rows)),
            "signal": signal,
            "rising": np.where(random.random(rows) < 0.05, np.nan, np.arange(rows) ** 0.5),
            "group": with_gaps(random.choice(["a", "b", "c"], rows)),
            "y": with_gaps((random.random(rows) < signal).astype(int)),
        }
    )


def write(table, folder):
    """In files of uneven sizes, one of them empty."""
    folder.mkdir(exist_ok=True)
    cuts = [0, 7, 7, len(table) // 5, len(table)]
    for i in range(len(cuts) - 1):
        table[cuts[i] : cuts[i + 1]].write_parquet(folder / f"part{i}.parquet")
    return folder / "*.parquet"


def model(batch):
    return {"score": batch["signal"]}


def baseline(batch):
    return {"score": (batch["signal"] + batch["rising"].fillna(0) % 1) / 2}


@mlci.assertion(per_entity=True)
def ends_high(inputs, outputs):
    return (outputs["score"] > 0.9) & (inputs["time"] == inputs["time"].max())


@mlci.assertion
def too_sure(inputs, outputs):
    return (outputs["score"] > 0.99) & (inputs["group"] == "a")


def checks():
    """Bounds that fail, so that the messages with their examples are compared too."""
    late = pl.col("time") > 50
    flicker = mlci.flicker(within=10)
    return [
        column("signal").between(0, 0.99),
        column("group").one_of(["a", "b"]),
        column("id").unique(),
        column("id").unique().where(late),
        column("id").unique().violation_rate().worst("group") <= 0,
        mlci.unique("user", "time"),
        mlci.no_duplicate_rows(ignore=["id", "signal", "rising", "time"]),
        mlci.rule(pl.col("rising") < pl.col("rising").mean() * 1.4),
        column("rising").mean().where(pl.col("rising") > pl.col("rising").median()) <= 0,
        column("id").distinct() <= 0,
        column("id").most_common().one_of([0]),
        column("rising").most_common().one_of([0]),
        column("user").most_common().one_of(["0"]),
        column("time").values_per("user") <= 1,
        column("rising").quantile(0.9) <= 0,
        column("rising").quantile(0) <= -1,
        column("rising").quantile(1) <= 0,
        column("time").quantile(0.5).where(late).gap("group") < 0,
        column("score").quantile(0.2).change() >= 1,
        metrics.auc() >= 1,
        metrics.auc().gap("group").change() >= 1,
        metrics.average_precision().where(late) >= 1,
        metrics.average_precision().change().worst("group") >= 1,
        metrics.log_loss() <= 0,
        metrics.accuracy().change() >= 1,
        fairness.equalized_odds(by="group") <= 0,
        fairness.demographic_parity(by="rising") <= 0,
        fairness.separation(by="group").change() <= -1,
        mlci.slice_regression(columns=["group", "time"]) < 0,
        flicker,
        flicker.where(late),
        flicker.violation_rate().where(late).change().worst("group") <= -1,
        mlci.consistent("group"),
        mlci.max_jump(0.9, column="score"),
        mlci.transitions({0: [1]}),
        mlci.agree("y"),
        ends_high,
        too_sure.where(late),
    ]


def run(source, chosen=None, **options):
    suite = mlci.Suite(
        mlci.Data(source, **ROLES), model=mlci.Model(model), checks=chosen or checks()
    )
    return suite.run(baseline=mlci.Model(baseline), **options)


def assert_same(found, expected):
    for one, other in zip(found.results, expected.results, strict=True):
        assert other.status != "error", other
        for field in ("message", "status", "rows", "violations", "missing"):
            assert getattr(one, field) == getattr(other, field), (one.message, other.message)
        for field in ("value", "interval"):
            ours, theirs = getattr(one, field), getattr(other, field)
            assert ours == theirs or ours == pytest.approx(theirs, rel=1e-11, abs=1e-12), one.name
