"""A column of numbers, or of text by its length, as counts between cut points."""

from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from mlci.checks.shift.rows import Rows, effect_of, floats
from mlci.checks.shift.shares import Shares, both_ways, went
from mlci.checks.shift.summary import Presence, Reading, Role, Summary, binned, midranks
from mlci.data.values import as_class
from mlci.parts import columns
from mlci.parts.columns import V, Values, changed
from mlci.stats.watching import Floats
from mlci.text import show

_LEVELS = (np.arange(50) + 0.5) / 50
_SHOWN_BINS = 10

InOrder = Floats | columns.Ordered


class Numbers(Summary):
    kind: Literal["numbers", "lengths"]
    quantiles: tuple[float, ...] = Field(min_length=len(_LEVELS), max_length=len(_LEVELS))
    edges: tuple[float, ...]
    counts: tuple[int, ...]
    """Below the first edge, between each two, and above the last."""
    effect: float = Field(ge=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(self.counts) != len(self.edges) + 1 or sum(self.counts) != self.rows - self.missing:
            raise ValueError("the counts do not match the edges and rows")
        return self

    @classmethod
    def of(
        cls, rows: Rows, column: Values, role: Role, *, lengths: bool = False
    ) -> Self | Presence:
        basics = cls.basics(rows, column, role)
        column = _lengths(column) if lengths else column
        ordered = columns.ordered(column)
        finite = _finite(ordered)
        if not len(finite):
            return Presence(**basics)
        quantiles = _quantiles(finite)
        edges = _edges(finite, quantiles)
        counts = _counts(ordered, edges)
        sample = floats(rows.spaced(column))
        return cls(
            **basics,
            kind="lengths" if lengths else "numbers",
            quantiles=tuple(quantiles.tolist()),
            edges=tuple(edges.tolist()),
            counts=tuple(counts.astype(int).tolist()),
            effect=_effect(sample, edges, midranks(counts), len(ordered)),
        )

    def numbers(self, column: V) -> V:
        column = self.usable(column)
        return _lengths(column) if self.kind == "lengths" else column

    def ranks(self, column: pl.Series) -> Floats:
        return floats(self.numbers(column))

    def read(self, rows: Rows, column: Values, min_effect: float, seen: Floats | None) -> Reading:
        edges, old, expected, places = self._arrays
        numbers = self.numbers(column)
        ordered, sample = columns.ordered(numbers), floats(rows.spaced(numbers))
        counts = _counts(ordered, edges)
        observed = both_ways(counts.cumsum()[:-1] / max(len(ordered), 1))
        own_effect = _effect(sample, edges, places, len(ordered))
        effect = self._wider(self.effect, own_effect, old.max() < old.sum())
        cuts = Shares(
            "cuts",
            expected,
            observed,
            (self.rows - self.missing) / self.effect,
            len(ordered) / effect,
            min_effect,
            lambda _: self._say(ordered, observed[: len(edges)]),
        )

        def details() -> dict[str, Any]:
            found = self._missing(column) | self._binned(counts)
            if len(finite := _finite(ordered)):
                found["ks"] = round(float((observed - expected).max()), 6)
                found["wasserstein"] = float(np.abs(_quantiles(finite) - self.quantiles).mean())
            return found

        return Reading([self._presence(rows, column, min_effect), cuts], details, sample, effect)

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        counts = np.array(self.counts, dtype=np.float64)
        below = counts.cumsum()[:-1] / counts.sum()
        return np.array(self.edges), counts, both_ways(below), midranks(counts)

    def _say(self, ordered: InOrder, below: Floats) -> str:
        subject = f"the length of {self.name}" if self.kind == "lengths" else self.name
        was_below = self._arrays[2][: len(below)]
        gaps = below - was_below
        low, high, cut = gaps.argmax(), gaps.argmin(), np.abs(gaps).argmax()
        if min(gaps[low], -gaps[high]) > abs(gaps[cut]) / 2:
            verb = "spread out" if low < high else "narrowed"
        else:
            verb = "rose" if gaps[cut] < 0 else "fell"
        edge = self.edges[cut]
        words = ("at or above", "below") if self._is_under(edge) else ("above", "at or below")
        side = f"{words[int(gaps[cut] >= 0)]} {self.beside(edge)}"
        old, new = (1 - b[cut] if gaps[cut] < 0 else b[cut] for b in (was_below, below))
        middle = len(_LEVELS) // 2
        was, now = (show(float(q[middle])) for q in (self.quantiles, _quantiles(ordered)))
        median = "" if was == now else f", and the median went from {was} to {now}"
        return f"{subject} {verb}: the share {side} {went(old, new)}{median}"

    def beside(self, edge: float) -> str:
        """The value that an edge stands beside."""
        return show(as_class(self._nearest(edge)))

    def _is_under(self, edge: float) -> bool:
        return edge < self._nearest(edge)

    def _nearest(self, edge: float) -> float:
        return min(self.quantiles, key=lambda value: abs(value - edge))

    def _binned(self, counts: Floats) -> dict[str, Any]:
        """In about ten bins that each hold as much of the reference."""
        edges, old, expected, _ = self._arrays
        below = expected[: len(edges)]
        wanted = np.arange(1, _SHOWN_BINS) / _SHOWN_BINS
        picked = set(np.minimum(np.searchsorted(below, wanted), len(edges) - 1).tolist())
        picked |= {0} if len(picked) == 1 else set()
        cuts = sorted(picked)
        ends = [self.beside(self.edges[cut]) for cut in cuts]
        inner = [low if low == high else f"{low} to {high}" for low, high in pairwise(ends)]
        first = "below" if self._is_under(self.edges[cuts[0]]) else "up to"
        starts = [0, *(cut + 1 for cut in cuts)]
        names = [f"{first} {ends[0]}", *inner, f"above {ends[-1]}"]
        return binned(names, np.add.reduceat(old, starts), np.add.reduceat(counts, starts))


def _lengths(column: V) -> V:
    return changed(column, lambda part: part.cast(pl.String).str.len_chars())


def _finite(ordered: InOrder) -> InOrder:
    return ordered[slice(*ordered.searchsorted([-np.finfo(float).max, np.inf]))]


def _quantiles(ordered: InOrder) -> Floats:
    return np.asarray(ordered[(_LEVELS * len(ordered)).astype(int)])


def _edges(ordered: InOrder, quantiles: Floats) -> Floats:
    """Just above each quantile, and just below one that many rows share.

    No edge lies on a value, so that rounding, as to float32, moves no row across one.
    """
    values = np.unique(quantiles)
    inner = np.diff(values)
    room = np.minimum(np.append(inner, np.inf), np.insert(inner, 0, np.inf)) / 4
    spread = values[-1] - values[0] or float(values[0] == 0)
    beside = np.minimum(np.abs(values) * 2.0**-22 + spread * 1e-7, room)
    low, high = values - beside, values + beside
    below, up_to = np.split(ordered.searchsorted(np.concatenate([low, high])), 2)
    is_shared = up_to - below > len(ordered) / 200
    return np.unique(np.concatenate([low[is_shared], high]))


def _counts(ordered: InOrder, edges: Floats) -> Floats:
    ends = np.concatenate([[0.0], ordered.searchsorted(edges, "right"), [len(ordered)]])
    return np.asarray(ends[1:] - ends[:-1])


def _effect(sample: Floats, edges: Floats, places: Floats, count: int) -> float:
    # Cutting off the tails keeps one outlier from deciding, and is quicker than ranking.
    low, high = edges[np.minimum(places.searchsorted([0.1, 0.9]), len(edges) - 1)]
    if high - low <= 0:
        low, high = edges[0], edges[-1]
    present = sample[~np.isnan(sample)]
    return effect_of((present.clip(low, high) - low) / (high - low or 1), count)
