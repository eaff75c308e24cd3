"""An option of a wrong type is refused with mlci's own error, and never a bare TypeError."""

from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest

import mlci
from mlci import behaviour, boxes, conformal, remedies
from mlci.errors import DeclarationError
from mlci.options import fraction, number, whole_number

ROWS = pl.DataFrame({"id": range(200), "x": np.arange(200) / 200, "g": [*"ab"] * 100})
DATA = mlci.Data(ROWS.with_columns(y=pl.col("id") % 3 // 2), id="id", label="y")
MODEL = mlci.Model(lambda rows: {"score": rows["x"]})


def suite():
    return mlci.Suite(DATA, model=MODEL, checks=[mlci.column("prediction").between(0, 1)])


OPTIONS = [
    (partial(behaviour.invariance, "x"), "of tolerance tries seed"),
    (partial(behaviour.counterfactual, "x", print), "of tolerance tries seed"),
    (partial(behaviour.monotonic, "x", direction="increasing"), "direction of tolerance tries"),
    (behaviour.robust_to_noise, "scale of tolerance seed"),
    (behaviour.robust_to_missing, "of tolerance"),
    (partial(behaviour.individual_fairness, lipschitz=1), "lipschitz distance neighbours seed"),
    (partial(behaviour.proxies, "g"), "seed"),
    (behaviour.deterministic, "tolerance seed"),
    (behaviour.latency, "quantile batch_size calls seed"),
    (partial(boxes.flicker, within=1), "within overlap"),
    (partial(boxes.appear, within=1), "within overlap"),
    (boxes.multibox, "overlap"),
    (partial(boxes.agree, other=DATA), "other overlap"),
    (partial(conformal.sets, calibration=DATA), "calibration coverage"),
    (partial(conformal.intervals, DATA), "coverage"),
    (conformal.sets(DATA).covers, "alpha"),
    (partial(remedies.thresholds, DATA, "g", model=MODEL), "criterion tolerance held_out seed"),
    (partial(remedies.temperature, DATA, model=MODEL), "model held_out seed"),
    (partial(remedies.weights, DATA, "g", estimator=print), "estimator held_out seed"),
    (partial(mlci.reliance, "x"), "sample"),
    (suite().importances, "method sample"),
    (partial(suite().explain, position=0), "position method"),
    (suite().correct, "min_confidence truth"),
    (suite().propose_labels, "min_confidence truth"),
    (suite().assertion_precision, "min_confidence truth"),
    (partial(suite().select_labels, budget=1), "budget seed fallback"),
    (partial(mlci.replay, suite(), DATA), "window"),
    (
        partial(mlci.Monitor, suite(), directory="unused"),
        "window period on_alert webhook queue_size max_rows max_bytes",
    ),
]


@pytest.mark.parametrize(("call", "names"), OPTIONS)
def test_a_wrong_option_is_refused(call, names):
    for name in names.split():
        for wrong in ("0.9", [1], float("nan"), -1, True, timedelta(-1)):
            with pytest.raises(DeclarationError):
                call(**{name: wrong})


@pytest.mark.parametrize(
    "call",
    [
        lambda: behaviour.monotonic(["x", "g"], "increasing"),
        lambda: behaviour.robust_to_missing(0.5),
        lambda: suite().propose_labels(include=3),
        lambda: mlci.Monitor(suite(), directory=None),
        lambda: mlci.Monitor(suite(), directory="unused", correct=suite().checks[0]),
        lambda: mlci.replay(suite(), DATA, name=3),
    ],
)
def test_a_wrong_name_or_list_is_refused(call):
    with pytest.raises(DeclarationError):
        call()


def test_numpys_numbers_are_numbers():
    given = whole_number("n", np.int8(3)), number("n", np.float32(2)), fraction("n", np.int64(1))
    assert given == (3, 2, 1)
    assert [type(each) for each in given] == [int, float, float]
