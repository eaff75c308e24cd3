"""How well scores rank, from the positives and negatives at each distinct score, highest first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]


def by_score(scores: Counts, rows: NDArray[Any], positives: NDArray[Any]) -> tuple[Counts, Counts]:
    """From counts in any order, in which a score may repeat or have no rows."""
    order = scores.argsort()[::-1]  # thrice as quick as polars' sort
    order = order if rows.all() else order[rows[order] > 0]
    scores, rows, positives = scores[order], rows[order], positives[order]
    if not (is_new := scores[1:] != scores[:-1]).all():
        starts = np.flatnonzero(np.append(True, is_new))
        rows, positives = (np.add.reduceat(counts, starts) for counts in (rows, positives))
    return positives.astype(np.float64), (rows - positives).astype(np.float64)


def area_under_roc(positives: Counts, negatives: Counts) -> float:
    return float(pairs_in_order(positives, negatives) / (positives.sum() * negatives.sum()))


def pairs_in_order(positives: Counts, negatives: Counts, above: float = 0, _: float = 0) -> float:
    """How many positives outrank each of these negatives, with `above` at higher scores."""
    ranked_above = above + np.cumsum(positives) - positives / 2  # a tie counts half
    return float((negatives * ranked_above).sum())


def summed_precision(
    positives: Counts, negatives: Counts, positives_above: float, negatives_above: float
) -> float:
    """The precision at each of these positives."""
    hits = positives_above + np.cumsum(positives)
    return float((positives * hits / (hits + negatives_above + np.cumsum(negatives))).sum())
