"""Suggests checks, as source text, that a fresh sample passes and a broken one does not."""

import json
import math
import re
from datetime import date, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

from mlci.data.values import NUMBER, TEXT, kind_of_type, python_values
from mlci.stats.intervals import rate_interval

FRESH_ROWS = 1_000
"""The bounds allow for the luck of a fresh sample this small, or of the table's size if smaller."""
_SIGMAS = 4.5
_LEVEL = 1e-4
_LEAST_FACTOR = 1.15
"""A mean may always move this much. Miles for kilometres, a small change of unit, is 1.6."""
_MOST_TEXTS, _MOST_CODES = 50, 12
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index))$|[a-z]I[dD]$")


def literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def rounded(value: float, *, up: bool, digits: int = 2) -> float:
    context = Context(prec=digits, rounding=ROUND_CEILING if up else ROUND_FLOOR)
    return float(context.create_decimal(repr(float(value))))


def fresh_share(hits: int, rows: int) -> tuple[float, float]:
    """Where a share seen here may fall in a fresh sample."""
    both = rows * min(rows, FRESH_ROWS) / (rows + min(rows, FRESH_ROWS))  # both samples' luck
    return rate_interval(hits / rows * both, both, _LEVEL)


def least_presence(column: pl.Series) -> float:
    share = fresh_share(column.count(), len(column))[0]
    return math.floor(share * 100) / 100 if share >= 0.1 else rounded(share, up=False, digits=1)


def is_identifier(values: pl.Series) -> bool:
    if _ID_NAME.search(values.name):
        return True
    if len(values) < 100 or not values.dtype.is_integer() or values.n_unique() < len(values):
        return False
    return bool(np.ptp(values.to_numpy()) < len(values) ** 1.5)  # too dense to be distinct by luck


def is_categorical(values: pl.Series) -> bool:
    if kind_of_type(values.dtype) == TEXT:
        return values.n_unique() <= min(_MOST_TEXTS, max(2, len(values) // 3))
    return is_whole(values) and values.n_unique() <= min(_MOST_CODES, max(2, len(values) // 10))


def is_whole(values: pl.Series) -> bool:
    return kind_of_type(values.dtype) == NUMBER and bool((values.cast(pl.Float64) % 1 == 0).all())


def column_checks(column: pl.Series, *, is_id: bool) -> list[str]:
    """What follows `column(name)` in each check."""
    values = column.drop_nulls()
    if values.is_empty():
        return []
    if is_id or is_identifier(values):
        return [".unique()"] if values.n_unique() == len(values) else []
    if is_categorical(values):
        return [_categories(values)]
    fresh = max(2, round(min(len(column), FRESH_ROWS) * len(values) / len(column)))
    kind = kind_of_type(values.dtype)
    if kind == NUMBER:
        numbers = values.cast(pl.Float64).to_numpy()
        return _numbers(numbers, fresh) if np.isfinite(numbers).all() else []
    if kind == TEXT:
        top, count = counted(values.cast(pl.String)).row(-1)
        least = rounded(fresh_share(count, len(values))[0] / 2, up=False, digits=1)
        return [f".share({literal(top)}) >= {least}"] if least >= 0.005 else [".has_type(str)"]
    first, last = values.min(), values.max()
    if isinstance(first, date) and isinstance(last, date):
        # Fresh rows are later ones, so only the past is bounded.
        margin = max(last - first, timedelta(days=366))
        earliest = first.replace(
            year=max(1, first.year - math.ceil(margin.days / 365)), month=1, day=1
        )
        zone = "T00:00+00:00" if getattr(first, "tzinfo", None) else ""
        return [f'.between("{earliest.year:04}-01-01{zone}", None)']
    return []


def counted(values: pl.Series) -> pl.DataFrame:
    """Each `value` and its `count`, rarest first."""
    return values.alias("value").value_counts().sort("count", "value")


def _categories(values: pl.Series) -> str:
    counts = counted(values)
    allowed = f".one_of({literal(sorted(python_values(counts['value'])))})"
    if values.dtype == pl.Boolean or set(counts["value"]) == {0, 1}:
        return allowed
    # Values seen once tell how many have not been seen at all (Good and Turing).
    once, fresh = int((counts["count"] == 1).sum()), min(len(values), FRESH_ROWS)
    unseen = (once + 3 * math.sqrt(once) + 4) / len(values)
    most = math.ceil(float(special.pdtrik(0.999, unseen * fresh))) / fresh
    return f"{allowed}.violation_rate() <= {rounded(min(most, 0.5), up=True, digits=1)}"


def _numbers(numbers: NDArray[np.float64], fresh: int) -> list[str]:
    low, high = _range(numbers)
    checks = [f".between({literal(low)}, {literal(high)})"] if (low, high) != (None, None) else []
    # A change of unit scales the mean, or the deviation where the mean is too near 0 to tell.
    samples = np.random.default_rng(0).choice(numbers, (400, fresh))
    is_steady = numbers.min() >= 0 or abs(numbers.mean()) > 2 * numbers.std()
    name, centre = ("mean", numbers.mean()) if is_steady else ("std", numbers.std())
    drawn = samples.mean(axis=1) if is_steady else samples.std(axis=1)
    if np.count_nonzero(numbers) * fresh < 15 * len(numbers) or (drawn * centre <= 0).any():
        return checks  # too sparse: a sample may hold nothing but zeros
    luck = np.log(drawn / centre).std() * math.sqrt(1 + fresh / len(numbers))
    factor = max(_LEAST_FACTOR, math.exp(_SIGMAS * luck * (1 + 30 / fresh)))
    ends = sorted([centre / factor, centre * factor])
    least, most = literal(rounded(ends[0], up=False)), literal(rounded(ends[1], up=True))
    return [*checks, f".{name}().between({least}, {most})"]


def _range(numbers: NDArray[np.float64]) -> tuple[float | None, float | None]:
    """Wide ends, and none on a side whose tail is long: a fresh sample would pass any guess."""
    tail = max(0.01, 20 / len(numbers))
    if tail > 0.2:
        return (0 if numbers.min() >= 0 else None), None
    least, lower, upper, most = np.quantile(numbers, [0, tail, 1 - tail, 1])
    body = upper - lower
    high = rounded(most + body, up=True) if most - upper < body / 4 else None
    if least >= 0 and (least < body * 2 or lower - least >= body / 4):
        return 0, high
    return (rounded(least - body, up=False) if lower - least < body / 4 else None), high
