"""Chooses rows to label by the bandit of Kang et al. (MLSys 2020), on plain arrays."""

from collections.abc import Iterator, Mapping
from itertools import cycle

import numpy as np
import polars as pl

from mlci.checks.timeline import Array

_LEAST_FALL = 0.01
_SPREAD_EVENLY = 0.25


def weights(firing: Mapping[str, float], before: Mapping[str, float]) -> dict[str, float]:
    """How far each assertion's firing has fallen, as a share. Empty if none has fallen by 1%.

    One that the last round did not have counts as the mean of the others, and at first all alike.
    """
    falls = {
        name: max(0.0, 1 - rate / before[name]) if before[name] else 0.0
        for name, rate in firing.items()
        if name in before
    }
    usual = sum(falls.values()) / len(falls) if falls else 1.0
    falls = {name: falls.get(name, usual) for name in firing}
    return falls if max(falls.values(), default=0) >= _LEAST_FALL - 1e-12 else {}


def pick(
    severities: Mapping[str, Array],
    shares: Mapping[str, float],
    budget: int,
    random: np.random.Generator,
) -> dict[int, str]:
    """Rows with the assertion that chose each: fewer than the budget if too few rows fire."""
    queues = {name: _by_rank(severities[name], budget, random) for name in sorted(shares)}
    picked: dict[int, str] = {}

    def draw(name: str) -> None:
        row = next((row for row in queues[name] if row not in picked), None)
        if row is None:
            del queues[name]
        else:
            picked[row] = name

    turns = cycle(random.permutation(list(queues)).tolist())
    while queues and len(picked) < round(budget * _SPREAD_EVENLY):
        if (name := next(turns)) in queues:
            draw(name)
    while len(picked) < budget and (total := sum(shares[name] for name in queues)):
        bounds = np.cumsum([shares[name] / total for name in queues])
        draw(list(queues)[int(np.searchsorted(bounds[:-1], random.random(), "right"))])
    return picked


def _by_rank(severity: Array, most: int, random: np.random.Generator) -> Iterator[int]:
    """The rows that fire, drawn without replacement with chances in proportion to their rank."""
    rows = np.flatnonzero(severity > 0)
    waits = random.exponential(size=len(rows)) / pl.Series(severity[rows]).rank().to_numpy()
    yield from rows[np.argsort(waits)[:most]].tolist()
