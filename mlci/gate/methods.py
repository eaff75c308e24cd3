"""Which test each clause gets, and at what level. No prediction or label has a say in it."""

from typing import Literal, get_args

from mlci.errors import DeclarationError
from mlci.gate.clause_test import ClauseTest
from mlci.gate.condition import Clause, Condition, Mode
from mlci.gate.evidence import Scoring
from mlci.gate.exact import AlwaysHolds, Betting, Difference, OneRate
from mlci.gate.levels import Level
from mlci.gate.paper import Bennett, Hoeffding
from mlci.options import choice

Method = Literal["hoeffding", "bennett", "exact"]


def clause_tests(
    condition: Condition, mode: Mode, method: Method, level: Level, scoring: Scoring
) -> list[ClauseTest]:
    """One test a clause, in the condition's order."""
    choice("method", method, get_args(Method))
    count, limit = len(condition.clauses), condition.disagreement_limit(mode)

    def test(clause: Clause) -> ClauseTest:
        if clause.d and not clause.is_disagreement and not scoring.every_row_counts:
            raise DeclarationError(
                f"In '{clause}', d is over all rows and the metric over only some. "
                "Give d a clause of its own."
            )
        if clause.always_holds(mode):
            return AlwaysHolds(clause, mode, scoring, 0.0, 0.0)
        if method == "exact":
            # A bad model must slip past its bad clause; a good one can trip on any.
            kind = _exact_test(clause, scoring)
            return kind(clause, mode, scoring, level.error, level.error / count)
        if method == "hoeffding" or not condition.compares:
            error = level.paper_error / count
            return Hoeffding(clause, mode, scoring, error, error)
        # The paper's four shares cover up to three clauses and the bound on d.
        error = level.paper_error / max(4, count + 1)
        # Only the clause that sets the limit has both edges of its window within it.
        sets_limit = Condition((clause,)).disagreement_limit(mode) == limit is not None
        if sets_limit or suits_bennett(clause, scoring):
            return Bennett(clause, mode, scoring, error, error, limit)
        return Hoeffding(clause, mode, scoring, error, error)

    return [test(clause) for clause in condition.clauses]


def suits_bennett(clause: Clause, scoring: Scoring) -> bool:
    """Whether few disagreements bound the clause's variance. If not, it gets Hoeffding's test."""
    return clause.is_difference and scoring.is_accuracy


def _exact_test(clause: Clause, scoring: Scoring) -> type[ClauseTest]:
    one_variable = sum(weight != 0 for weight in clause.weights) == 1
    if clause.is_disagreement or (one_variable and scoring.binary):
        return OneRate
    return Difference if clause.is_difference and scoring.is_accuracy else Betting
