"""Which boxes overlap, without comparing each with every other. Boxes are arrays of 4 rows."""

import numpy as np

from mlci.checks.timeline import Array, ranges
from mlci.options import fraction

Pairs = tuple[Array, Array, Array]
"""A box of the first set, one of the second, and their overlap."""
_PAIRS_AT_ONCE = 1 << 16


def declared_overlap(overlap: float) -> float:
    return fraction("overlap", overlap, zero=False)


def overlap_of(a: Array, b: Array) -> Array:
    """Intersection over union, pair by pair."""
    sides = np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])
    shared = sides[0].clip(0) * sides[1].clip(0)
    return np.asarray(shared / (a[2] * a[3] + b[2] * b[3] - shared))


def overlapping(a: Array, a_group: Array, b: Array, b_group: Array, least: float) -> Pairs:
    """The pairs within a group that overlap at least this much."""
    # Complex numbers sort by group and then by left edge, and such a pair's edges lie close.
    keys = b_group + 1j * b[0]
    order = np.argsort(keys, kind="stable")
    least -= 1e-9
    keys, slack = keys[order], a[2] * (1 - least)
    start = np.searchsorted(keys, a_group + 1j * (a[0] - slack / least))
    counts = np.searchsorted(keys, a_group + 1j * (a[0] + slack), "right") - start
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    found = []
    for part in np.split(np.arange(len(counts)), cuts):
        i, j = np.repeat(part, counts[part]), order[ranges(start[part], counts[part])]
        level = (a[1, i] < b[1, j] + b[3, j]) & (b[1, j] < a[1, i] + a[3, i])
        i, j = i[level], j[level]
        overlap = overlap_of(a[:, i], b[:, j])
        found.append([values[overlap >= least] for values in (i, j, overlap)])
    i, j, overlap = (np.concatenate(values) for values in zip(*found, strict=True))
    return i, j, overlap


def one_to_one(pairs: Pairs) -> Pairs:
    """Takes the best pair, then the best of those that are still free, and so on."""
    i, j, overlap = pairs
    waiting = np.argsort(-overlap, kind="stable")
    taken = np.zeros(len(i), bool)
    used_i, used_j = (np.zeros(side.max(initial=0) + 1, bool) for side in (i, j))
    while len(waiting):
        firsts = (np.unique(side[waiting], return_index=True)[1] for side in (i, j))
        best = waiting[np.intersect1d(next(firsts), next(firsts), assume_unique=True)]
        taken[best] = used_i[i[best]] = used_j[j[best]] = True
        waiting = waiting[~(used_i[i[waiting]] | used_j[j[waiting]])]
    return i[taken], j[taken], overlap[taken]


def best_overlap(pairs: Pairs, count: int) -> Array:
    """For each box of the first set."""
    best = np.zeros(count)
    np.maximum.at(best, pairs[0], pairs[2])
    return best
