"""The verdict on one commit, or the rows to label next."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mlci.errors import DataError, DeclarationError
from mlci.gate.arrays import shuffled_evidence
from mlci.gate.capacity import too_small
from mlci.gate.condition import Condition, Mode, passable
from mlci.gate.evidence import ACCURACY, Evidence, Flags, Positions, Reading, Scoring
from mlci.gate.levels import Adaptivity, Level
from mlci.gate.methods import Method, clause_tests
from mlci.options import whole_number

# Each round adds a quarter to the labels so far: few rounds, and at most that many labels wasted.
_SMALLEST_ROUND = 20
_ROUND_GROWTH = 0.25


@dataclass(frozen=True, eq=False)
class Decision:
    """`labels_used` and `rows_to_label` tell more than the verdict: keep them from developers."""

    status: Literal["passed", "failed", "pending"]
    labels_used: int
    rows_to_label: Positions = field(default_factory=lambda: np.arange(0), repr=False)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed  # Otherwise `assert decide(...)` would hold for a fail.

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Decision)
            and (self.status, self.labels_used) == (other.status, other.labels_used)
            and np.array_equal(self.rows_to_label, other.rows_to_label)
        )


def decide(
    condition: str | Condition,
    *,
    new: ArrayLike,
    old: ArrayLike | None = None,
    labels: ArrayLike,
    reliability: float,
    mode: Mode = "fp-free",
    seed: int = 0,
    method: Method = "exact",
    adaptivity: Adaptivity = "none",
    steps: int = 1,
    passes: int = 0,
    fails: int = 0,
) -> Decision:
    """One look at two models' predictions, outside any budget.

    `seed` fixes the order in which rows are read. Labels may be missing (None or NaN); if the
    verdict needs them, it is "pending" and `rows_to_label` holds positions in the arrays given.
    `passes` and `fails` count the earlier verdicts on these rows, for callers who keep the budget.

    >>> decide("n > 0.8 +/- 0.05", new=[1] * 500, labels=[1] * 500, reliability=0.99)
    Decision(status='passed', labels_used=51)
    """
    parsed = passable(condition, mode)
    level = Level(reliability, adaptivity, steps, passes, fails)
    whole_number("seed", seed, 0)
    if parsed.compares and old is None:
        raise DeclarationError(f"'{parsed}' uses o or d, so it needs the predictions in old=.")
    evidence, order = shuffled_evidence(new, old, labels, seed)
    decision = judge(parsed, evidence, mode=mode, method=method, level=level)
    return replace(decision, rows_to_label=order[decision.rows_to_label])


def judge(
    condition: Condition,
    evidence: Evidence,
    *,
    mode: Mode,
    method: Method,
    level: Level,
    scoring: Scoring = ACCURACY,
) -> Decision:
    """The verdict that full labels would give, as soon as the labels so far settle it.

    Raises DataError if the test set is `too_small`. If its rows run out before a verdict, the
    commit fails in either mode: were that a pass, a noisier model would be an easier one to ship.
    """
    if condition.compares and (evidence.old is None or evidence.differs is None):
        raise DeclarationError(f"'{condition}' uses o or d, so it needs an old model.")
    evidence.check(scoring)
    if shortfall := too_small(
        condition, rows=len(evidence), mode=mode, method=method, level=level, scoring=scoring
    ):
        raise DataError(str(shortfall))
    tests = clause_tests(condition, mode, method, level, scoring)
    readings = [test.run(evidence) for test in tests]
    labelled = ~np.isnan(evidence.new)
    if evidence.old is not None and any(clause.o for clause in condition.clauses):
        labelled &= ~np.isnan(evidence.old)
    wanted = _union(readings, len(evidence))

    failures = [reading.rows for reading in readings if reading.passed is False]
    if failures:
        # The other clauses were read only as far as the first failure.
        end = min(int(rows[-1]) + 1 if len(rows) else 0 for rows in failures)
        return Decision("failed", int((wanted & labelled)[:end].sum()))
    if all(reading.passed for reading in readings):
        return Decision("passed", int(wanted.sum()))

    unlabelled = np.flatnonzero(wanted & ~labelled)
    used = int(wanted[: unlabelled[0]].sum())
    if all(test.stops_early for test in tests):
        unlabelled = unlabelled[: max(_SMALLEST_ROUND, int(_ROUND_GROWTH * used))]
    return Decision("pending", used, unlabelled)


def _union(readings: list[Reading], rows: int) -> Flags:
    union = np.zeros(rows, dtype=np.bool_)
    for reading in readings:
        union[reading.rows] = True
    return union
