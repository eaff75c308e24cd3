"""How well scores rank, from the positives and negatives at each distinct score, highest first."""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]


def area_under_roc(positives: Counts, negatives: Counts) -> float:
    ranked_above = np.cumsum(positives) - positives / 2  # a tie counts half
    return float((negatives * ranked_above).sum() / (positives.sum() * negatives.sum()))


def average_precision(positives: Counts, negatives: Counts) -> float:
    precision = np.cumsum(positives) / np.cumsum(positives + negatives)
    return float((positives * precision).sum() / positives.sum())
