"""Finds the table among a file's rows: its header, and the rows that hold data."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from mlci.data.delimited import COMPRESSIONS, TOP_ROWS, Delimited
from mlci.data.options import FileOptions, folded, respelled
from mlci.data.table import refuse_repeated
from mlci.data.workbooks import Worksheet
from mlci.errors import DataError
from mlci.text import plural, show

WORKBOOKS = {".xlsx", ".xlsm"}
ROW = "__row"
"""A row's number as a spreadsheet shows it."""
_TOTAL = r"(?i)\s*(grand )?(totals?|sum)\s*:?\s*"

Rows = Sequence[Sequence[str]]


def format_suffix(path: str | Path) -> str:
    name = Path(str(path).lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


class Grid:
    """The table in a text file or a workbook, with every cell as text."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        self.path, self.options = path, options
        is_workbook = format_suffix(path) in WORKBOOKS
        self.source = (Worksheet if is_workbook else Delimited)(path, options)
        self._skip, names = self._layout()
        if len(names) == 1 and not is_workbook and options.separator is None:
            # A single column has no separator, so what was taken for one is part of its text.
            usual = "\t" if format_suffix(path) == ".tsv" else ","
            self.source = Delimited(path, replace(options, separator=usual))
            self._skip, names = self._layout()
        self.unnamed = {f"unnamed_{at}" for at, name in enumerate(names) if not name}
        names = [name or f"unnamed_{at}" for at, name in enumerate(names)]
        refuse_repeated(names)
        self.names = respelled(names, options.declared)

    def batches(self) -> Iterator[pl.DataFrame]:
        """The named columns and `ROW`. Cells keep the spaces around them."""
        first, held = self._skip + 1, None
        for cells in self.source.blocks(self._skip, len(self.names)):
            rows = pl.int_range(first, first + cells.height, eager=True).alias(ROW)
            first += cells.height
            cells.columns = self.names
            cells = _without_blank_rows(cells.hstack([rows]))
            if cells.is_empty():
                continue
            if held is not None:
                yield held
            held = cells if self._may_end_with_totals(cells) else None
            if held is None:
                yield cells
        if held is not None and not self.options.totals:
            raise DataError(
                f"{self.path.name} ends with {show(_last_row_start(held)[0])} on row "
                f"{held[ROW][-1]}: remove a row of totals"
                + self.options.offer("totals=True to leave it out, or totals=False if it is data")
            )
        if held is not None:
            yield held.head(-1)

    def _layout(self) -> tuple[int, list[str]]:
        """How many rows stand above the data, and the columns' names."""
        skip, columns = self.options.skip_rows, self.options.columns
        numbered = islice(enumerate(self.source.rows()), skip, None)
        top = dict(islice(((at, row) for at, row in numbered if _filled(row)), TOP_ROWS))
        if not top and columns:
            return skip or 0, list(columns)
        if not top:
            raise DataError(f"{self.path.name} is empty")
        places, rows = list(top), [list(map(str.strip, row)) for row in top.values()]
        lengths = Counter(map(len, rows))
        width = max(lengths, key=lambda length: (lengths[length], length))
        if columns is not None:
            start = 0 if skip is not None else _titles(rows, width)
            names = _fitted(list(columns) or list(map(str, range(width))), rows[start:], width)
            if len(names) != width:
                raise DataError(
                    f"{self.path.name} has {plural(width, 'column')}, "
                    f"and columns= names {len(names)}"
                )
            return places[start], names
        start = 0 if skip is not None else self._header(rows, width)
        return places[start] + 1, _fitted(rows[start], rows[start + 1 :], width, self._is_from_r)

    def _header(self, rows: Rows, width: int) -> int:
        """Of the rows down to the first full one, that with most of the declared names."""
        declared = set(map(folded, self.options.declared))
        most = max(_filled(row) for row in rows if len(row) == width)
        full = next(at for at, row in enumerate(rows) if _filled(row) >= most)
        if width == 1:  # only its name tells a single column's header from a title
            full = min(len(rows) - 1, 2)
        named = [len(declared & set(map(folded, row))) for row in rows[: full + 1]]
        # pandas leaves its index without a name.
        is_wide = [_filled(r) > most / 2 or (not r[0] and _filled(r) == width - 1) for r in rows]
        start = max(range(full + 1), key=lambda at: (named[at], is_wide[at]))
        if start and not named[start] and _is_like_data(rows[start], rows[start + 1 :]):
            raise DataError(
                f"{self.path.name} starts with {self.options.quote(', '.join(rows[0]))}, which is "
                "too short for a header, and no header follows: start the file with its header"
                + self.options.offer("skip_rows= or columns=")
            )
        return start

    def _is_from_r(self, header: Sequence[str], rows: Rows) -> bool:
        """R starts each row with its name, in quotes, and gives those no place in the header."""
        if len({row[0] for row in rows}) < len(rows) or not self.options.quoted:
            return False
        bare = replace(self.options, separator=self.source.separator, quoted=False)
        starts = {row[0] for row in islice(Delimited(self.path, bare).rows(), TOP_ROWS) if row}
        return {f'"{header[0]}"', f'"{rows[0][0]}"'} <= starts

    def _may_end_with_totals(self, cells: pl.DataFrame) -> bool:
        if self.options.totals is not None or len(self.names) == 1:
            return bool(self.options.totals)
        word, column = _last_row_start(cells)
        return bool(re.fullmatch(_TOTAL, word)) and (column == word).sum() < 2


def read_cells(path: Path, options: FileOptions) -> tuple[pl.DataFrame, str]:
    """A small file's cells without the spaces around them, with `ROW`; and its separator."""
    grid = Grid(path, options)
    empty = pl.DataFrame(schema={**dict.fromkeys(grid.names, pl.String), ROW: pl.Int64})
    cells = pl.concat([empty, *grid.batches()])
    cells = cells.with_columns(pl.selectors.string().str.strip_chars().replace("", None))
    return cells.drop(n for n in grid.unnamed if not cells[n].count()), grid.source.separator


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _is_like_data(row: Sequence[str], below: Rows) -> bool:
    """Whether it holds a number, or a value that comes again in its column."""
    values = {cell for other in below for cell in enumerate(other) if cell[1]}
    return any(re.fullmatch(r"-?[\d.,]+", c) or (at, c) in values for at, c in enumerate(row))


def _last_row_start(cells: pl.DataFrame) -> tuple[str, pl.Series]:
    """The last row's first cell that is not blank, and its column."""
    columns = cells.get_columns()[:-1]
    return next(((c[-1], c) for c in columns if (c[-1] or "").strip()), ("", columns[0]))


def _titles(rows: Rows, width: int) -> int:
    """How many lines of words, with no separator, stand above a table that has no header."""
    is_title = (len(row) == 1 < width and re.search(r"\w\W+[^\W\d]", row[0]) for row in rows)
    return next(at for at, title in enumerate(is_title) if not title)


def _fitted(
    names: list[str],
    rows: Rows,
    width: int,
    is_from_r: Callable[[Sequence[str], Rows], bool] = lambda *_: False,
) -> list[str]:
    """Allows for separators that end only the header, or only the rows."""
    if not rows or len(names) == width:
        return names
    if len(names) > width:
        return names if any(names[width:]) else names[:width]
    if all(len(row) == width and not any(row[len(names) :]) for row in rows):
        return names + [""] * (width - len(names))
    return ["", *names] if len(names) == width - 1 and is_from_r(names, rows) else names


def _without_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """In a single column, a blank line is how a missing value is written."""
    if cells.width == 2:
        return cells
    at = pl.int_range(cells.height, dtype=pl.UInt32, eager=True)
    for column in cells.get_columns()[:-1]:
        text = column.gather(at).alias("").str.strip_chars()
        if (at := at.filter((text == "").fill_null(True))).is_empty():
            return cells
    return cells.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(pl.lit(at).implode()))
