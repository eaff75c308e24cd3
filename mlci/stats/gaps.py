"""Bounds on a comparison of groups, from each group's own bounds.

The bound that says "at least this good" needs only the truly extreme groups to be covered, so it
pays nothing for the number of groups. The other one picks its groups by the data, and pays for all.
"""

from collections.abc import Callable, Sequence

from mlci.stats.intervals import Interval

Bounds = Callable[[float], Interval]


def gap_interval(groups: Sequence[Bounds], level: float) -> Interval:
    highest_low, lowest_high = _inner_edges(groups, level / (2 * len(groups)))
    widest = max(high - low for low, high in _outer_pairs(groups, level / 2))
    return max(0.0, highest_low - lowest_high), widest


def ratio_interval(groups: Sequence[Bounds], level: float) -> Interval:
    """For the smallest value over the largest, where none is negative."""
    highest_low, lowest_high = _inner_edges(groups, level / (2 * len(groups)))
    least = min(low / high if low > 0 else 0.0 for low, high in _outer_pairs(groups, level / 2))
    return least, lowest_high / highest_low if highest_low > lowest_high else 1.0


def lowest_interval(groups: Sequence[Bounds], level: float) -> Interval:
    return min(g(level)[0] for g in groups), _inner_edges(groups, level / len(groups))[1]


def highest_interval(groups: Sequence[Bounds], level: float) -> Interval:
    return _inner_edges(groups, level / len(groups))[0], max(g(level)[1] for g in groups)


def _inner_edges(groups: Sequence[Bounds], level: float) -> tuple[float, float]:
    lows, highs = zip(*(bounds(level) for bounds in groups), strict=True)
    return max(lows), min(highs)


def _outer_pairs(groups: Sequence[Bounds], level: float) -> list[Interval]:
    """One group's lower bound with another's upper bound, for the pairs furthest apart."""
    lows, highs = zip(*(bounds(level) for bounds in groups), strict=True)
    lowest = sorted(range(len(groups)), key=lambda i: lows[i])[:2]
    highest = sorted(range(len(groups)), key=lambda i: highs[i])[-2:]
    return [(lows[i], highs[j]) for i in lowest for j in highest if i != j]
