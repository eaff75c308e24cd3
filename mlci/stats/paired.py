"""A test of the difference of two accuracies that reads only the rows where the models disagree.

If they disagree on a share d and the difference is x, the new model wins such a row with
probability (1 + x/d) / 2, ties being settled by a fair coin. Unlabelled rows bound d, and that
turns hypotheses about x into hypotheses about one rate.
"""

from mlci.stats.binomial import lower_bound, upper_bound
from mlci.stats.search import least_integer
from mlci.stats.sequential import Hypotheses, surely_suffice

# The share of each error that pays for the bounds on d.
BOUNDS_SHARE = 0.1


def win_rates(difference: Hypotheses, disagreeing: int, rows: int) -> Hypotheses | bool:
    """Hypotheses about the rate of wins, or the verdict if so few disagreements settle it."""
    h = difference
    # Each edge takes the bound on d that moves its rate towards the other's.
    for_low = (lower_bound if h.low > 0 else upper_bound)(disagreeing, rows, BOUNDS_SHARE * h.alpha)
    for_high = (upper_bound if h.high > 0 else lower_bound)(
        disagreeing, rows, BOUNDS_SHARE * h.beta
    )
    if h.low < -for_low:
        return True
    if h.high > for_high:
        return False
    return Hypotheses(
        _win_rate(h.low, for_low),
        _win_rate(h.high, for_high),
        (1 - BOUNDS_SHARE) * h.alpha,
        (1 - BOUNDS_SHARE) * h.beta,
    )


def can_judge(difference: Hypotheses, disagreeing: int, rows: int) -> bool:
    """Whether the test reaches its cap with this many disagreements, and with any fewer."""
    # Few disagreements bound d loosely and many dilute the difference, so the ends are hardest.
    fewest = least_integer(
        lambda count: not isinstance(win_rates(difference, count, rows), bool), 0, disagreeing
    )
    # The bounds tighten again as d nears 1, so there the hardest count comes just before the end.
    near_all = [rows - 4**power for power in range(8) if fewest < rows - 4**power < disagreeing]
    return all(_reaches_cap(difference, count, rows) for count in (disagreeing, fewest, *near_all))


def most_disagreements(difference: Hypotheses, rows: int) -> int:
    """The most disagreements that these rows can judge; −1 if not even none."""
    if can_judge(difference, rows, rows):
        return rows
    return least_integer(lambda count: not can_judge(difference, count, rows), 0, rows) - 1


def _reaches_cap(difference: Hypotheses, disagreeing: int, rows: int) -> bool:
    rates = win_rates(difference, disagreeing, rows)
    return isinstance(rates, bool) or surely_suffice(rates, disagreeing)


def _win_rate(difference: float, disagreement: float) -> float:
    if difference == 0:
        return 0.5
    return (1 + difference / max(disagreement, abs(difference))) / 2
