"""Where a monotone statement turns from false to true."""

from collections.abc import Callable


def least_integer(holds: Callable[[int], bool], low: int, high: int | None = None) -> int:
    """The least integer from `low` for which `holds`; `high`, if given, is taken to hold."""
    if high is None:
        high = low
        while not holds(high):
            low, high = high + 1, 2 * high + 1
    while low < high:
        middle = (low + high) // 2
        if holds(middle):
            high = middle
        else:
            low = middle + 1
    return high
