"""How far one set of distribution functions rises above another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Envelopes:
    """Each distribution is its distinct values, in order, and the share at or below each."""

    def __init__(self, distributions: Sequence[tuple[Floats, Floats]]) -> None:
        values = np.concatenate([values for values, _ in distributions])
        order = np.argsort(values, kind="stable")
        self._values = values[order]
        sizes = [len(values) for values, _ in distributions]
        self._owner = np.repeat(np.arange(len(sizes)), sizes)[order]
        self._upto = np.concatenate([shares for _, shares in distributions])[order]
        self._below = np.concatenate([np.r_[0, shares[:-1]] for _, shares in distributions])[order]
        self._last = np.flatnonzero(np.diff(self._values, append=np.nan) != 0)

    def widest(self, slack: Floats) -> tuple[float, float]:
        """The largest (F_i + slack_i) - (F_j - slack_j) at any value, and that value."""
        # Each function only rises, so running extremes give the envelopes in one pass.
        own = slack[self._owner]
        upper = np.maximum.accumulate(np.maximum(self._upto + own, slack.max()))
        later = np.r_[(self._below - own)[1:], 1 - slack.max()]
        lower = np.minimum.accumulate(later[::-1])[::-1]
        widths = (upper - lower)[self._last]
        return float(widths.max()), float(self._values[self._last[widths.argmax()]])
