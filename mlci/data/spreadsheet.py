"""CSV that a person opens in a spreadsheet, edits and saves, and that comes back intact.

A spreadsheet runs what looks like a formula, and rewrites what looks like a number or a date.
Such a cell is written after an apostrophe, which makes it text, and which reading takes off.
"""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from mlci.data import spellings
from mlci.data.layout import ROW, read_cells
from mlci.data.options import FileOptions, respelled
from mlci.data.parsing import Survey
from mlci.data.values import TEXT, kind_of_type
from mlci.errors import DataError, MlciError
from mlci.text import listing, show

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_AT_RISK = (
    r"(?i)^$|^[=+\-@＝＋－＠'\s]|\s$"  # a formula, or what reading would trim
    r"|^[\p{Sc}(.,]*\d[\d\s.,:/%)e+\-\p{Sc}]*([ap]m)?$|^(true|false)$"
    rf"|^(\d+[ /-]?)?{_MONTH}[ ,/-]*\d[\d ,/-]*$|^\d+[ /-]?{_MONTH}$"
)
_BITS = {"1": "true", "0": "false"}
_LONG_NUMBER = r"^-?(\d{12,}$|inf)"  # saved again as 1.23457E+11, or taken for a formula


def write_sheet(frame: pl.DataFrame, path: Path) -> None:
    refuse_to_replace(path)
    names = _guarded(pl.Series(frame.columns, dtype=pl.String), _AT_RISK)
    cells = pl.DataFrame(_written(c).alias(name) for c, name in zip(frame, names, strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        cells.write_csv(
            file, include_bom=True
        )  # without the mark, Excel does not take it for UTF-8


def refuse_to_replace(path: Path) -> None:
    if path.exists():
        raise MlciError(f"{path} exists, and may hold edits: remove it, or name another")


def read_sheet(path: Path, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """The named columns, with these types. An empty cell is missing. `ROW` may be one of them."""
    cells, separator = _cells(path, types)
    if absent := [name for name in types if name not in cells.columns]:
        raise DataError(
            f"{path.name} has no column {listing(absent)}; "
            f"its columns are {listing(cells.columns[:-1], 60)}"
        )
    # As in any other file, what one column shows of decimal marks and dates holds for the others.
    surveys = {
        name: Survey(decimal_commas=separator == ";")
        for name in cells.columns[:-1]
        if (dtype := types.get(name)) is None or dtype.is_numeric() or dtype.is_temporal()
    }
    for name, survey in surveys.items():
        survey.add(_bare(cells[name]))
    habits = {survey.habit for survey in surveys.values()}
    columns = []
    for name, dtype in types.items():
        text = _bare(cells.get_column(name).cast(pl.String))
        if kind_of_type(dtype) != TEXT:
            text = text.replace([marker for marker in spellings.MISSING if marker != "?"], None)
        reading = surveys[name].settle(habits).reading if name in surveys else None
        values = _parsed(text, dtype, reading.habit if reading else None).alias(name)
        for at in spellings.unparsed(values, text).head(1):
            raise DataError(
                f"{path.name}, row {cells[ROW][at]}, column {name!r}: "
                f"{show(text[at])} is not {_described(dtype)}"
            )
        columns.append(values)
    return pl.DataFrame(columns)


def sheet_columns(path: Path, expected: Collection[str] = ()) -> list[str]:
    return _cells(path, expected)[0].columns[:-1]


def _cells(path: Path, expected: Collection[str]) -> tuple[pl.DataFrame, str]:
    if not path.is_file():
        raise DataError(f"there is no file {path}")
    cells, separator = read_cells(path, FileOptions(declared=frozenset(expected), are_fixed=True))
    cells.columns = respelled(_bare(pl.Series(cells.columns)).to_list(), expected)
    return cells, separator


def _written(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested():
        texts = [None if v is None else json.dumps(v, default=str) for v in column.to_list()]
        return pl.Series(texts, dtype=pl.String)
    if isinstance(dtype, pl.Datetime):
        return column.dt.to_string("%FT%T%.f%:z" if dtype.time_zone else "%FT%T%.f")
    if dtype in (pl.Date, pl.Time):
        return _guarded(column.dt.to_string(), "")
    if dtype == pl.Binary:
        return _guarded(column.bin.encode("hex"), "")
    if dtype == pl.Duration:
        column = column.to_physical()
    if dtype.is_float():
        column = column.fill_nan(None)
    return _guarded(
        column.cast(pl.String), _AT_RISK if kind_of_type(dtype) == TEXT else _LONG_NUMBER
    )


def _guarded(text: pl.Series, at_risk: str) -> pl.Series:
    # A second apostrophe keeps white space at the end from being trimmed.
    closed = text.str.replace(r"([\s'])$", "${1}'")
    return ("'" + closed).zip_with(text.str.contains(at_risk).fill_null(False), text)


def _bare(cells: pl.Series) -> pl.Series:
    opened = cells.str.strip_prefix("'").str.replace(r"([\s'])'$", "${1}")
    return opened.zip_with(cells.str.starts_with("'").fill_null(False), cells)


def _parsed(text: pl.Series, dtype: pl.DataType, habit: str | bool | None) -> pl.Series:
    """Null where a cell does not fit. `habit` is its decimal mark, or whether days come first."""
    day_first = habit if isinstance(habit, bool) else None
    if dtype == pl.Boolean:
        return spellings.truths(text.str.replace(r"^([01])[.,]0+$", "${1}").replace(_BITS))
    if dtype.is_numeric() and habit == ",":
        text = text.str.replace_many(
            [".", ",", " ", "\u00a0", "\u202f"], ["", ".", "", "", ""]
        ).zip_with(spellings.numbers(text, decimal=",").is_not_null(), text)
    if dtype.is_integer() or dtype == pl.Duration:
        # 1.23457E+11 is refused, since digits have been lost.
        whole = text.str.replace(r"\.0*$", "").cast(pl.Int128, strict=False)
        return (whole if dtype.is_integer() else whole.cast(pl.Int64)).cast(dtype, strict=False)
    if dtype.is_float() and habit == ".":
        return spellings.numbers(text, decimal=".").cast(dtype)
    if dtype == pl.Date:
        return spellings.days(text, day_first=day_first)
    if isinstance(dtype, pl.Datetime):
        zoned = dtype.time_zone is not None
        exact = text.str.to_datetime(f"%FT%T%.f{'%#z' * zoned}", time_unit="ns", strict=False)
        spelled = spellings.times(text, zoned=zoned, day_first=day_first)
        return exact.cast(dtype).fill_null(spelled.cast(dtype))
    if dtype == pl.Time:
        return text.str.to_time("%T%.f", strict=False)
    if dtype == pl.Binary:
        return text.str.decode("hex", strict=False)
    if dtype.is_nested():
        return pl.Series([_decoded(cell, dtype) for cell in text], dtype=dtype)
    return text if dtype == pl.Null else text.cast(dtype, strict=False)


def _decoded(cell: str | None, dtype: pl.DataType) -> Any:
    try:
        return pl.Series([cell], dtype=pl.String).str.json_decode(dtype).to_list()[0]
    except pl.exceptions.PolarsError:
        return None


def _described(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Enum):
        return f"one of {listing(dtype.categories)}"
    if isinstance(dtype, pl.Datetime):
        return f"a time written as 2024-12-31T23:59:00{'+00:00' if dtype.time_zone else ''}"
    if dtype.is_numeric():
        return "a whole number" if dtype.is_integer() else "a number"
    known = {pl.Boolean: "true or false", pl.Date: "a date written as 2024-12-31"}
    return known.get(type(dtype), f"of type {dtype}")
