"""Adjusts an assertion's confidences to how often it has been right on labelled rows."""

import numpy as np

from mlci.checks.certainty import chance_of, log_odds
from mlci.checks.timeline import Array

_AS_STATED = np.array([0.0, 1.0])
_DOUBT = np.array([1.0, 0.5])
"""The prior's standard deviations, for the shift and the slope of the log odds."""


def calibrated(confidence: Array, stated: Array, right: Array) -> Array:
    """Platt scaling with a prior at no change, so that a few labels move it only a little.

    `stated` and `right` are of the proposals that could be judged. The order is never reversed.
    """
    if not len(right):
        return confidence
    from scipy.optimize import minimize

    # Counted by value, so that the fit does not depend on the order of the rows.
    odds, which = np.unique(log_odds(stated.round(4), 0.001), return_inverse=True)
    trials, hits = np.bincount(which), np.bincount(which, right)

    def loss(line: Array) -> tuple[float, Array]:
        fitted, strayed = line[0] + line[1] * odds, (line - _AS_STATED) / _DOUBT
        misfit = trials * chance_of(fitted) - hits
        value = (trials * np.logaddexp(0, fitted) - hits * fitted).sum() + strayed @ strayed / 2
        return value, np.array([misfit.sum(), misfit @ odds]) + strayed / _DOUBT

    shift, slope = minimize(loss, _AS_STATED, jac=True, bounds=[(None, None), (0, None)]).x
    return chance_of(shift + slope * log_odds(confidence, 0.001))
