import math

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from mlci.errors import MlciError
from mlci.explain.conditions import expression
from mlci.explain.patterns import explanation_table

ROWS = 8_000
random = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "camera": random.choice(list("abcdef"), ROWS),
        "night": random.random(ROWS) < 0.4,
        "weather": random.choice(["sun", "rain", "fog"], ROWS),
        "speed": random.integers(0, 100, ROWS),
    }
)


def test_overlapping_patterns_are_found_and_gain_what_a_logistic_model_does():
    first = (pl.col("camera") == "c") & pl.col("night")
    odds = TABLE.select(-3 + 4 * first + 1.5 * (pl.col("weather") == "fog")).to_series().to_numpy()
    fired = np.random.default_rng(1).logistic(size=ROWS) < odds
    found = explanation_table(TABLE, fired)
    assert [str(one) for one in found] == ['camera = "c" and night = True', 'weather = "fog"']

    # The distribution of greatest entropy is the logistic model of greatest likelihood.
    named = {str(i): expression(one.conditions, TABLE.schema) for i, one in enumerate(found)}
    inside = TABLE.select(**named).to_numpy()
    assert [(one.size, one.fired) for one in found] == [(c.sum(), fired[c].sum()) for c in inside.T]
    fitted = LogisticRegression(C=1e9, tol=1e-9).fit(inside, fired).predict_proba(inside)
    nats = log_loss(fired, np.full(ROWS, fired.mean())) - log_loss(fired, fitted)
    assert sum(one.gain for one in found) == pytest.approx(nats * ROWS / math.log(2), rel=1e-4)


@pytest.mark.parametrize("rate", [0.0, 0.002, 0.3, 1.0])
def test_noise_has_no_pattern(rate):
    random = np.random.default_rng(2)
    tables = [explanation_table(TABLE[:2_000], random.random(2_000) < rate) for _ in range(50)]
    assert sum(map(bool, tables)) <= 1


def test_a_perfect_pattern_needs_no_second():
    assert [repr(one) for one in explanation_table(TABLE, ~TABLE["night"])] == [
        f"<night = False: {(~TABLE['night']).sum():,} of {(~TABLE['night']).sum():,} rows>"
    ]


def test_severities_are_refused():
    with pytest.raises(MlciError, match="true or false"):
        explanation_table(TABLE, TABLE["speed"])
