"""How many rows and labels a condition needs, before any model is run."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from mlci.errors import DeclarationError
from mlci.gate.clause_test import ClauseTest
from mlci.gate.condition import Condition, Mode, passable
from mlci.gate.evidence import ACCURACY, Scoring
from mlci.gate.levels import MAX_COUNT, Adaptivity, Level
from mlci.gate.methods import Method, clause_tests, suits_bennett
from mlci.options import fraction, whole_number


class _NotForBennett(DeclarationError):
    pass


@dataclass(frozen=True)
class Plan:
    """What one commit can need, after the worst history of verdicts.

    `labels`: the most that it can need from a test set of `rows` rows.
    `rows`: `fewest_rows`, or the pool if that is larger and the labels depend on it.
    `disagreement`: the most that was planned for; None if the condition has no old model.
    `equal_model_passes`: about how often the clauses on `n - o` pass a model that is exactly as
    good as the old one; None if there are none.
    """

    condition: str
    method: Method
    labels: int
    rows: int
    fewest_rows: int
    disagreement: float | None
    window: str
    equal_model_passes: float | None

    def __str__(self) -> str:
        size = f"{self.condition} needs {self.rows:,} rows and at most {self.labels:,} labels"
        if self.disagreement is not None and self.disagreement < 1:
            size += f", if at most {percent(self.disagreement)} of predictions differ"
        lines = [f"{size}.", f"{self.window}."]
        if self.equal_model_passes is not None:
            lines.append(f"An equally good model passes {_how_often(self.equal_model_passes)}.")
        return "\n".join(lines)


def plan(
    condition: str | Condition,
    *,
    reliability: float,
    mode: Mode = "fp-free",
    adaptivity: Adaptivity = "none",
    steps: int = 1,
    method: Method = "exact",
    disagreement: float | None = None,
    pool: int | None = None,
    scoring: Scoring = ACCURACY,
) -> Plan:
    """The rows and labels that a gate with these options needs.

    `disagreement` is the largest share of predictions expected to differ between two models: by
    default what a `d < ...` clause allows, else all. `pool` is the number of rows at hand,
    labelled or not; many of them pin down the disagreement, which saves labels.

    >>> plan("n > 0.8 +/- 0.01", reliability=0.99).labels
    9115
    """
    parsed = passable(condition, mode, accuracy=scoring.is_accuracy)
    level = Level(reliability, adaptivity, steps).worst()
    tests = clause_tests(parsed, mode, method, level, scoring)
    share = planned_disagreement(parsed, mode, disagreement, scoring)
    if pool is not None:
        pool = whole_number("pool", pool, 1, MAX_COUNT)
    is_bounded = disagreement is not None or parsed.disagreement_limit(mode) is not None
    can_bennett = is_bounded and any(suits_bennett(clause, scoring) for clause in parsed.clauses)
    if method == "bennett" and not can_bennett:
        raise _NotForBennett(
            "Bennett's size needs a clause on n - o for accuracy, and a bound on d: give "
            "disagreement=, or add a clause such as 'd < 0.1 +/- 0.01'."
        )
    rows = fewest = max(rows_needed(test, share) for test in tests)
    if pool is not None and pool > fewest:
        uses_pool = any(t.stops_early and t.largest_disagreement(pool) is not None for t in tests)
        rows = pool if uses_pool else fewest
    chances = [test.chance_at_zero(share, rows) for test in tests if test.clause.is_difference]
    return Plan(
        condition=str(parsed),
        method=method,
        labels=_labels_needed(tests, share, rows),
        rows=rows,
        fewest_rows=fewest,
        disagreement=share if parsed.compares else None,
        window=parsed.describe_window(mode),
        equal_model_passes=min((chance for chance in chances if chance is not None), default=None),
    )


def compare_methods(condition: str, **options: Any) -> dict[str, dict[str, int] | None]:
    """Each method's `rows` and `labels` with `plan`'s options, or None where it does not apply."""
    sizes: dict[str, dict[str, int] | None] = dict.fromkeys(get_args(Method))
    for method in get_args(Method):
        with suppress(_NotForBennett):
            planned = plan(condition, method=method, **options)
            sizes[method] = {"rows": planned.rows, "labels": planned.labels}
    return sizes


def planned_disagreement(
    condition: Condition, mode: Mode, disagreement: float | None, scoring: Scoring
) -> float:
    if disagreement is not None:
        return fraction("disagreement", disagreement, zero=False)
    # d says nothing about how far another metric's scores lie apart.
    return (condition.disagreement_limit(mode) if scoring.is_accuracy else None) or 1.0


def rows_needed(test: ClauseTest, disagreement: float) -> int:
    """Never fewer than a gate accepts, however little the models are expected to disagree."""
    least = test.least_disagreement
    return max(test.rows_needed(least), test.rows_needed(max(least, disagreement)))


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _labels_needed(tests: list[ClauseTest], disagreement: float, rows: int) -> int:
    # Clauses share their labels, but some read the first rows and some the first disagreements.
    most = {False: 0, True: 0}
    for test in tests:
        kind = test.plans_for_disagreements_only
        most[kind] = max(most[kind], test.labels_needed(disagreement, rows))
    return min(rows, sum(most.values()))


def _how_often(chance: float) -> str:
    if chance < 0.01:
        return "less than 1% of the time"
    return "more than 99% of the time" if chance > 0.99 else f"about {chance:.0%} of the time"
