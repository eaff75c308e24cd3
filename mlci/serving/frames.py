"""Puts served rows together, whatever columns and types each part of them came with."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

import polars as pl
import pyarrow as pa

from mlci.data.values import NOTHING, kind_of_type
from mlci.serving.delivery import Complain
from mlci.serving.sizes import MOST_COLUMNS, too_many_keys
from mlci.text import show

_SMALL_TABLE = 1_000


def coalesced(tables: Iterable[Any]) -> Iterator[Any]:
    """Each run of small tables with one schema as one, since a table costs by its columns."""
    for schema, run in groupby(tables, _schema_if_small):
        alike = list(run)
        if schema is not None and len(alike) > 1:
            with suppress(pa.ArrowException, pl.exceptions.PolarsError):  # categories that differ
                if isinstance(alike[0], pa.Table):
                    alike = [pa.concat_tables(alike).combine_chunks()]
                else:
                    alike = [pl.concat(alike, rechunk=True)]
        yield from alike


def _schema_if_small(table: Any) -> tuple[Any, ...] | None:
    if not isinstance(table, pa.Table | pl.DataFrame) or len(table) >= _SMALL_TABLE:
        return None
    is_arrow = isinstance(table, pa.Table)
    return (is_arrow, table.schema) if is_arrow else (is_arrow, table.columns, table.dtypes)


def stacked(
    frames: Iterable[pl.DataFrame],
    kinds: Mapping[str, str] | None = None,
    complain: Complain = lambda cause, count: None,
) -> pl.DataFrame:
    """Values of another kind than `kinds` names, or else than most have, become missing."""
    parts = [frame for frame in frames if frame.height]
    if not parts:
        return pl.DataFrame()
    schemas = [part.schema for part in parts]
    distinct = [schema for i, schema in enumerate(schemas) if not i or schema != schemas[i - 1]]
    held: dict[str, set[str]] = {}
    for schema in distinct:
        for name, dtype in schema.items():
            held.setdefault(name, {(kinds or {}).get(name, NOTHING), NOTHING}).add(_kind(dtype))
    for name in [name for name, found in held.items() if len(found) > 2]:
        counts: Counter[str] = Counter()
        for part in (part for part in parts if name in part):
            counts[_kind(part[name].dtype)] += part[name].count()
        wanted = (kinds or {}).get(name) or counts.most_common(1)[0][0]
        for kind, count in counts.items():
            if count and kind != wanted:
                complain(f"column {show(name)} holds {kind}, not {wanted}", count)
        parts = [
            p.with_columns(pl.lit(None).alias(name))
            if name in p and _kind(p[name].dtype) != wanted
            else p
            for p in parts
        ]
    for name in [name for name, found in held.items() if "lists" in found]:
        if len({key for schema in distinct for key in _keys(schema.get(name))}) > MOST_COLUMNS:
            complain(too_many_keys(name), 1)
            parts = [part.with_columns(pl.lit(None).alias(name)) for part in parts]
    if len(held) > MOST_COLUMNS:
        filled = Counter(dict.fromkeys(held, 0))
        for part in parts:
            filled.update({column.name: column.count() for column in part})
        kept = {name for name, _ in filled.most_common(MOST_COLUMNS)}
        complain(f"the rows have more than {MOST_COLUMNS:,} columns between them", 1)
        parts = [pl.DataFrame([c for c in part if c.name in kept]) for part in parts]
    if len(parts) == 1:
        return parts[0]
    try:
        return pl.concat(parts, how="vertical" if len(distinct) == 1 else "diagonal_relaxed")
    except pl.exceptions.PolarsError:  # lists of different things, or times in different zones
        zoned = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC")
        flat = [part.select(~pl.selectors.nested()).with_columns(zoned) for part in parts]
        return pl.concat(flat, how="diagonal_relaxed")


def tidied(frame: pl.DataFrame) -> pl.DataFrame:
    """With one meaning of missing, and with text that can join other text."""
    return frame.with_columns(
        pl.selectors.float().fill_nan(None),
        (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String),
    )


def as_key(ids: pl.Series) -> pl.Series:
    """So that 7, 7.0 and "7" are one id."""
    if ids.dtype.is_float() and (ids % 1 == 0).all():
        ids = ids.cast(pl.Int64, strict=False)
    return ids.bin.encode("hex") if ids.dtype == pl.Binary else ids.cast(pl.String)


def _keys(dtype: object) -> Iterator[str]:
    """Each key of a mapping takes a column's room in every row."""
    if isinstance(dtype, pl.List | pl.Array):
        yield from _keys(dtype.inner)
    elif isinstance(dtype, pl.Struct):
        for field in dtype.fields:
            yield field.name
            yield from (f"{field.name}.{key}" for key in _keys(field.dtype))


def _kind(dtype: pl.DataType) -> str:
    return "lists" if dtype.is_nested() else kind_of_type(dtype)
