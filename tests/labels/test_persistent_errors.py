"""Without labels, flicker exports little from a series on which it would be wrong."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import mlci


def exported(memory, dwell):
    random = np.random.default_rng(dwell)
    truth = np.cumsum(random.random(20_000) < 1 / dwell) % 2
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=20_000))
    rows = pl.DataFrame({"t": range(20_000), "s": expit(2 * (2 * truth - 1 + noise))})
    data = mlci.Data(rows.sample(fraction=1, shuffle=True, seed=0), time="t", score="s", positive=1)
    found = mlci.Suite(data, checks=[mlci.flicker(within=6)]).propose_labels()
    return found["proposed"].to_numpy() == truth[found["time"]]


def test_short_states_under_lasting_errors_export_nothing():
    assert len(exported(0.9, 15)) == 0


@pytest.mark.parametrize(("memory", "dwell"), [(0, 15), (0.5, 200)])
def test_either_alone_leaves_proposals_that_are_right(memory, dwell):
    right = exported(memory, dwell)
    assert len(right) > 1_000
    assert right.mean() > 0.93
