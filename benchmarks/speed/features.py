"""What is timed. A feature is its table, its checks and its peers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

import mlci
from benchmarks import table as data_checks
from benchmarks.speed import tables
from benchmarks.speed.case import Case
from mlci import column

FRAMES = ("polars", "pandas")
IN_CI = (*FRAMES, "pytest", "parquet", "csv")
EVERYWHERE = (*IN_CI, "monitor")
TO_1M = (10_000, 100_000, 1_000_000)


@dataclass(frozen=True)
class Feature:
    about: str
    table: Callable[[Case], pl.DataFrame]
    checks: Callable[[Case, Callable[[str], mlci.Data]], list] | None = None
    """Of the case, and of a function that opens one of `others` by its name."""
    roles: Mapping[str, Any] = field(default_factory=dict)
    others: Mapping[str, Callable[[Case], pl.DataFrame]] = field(default_factory=dict)
    models: Mapping[str, Callable[[Case], Any]] = field(default_factory=dict)
    """A `model`, and perhaps its `baseline`."""
    peers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By interface."""
    answer: Callable[[mlci.Report], Any] = lambda report: None
    """What the peers must find too."""
    call: Callable[[Any, mlci.Suite | None], Any] | None = None
    """Of the table and the suite. It is timed in place of `suite.run()`, and gives the answer."""
    interfaces: tuple[str, ...] = EVERYWHERE
    rows: tuple[int, ...] = (10_000, 1_000_000, 10_000_000)
    width: int = 8
    can_be_wide: bool = False
    failing: tuple[bool, ...] = (False, True)


def _reference(make: Callable[[Case, int], pl.DataFrame], rows: int | None = None) -> dict:
    return {"reference": lambda case: make(case.sound._replace(rows=rows or case.rows), 1)}


def _slices(depth: int, rows: int, peer: str) -> Feature:
    def call(table: Any, _: None) -> list[float]:
        options = {"k": 10, "alpha": 0.95, "min_support": len(table) // 100, "max_depth": depth}
        found = mlci.find_slices(table[list(table.columns)[:-1]], table["error"], **options)
        return [one.score for one in found]

    return Feature(
        f"`find_slices`: the best 10 of up to {depth} conditions and at least 1% of the rows",
        tables.census,
        others={"bins": tables.census_bins},
        call=call,
        peers={"pandas": (peer,)},
        interfaces=FRAMES,
        rows=(rows,),
        width=14,
        failing=(False,),
    )


def _over_time(*_: object) -> list:
    steps = {f"state {n}": [f"state {(n + 1) % 4}"] for n in range(4)}
    return [mlci.flicker(within=5), mlci.transitions(steps), mlci.max_jump(1, column="level")]


LABELLED = {"id": "id", "label": "y"}
OUTPUTS = {"label": "y", "prediction": "prediction", "score": "score"}
OVER_TIME = {"entity": "device", "time": "at", "prediction": "prediction"}
RATES = {
    "selection_rate": "demographic_parity",
    "recall": "equal_opportunity",
    "false_positive_rate": "false_positive_parity",
    "precision": "predictive_parity",
    "false_omission_rate": "false_omission_parity",
    "false_discovery_rate": "false_discovery_parity",
}
AT_LEAST = {
    "accuracy": 0.75,
    "precision": 0.7,
    "recall": 0.7,
    "f1": 0.7,
    "auc": 0.8,
    "average_precision": 0.8,
}

FEATURES = {
    "data": Feature(
        "61 checks for each 20 columns: ranges, presence, allowed values, distinct counts, means "
        "and a unique id",
        lambda c: data_checks.make_table(
            c.rows, broken=c.failing, copies=c.width // 20, seed=c.seed
        ),
        lambda case, _: data_checks.checks(case.width // 20),
        peers={"polars": ("pandera", "cuallee", "dataframely"), "pandas": ("pandera", "cuallee")},
        answer=lambda report: sorted(
            {r.name.partition(".")[0] for r in report.results if r.blocks}
        ),
        width=20,
        can_be_wide=True,
    ),
    "rules": Feature(
        "A pattern, a rule on dates, a quantile, a share, values per key, a unique pair and no "
        "duplicate rows",
        tables.orders,
        lambda *_: [
            column("code").matches(r"SKU-\d+"),
            mlci.rule(pl.col("placed") <= pl.col("sent")),
            column("amount").quantile(0.995) <= 1_000,
            column("paid").share(True) >= 0.8,
            column("country").values_per("customer") <= 1,
            mlci.unique("customer", "line"),
            mlci.no_duplicate_rows(),
        ],
    ),
    "model": Feature(
        "A scikit-learn pipeline's accuracy, precision, recall, F1, AUC, average precision, log "
        "loss and Brier score",
        tables.labelled,
        lambda *_: [
            *(getattr(mlci.metrics, name)() >= least for name, least in AT_LEAST.items()),
            mlci.metrics.log_loss() <= 0.55,
            mlci.metrics.brier() <= 0.18,
        ],
        LABELLED,
        models={"model": tables.fitted},
        peers={"pandas": ("scikit-learn",)},
        answer=lambda report: [result.value for result in report.results],
        can_be_wide=True,
    ),
    "baseline": Feature(
        "The change in accuracy and AUC since the baseline model, and their disagreement",
        lambda case: tables.labelled(case.sound),
        lambda *_: [
            mlci.metrics.accuracy().change() >= -0.03,
            mlci.metrics.auc().change() >= -0.03,
            mlci.metrics.disagreement() <= 0.15,
        ],
        LABELLED,
        models={
            "baseline": tables.fitted,
            "model": lambda c: tables.fitted(c, without="number0" if c.failing else "number3"),
        },
        interfaces=IN_CI,
        can_be_wide=True,
    ),
    "groups": Feature(
        "A regression's errors, in all, by 7 regions and by up to 5,000 shops",
        tables.sales,
        lambda *_: [
            mlci.metrics.r2() >= 0.9,
            mlci.metrics.rmse().gap(by="region") <= 1,
            mlci.metrics.mae().worst(by="shop") <= 8,
        ],
        {"label": "y", "prediction": "prediction"},
        width=4,
    ),
    "fairness": Feature(
        "Six criteria on ten groups",
        tables.grouped,
        lambda *_: [getattr(mlci.fairness, name)("group") <= 0.2 for name in RATES.values()],
        OUTPUTS,
        peers=dict.fromkeys((*FRAMES, "objects"), ("Aequitas",)),
        answer=lambda report: [[g["value"] for g in r.details["groups"]] for r in report.results],
        interfaces=(*EVERYWHERE, "objects"),
        width=4,
    ),
    "audit": Feature(
        "`fairness.audit` on ten groups",
        tables.grouped,
        call=lambda table, _: (
            mlci.fairness.audit(mlci.Data(table, **OUTPUTS), "group")
            .groups[list(RATES)]
            .to_numpy()
            .T.tolist()
        ),
        peers=dict.fromkeys(FRAMES, ("Aequitas",)),
        interfaces=FRAMES,
        width=4,
        failing=(True,),
    ),
    "scores": Feature(
        "Separation, sufficiency and the gap in AUC on ten groups",
        tables.grouped,
        lambda *_: [
            mlci.fairness.separation("group") <= 0.25,
            mlci.fairness.sufficiency("group") <= 0.15,
            mlci.metrics.auc().gap(by="group") <= 0.15,
        ],
        OUTPUTS,
        width=4,
    ),
    "drift": Feature(
        "Drift from a reference of the same size",
        tables.drifting,
        lambda _, data: [mlci.drift(data("reference"))],
        others=_reference(tables.features),
        peers=dict.fromkeys(FRAMES, ("SciPy",)),
        answer=lambda report: report.results[0].details["drifted"],
        width=20,
        can_be_wide=True,
    ),
    "concept": Feature(
        "Concept shift from a reference of 20,000 rows",
        tables.scored,
        lambda _, data: [mlci.concept_shift(data("reference"))],
        LABELLED | OUTPUTS,
        others=_reference(tables.scored, 20_000),
        can_be_wide=True,
    ),
    "leaks": Feature(
        "Label leakage, and no id or row shared with a table of the same size",
        tables.leaking,
        lambda _, data: [
            mlci.no_shared_ids(data("reference")),
            mlci.no_shared_rows(data("reference")),
            mlci.label_leakage() <= 0.8,
        ],
        LABELLED,
        others=_reference(tables.labelled),
        interfaces=IN_CI,
        rows=TO_1M,
        can_be_wide=True,
    ),
    "slices": Feature(
        "`slice_gap`",
        tables.scored,
        lambda *_: [mlci.slice_gap() <= 0.3],
        LABELLED | OUTPUTS,
        interfaces=IN_CI,
        rows=TO_1M,
    ),
    "search-3": _slices(3, 32_561, "sliceline"),
    "search-2": _slices(2, 1_000_000, "SystemDS"),
    "flicker": Feature(
        "Flicker, transitions and jumps, on shuffled rows",
        tables.readings,
        _over_time,
        OVER_TIME,
        width=4,
    ),
    "proposals": Feature(
        "`propose_labels` from the same three",
        tables.readings,
        _over_time,
        OVER_TIME,
        call=lambda _, suite: len(suite.propose_labels()),
        interfaces=FRAMES,
        rows=TO_1M,
        width=4,
        failing=(True,),
    ),
    "boxes": Feature(
        "Boxes that flicker, appear or pile up, with 10 to 40 in a frame",
        tables.detections,
        lambda *_: [
            mlci.boxes.flicker(within=10),
            mlci.boxes.appear(within=10),
            mlci.boxes.multibox(),
        ],
        {"entity": "video", "time": "frame", "box": [*"xywh"], "score": "score"},
        rows=TO_1M,
        width=7,
    ),
    "behaviour": Feature(
        "Invariance, monotonicity and reliance, which call the model on changed rows",
        lambda case: tables.labelled(case.sound),
        lambda case, _: [
            mlci.behaviour.invariance("text0"),
            mlci.behaviour.monotonic("number1" if case.failing else "number0", "increasing"),
            mlci.reliance("number0" if case.failing else "number3") <= 0.2,
        ],
        LABELLED,
        models={"model": tables.fitted},
        interfaces=IN_CI,
        rows=TO_1M,
    ),
    "serving": Feature(
        "Six checks, drift and concept shift, on rows whose labels never come",
        lambda case: tables.scored(case).drop("y"),
        lambda _, data: [
            *(column(f"number{i}").between(-10, 10) for i in range(3)),
            *(column(f"text{i}").presence() >= 0.9 for i in range(2)),
            mlci.metrics.accuracy() >= 0.7,
            mlci.drift(data("reference")),
            mlci.concept_shift(data("reference")),
        ],
        LABELLED | OUTPUTS,
        others=_reference(tables.scored, 20_000),
        peers={"monitor": ("whylogs",)},
        interfaces=("monitor", "observe"),
        rows=(50_000,),
        width=20,
        failing=(False,),
    ),
}
