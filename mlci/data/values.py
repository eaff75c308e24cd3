"""Kinds of values, so that a comparison across kinds is an error and never merely false."""

import numbers
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from mlci.errors import DataError, DeclarationError
from mlci.text import show

NUMBER, TEXT, DURATION, CLOCK, NOTHING = "numbers", "text", "durations", "times of day", "no values"
LOCAL_TIME, ZONED_TIME = "dates or times with no time zone", "times with a time zone"


def kind_of_type(dtype: pl.DataType) -> str:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return NUMBER
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return TEXT
    if isinstance(dtype, pl.Datetime):
        return ZONED_TIME if dtype.time_zone else LOCAL_TIME
    others = {pl.Date: LOCAL_TIME, pl.Duration: DURATION, pl.Time: CLOCK, pl.Null: NOTHING}
    return others.get(type(dtype), str(dtype))


def kind_of(value: object) -> str:
    if isinstance(value, str):
        return TEXT
    if isinstance(value, (float, int, Decimal, numbers.Real)):
        return NUMBER
    if isinstance(value, date):
        return ZONED_TIME if isinstance(value, datetime) and value.tzinfo else LOCAL_TIME
    if isinstance(value, timedelta):
        return DURATION
    return CLOCK if isinstance(value, time) else type(value).__name__


def plain(value: Any) -> Any:
    """Python's own value for one of NumPy's."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return value.item() if isinstance(value, np.generic) else value


def column_name(caller: str, name: object) -> str:
    """pandas may number its columns."""
    if not isinstance(name, str | numbers.Integral):
        raise DeclarationError(f"{caller} takes one column's name, not a {type(name).__name__}")
    return str(name)


def python_values(series: pl.Series) -> list[Any]:
    """A column's values, with a float32 as the number that was meant: 0.1, not 0.10000000149."""
    if series.dtype == pl.Float32:
        series = series.cast(pl.String).cast(pl.Float64)
    return series.to_list()


def as_class(value: Any) -> Any:
    """One spelling for `True`, `1` and `1.0`."""
    whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return int(value) if whole else value


def comparable(given: Any, kind: str, subject: str) -> Any:
    """A value from a check, ready to compare with `subject`, which holds values of `kind`."""
    if isinstance(given, str) and kind in (LOCAL_TIME, ZONED_TIME):
        try:
            given = (date if len(given) <= len("yyyy-mm-dd") else datetime).fromisoformat(given)
        except ValueError:
            raise DataError(f"{show(given)} is not a date or time in ISO 8601") from None
    if kind not in (kind_of(given), NOTHING):
        raise DataError(
            f"{subject} holds {kind}, which cannot be compared with "
            f"{kind_of(given)} such as {show(given)}"
        )
    return given
