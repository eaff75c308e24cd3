"""A small gradient booster that is plain data.

Each level of a tree asks all its rows the same question, so a tree is a few thresholds and a table
of leaves, and predicting takes a handful of array operations and no library.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mlci.stats.watching import Floats

_TREES, _DEPTH, _BINS, _RATE, _PATIENCE = 120, 4, 64, 0.2, 10


@dataclass(frozen=True)
class Booster:
    """Inputs have a row for each feature, and no NaN."""

    is_chance: bool
    base: float
    features: tuple[tuple[int, ...], ...]
    thresholds: tuple[tuple[float, ...], ...]
    leaves: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        trees = len(self.leaves)
        shapes = [array.shape for array in self._arrays]
        if shapes != [(trees, _DEPTH), (trees, _DEPTH), (trees, 2**_DEPTH)]:
            raise ValueError("the trees' parts do not match")

    def predict(self, inputs: Floats) -> Floats:
        features, thresholds, leaves = self._arrays
        first_leaves = np.arange(0, leaves.size, 2**_DEPTH, dtype=np.int16)[:, None]
        total = np.full(inputs.shape[1], self.base)
        for start in range(0, len(total), 2048):  # small enough to stay in the cache
            part = inputs[:, start : start + 2048].astype(np.float32)
            leaf = np.zeros((len(leaves), part.shape[1]), np.uint8)
            for level in range(_DEPTH):
                leaf += leaf + (part[features[:, level]] > thresholds[:, level, None])
            total[start : start + 2048] += leaves.take(leaf + first_leaves).sum(axis=0)
        return special.expit(total) if self.is_chance else total

    @cached_property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        thresholds = np.array(self.thresholds, np.float32)
        return np.array(self.features), thresholds, np.array(self.leaves, np.float32)


def fit(inputs: Floats, target: Floats, *, is_chance: bool) -> tuple[Booster, Floats]:
    """The booster, and each feature's share of what it gained. It stops when it stops learning."""
    count, rows = inputs.shape
    narrow = inputs.astype(np.float32)
    cuts = np.sort(narrow)[:, np.arange(1, _BINS) * (rows - 1) // _BINS]
    codes = np.stack([cuts[f].searchsorted(narrow[f]).astype(np.uint8) for f in range(count)])
    fitting = np.arange(rows) % 6 > 0
    fitted_codes = codes.compress(fitting, axis=1)
    mean = float(target.mean())
    base = float(special.logit(np.clip(mean, 1e-4, 1 - 1e-4))) if is_chance else mean
    damping = 5.0 if is_chance else 20.0
    total, trees, losses = np.full(rows, base), [], []
    for _ in range(_TREES):
        guess = special.expit(total) if is_chance else total
        slope = (target - guess)[fitting]
        curve = (guess * (1 - guess))[fitting] if is_chance else np.ones(len(slope))
        leaf, splits, gains, before = np.zeros(rows, np.intp), [], np.zeros(count), 0.0
        sums = _sums(fitted_codes, leaf[fitting], 1, slope, curve)
        for level in range(_DEPTH):
            if level:
                sums = _divided(sums, fitted_codes, leaf[fitting], slope, curve)
            g, h = sums.cumsum(axis=3)
            worth = g**2 / (h + damping) + (g[..., -1:] - g) ** 2 / (h[..., -1:] - h + damping)
            summed = worth.sum(axis=0)[:, :-1]
            feature, cut = divmod(int(summed.argmax()), _BINS - 1)
            gains[feature] += max(summed[feature, cut] - before, 0)
            before = summed[feature, cut]
            leaf = 2 * leaf + (codes[feature] > cut)
            splits.append((feature, float(cuts[feature, cut])))
        g, h = (np.bincount(leaf[fitting], w, 2**_DEPTH) for w in (slope, curve))
        values = [float(f"{value:.4g}") for value in _RATE * g / (h + damping)]
        total = total + np.array(values)[leaf]
        trees.append((*zip(*splits, strict=True), tuple(values), gains))
        loss = np.logaddexp(0, total) - target * total if is_chance else (total - target) ** 2
        losses.append(loss[~fitting].sum())
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break
    features, thresholds, leaves, gained = zip(*trees[: np.argmin(losses) + 1], strict=True)
    gains = np.sum(gained, axis=0)
    return Booster(is_chance, base, features, thresholds, leaves), gains / (gains.sum() or 1)


def _sums(codes: NDArray[np.uint8], leaf: NDArray[np.intp], leaves: int, *values: Floats) -> Floats:
    """Of each of `values`, by leaf, feature and bin. One feature at a time stays in the cache."""
    sums, starts = np.empty((len(values), len(codes), leaves * _BINS)), leaf * _BINS
    for feature, own in enumerate(codes):
        places = starts + own
        for at, weights in enumerate(values):
            sums[at, feature] = np.bincount(places, weights, leaves * _BINS)
    return sums.reshape(len(values), len(codes), leaves, _BINS).swapaxes(1, 2)


def _divided(
    sums: Floats, codes: NDArray[np.uint8], leaf: NDArray[np.intp], *values: Floats
) -> Floats:
    """The sums after a split. Only its smaller side is counted, as the other is what remains."""
    parent, side = leaf >> 1, leaf & 1
    smaller = int(2 * side.sum() < len(side))
    at, parents = np.flatnonzero(side == smaller), sums.shape[1]
    own = _sums(codes.take(at, axis=1), parent[at], parents, *(v[at] for v in values))
    sides = (sums - own, own) if smaller else (own, sums - own)
    return np.stack(sides, axis=2).reshape(len(values), 2 * parents, len(codes), _BINS)
