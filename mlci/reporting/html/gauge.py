"""A result's value and interval against its bound, as positions along a short track."""

import math
import re
from dataclasses import dataclass
from typing import Any

from mlci.results import Result

_NUMBER = r"(-?(?:[\d,.]+(?:e[+-]?\d+)?|inf))"


@dataclass(frozen=True)
class Gauge:
    """In percent of the track."""

    value: float
    interval: tuple[float, float]
    allowed: tuple[float, float]


def number(value: Any) -> float:
    """NaN for what cannot be drawn."""
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else math.nan


def limits_of(bound: str) -> tuple[float, float] | None:
    """The ends of a numeric bound, from the text that a result and the ledger keep."""
    if not (match := re.fullmatch(rf"([<>]=?|between) {_NUMBER}(?: and {_NUMBER})?", bound)):
        return None
    first, second = (float((text or "inf").replace(",", "")) for text in match.groups()[1:])
    return (-math.inf, first) if "<" in match[1] else (first, second)


def gauge(result: Result) -> Gauge | None:
    value, limits = number(result.value), limits_of(result.bound)
    is_count = result.violations is not None and result.interval is None
    if math.isnan(value) or limits is None or is_count:
        return None
    interval = result.interval or (value, value)
    marks = [mark for mark in (value, *interval, *limits) if math.isfinite(mark)]
    middle, span = min(marks) / 2 + max(marks) / 2, max(marks) - min(marks)

    def place(mark: float) -> float:
        return round(min(100, max(0, 50 + 70 * (mark - middle) / (span or 1))), 1)

    low, high = interval
    return Gauge(place(value), (place(low), place(high)), (place(limits[0]), place(limits[1])))
