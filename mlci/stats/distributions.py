"""How far one of several distribution functions rises above another, over a range of values."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Envelopes:
    def __init__(self, steps: Mapping[int, tuple[Floats, Floats]], before: Floats) -> None:
        """Each function enters the range at its share in `before`.

        `steps` gives those that rise within it: their values in order, and the share up to each.
        """
        values = np.concatenate([values for values, _ in steps.values()])
        order = np.argsort(values, kind="stable")
        self._values, self._before, self.reached = values[order], before, before.copy()
        self.reached[list(steps)] = [shares[-1] for _, shares in steps.values()]
        self._owner = np.repeat(list(steps), [len(values) for values, _ in steps.values()])[order]
        self._upto = np.concatenate([shares for _, shares in steps.values()])[order]
        below = [np.r_[before[at], shares[:-1]] for at, (_, shares) in steps.items()]
        self._below = np.concatenate(below)[order]
        self._last = np.flatnonzero(np.r_[self._values[1:] != self._values[:-1], True])

    def widest(self, slack: Floats) -> tuple[float, float]:
        """The largest (F_i + slack_i) - (F_j - slack_j) at any value, and that value."""
        # Each function only rises, so running extremes give the envelopes in one pass.
        own = slack[self._owner]
        upper = np.maximum.accumulate(np.maximum(self._upto + own, (self._before + slack).max()))
        later = np.r_[(self._below - own)[1:], (self.reached - slack).min()]
        lower = np.minimum.accumulate(later[::-1])[::-1]
        widths = (upper - lower)[self._last]
        return float(widths.max()), float(self._values[self._last[widths.argmax()]])
