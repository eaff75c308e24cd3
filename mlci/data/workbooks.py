"""A sheet of an Excel workbook as the cells that its CSV would have, with no digit rounded off."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import polars as pl

from mlci.data.delimited import TOP_ROWS, as_cells
from mlci.data.options import FileOptions, folded
from mlci.errors import DataError
from mlci.text import listing


class Worksheet:
    """A formula counts as its saved result. An error such as #DIV/0! is a cell like any other."""

    separator = ""

    def __init__(self, path: Path, options: FileOptions) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # of styles, which do not matter here
                rows = _rows(path, options)
        except (BadZipFile, KeyError):
            raise DataError(
                f"{path.name} is not an xlsx workbook, or it has a password: save it again"
            ) from None
        for row in rows:
            while row and not row[-1]:
                row.pop()
        while rows and not rows[-1]:
            rows.pop()
        width = max(map(len, rows), default=0)
        self._rows = [row + [""] * (width - len(row)) for row in rows]

    def rows(self) -> Iterator[list[str]]:
        return iter(self._rows)

    def blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        yield as_cells(self._rows[skip:], width)


def _rows(path: Path, options: FileOptions) -> list[list[str]]:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    with path.open("rb") as file:
        with closing(load_workbook(file, read_only=True, data_only=True)) as book:
            sheet = _chosen(book, path, options)
            rows: list[list[str]] = []
            valueless = set()
            for cells in _cells(sheet):
                for at, cell in enumerate(cells):
                    if cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n":
                        valueless.add((len(rows), at))
                rows.append([_text(cell) for cell in cells])
        if valueless:  # a formula that no spreadsheet has worked out must not pass for missing
            with closing(load_workbook(file, read_only=True)) as book:
                for row, cells in enumerate(_cells(book[sheet.title])):
                    for at, cell in enumerate(cells):
                        if cell.data_type == "f" and (row, at) in valueless:
                            rows[row][at] = str(getattr(cell.value, "text", cell.value))
    return rows


def _cells(sheet: Any, most: int | None = None) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs state a wrong size, and rows would be cut off
    rows: Iterator[tuple[Any, ...]] = sheet.iter_rows(max_row=most)
    return rows


def _chosen(book: Any, path: Path, options: FileOptions) -> Any:
    """The named sheet, else the only visible one with cells, else the best for the checks."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet in sheets:
        return sheets[options.sheet]
    if options.sheet is None:
        declared, scores = set(map(folded, options.declared)), {}
        for title, sheet in sheets.items():
            top = {folded(str(c.value)) for row in _cells(sheet, TOP_ROWS) for c in row if c.value}
            scores[title] = (bool(top), sheet.sheet_state == "visible", bool(top & declared))
        best = [title for title, score in scores.items() if score == max(scores.values())]
        if len(best) == 1 or not scores[best[0]][0]:
            return sheets[best[0]]
    raise DataError(
        f"{path.name} has the sheets {listing(sheets)}: keep only one{options.offer('sheet=')}"
    )


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    if type(value) is int and re.fullmatch("00+", cell.number_format):  # a postcode's format
        return str(value).zfill(len(cell.number_format))
    return str(value)
