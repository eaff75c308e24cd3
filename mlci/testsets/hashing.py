"""Hashes of cells and rows that survive another file format, and every version of every library.

The ledger stores them, so polars' own hash, which may change with a release, will not do.
"""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.data.parsing import Survey
from mlci.data.table import Table
from mlci.data.values import NOTHING, NUMBER, TEXT, kind_of_type
from mlci.parts.frames import Columns, Parts, Span, fetched, selected

Hashes = NDArray[np.uint64]


def cells(table: Table, name: str) -> NDArray[np.float64]:
    """A number for each cell: its value, or for text a hash between 0 and 1. NaN is missing."""
    return _numbers(_reader(table, name)(table.frame))


def row_hashes(table: Table, names: Sequence[str]) -> Columns:
    """A column `hash`, in parts if the table is."""
    readers = [_reader(table, name) for name in names]

    def of_rows(frame: pl.LazyFrame, span: Span) -> pl.DataFrame:
        hashes = np.zeros(span.height, np.uint64)
        for column in (_numbers(read(frame)) for read in readers):
            hashes = mixed(hashes, np.where(np.isnan(column), np.nan, column).view(np.uint64))
        return pl.DataFrame({"hash": hashes})

    if (parts := Parts.of(table.frame)) and table.height:
        return parts.keep(of_rows).frame()
    return of_rows(table.frame, Span(0, table.height))


def _reader(table: Table, name: str) -> Callable[[pl.LazyFrame], pl.Series]:
    """Reads a column from any of the table's rows. Text takes a type that fits all its cells."""
    is_text, column = kind_of_type(table.schema[name]) == TEXT, pl.selectors.by_name(name).as_expr()
    if is_text:
        column = column.cast(pl.String).str.strip_chars().replace("", None)

    def plain(frame: pl.LazyFrame) -> pl.Series:
        return frame.select(column).collect().to_series()

    if not is_text:
        return plain
    survey = Survey()
    for texts in fetched(selected(table.frame, text=column)):
        survey.add(texts.to_series())
    if survey.sample.is_empty():
        return lambda frame: pl.repeat(None, len(plain(frame)), eager=True)
    settled = survey.settle()
    reading = None if settled.strays else settled.reading
    return plain if reading is None else lambda frame: reading(plain(frame))[0]


def _numbers(column: pl.Series) -> NDArray[np.float64]:
    if column.dtype in (pl.Date, pl.Datetime):
        column = column.dt.epoch("ms")
    elif column.dtype.is_temporal():
        column = column.cast(pl.Duration("ms")).to_physical()
    elif kind_of_type(column.dtype) not in (NUMBER, NOTHING):
        return _text_cells(column)
    values = column.cast(pl.Float64).to_numpy()
    with np.errstate(over="ignore"):  # fractions keep only the digits that a float32 would
        return np.where(values == np.floor(values), values, values.astype(np.float32)) + 0.0


def mixed(hashes: Hashes, more: Hashes | int) -> Hashes:
    """SplitMix64's finaliser, which spreads each bit of its input over all bits."""
    bits = (hashes ^ more) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    spread: Hashes = bits ^ (bits >> 31)
    return spread


def digest(hashes: Hashes) -> str:
    return hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:24]


def _text_cells(column: pl.Series) -> NDArray[np.float64]:
    if column.dtype != pl.String:
        column = pl.Series([v if v is None else repr(v) for v in column.to_list()], dtype=pl.String)
    distinct = column.drop_nulls().unique()
    if distinct.is_empty():
        return np.full(len(column), np.nan)
    joined = b"".join(
        hashlib.blake2b(text.lower().encode(), digest_size=8).digest() for text in distinct
    )
    shares = (np.frombuffer(joined, "<u8") >> 11) / 2.0**53
    return column.replace_strict(distinct, shares, return_dtype=pl.Float64).to_numpy()
