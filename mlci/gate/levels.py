"""How the chance of error over a test set's life is divided among its commits."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

from mlci.errors import DeclarationError
from mlci.options import choice, fraction, whole_number

Adaptivity = Literal["none", "full", "firstChange"]

# Each fully adaptive step halves the level; well beyond this, tails underflow a float.
MAX_ADAPTIVE_STEPS = 500
MAX_COUNT = 10**12
"""Of steps or rows."""


@dataclass(frozen=True)
class Level:
    """A test set's terms, and the verdicts that it gave before this commit."""

    reliability: float
    adaptivity: Adaptivity = "none"
    steps: int = 1
    passes: int = 0
    fails: int = 0

    def __post_init__(self) -> None:
        fraction("reliability", self.reliability, zero=False, one=False)
        choice("adaptivity", self.adaptivity, get_args(Adaptivity))
        whole_number("steps", self.steps, 1, MAX_COUNT)
        whole_number("passes", self.passes, 0)
        whole_number("fails", self.fails, 0)
        if self.adaptivity == "full" and self.steps > MAX_ADAPTIVE_STEPS:
            raise DeclarationError(
                f"With adaptivity 'full', steps can be at most {MAX_ADAPTIVE_STEPS}, "
                f"not {self.steps}."
            )
        if self.passes + self.fails >= self.steps:
            raise DeclarationError(f"The test set is spent: all {self.steps} steps are used.")
        if self.adaptivity == "firstChange" and self.passes:
            raise DeclarationError("The test set is spent: 'firstChange' ends at the first pass.")

    @property
    def error(self) -> float:
        """The chance of a wrong verdict that this commit is allowed.

        A developer who sees verdicts can choose a model for every history of them, so each history
        gets a share. Up to the first wrong verdict, at most 2^(steps−1) of them can hold a model
        that could be misjudged, and half the chance is spread evenly over those. The other half
        favours the histories that real projects have: few passes, or few fails.
        """
        if self.adaptivity != "full" or self.steps == 1:
            return (1 - self.reliability) / self.steps
        favour = self._share_among_histories(self.passes) + self._share_among_histories(self.fails)
        return (1 - self.reliability) * (2.0**-self.steps + favour / 4)

    @property
    def paper_error(self) -> float:
        """The same for the methods of the ease.ml/ci paper, which treat all histories alike."""
        histories = 2.0**self.steps if self.adaptivity == "full" else self.steps
        return (1 - self.reliability) / histories

    def worst(self) -> "Level":
        """The history that leaves a commit the least chance of error, and so needs most rows."""
        if self.adaptivity != "full":
            return replace(self, passes=0, fails=0)
        shares = [self._share_among_histories(count) for count in range(self.steps)]
        _, passes, fails = min(
            (shares[passes] + shares[fails], passes, fails)
            for passes in range(self.steps)
            for fails in range(passes, self.steps - passes)
        )
        return replace(self, passes=passes, fails=fails)

    def _share_among_histories(self, count: int) -> float:
        # C(steps, count + 1) histories have this many of one verdict, and Σ 1/((r+1)(r+2)) ≤ 1.
        return 1 / ((count + 1) * (count + 2) * math.comb(self.steps, count + 1))
