"""Settles the type of a column of text from all of its cells, a batch at a time.

The first values nominate ways to read the column, and the way that leaves the fewest cells unread
wins. A few such cells are strays. More of them make the column text.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache, partial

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

Read = tuple[pl.Series, pl.Series]
"""Values, and the positions of the cells that are neither a value nor missing."""


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read a column."""

    parse: Parse
    dtype: pl.DataType
    noun: str
    habit: str | bool | None = None
    """The decimal mark, or whether the day comes first, that it takes the file to have."""

    def __call__(self, cells: pl.Series, narrower: Read | None = None) -> Read:
        """What a `narrower` reading has read is not read again."""
        values = narrower[0].cast(self.dtype) if narrower else self.parse(cells)
        if len(at := narrower[1] if narrower else unparsed(values, cells)):
            rest = present(cells.gather(at))
            found = self.parse(rest)
            values, at = values.scatter(at, found), at.gather(unparsed(found, rest))
        return values, at

    def widens(self, other: "Reading") -> bool:
        """Whether it reads every cell that `other` reads, and to the same value."""
        takes = other.dtype == self.dtype or (other.dtype, self.dtype) in _WIDER
        return takes and other.habit in (None, self.habit)


_WIDER = [(pl.Int64(), pl.Float64()), (pl.Date(), pl.Datetime())]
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


@dataclass(frozen=True)
class Settled:
    reading: Reading | None
    """None for text."""
    strays: int = 0
    doubt: str = ""
    """Why the column stays text until one of `options` says how to read it."""
    options: str = ""


@dataclass(eq=False)
class Survey:
    options: FileOptions = field(default_factory=FileOptions)
    decimal_commas: bool | None = False
    """Whether they are to be expected, as between semicolons. None if only in some files."""
    is_key: bool = False
    """Ids are names: 7.0 is 7, and one that is not a number is no fault."""
    allows_numbers: bool = True

    def __post_init__(self) -> None:
        self.sample = pl.Series(dtype=pl.String)
        self._start([])

    def _start(self, readings: list[Reading]) -> None:
        self.misfits = dict.fromkeys(readings, 0)
        self.values = 0
        self.has_long = False
        self.comma = self.short_year = ""  # the first cell that has one
        self.either_way = ""  # a cell that two readings give different values, best with a comma

    def add(self, cells: pl.Series) -> tuple[Reading, Read] | None:
        """The best reading so far, with what it makes of these cells; or nothing, for text."""
        if len(self.sample) < _SAMPLE:
            earlier, wanted = self.sample, _SAMPLE - len(self.sample)
            # On so few cells, Python is quicker than a call to polars.
            head = map(str.strip, filter(None, cells.head(2 * _SAMPLE).to_list()))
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
        if 2 * sum(map(bool, map(_LIKE_A_VALUE.match, cells))) <= len(cells):
            return []
        written = "".join(cells)
        only_points = self.decimal_commas is False and "." in written and "," not in written
        marks = options.decimal or ("." if only_points else ".,")
        numbers = [_KEYS if self.is_key else _INTEGERS, *(_NUMBERS[mark] for mark in marks)]
        for family in [numbers, [_TRUTHS]] if self.allows_numbers else []:
            if fitting := _fitting(family, sample):
                return fitting
        if not sample.str.contains(spellings.LIKE_A_DATE).any():
            return []
        if options.day_first is not None:
            return _fitting(_moments(options.day_first), sample)
        ordered = [*_moments(True), *_moments(False)]
        if sample.str.contains(spellings.EITHER_ORDER).any():
            return _fitting(ordered, sample)
        fitting = _fitting(_moments(None), sample)  # the others may be needed further down
        return fitting + [wide for wide in ordered if any(map(wide.widens, fitting))]

    def _count(self, cells: pl.Series) -> tuple[Reading, Read] | None:
        if not self.misfits:
            return None
        read = _read(self.misfits, cells)
        for reading, (_, strays) in read.items():
            self.misfits[reading] += len(strays)
        best = min(self.misfits, key=self.misfits.__getitem__)
        # One that is far behind could win only with strays, and is slow on cells that do not fit.
        self.misfits = {r: n for r, n in self.misfits.items() if n <= self.misfits[best] + _SAMPLE}
        values, strays = read[best]
        self.values += values.count() + len(strays)
        for reading, (others, _) in read.items():
            is_rival = reading.dtype == best.dtype and not reading.widens(best)
            if is_rival and "," not in self.either_way:
                differing = cells.filter(values != others)
                self.either_way = _first(differing, ",") or self.either_way or _first(differing, "")
        if isinstance(best.habit, bool) and self.options.day_first is None:
            self.short_year = self.short_year or _first(present(cells), spellings.SHORT_YEAR)
        if best.dtype.is_numeric():
            if self._has_codes(cells, best):
                self.misfits = {}
            if best.habit and (_NUMBERS[","] in self.misfits or self.decimal_commas is None):
                self.comma = self.comma or _first(cells.filter(values.is_not_null()), ",")
            if values.count() and max(-values.min(), values.max()) >= 2**53:  # type: ignore[operator, type-var]
                self.has_long |= cells.str.contains(_LONG).any()
        return (best, read[best]) if self._best() else None

    def _has_codes(self, cells: pl.Series, reading: Reading) -> bool:
        if self.is_key and reading.dtype.is_float() and _first(cells, "[0-9][eE]"):
            return True  # 12E3 is a name
        # Most cells are ruled out by how they sort, which is quicker than a pattern.
        if len(low := cells.filter(cells < "0:")):
            low = low.filter((low >= "00") | (low < "-"))
        return bool(_first(low, _CODE))

    def _best(self, without: Reading | None = None) -> list[Reading]:
        """The readings that fit best, if they fit well enough."""
        misfits = {r: count for r, count in self.misfits.items() if r is not without}
        least = min(misfits.values(), default=0)
        is_strict = self.is_key or self.values < _FEWEST_FOR_A_STRAY
        allowed = 0 if is_strict else max(1, _STRAY_SHARE * self.values)
        best = [reading for reading, count in misfits.items() if count == least <= allowed]
        best = [reading for reading in best if reading.dtype == best[0].dtype]
        is_rounded = self.has_long and any(reading.dtype.is_float() for reading in best)
        return [] if is_rounded else best

    @property
    def habit(self) -> str | bool | None:
        """What this column shows of how the whole file writes numbers or dates."""
        if len(best := self._best()) == 1:
            return None if best[0].habit == "," and not self.comma else best[0].habit
        is_number = bool(best) and best[0].dtype.is_float()
        return "," if is_number and self.decimal_commas and "," in self.either_way else None

    def settle(self, habits: Collection[str | bool | None] = ()) -> Settled:
        """`habits` are those of the file's columns."""
        best, options, by_comma = self._best(), self.options, _NUMBERS[","]
        has_commas = options.decimal or (self.decimal_commas and (self.comma or "," in habits))
        if not has_commas and (not self.comma or best == [by_comma]):
            # 10.100.100.100 is then no number, and a rare 3,5 is a stray.
            best = self._best(without=by_comma) or (best if self.comma else [])
        if not best:
            return Settled(None)
        if self.either_way:
            best = [reading for reading in best if reading.habit in habits] or best
        is_open, chosen = len(best) > 1 and bool(self.either_way), best[0]
        if chosen.dtype.is_temporal() and (is_open or self.short_year):
            return Settled(
                None,
                doubt=f"dates such as {options.quote(self.either_way or self.short_year)}, which "
                "may start with the day or the month: write them as 2024-12-31",
                options="day_first=True or day_first=False",
            )
        if self.comma and chosen.habit and not (options.decimal or self.decimal_commas):
            if by_comma in best or self.decimal_commas is None:
                return Settled(
                    None,
                    doubt=f"cells such as {options.quote(self.comma)}, whose comma may mark "
                    "decimals or thousands: write them as 1234.5",
                    options='decimal="," or decimal="."',
                )
        elif is_open and "," in self.either_way:
            chosen = by_comma
        return Settled(chosen, self.misfits[chosen])


def _read(readings: Iterable[Reading], cells: pl.Series) -> dict[Reading, Read]:
    read: dict[Reading, Read] = {}
    for reading in readings:
        narrower = next((read[other] for other in reversed(read) if reading.widens(other)), None)
        read[reading] = reading(cells, narrower)
    return read


def _fitting(readings: Iterable[Reading], sample: pl.Series) -> list[Reading]:
    """Those that read the most cells, if that is more than half."""
    misfits: dict[Reading, int] = {}
    for reading in readings:
        is_known = any(reading.widens(other) and not count for other, count in misfits.items())
        misfits[reading] = 0 if is_known else reading.parse(sample).null_count()
    least = min(misfits.values())
    return [reading for reading in misfits if misfits[reading] == least < len(sample) / 2]


def _first(cells: pl.Series, pattern: str) -> str:
    return next(iter(cells.filter(cells.str.contains(pattern))), "") if len(cells) else ""


def typed(cells: pl.Series) -> pl.Series:
    """A whole column in the type that fits every cell, else as it is."""
    survey = Survey()
    survey.add(cells)
    settled = survey.settle()
    if survey.sample.is_empty():
        return pl.Series(cells.name, [None] * len(cells))
    return settled.reading(cells)[0] if settled.reading and not settled.strays else cells
