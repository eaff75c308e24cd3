"""What a given number of rows can prove.

Everything here follows from the row count, the condition and the level. None of it reveals
anything about a test set's predictions or labels, so asking costs no step.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from fractions import Fraction

from mlci.gate.clause_test import ClauseTest
from mlci.gate.condition import MIN_TOLERANCE, Clause, Condition, Mode, passable
from mlci.gate.evidence import ACCURACY, Scoring
from mlci.gate.levels import MAX_COUNT, Adaptivity, Level
from mlci.gate.methods import Method, clause_tests
from mlci.gate.planning import percent, planned_disagreement, rows_needed
from mlci.options import whole_number
from mlci.stats.search import least_integer

# Every number of two significant digits, from the least tolerance up.
_TOLERANCES = [
    MIN_TOLERANCE * 10**power * Fraction(digits, 10)
    for power in range(8)
    for digits in range(10, 100)
]


@dataclass(frozen=True)
class Capacity:
    """What `rows` rows can do, after the worst history of verdicts.

    `tolerance`: the smallest that they can prove for every clause, for models that disagree on at
    most `disagreement`; None if there is none. `condition` gives each clause its own smallest.
    `largest_disagreement`: the most that they can judge at the tolerances as written; 0 if they
    are too few for any, None if it makes no difference.
    """

    rows: int
    tolerance: float | None
    condition: str | None
    disagreement: float | None
    largest_disagreement: float | None

    def __str__(self) -> str:
        text = f"{self.rows:,} rows can prove {self.condition or 'this at no tolerance'}"
        if self.disagreement is not None and self.disagreement < 1:
            text += f", if at most {percent(self.disagreement)} of predictions differ"
        if self.largest_disagreement:
            text += (
                ". At the tolerance as written, they can judge models that differ on up to "
                f"{percent(self.largest_disagreement)} of rows"
            )
        return f"{text}."


@dataclass(frozen=True)
class Shortfall:
    """Why a test set is too small.

    `rows_needed` is the least that a gate accepts, and `rows_for_any_model` is enough however much
    two models disagree. `tolerance` would do with the rows there are, if any would, and
    `condition` is the condition with each clause widened as far as it needs.
    """

    rows: int
    rows_needed: int
    rows_for_any_model: int
    tolerance: float | None
    condition: str | None

    def __str__(self) -> str:
        text = f"The test set is too small: it has {self.rows:,} rows and needs "
        if self.rows_for_any_model > self.rows_needed:
            text += (
                f"at least {self.rows_needed:,}, and up to {self.rows_for_any_model:,} the more "
                "two models disagree."
            )
        else:
            text += f"{self.rows_needed:,}."
        if self.condition is None:
            return f"{text} No tolerance would do with so few."
        return f"{text} Add rows, or widen the tolerance to {self.tolerance:g}: {self.condition}"


def capacity(
    condition: str | Condition,
    *,
    rows: int,
    reliability: float,
    mode: Mode = "fp-free",
    adaptivity: Adaptivity = "none",
    steps: int = 1,
    method: Method = "exact",
    disagreement: float | None = None,
    scoring: Scoring = ACCURACY,
) -> Capacity:
    """The opposite of `plan`: what these rows can prove."""
    rows = whole_number("rows", rows, 1, MAX_COUNT)
    parsed = passable(condition, mode, accuracy=scoring.is_accuracy)
    level = Level(reliability, adaptivity, steps).worst()
    share = planned_disagreement(parsed, mode, disagreement, scoring)
    search = _ToleranceSearch(rows, mode, method, level, scoring, share, may_narrow=True)
    tolerance, provable = search.run(parsed)
    largest = largest_disagreement(
        parsed, rows=rows, mode=mode, method=method, level=level, scoring=scoring
    )
    return Capacity(rows, tolerance, provable, share if parsed.compares else None, largest)


def too_small(
    condition: Condition,
    *,
    rows: int,
    mode: Mode,
    method: Method,
    level: Level,
    scoring: Scoring = ACCURACY,
) -> Shortfall | None:
    """What the test set lacks to judge a commit at this level; None if it is large enough."""
    passable(condition, mode, accuracy=scoring.is_accuracy)
    tests = clause_tests(condition, mode, method, level, scoring)
    needed = _rows_needed(tests, 0.0)
    if rows >= needed:
        return None
    search = _ToleranceSearch(rows, mode, method, level, scoring, 0.0, may_narrow=False)
    tolerance, widened = search.run(condition)
    enough = _rows_needed(tests, planned_disagreement(condition, mode, None, scoring))
    return Shortfall(rows, needed, enough, tolerance, widened)


def largest_disagreement(
    condition: Condition,
    *,
    rows: int,
    mode: Mode,
    method: Method,
    level: Level,
    scoring: Scoring = ACCURACY,
) -> float | None:
    """The share of these rows on which two models may differ and still be sure of a verdict.

    It is 0 if the test set is too small, and None if no clause's size depends on it. A model that
    differs more can still pass, but may fail only because the rows ran out.
    """
    passable(condition, mode, accuracy=scoring.is_accuracy)
    tests = clause_tests(condition, mode, method, level, scoring)
    limits = [test.largest_disagreement(max(rows, 1)) for test in tests]
    least = min((limit for limit in limits if limit is not None), default=None)
    return 0.0 if least is not None and rows < _rows_needed(tests, 0.0) else least


def _rows_needed(tests: list[ClauseTest], disagreement: float) -> int:
    return max(1, *(rows_needed(test, disagreement) for test in tests))


@dataclass(frozen=True)
class _ToleranceSearch:
    """Gives each clause the least tolerance that the rows can prove."""

    rows: int
    mode: Mode
    method: Method
    level: Level
    scoring: Scoring
    disagreement: float
    may_narrow: bool

    def run(self, condition: Condition) -> tuple[float, str] | tuple[None, None]:
        """The widest tolerance that was changed, and the condition with them all."""
        clauses, changed = condition.clauses, []
        # Clauses on d sort last. They go first, since Bennett's sizes depend on their windows.
        for position in reversed(range(len(clauses))):
            if not self.may_narrow and self._suffices(clauses, position):
                continue
            refitted = self._refit(clauses, position)
            if refitted is None:
                return None, None
            clauses = refitted
            changed.append(clauses[position].tolerance)
        result = Condition.of(clauses)
        if result.obstacle(self.mode, accuracy=self.scoring.is_accuracy):
            return None, None  # Only wide tolerances let these clauses overlap.
        return float(max(changed)), str(result)

    def _refit(self, clauses: tuple[Clause, ...], position: int) -> tuple[Clause, ...] | None:
        clause = clauses[position]
        least = MIN_TOLERANCE * max(map(abs, clause.weights))
        options = [tolerance for tolerance in _TOLERANCES if tolerance >= least]

        def option(index: int) -> tuple[Clause, ...]:
            refitted = replace(clause, tolerance=options[index])
            return (*clauses[:position], refitted, *clauses[position + 1 :])

        def is_too_wide(index: int) -> bool:
            wide = Condition(option(index))
            if wide.clauses[position].always_holds(self.mode) != clause.always_holds(self.mode):
                return True
            return wide.obstacle(self.mode, accuracy=self.scoring.is_accuracy) is not None

        written = bisect_right(options, clause.tolerance)
        end = least_integer(is_too_wide, written, len(options))
        found = least_integer(lambda index: self._suffices(option(index), position), 0, end)
        return option(found) if found < end else None

    def _suffices(self, clauses: tuple[Clause, ...], position: int) -> bool:
        tests = clause_tests(Condition(clauses), self.mode, self.method, self.level, self.scoring)
        return self.rows >= _rows_needed([tests[position]], self.disagreement)
