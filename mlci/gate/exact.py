"""The default method: sequential tests that stop as soon as the evidence allows."""

import math
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from mlci.gate.clause_test import ClauseTest
from mlci.gate.evidence import ClauseValues, Evidence, Reading
from mlci.stats import paired
from mlci.stats.betting import BettingTest
from mlci.stats.search import least_integer
from mlci.stats.sequential import (
    Hypotheses,
    RateTest,
    chance_of_passing,
    rate_test,
    successes_needed,
)


class AlwaysHolds(ClauseTest):
    """A clause whose failing edge lies beyond every possible model."""

    def run(self, evidence: Evidence) -> Reading:
        return Reading(True, np.arange(0))

    def rows_needed(self, disagreement: float) -> int:
        return 0

    def chance_at_zero(self, disagreement: float, rows: int) -> float:
        return 1.0


class OneRate(ClauseTest):
    """One variable that is 0 or 1 on each row."""

    @cached_property
    def rates(self) -> Hypotheses:
        least, _ = self.clause.bounds
        low, high = self.clause.window(self.mode)
        return Hypotheses(float(low - least), float(high - least), self.alpha, self.beta)

    def run(self, evidence: Evidence) -> Reading:
        rows = ClauseValues(self.clause, self.scoring, evidence)
        test = rate_test(self.rates, len(evidence))
        successes = rows.values > self.bounds[0]
        if stop := test.run(successes):
            return rows.decided(*stop)
        if not rows.complete:
            return rows.waiting(test.cap if self.scoring.every_row_counts else None)
        # Too few rows counted. Their number says nothing about their scores, so it can be the cap.
        return rows.decided(int(successes.sum()) >= successes_needed(self.rates, len(successes)))

    def rows_needed(self, disagreement: float) -> int:
        return rate_test(self.rates).cap


class Betting(ClauseTest):
    """Any linear expression of any bounded scores."""

    @cached_property
    def betting(self) -> BettingTest:
        return BettingTest(self.hypotheses, self.bounds, self.calm)

    def run(self, evidence: Evidence) -> Reading:
        rows = ClauseValues(self.clause, self.scoring, evidence)
        if stop := self.betting.run(rows.values, rows=len(evidence)):
            return rows.decided(*stop)
        return rows.decided(False) if rows.complete else rows.waiting()

    def rows_needed(self, disagreement: float) -> int:
        return self.betting.rows_needed(disagreement)

    def labels_needed(self, disagreement: float, rows: int) -> int:
        read = self.betting.rows_read(disagreement, rows=rows)
        return math.ceil(disagreement * read) if self.plans_for_disagreements_only else read

    def largest_disagreement(self, rows: int) -> float | None:
        return None if self.calm == self.bounds else self.betting.largest_spread(rows)

    def chance_at_zero(self, disagreement: float, rows: int) -> float:
        # Wald's approximation for a random walk between the two gamblers' goals.
        h = self.hypotheses
        drift = -(h.low + h.high) / (h.high - h.low)
        up, down = -math.log(h.alpha), -math.log(h.beta)
        return float(special.expit(drift * (up + down) / 2 + (down - up) / 2))


class Difference(Betting):
    """`n - o` for accuracy: the paired test, or betting if that lets these rows judge more.

    The choice rests on the number of rows alone. Were it made from the disagreements, which both
    tests also use as evidence, their errors could add up.
    """

    def run(self, evidence: Evidence) -> Reading:
        if evidence.differs is None or not self._is_paired(len(evidence)):
            return super().run(evidence)
        disagreeing = np.flatnonzero(evidence.differs)
        test = self._on_pairs(len(disagreeing), len(evidence))
        if isinstance(test, bool):
            return Reading(test, disagreeing[:0])
        values = ClauseValues(self.clause, self.scoring, evidence).values
        trials = disagreeing[: test.cap]
        known = trials[trials < len(values)]
        wins = np.where(values[known] == 0, evidence.coins[known], values[known] > 0)
        stop = test.run(wins)
        return Reading(stop.passed, trials[: stop.used]) if stop else Reading(None, trials)

    def rows_needed(self, disagreement: float) -> int:
        by_betting = super().rows_needed(disagreement)
        return _rows_for_pairs(self.hypotheses, disagreement, by_betting)

    def labels_needed(self, disagreement: float, rows: int) -> int:
        if not self._is_paired(rows):
            return super().labels_needed(disagreement, rows)
        test = self._on_pairs(round(disagreement * rows), rows)
        return 0 if isinstance(test, bool) else test.cap

    def largest_disagreement(self, rows: int) -> float:
        by_pairs = _most_disagreements(self.hypotheses, rows) / rows
        return max(by_pairs, self.betting.largest_spread(rows))

    def chance_at_zero(self, disagreement: float, rows: int) -> float:
        if not self._is_paired(rows):
            return super().chance_at_zero(disagreement, rows)
        test = self._on_pairs(round(disagreement * rows), rows)
        return float(test) if isinstance(test, bool) else chance_of_passing(test, 0.5)

    def _on_pairs(self, disagreeing: int, rows: int) -> RateTest | bool:
        """The test of the disagreeing rows, or the verdict if their number alone gives it."""
        rates = paired.win_rates(self.hypotheses, disagreeing, rows)
        return rates if isinstance(rates, bool) else rate_test(rates, disagreeing)

    def _is_paired(self, rows: int) -> bool:
        by_betting = self.betting.largest_spread(rows)
        return _most_disagreements(self.hypotheses, rows) >= by_betting * rows


_most_disagreements = lru_cache(maxsize=1024)(paired.most_disagreements)


@lru_cache(maxsize=1024)
def _rows_for_pairs(hypotheses: Hypotheses, disagreement: float, at_most: int) -> int:
    def suffice(rows: int) -> bool:
        # One to spare, so that rounding never makes a slightly larger test set too small.
        return paired.can_judge(hypotheses, min(rows, math.ceil(disagreement * rows) + 1), rows)

    return least_integer(suffice, 1, at_most) if suffice(at_most) else at_most
