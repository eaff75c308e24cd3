"""Checks an option that a user gave, so that a wrong one is named where it is declared."""

import math
import numbers
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from mlci.errors import DeclarationError
from mlci.text import listing


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_whole and least <= int(value) <= most):
        end = "up" if most == math.inf else f"to {most:,}"
        raise DeclarationError(f"{name} is a whole number from {least} {end}, not {value!r}")
    return int(value)


def number(name: str, value: Any, *, zero: bool = True) -> float:
    """A finite one, from 0 or else above it."""
    given = _as_float(value)
    if not (0 < given < math.inf or (zero and given == 0)):
        raise DeclarationError(f"{name} is a number {'from' if zero else 'above'} 0, not {value!r}")
    return given


def fraction(name: str, value: Any, *, zero: bool = True, one: bool = True) -> float:
    """Between 0 and 1, and each of those itself unless it is turned off."""
    given = _as_float(value)
    if not (0 < given < 1 or (zero and given == 0) or (one and given == 1)):
        raise DeclarationError(f"{name} lies between 0 and 1, not at {value!r}")
    return given


def choice(name: str, value: Any, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise DeclarationError(f"{name} is one of {listing(known)}, not {value!r}")


def _as_float(value: Any) -> float:
    """NaN, which lies in no range, for what is no number."""
    is_number = isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)
    return float(value) if is_number else math.nan
