"""Evidence that gathers over windows for ever, with a bound on the chance of any false alert."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]

TILTS = 2.0 ** np.arange(-4, 3)
"""The sizes of change that are bet on, in log odds, so that they suit rare events too."""
SURE = 100.0
"""A log e-value that settles the matter."""
_RECOVERY = math.log(1000)
_CALM_WINDOWS = 3


def weight(window: float) -> float:
    """The share of the budget for a change that starts in this window, from 1.

    They sum to 1, and fall so slowly that an old monitor is nearly as quick as a new one.
    """
    return 5 / (5 + math.log(window)) - 5 / (5 + math.log(window + 1))


def share_evidence(observed: Floats, limits: Floats, rows: Floats | float) -> Floats:
    """Log e-values, for each share and tilt, against "the true share is at most its limit".

    They hold for the mean of any independent values between 0 and 1.
    """
    limits = np.minimum(limits, 1.0)[:, None]
    each = observed[:, None] * TILTS - np.log1p(limits * np.expm1(TILTS))
    return np.asarray(each * np.reshape(rows, (-1, 1)))


def interval_evidence(excludes: Callable[[float], bool]) -> Floats:
    """Log e-values from any one-sided interval: whether it excludes the null, by its level."""
    low, high = -3.0, 13.0
    if excludes(float(special.ndtr(-low))):
        for _ in range(9):
            middle = (low + high) / 2
            low, high = (middle, high) if excludes(float(special.ndtr(-middle))) else (low, middle)
        # The normal score of a valid p-value is at most standard normal.
        return np.asarray(2 * TILTS * low - 2 * TILTS**2)
    return np.full(len(TILTS), -SURE)


def upper_limits(shares: Floats, rows: Floats | float, level: float) -> Floats:
    """Clopper and Pearson's upper bound on each share, measured on this many rows."""
    hits = shares * rows
    bound = special.betainccinv(hits + 1, np.maximum(rows - hits, 1e-9), level)
    return np.asarray(np.where(shares < 1, bound, 1.0))


def margin(rows: float, level: float) -> float:
    """How far a mean of values between 0 and 1, or a whole distribution function, can fall short.

    That is Hoeffding's inequality, and Massart's form of Dvoretzky, Kiefer and Wolfowitz's.
    """
    return math.sqrt(math.log(1 / level) / (2 * rows)) if rows else math.inf


class Detector:
    """Gathers the evidence of streams, in groups that each alert with a chance of at most `level`.

    The mean of a group's sums, plus the weight not yet handed out, is a nonnegative
    supermartingale that starts at 1, so Ville's inequality bounds the chance that it ever
    reaches 1 / level.
    """

    def __init__(self, sizes: Sequence[int], level: float, state: Floats | None = None) -> None:
        groups = len(sizes)
        self._sizes = np.array(sizes) * len(TILTS)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._level = level
        head = 1 + 4 * groups
        length = head + int(self._sizes.sum())
        self.state = state if state is not None and len(state) == length else np.zeros(length)
        """All that changes, in one array, so that it can be saved."""
        # A witness is the bet that raised its group's open alert, counted from 1.
        self._witness, self._recovery, self._excess, self._calm = self.state[1:head].reshape(4, -1)
        self._sums = self.state[head:]

    @property
    def is_open(self) -> bool:
        return bool(self._witness.any())

    def update(self, evidence: Floats) -> tuple[dict[int, int], list[int]]:
        """The groups that alert in this window, each with its stream, and those that clear."""
        self.state[0] += 1
        evidence = evidence.ravel()
        prior = self._sums + weight(self.state[0])
        gains = np.exp(np.clip(evidence, -SURE, SURE))
        self._sums[:] = prior * gains
        crossed = np.add.reduceat(self._sums, self._starts) * self._level >= self._sizes
        alerting, cleared = {}, []
        for group in np.flatnonzero(crossed | (self._witness > 0)).tolist():
            own = slice(self._starts[group], self._starts[group] + self._sizes[group])
            if crossed[group]:
                self._witness[group] = 1 + np.argmax(np.log(prior[own]) + evidence[own])
                self._sums[own] = 0
            witness = int(self._witness[group]) - 1
            testimony = evidence[own][witness]
            if crossed[group] or testimony > 0:
                alerting[group] = witness // len(TILTS)
                self._recovery[group] = self._excess[group] = self._calm[group] = 0
                continue
            # An alert clears once the bet that raised it has lost for a while, the mildest bet on
            # the same stream has lost too, and no other wins.
            self._recovery[group] -= testimony
            self._excess[group] += evidence[own][witness - witness % len(TILTS)]
            self._calm[group] += 1
            recovered = self._recovery[group] >= _RECOVERY and self._calm[group] >= _CALM_WINDOWS
            if recovered and self._excess[group] < 0 and gains[own].mean() <= 1:
                self._witness[group] = 0
                cleared.append(group)
        return alerting, cleared
