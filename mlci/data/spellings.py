"""From cells of text to values. Each parser gives null for a cell that does not fit."""

from collections.abc import Callable

import polars as pl

# These stand for a missing value only among numbers, dates or truth values: in text, NA is Namibia.
MISSING = ["NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "?"]
Parse = Callable[[pl.Series], pl.Series]

_TRUTH = {"true": True, "false": False}
_GROUPING = "\u00a0\u202f'’"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_PLAIN_DAYS = {
    r"^\d{4}[-/]\d\d?[-/]\d\d?$": "%Y-%m-%d",
    r"^\d\d?\. ?\d\d?\. ?\d{4}$": "%d-%m-%Y",
    rf"^\d\d?\.?[ -]{_MONTH}\.?[ -]\d{{4}}$": "%d-%B-%Y",
    rf"^\d\d?-{_MONTH}-\d\d$": "%d-%B-%y",
    rf"^{_MONTH}\.? \d\d?,? \d{{4}}$": "%B-%d-%Y",
}
EITHER_ORDER = r"^\d\d?([-/]\d\d?[-/]\d{4}|/\d\d?/\d\d)(\D|$)"
"""Starts with the day or with the month."""
SHORT_YEAR = r"^\d\d?/\d\d?/\d\d(\D|$)"
LIKE_A_DATE = rf"^(\d{{1,4}}[-/. ]+(\d\d?|{_MONTH})[-/. ]+|{_MONTH}\.? \d\d?,? )\d"
_MOMENT = (
    r"^(?<day>.+?)(?:(?:T|,? +)(?<minute>\d\d?:\d\d)(?<second>:\d\d(?:\.\d+)?)?"
    r" ?(?<half>[AaPp][Mm])? ?(?<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
)


def present(cells: pl.Series) -> pl.Series:
    """Without spaces around the cells, and with null for each way to write a missing value."""
    cell = pl.first().str.strip_chars()
    return _of(cells, pl.when(~cell.is_in(["", *MISSING])).then(cell))


def unparsed(values: pl.Series, cells: pl.Series) -> pl.Series:
    """The positions of the cells that have no value yet."""
    if values.null_count() == cells.null_count():
        return pl.Series(dtype=pl.UInt32)
    return (values.is_null() & cells.is_not_null()).arg_true()


def in_turn(cells: pl.Series, first: Parse, *others: Parse) -> pl.Series:
    """Each parser gets only what those before it left, so a rare spelling costs little."""
    values = first(cells)
    for parse in others:
        if (at := unparsed(values, cells)).is_empty():
            break
        values = values.scatter(at, parse(cells.gather(at)))
    return values


def integers(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Int64, strict=False)


def whole_numbers(cells: pl.Series) -> pl.Series:
    """Also 7.0, and without passing through a float. 7.000 may be seven thousand."""
    zeros = r"[.,](?:00?|0{4,})$|([0-9]{4})[.,]000$"
    return in_turn(cells, integers, lambda rest: integers(rest.str.replace(zeros, "${1}")))


def numbers(cells: pl.Series, *, decimal: str) -> pl.Series:
    # With a decimal point, digits in threes between plain spaces are likelier a telephone number.
    thousands, spaces = (".", f"[ {_GROUPING}]") if decimal == "," else (",", f"[{_GROUPING}]")
    digits = rf"[0-9]*|[1-9][0-9]{{0,2}}((\{thousands}[0-9]{{3}})+|({spaces}[0-9]{{3}})+)"
    shape = rf"^[-+−]?({digits})(\{decimal}[0-9]*)?([eE][-+]?[0-9]+)?$"

    def plain(cells: pl.Series) -> pl.Series:
        if decimal == ",":
            cells = _of(cells, _where(r"^[^.]*$").str.replace(",", ".", literal=True))
        return cells.cast(pl.Float64, strict=False)

    def grouped(cells: pl.Series) -> pl.Series:
        bare = _where(shape).str.replace_all(rf"\{thousands}|{spaces}", "")
        bare = bare.str.replace_many([",", "−"], [".", "-"])
        return _of(cells, bare.cast(pl.Float64, strict=False))

    return in_turn(cells, plain, grouped)


def truths(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)


def days(cells: pl.Series, *, day_first: bool | None = None) -> pl.Series:
    """While `day_first` is None, only dates that can be read in one way fit."""
    spellings = dict(_PLAIN_DAYS)
    if day_first is not None:
        order = "%d-%m" if day_first else "%m-%d"
        either = {r"^\d\d?[-/]\d\d?[-/]\d{4}$": f"{order}-%Y", r"^\d\d?/\d\d?/\d\d$": f"{order}-%y"}
        spellings = either | spellings

    def spelled(shape: str, form: str) -> Parse:
        parts = _where(shape).str.replace_all(r"[ ,./-]+", "-")
        return lambda cells: _of(cells, parts.str.to_date(form, strict=False))

    def iso(cells: pl.Series) -> pl.Series:
        return _of(cells, _where(f"{_DAY}$").str.to_date("%F", strict=False))

    return in_turn(cells, iso, *(spelled(shape, form) for shape, form in spellings.items()))


def times(cells: pl.Series, *, zoned: bool, day_first: bool | None = None) -> pl.Series:
    """Times with a zone become UTC. Among those with none, a date stands for its midnight."""
    zone_shape, zone_form = (r"(Z|[+-]\d\d(:?\d\d)?)", "%#z") if zoned else ("", "")

    def iso(cells: pl.Series) -> pl.Series:
        text = _where(rf"{_DAY}[T ]\d\d:\d\d:\d\d(\.\d+)?{zone_shape}$")
        text = text.str.replace(" ", "T", literal=True)
        moments = text.str.to_datetime(f"%FT%T%.f{zone_form}", time_unit="us", strict=False)
        return _of(cells, moments).cast(pl.Datetime("us", "UTC" if zoned else None))

    def spelled(cells: pl.Series) -> pl.Series:
        parts = cells.str.extract_groups(_MOMENT).struct.unnest()
        clock = pl.col("minute").fill_null("0:00") + pl.col("second").fill_null(":00")
        of_half = (clock + pl.col("half")).str.to_time("%I:%M:%S%.f%p", strict=False)
        of_day = clock.str.to_time("%H:%M:%S%.f", strict=False)
        text = pl.concat_str(
            pl.lit(days(parts["day"], day_first=day_first)).dt.to_string("%F"),
            pl.when(pl.col("half").is_null())
            .then(of_day)
            .otherwise(of_half)
            .dt.to_string("T%T%.f"),
            pl.col("zone").replace("UTC", "Z").fill_null(""),
        )
        return iso(parts.select(text).to_series())

    return in_turn(cells, iso, spelled)


def _where(shape: str) -> pl.Expr:
    return pl.when(pl.first().str.contains(shape)).then(pl.first())


def _of(cells: pl.Series, values: pl.Expr) -> pl.Series:
    return cells.to_frame().select(values).to_series()
