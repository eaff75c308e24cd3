"""How much less a row tells when it resembles the rows just before it."""

import math

import numpy as np
from numpy.typing import NDArray

from mlci.stats.watching import Floats

_BLOCKS = (16, 64, 256, 1024)
_SHORTEST_BLOCK = 4
_CAPPED_MEAN = 0.678  # of a chi-square with one degree of freedom, capped at its 80th percentile


def design_effect(values: Floats) -> float:
    """How many of these values, in time order, are worth one independent value. A heuristic.

    It is estimated from the steps between the means of successive blocks, with the largest steps
    capped, so a trend or a single change does not count. It is 1 unless chance is far exceeded.
    """
    count = len(values)
    if count < _BLOCKS[0] * _SHORTEST_BLOCK:
        return 1.0
    centred = values - values.sum() / count
    variance = float(np.square(centred).sum()) / count
    if variance < 1e-18:
        return 1.0
    totals = centred.cumsum()
    largest, is_clear = 1.0, False
    for blocks in _BLOCKS:
        length = count // blocks
        if length < _SHORTEST_BLOCK:
            break
        ends = totals[length - 1 :: length]
        steps = np.square(ends[2:] - 2 * ends[1:-1] + ends[:-2])
        steps.sort()
        capped = np.minimum(steps, steps[len(steps) * 4 // 5]).sum() / len(steps) / _CAPPED_MEAN
        effect = float(capped) / (2 * length * variance)
        largest = max(largest, effect)
        is_clear = is_clear or effect > 1 + 14 / math.sqrt(blocks)
    return largest if is_clear else 1.0


def slowest_scores(codes: NDArray[np.intp], scores: Floats) -> Floats:
    """A number for each row's category, chosen to change as slowly from row to row as any can.

    Categories have no order, and any fixed one can hide how they follow each other. `scores`, one
    for each category, stay as they are unless neighbours clearly repeat more than by chance.
    """
    counts = np.bincount(codes, minlength=len(scores))
    by_chance = float((counts * (counts - 1)).sum()) / max(len(codes), 1)
    if (codes[1:] == codes[:-1]).sum() > by_chance + 3.5 * math.sqrt(by_chance + 1):
        for _ in range(12):  # power iteration on the table of neighbours
            values = scores[codes] - scores[codes].mean()
            around = np.convolve(values, [1, 0.5, 1], "same")
            scores = np.bincount(codes, around, len(scores)) / np.maximum(counts, 1)
            scores = scores / (np.abs(scores).max() or 1)
    return scores[codes]
