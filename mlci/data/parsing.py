"""Settles the type of a column of text from all of its cells, a batch at a time.

The first values nominate ways to read the column, and the way that leaves the fewest cells unread
wins. A few such cells are strays. More of them make the column text.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import polars as pl

from mlci.data import spellings
from mlci.data.options import FileOptions
from mlci.data.spellings import Parse, present, unparsed

_SAMPLE = 100
_STRAY_SHARE, _FEWEST_FOR_A_STRAY = 0.01, 4
_NO_VALUE = {"", *spellings.MISSING}
_LIKE_A_VALUE = re.compile(rf"[-+−.,\d]|(?i:(true|false|inf|infinity)$)|{spellings.LIKE_A_DATE}")
# A number would spoil a postcode or a telephone number, and a float the last digits of an id.
_CODE, _LONG = r"^\s*(0[0-9][0-9.]*|\+[0-9]{8,})\s*$", r"^\s*[+-]?[0-9]{16,}\s*$"


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read a column."""

    parse: Parse
    dtype: pl.DataType
    noun: str
    habit: str | bool | None = None
    """The decimal mark, or whether the day comes first, that it takes the file to have."""

    def __call__(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and the positions of the cells that are neither a value nor missing."""
        values = self.parse(cells)
        if not (at := unparsed(values, cells)).is_empty():
            rest = present(cells.gather(at))
            found = self.parse(rest)
            values, at = values.scatter(at, found), at.gather(unparsed(found, rest))
        return values.alias(cells.name), at


Guess = tuple[Reading, pl.Series, pl.Series] | tuple[None, None, None]
"""The best reading so far, with its values and strays in one batch; or nothing, for text."""

_INTEGERS = Reading(spellings.integers, pl.Int64(), "a number")
_KEYS = Reading(spellings.whole_numbers, pl.Int64(), "a number")
_TRUTHS = Reading(spellings.truths, pl.Boolean(), "true or false")
_NUMBERS = {
    mark: Reading(partial(spellings.numbers, decimal=mark), pl.Float64(), "a number", mark)
    for mark in ".,"
}


@cache
def _moments(day_first: bool | None) -> list[Reading]:
    times = partial(spellings.times, day_first=day_first)
    return [
        Reading(partial(spellings.days, day_first=day_first), pl.Date(), "a date", day_first),
        Reading(partial(times, zoned=False), pl.Datetime(), "a time with no zone", day_first),
        Reading(
            partial(times, zoned=True), pl.Datetime("us", "UTC"), "a time with a zone", day_first
        ),
    ]


class Doubt(NamedTuple):
    cause: str
    options: str
    """Those that would settle it."""


@dataclass(frozen=True)
class Settled:
    reading: Reading | None
    """None for text."""
    strays: int = 0
    doubt: Doubt | None = None
    """Why the column stays text until an option says how to read it."""


@dataclass(eq=False)
class Survey:
    options: FileOptions = field(default_factory=FileOptions)
    decimal_commas: bool = False
    """Whether they are to be expected, as they are between semicolons."""
    is_key: bool = False
    """Ids are names: 7.0 is 7, and one that is not a number is no fault."""
    allows_numbers: bool = True

    def __post_init__(self) -> None:
        self.sample = pl.Series(dtype=pl.String)
        self._start([])

    def _start(self, readings: list[Reading]) -> None:
        self.misfits = dict.fromkeys(readings, 0)
        self.values = 0
        self.has_codes = self.has_long = self.has_comma = False
        self.either_way = ""  # a cell that two readings give different values, best with a comma

    def add(self, cells: pl.Series) -> Guess:
        if len(self.sample) < _SAMPLE:
            earlier, wanted = self.sample, _SAMPLE - len(self.sample)
            # On so few cells, Python is quicker than a call to polars.
            head = (cell.strip() for cell in cells.head(2 * _SAMPLE).to_list() if cell)
            more = [cell for cell in head if cell not in _NO_VALUE]
            if len(more) < wanted and len(cells) > 2 * _SAMPLE:
                more = present(cells).drop_nulls().head(wanted).to_list()
            self.sample = pl.Series([*earlier.to_list(), *more[:wanted]], dtype=pl.String)
            if (readings := self._nominated()) != list(self.misfits):
                self._start(readings)
                if len(earlier):  # these are all the values that came before
                    self._count(earlier)
        return self._count(cells)

    def _nominated(self) -> list[Reading]:
        sample, options = self.sample, self.options
        cells = sample.to_list()
        if 2 * sum(bool(_LIKE_A_VALUE.match(cell)) for cell in cells) <= len(cells):
            return []
        marks = options.decimal or "."
        if not options.decimal and (self.decimal_commas or "," in "".join(cells)):
            marks = ".,"
        orders: list[bool | None] = [options.day_first]
        numbers = [_KEYS if self.is_key else _INTEGERS, *(_NUMBERS[mark] for mark in marks)]
        families = [numbers, [_TRUTHS]] if self.allows_numbers else []
        if not (families and sample.cast(pl.Float64, strict=False).null_count() == 0):
            if options.day_first is None and sample.str.contains(spellings.EITHER_ORDER).any():
                orders = [True, False]
            if sample.str.contains(spellings.LIKE_A_DATE).any():
                families.append([reading for order in orders for reading in _moments(order)])
        for family in families:
            misfits = {reading: reading.parse(sample).null_count() for reading in family}
            if 2 * (least := min(misfits.values())) < len(sample):
                return [reading for reading in family if misfits[reading] == least]
        return []

    def _count(self, cells: pl.Series) -> Guess:
        if not self.misfits:
            return None, None, None
        read: dict[Reading, tuple[pl.Series, pl.Series]] = {}
        for reading in self.misfits:
            narrow = next((r for r in read if _widens(r, reading) and not len(read[r][1])), None)
            if narrow is None:
                read[reading] = reading(cells)
            else:
                read[reading] = read[narrow][0].cast(reading.dtype), read[narrow][1]
            self.misfits[reading] += len(read[reading][1])
        best = min(self.misfits, key=self.misfits.__getitem__)
        values, strays = read[best]
        self.values += values.count() + len(strays)
        for reading, (others, _) in read.items():
            if reading is not best and reading.dtype == best.dtype and "," not in self.either_way:
                differing = cells.filter(values != others)
                with_comma = differing.filter(differing.str.contains(",", literal=True))
                found = [*with_comma.head(1), self.either_way, *differing.head(1)]
                self.either_way = next(filter(None, found), "")
        if best.dtype.is_numeric():
            # Most cells are ruled out by how they sort, which is quicker than a pattern.
            suspects = cells.filter((cells < "0:") & ((cells >= "00") | (cells < "-")))
            self.has_codes |= len(suspects) > 0 and suspects.str.contains(_CODE).any()
            if self.is_key and best.dtype.is_float():  # 12E3 is a name
                self.has_codes |= cells.str.contains("[0-9][eE]").any()
            if best.habit == "," and not self.has_comma:
                self.has_comma = cells.str.contains(",", literal=True).any()
            if values.count() and max(-values.min(), values.max()) >= 2**53:  # type: ignore[operator, type-var]
                self.has_long |= cells.str.contains(_LONG).any()
        return best, values, strays

    @property
    def _best(self) -> list[Reading]:
        """The readings that fit best, if they fit well enough."""
        least = min(self.misfits.values(), default=0)
        allowed = (
            0
            if self.is_key or self.values < _FEWEST_FOR_A_STRAY
            else max(1, _STRAY_SHARE * self.values)
        )
        best = [reading for reading, count in self.misfits.items() if count == least <= allowed]
        best = [reading for reading in best if reading.dtype == best[0].dtype]
        is_rounded = self.has_long and any(reading.dtype.is_float() for reading in best)
        return [] if self.has_codes or is_rounded else best

    @property
    def habit(self) -> str | bool | None:
        """What this column shows of how the whole file writes numbers or dates."""
        if len(best := self._best) == 1:
            return None if best[0].habit == "," and not self.has_comma else best[0].habit
        is_number = bool(best) and best[0].dtype.is_float()
        return "," if is_number and self.decimal_commas and "," in self.either_way else None

    def settle(self, habits: Collection[str | bool | None] = ()) -> Settled:
        """`habits` are those of the file's columns."""
        if not (best := self._best):
            return Settled(None)
        if len(best) > 1 and self.either_way:
            best = [reading for reading in best if reading.habit in habits] or best
        is_open, chosen = len(best) > 1 and bool(self.either_way), best[0]
        if chosen.dtype.is_temporal() and self.options.day_first is None:
            short = self.sample.filter(self.sample.str.contains(spellings.SHORT_YEAR))
            if is_open or len(short):
                cause = (
                    f"dates such as {self.options.quote(self.either_way or short[0])}, which may "
                    "start with the day or the month: write them as 2024-12-31"
                )
                return Settled(None, doubt=Doubt(cause, "day_first=True or day_first=False"))
        elif self.decimal_commas and is_open:
            chosen = _NUMBERS["," if "," in self.either_way else "."]
        elif self.decimal_commas and chosen.habit == "," and not self.has_comma:
            if "," not in (*habits, self.options.decimal):  # 10.100.100.100 is no number
                return Settled(None)
        elif (is_open or chosen.habit == ",") and not (self.options.decimal or self.decimal_commas):
            commas = self.sample.filter(self.sample.str.contains(",", literal=True))
            cause = (
                f"cells such as {self.options.quote(commas[0])}, whose comma may mark decimals "
                "or thousands: write them as 1234.5"
            )
            return Settled(None, doubt=Doubt(cause, 'decimal="," or decimal="."'))
        return Settled(chosen, self.misfits[chosen])


def _widens(narrow: Reading, wide: Reading) -> bool:
    """Whether `wide` reads every cell that `narrow` reads, and to the same value."""
    if narrow is _INTEGERS:
        return True
    return narrow.dtype == pl.Date and wide.dtype == pl.Datetime() and narrow.habit == wide.habit


def as_text(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars()
    return text.set(empty, None) if (empty := (text == "").fill_null(False)).any() else text


def typed(cells: pl.Series) -> pl.Series:
    """A whole column in the type that fits every cell, else as it is."""
    survey = Survey()
    guess = survey.add(cells)
    settled = survey.settle()
    if survey.sample.is_empty():
        return pl.Series(cells.name, [None] * len(cells))
    if settled.reading is None or settled.strays:
        return cells
    return guess[1] if guess[0] is settled.reading else settled.reading(cells)[0]
