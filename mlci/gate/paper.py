"""The methods of the ease.ml/ci paper: one look at a fixed number of rows.

A clause passes when its estimate lies beyond the middle of the window. That is the paper's rule:
fp-free asks that the whole interval clears the threshold, and fn-free that any of it does.
"""

import math
from dataclasses import dataclass

from scipy import special

from mlci.gate.clause_test import ClauseTest
from mlci.gate.evidence import ClauseValues, Evidence, Reading
from mlci.stats.binomial import upper_bound
from mlci.stats.concentration import bennett_size, hoeffding_size
from mlci.stats.search import least_integer


class Hoeffding(ClauseTest):
    """Assumes nothing about the rows but their range."""

    stops_early = False

    def size(self, tolerance: float, disagreement: float) -> int:
        terms = sum(weight != 0 for weight in self.clause.weights)
        least, most = self.bounds
        return hoeffding_size(tolerance, self.alpha / terms, width=most - least)

    def disagreement_bound(self, evidence: Evidence) -> float:
        return 1.0

    def run(self, evidence: Evidence) -> Reading:
        rows = ClauseValues(self.clause, self.scoring, evidence)
        h, disagreement = self.hypotheses, self.disagreement_bound(evidence)
        size = self.rows_needed(disagreement)
        if len(rows.values) >= size:
            excess = float(rows.values[:size].mean()) - (h.low + h.high) / 2
            is_tie = abs(excess) < 1e-12  # The paper's Unknown, whichever way the floats round.
            return rows.decided(self.mode == "fn-free" if is_tie else excess > 0, size)
        if not rows.complete:
            return rows.waiting(size if self.scoring.every_row_counts else None)
        # The rows ran out. Their wider interval may still clear the failing edge.
        margin = float(rows.values.mean()) - h.low if len(rows.values) else 0.0
        clears = margin > self.clause.tolerance
        return rows.decided(clears and self.size(margin, disagreement) <= len(rows.values))

    def rows_needed(self, disagreement: float) -> int:
        return self.size(float(self.clause.tolerance), disagreement)

    def chance_at_zero(self, disagreement: float, rows: int) -> float:
        middle = (self.hypotheses.low + self.hypotheses.high) / 2
        return float(
            special.ndtr(-middle * math.sqrt(self.rows_needed(disagreement) / disagreement))
        )

    @property
    def plans_for_disagreements_only(self) -> bool:
        return False  # The paper's baseline labels every row, and the plan reports its figure.


@dataclass(frozen=True)
class Bennett(Hoeffding):
    """`n - o` or `d`, whose mean square is at most d: the paper's hierarchical test.

    A `d < ...` clause gives the `limit`: a model beyond it fails that clause, which needs no
    labels and so comes first. Without one, d is first bounded from the unlabelled rows.
    """

    limit: float | None

    def size(self, tolerance: float, disagreement: float) -> int:
        return bennett_size(tolerance, self.alpha, mean_square=self.limit or disagreement)

    def disagreement_bound(self, evidence: Evidence) -> float:
        if evidence.differs is None:
            return 1.0
        return upper_bound(int(evidence.differs.sum()), len(evidence), self.alpha)

    def labels_needed(self, disagreement: float, rows: int) -> int:
        return math.ceil(disagreement * super().labels_needed(disagreement, rows))

    def largest_disagreement(self, rows: int) -> float | None:
        if self.limit:
            return None

        def too_many(count: int) -> bool:
            return self.rows_needed(upper_bound(count, rows, self.alpha)) > rows

        return max(0, least_integer(too_many, 0, rows + 1) - 1) / rows

    @property
    def plans_for_disagreements_only(self) -> bool:
        return True
