"""The values that a check accepts."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

from mlci.data.values import (
    CLOCK,
    DURATION,
    LOCAL_TIME,
    NUMBER,
    TEXT,
    ZONED_TIME,
    comparable,
    kind_of,
    plain,
)
from mlci.errors import DeclarationError
from mlci.text import listing, show

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Bound:
    direction: str
    """A comparison's sign, "between" or "one_of"."""
    limits: tuple[Any, ...]

    @classmethod
    def of(cls, direction: str, *limits: Any) -> "Bound":
        limits = tuple(plain(limit) for limit in limits)
        for limit in limits:
            usable = kind_of(limit) in (NUMBER, TEXT, LOCAL_TIME, ZONED_TIME, DURATION, CLOCK)
            if not usable or limit != limit:
                raise DeclarationError(f"a bound is a number, a date or text, not {limit!r}")
        return cls(direction, limits)

    @classmethod
    def between(cls, low: Any, high: Any) -> "Bound":
        if low is None and high is None:
            raise DeclarationError("between() needs at least one end")
        if low is None or high is None:
            return cls.of("<=", high) if low is None else cls.of(">=", low)
        bound = cls.of("between", low, high)
        # Text may stand for times in different zones, whose order is not the text's.
        if kind_of(low) == kind_of(high) != TEXT and not bound.admits(low):
            raise DeclarationError(f"between({low!r}, {high!r}) has its ends the wrong way round")
        return bound

    @classmethod
    def one_of(cls, values: Iterable[Any]) -> "Bound":
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise DeclarationError(f"one_of() takes a list of values, as in one_of([{values!r}])")
        # Missing values are never judged, so `one_of(frame["x"].unique())` may bring them along.
        present = [value for value in values if value is not None and _equals_itself(value)]
        if not present:
            raise DeclarationError("one_of() needs at least one value")
        return cls.of("one_of", *(sorted(present, key=str) if isinstance(values, set) else present))

    @cached_property
    def kinds(self) -> set[str]:
        return set(map(kind_of, self.limits))

    @cached_property
    def sides(self) -> list[tuple[str, Any]]:
        """The comparisons that must all hold."""
        signs = (">=", "<=") if self.direction == "between" else (self.direction,)
        return list(zip(signs, self.limits, strict=True))

    @cached_property
    def members(self) -> frozenset[Any]:
        return frozenset(self.limits)

    def admits(self, value: Any) -> bool:
        if self.direction == "one_of":
            return any(operator.eq(*_alike(value, limit)) for limit in self.limits)
        return all(COMPARISONS[sign](*_alike(value, limit)) for sign, limit in self.sides)

    def margin(self, value: Any) -> Any:
        """How far inside the bound a value lies; negative outside."""
        pairs = [(sign, *_alike(value, limit)) for sign, limit in self.sides]
        return min(ours - limit if ">" in sign else limit - ours for sign, ours, limit in pairs)

    def shown(self, digits: int) -> list[str]:
        """Its numbers, as a value would be shown."""
        return [show(float(limit), digits) for limit in self.limits if kind_of(limit) == NUMBER]

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        if self.direction == "one_of":
            return f"one of {listing(self.limits)}"
        return f"{self.direction} {' and '.join(show(limit, 15) for limit in self.limits)}"


def _alike(value: Any, limit: Any) -> tuple[Any, Any]:
    if type(value) in (float, int) and type(limit) in (float, int):
        return value, limit
    limit = comparable(limit, kind_of(value), "the measure")
    if isinstance(value, datetime) and type(limit) is date:
        return value.date(), limit  # a date stands for its whole day
    if type(value) is date and isinstance(limit, datetime):
        return datetime.combine(value, time()), limit
    return value, limit


def _equals_itself(value: Any) -> bool:
    """False for NaN and NaT, and for pandas' NA, which answers with NA."""
    return plain(value == value) is True
