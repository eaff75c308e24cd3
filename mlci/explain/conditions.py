"""Conditions on a column, as people write them and as polars reads them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, time
from typing import Any

import polars as pl

Conditions = Mapping[str, Any]
"""For each column: a value, None for a missing one, or a Range."""

_LONGEST_TEXT = 60


@dataclass(frozen=True)
class Range:
    """From `low` up to but without `high`. An open end is None."""

    low: Any
    high: Any

    def __contains__(self, value: Any) -> bool:
        if value is None or value != value:
            return False
        return (self.low is None or value >= self.low) and (self.high is None or value < self.high)

    def joined(self, other: "Range") -> "Range | None":
        """Both as one, if they touch and leave an end closed."""
        for first, second in ((self, other), (other, self)):
            touch = first.high is not None and first.high == second.low
            if touch and (first.low, second.high) != (None, None):
                return Range(first.low, second.high)
        return None

    def covers(self, other: "Range") -> bool:
        from_below = self.low is None or (other.low is not None and other.low >= self.low)
        return from_below and (
            self.high is None or (other.high is not None and other.high <= self.high)
        )

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"< {written(self.high)}" if self.low is None else f">= {written(self.low)}"
        return f"in [{written(self.low)}, {written(self.high)})"


def describe(conditions: Conditions) -> str:
    """`age in [30, 40) and country = "DE"`."""

    def condition(value: Any) -> str:
        if value is None:
            return "is missing"
        return str(value) if isinstance(value, Range) else f"= {written(value)}"

    return " and ".join(f"{name} {condition(value)}" for name, value in conditions.items())


def expression(conditions: Conditions, schema: Mapping[str, pl.DataType]) -> pl.Expr:
    """True on the rows that meet every condition."""

    def condition(name: str, value: Any) -> pl.Expr:
        # polars puts NaN above every number.
        column = pl.col(name).fill_nan(None) if schema[name].is_float() else pl.col(name)
        if not isinstance(value, Range):
            return column.is_null() if value is None else column == pl.lit(value)
        above = pl.lit(True) if value.low is None else column >= value.low
        return above if value.high is None else above & (column < value.high)

    return pl.all_horizontal(condition(*pair) for pair in conditions.items()).fill_null(False)


def written(value: Any) -> str:
    if isinstance(value, str):
        short = value if len(value) <= _LONGEST_TEXT else value[: _LONGEST_TEXT - 1] + "…"
        return json.dumps(short, ensure_ascii=False)
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    return value.isoformat() if isinstance(value, date | time) else str(value)
