"""What every way of testing one clause offers to planning and deciding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import ClassVar

from mlci.gate.condition import Clause, Mode
from mlci.gate.evidence import Evidence, Reading, Scoring, labels_only_disagreements
from mlci.stats.sequential import Hypotheses


@dataclass(frozen=True)
class ClauseTest(ABC):
    """Passes wrongly with chance at most `alpha`, and fails wrongly with at most `beta`.

    Where not every row counts for the metric, sizes are in rows that count. For a metric other
    than accuracy, "disagreement" is the mean absolute difference of the two models' scores.
    """

    clause: Clause
    mode: Mode
    scoring: Scoring
    alpha: float
    beta: float

    stops_early: ClassVar[bool] = True

    @abstractmethod
    def run(self, evidence: Evidence) -> Reading: ...

    @abstractmethod
    def rows_needed(self, disagreement: float) -> int:
        """The fewest rows that keep both errors for models that disagree at most this much."""

    def labels_needed(self, disagreement: float, rows: int) -> int:
        """The most labels that it takes from a test set of at least `rows_needed` rows."""
        return 0 if self.clause.is_disagreement else self.rows_needed(disagreement)

    def largest_disagreement(self, rows: int) -> float | None:
        """The most that these rows can judge; None where the size does not depend on it."""
        return None

    def chance_at_zero(self, disagreement: float, rows: int) -> float | None:
        """For a clause on `n - o`, about how often it passes when that is 0."""
        return None

    @property
    def plans_for_disagreements_only(self) -> bool:
        return labels_only_disagreements(self.clause, self.scoring)

    @cached_property
    def hypotheses(self) -> Hypotheses:
        low, high = self.clause.window(self.mode)
        return Hypotheses(float(low), float(high), self.alpha, self.beta)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range of the mirrored expression on one row."""
        least, most = self.clause.bounds
        return float(least), float(most)

    @cached_property
    def calm(self) -> tuple[float, float]:
        """Its range on a row where the two models agree."""
        n, o, d = self.clause.weights
        differs = (0,) if self.scoring.is_accuracy else (0, 1)
        values = [(n + o) * score + d * flag for score, flag in product((0, 1), differs)]
        return float(min(values)), float(max(values))

    @property
    def least_disagreement(self) -> float:
        """The least at which models can lie at both edges of the window.

        A test set that cannot judge even this cannot tell one edge from the other: it is too small.
        """
        h, (least, most), (calm_least, calm_most) = self.hypotheses, self.bounds, self.calm
        down = (calm_least - h.low) / (calm_least - least) if least <= h.low < calm_least else 0.0
        up = (h.high - calm_most) / (most - calm_most) if calm_most < h.high <= most else 0.0
        return max(down, up)
