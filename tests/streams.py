"""Made-up traffic for the tests of serving."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

import mlci

ROLES = {"id": "id", "label": "y", "prediction": "prediction"}


def never_read():
    raise AssertionError("a monitor must not read its suite's source")


def suite_of(*checks, **roles):
    return mlci.Suite(mlci.Data(never_read, **(roles or ROLES)), checks=checks)


def traffic(seed, rows, *, shift=0.0, flipped=False, features=3, start=0):
    """The model ignores x1, and does worse the higher that is."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(features, rows))
    x[1] += shift
    chance = expit((-1 if flipped else 1) * 6 * x[0] * expit(-2 * x[1] + 2))
    columns = {"id": np.arange(start, start + rows), **{f"x{i}": row for i, row in enumerate(x)}}
    outcome = {"prediction": (x[0] > 0) * 1, "y": (random.random(rows) < chance) * 1}
    return pl.DataFrame(columns | outcome)


def profile_of(rows, **roles):
    return mlci.Suite(mlci.Data(rows, **roles), checks=[mlci.row_count() > 0]).profile()


@cache
def reference(features=3):
    return profile_of(traffic(0, 20_000, features=features), **ROLES)


def feed(monitor, *tables):
    for table in tables:
        monitor.observe_many(table)
    monitor.flush()
    return monitor.alerts()


def found(alerts):
    return {(alert.kind, alert.column) for alert in alerts}
