"""Settles the type of each column of a text file, from all of its cells."""

from collections.abc import Callable

import polars as pl

# These stand for a missing value only among numbers, dates or truth values: in text, NA is Namibia.
MISSING = ["NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "?"]
_COMMA_NUMBER = r"^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][+-]?\d+)?$"
_TRUTH = {"true": True, "false": False}
_DAY = r"^\d{4}-\d\d-\d\d"
_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"


def without_decimal_commas(cells: pl.DataFrame) -> pl.DataFrame:
    """Where any column has decimal commas, the file's points mark thousands."""
    fitting = [c for c in cells if (c.str.contains(_COMMA_NUMBER) | c.is_in(MISSING)).all()]
    if not any(column.str.contains(",", literal=True).any() for column in fitting):
        return cells
    return cells.with_columns(column.str.replace_many([".", ","], ["", "."]) for column in fitting)


def typed(text: pl.Series) -> pl.Series:
    """The first type that fits every cell, else text."""
    if text.null_count() == len(text):
        return pl.Series(text.name, [None] * len(text))
    cells = text.replace(MISSING, None)
    sample = cells.drop_nulls().head(100)
    for parse in _PARSERS:
        # The sample only rules a type out cheaply.
        if len(sample) and parse(sample).null_count() == 0:
            parsed = parse(cells)
            if parsed.null_count() == cells.null_count():
                return parsed.alias(text.name)
    return text


def _only(cells: pl.Series, fits: pl.Series) -> pl.Series:
    return cells.set(~fits.fill_null(True), None)


def _integers(cells: pl.Series) -> pl.Series:
    return _only(cells, ~_is_code(cells)).cast(pl.Int64, strict=False)


def _floats(cells: pl.Series) -> pl.Series:
    too_long = cells.str.contains(r"^[+-]?\d{17,}$")  # a float would round such an id
    return _only(cells, ~(_is_code(cells) | too_long)).cast(pl.Float64, strict=False)


def _is_code(cells: pl.Series) -> pl.Series:
    """A leading zero marks a code, such as a postcode, that a number would spoil."""
    return cells.str.contains(r"^0\d")


def parse_truths(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)


def parse_dates(cells: pl.Series) -> pl.Series:
    return _only(cells, cells.str.contains(f"{_DAY}$")).str.to_date("%F", strict=False)


def time_parser(zone_pattern: str, zone_format: str) -> Callable[[pl.Series], pl.Series]:
    def parse(cells: pl.Series) -> pl.Series:
        cells = _only(cells, cells.str.contains(f"{_DAY}{_CLOCK}{zone_pattern}$"))
        with_seconds = cells.str.replace(r"^(.{10}).(.{5})([^:]|$)", "${1}T${2}:00${3}")
        with_seconds = with_seconds.str.replace(r"^(.{10}) ", "${1}T")
        return with_seconds.str.to_datetime(f"%FT%T%.f{zone_format}", strict=False)

    return parse


_PARSERS = (
    _integers,
    _floats,
    parse_truths,
    parse_dates,
    time_parser("", ""),
    time_parser(r"(Z|[+-][\d:]+)", "%#z"),
)
