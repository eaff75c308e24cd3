"""Explanation tables (El Gebaly et al., 2014): a few overlapping patterns for a yes or a no.

The table implies a chance for each row: the one of greatest entropy that gives every pattern its
observed rate. Each step adds the pattern on which those chances are most wrong.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

from mlci.errors import DataError
from mlci.explain.binning import Binned, binned_columns
from mlci.explain.conditions import describe
from mlci.explain.evidence import LEVEL, share_of_level
from mlci.explain.inputs import feature_table, row_values
from mlci.explain.search import Floats, Indices
from mlci.options import whole_number
from mlci.text import plural

_BEAM = 3
_FEWEST_ROWS = 5
_TINY = 1e-9

Path = tuple[tuple[int, int], ...]
"""A column's place and a value's, for each condition."""


@dataclass(frozen=True, repr=False)
class Pattern:
    conditions: dict[str, Any]
    size: int
    fired: int
    gain: float
    """The information that it adds to the patterns before it, in bits over all rows."""

    @property
    def rate(self) -> float:
        return self.fired / self.size

    def __str__(self) -> str:
        return describe(self.conditions)

    def __repr__(self) -> str:
        return f"<{self.as_details()['text']}>"

    def as_details(self) -> dict[str, Any]:
        return {
            "text": f"{self}: {self.fired:,} of {plural(self.size, 'row')}",
            "pattern": str(self),
            "rows": self.size,
            "fired": self.fired,
            "gain": self.gain,
        }


def explanation_table(
    features: Any, fired: Any, *, k: int = 5, max_depth: int = 3
) -> list[Pattern]:
    """Up to `k` patterns that best tell where `fired` is true. It stops at what could be noise."""
    k, max_depth = whole_number("k", k), whole_number("max_depth", max_depth)
    table = feature_table(features)
    outcomes = row_values(fired, "fired", table.height)
    if not np.isin(outcomes, (0, 1)).all():
        raise DataError("fired must be true or false, or 1 or 0, on each row")
    return patterns_of(table, outcomes, k, max_depth)


def patterns_of(table: pl.DataFrame, outcomes: Floats, k: int, max_depth: int) -> list[Pattern]:
    if not table.width or not 0 < outcomes.sum() < len(outcomes):
        return []
    columns = binned_columns(table, _FEWEST_ROWS)
    # A likelihood-ratio test: noise gains more than this with a chance of about LEVEL in all.
    shares = share_of_level(columns, min(max_depth, len(columns)))
    costs = [-math.log(LEVEL * share / 2) for share in shares]
    chances = np.full(len(outcomes), outcomes.mean())
    masks: list[NDArray[np.bool_]] = []
    patterns: list[Pattern] = []
    while len(patterns) < k and (best := _most_surprising(columns, outcomes, chances, costs)):
        path, rows = best
        masks.append(np.zeros(len(outcomes), bool))
        masks[-1][rows] = True
        before, chances = chances, _greatest_entropy(masks, outcomes)
        nats = _divergence(outcomes, before).sum() - _divergence(outcomes, chances).sum()
        conditions = {columns[i].name: columns[i].values[code] for i, code in path}
        fired = int(outcomes[rows].sum())
        patterns.append(Pattern(conditions, len(rows), fired, float(nats) / math.log(2)))
    return patterns


def _most_surprising(
    columns: Sequence[Binned], outcomes: Floats, chances: Floats, costs: Sequence[float]
) -> tuple[Path, Indices] | None:
    """A beam search, in which each further condition must gain more than it costs."""
    beam: list[tuple[Path, Indices]] = [((), np.arange(len(outcomes)))]
    overall = np.array([[len(outcomes)], [outcomes.sum()], [chances.sum()]])
    best, best_net = None, 0.0
    for cost in costs[1:]:
        longer: dict[Path, tuple[float, Indices, int, int]] = {}
        for path, rows in beam:
            fired, expected = rows[outcomes[rows] > 0], chances[rows]
            for i in sorted(set(range(len(columns))) - dict(path).keys()):
                gains = _gains(columns[i], rows, fired, expected, overall)
                for code in np.argsort(-gains, kind="stable")[:_BEAM].tolist():
                    longer[tuple(sorted((*path, (i, code))))] = gains[code], rows, i, code
        ranked = sorted(longer.items(), key=lambda entry: -entry[1][0])[:_BEAM]
        beam = [(p, rows[columns[i].codes.take(rows) == code]) for p, (_, rows, i, code) in ranked]
        if ranked and (net := ranked[0][1][0] - cost) > best_net:
            best, best_net = beam[0], net
    return best


def _gains(
    column: Binned, rows: Indices, fired: Indices, expected: Floats, overall: Floats
) -> Floats:
    """For each value, the gain in nats from setting right the rates within and outside it."""
    codes, count = column.codes.take(rows), len(column.values)
    counted = ((codes, None), (column.codes.take(fired), None), (codes, expected))
    inside = np.array([np.bincount(which, weights, count)[:count] for which, weights in counted])
    gains = np.zeros(count)
    for sizes, hits, chances in (inside, overall - inside):
        divisor = np.maximum(sizes, 1)
        gains += sizes * _divergence(hits / divisor, chances / divisor)
    # Of two patterns that tell the same, the one where it fires is the better to read.
    gains[inside[1] > inside[2]] *= 1 + 1e-6
    return gains


def _greatest_entropy(masks: Sequence[NDArray[np.bool_]], outcomes: Floats) -> Floats:
    """Iterative scaling of the odds, on the cells into which the patterns cut the rows."""
    cell_of = np.zeros(len(outcomes), np.intp)
    for mask in masks:
        split = 2 * cell_of + mask
        cell_of = (np.cumsum(np.bincount(split) > 0) - 1)[split]
    sizes, fired = np.bincount(cell_of), np.bincount(cell_of, outcomes)
    # Scaling the rows outside each pattern too keeps the overall rate, and converges sooner.
    members = [np.bincount(cell_of, side) > 0 for mask in masks for side in (mask, ~mask)]
    log_odds = np.zeros(len(sizes))
    for _ in range(200):
        largest = 0.0
        for cells in members:
            total, expected = sizes[cells].sum(), sizes[cells] @ special.expit(log_odds[cells])
            ends = np.clip([fired[cells].sum() / total, expected / total], _TINY, 1 - _TINY)
            log_odds[cells] += special.logit(ends[0]) - special.logit(ends[1])
            largest = max(largest, abs(fired[cells].sum() - expected))
        if largest < 1e-3:
            break
    chances: Floats = special.expit(log_odds)[cell_of]
    return chances


def _divergence(rates: Floats, chances: Floats) -> Floats:
    chances = np.clip(chances, _TINY, 1 - _TINY)
    return special.rel_entr(rates, chances) + special.rel_entr(1 - rates, 1 - chances)
