"""A table's features, by name and as numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mlci.data.table import Table
from mlci.data.values import TEXT, kind_of_type
from mlci.errors import DataError, DeclarationError
from mlci.stats.distributions import Floats

Columns = str | int | Sequence[str | int]


@dataclass(frozen=True)
class Feature:
    values: Floats
    """NaN where missing. A category is its place, from 0, with the commonest first."""
    is_category: bool


def column_names(given: Columns) -> list[str]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str | int) for name in listed):
        raise DeclarationError(f"give a column's name or a list of names, not {given!r}")
    if not listed:
        raise DeclarationError("name at least one column")
    return list(dict.fromkeys(map(str, listed)))


def named_if_any(given: Columns | None) -> list[str]:
    return [] if given is None else column_names(given)


def feature_columns(table: Table, named: Sequence[str] = (), but: Iterable[str] = ()) -> list[str]:
    """Those named, or else every column without a role."""
    table.require([*named, *but])
    taken = {*table.roles.columns, *table.outputs}
    free = [name for name in table.schema if name not in taken and not name.startswith("__")]
    if not (names := [name for name in named or free if name not in but]):
        raise DataError("no column is left to be a feature: name them with columns=")
    return names


def encoded(table: Table, names: Sequence[str]) -> list[Feature]:
    return [_encoded(column) for column in table.frame.select(names).collect()]


def _encoded(column: pl.Series) -> Feature:
    if column.dtype.is_nested():
        raise DataError(f"column {column.name!r} holds {column.dtype}: leave it out with columns=")
    if kind_of_type(column.dtype) == TEXT or column.dtype == pl.Binary:
        texts = (column if column.dtype == pl.Binary else column.cast(pl.String)).alias("text")
        counts = texts.drop_nulls().value_counts().sort("count", "text", descending=[True, False])
        places = np.arange(counts.height, dtype=np.float64)
        codes = texts.replace_strict(counts["text"], places, default=None, return_dtype=pl.Float64)
        return Feature(codes.to_numpy(), True)
    values = (column.to_physical() if column.dtype.is_temporal() else column).cast(pl.Float64)
    finite = values.filter(values.is_finite()).to_numpy()
    ends = (finite.min(), finite.max()) if len(finite) else (0, 0)
    return Feature(values.to_numpy().clip(*ends), False)
