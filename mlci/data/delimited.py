"""CSV and its kin, read strictly: a row of the wrong length is an error, never a lost row."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from mlci.data.parsing import typed, without_decimal_commas
from mlci.data.table import refuse_repeated
from mlci.errors import DataError
from mlci.text import listing

_SEPARATORS = ",;\t|"
_SNIFFED_LINES = 100


def read_delimited(paths: Sequence[Path], columns: Sequence[str] | None) -> pl.DataFrame:
    parts = [read_cells(path, columns) for path in paths]
    first = parts[0]
    for path, part in zip(paths, parts, strict=True):
        if odd := sorted(set(part.columns) ^ set(first.columns)):
            raise DataError(f"{path.name} and {paths[0].name} differ in columns {listing(odd)}")
    # Types are settled on all files together, so that they do not depend on how rows are split.
    cells = pl.concat(part.select(first.columns) for part in parts)
    return pl.DataFrame([typed(column) for column in cells])


def read_cells(path: Path, columns: Sequence[str] | None) -> pl.DataFrame:
    """As text. With `columns` the file has no header, and if that is empty they are numbered."""
    import pyarrow as pa
    from pyarrow import csv as arrow

    with pa.input_stream(path) as stream:
        head = re.split(r"\r\n?|\n", stream.read(1 << 20).decode("utf-8-sig", "replace"))
    title = _title_lines(head, has_header=columns is None)
    sample = [line for line in head[title:] if line.strip()][:_SNIFFED_LINES]
    if not sample:
        raise DataError(f"{path.name} is empty")
    separator = _separator(sample)
    names = [str(at) for at, _ in enumerate(next(csv.reader(sample, delimiter=separator)))]
    try:
        # The header is read as a row, and every cell as text, so that nothing is guessed.
        table = arrow.read_csv(
            path,
            arrow.ReadOptions(skip_rows=title, column_names=names, block_size=1 << 24),
            arrow.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=_skip_blank
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        is_text = "UTF8" not in str(error) and "\ufffd" not in sample[0]
        cause = error if is_text else "it is not text in UTF-8"
        raise DataError(f"cannot read {path.name}: {cause}") from None
    cells = pl.DataFrame(table).select(pl.all().str.strip_chars().replace("", None))
    if columns is None:
        columns = [name or f"unnamed_{at}" for at, name in enumerate(cells.row(0))]
        cells = cells.slice(1)
    columns = columns or names
    if len(columns) != cells.width:
        raise DataError(f"{path.name} has {cells.width} columns, and columns= names {len(columns)}")
    refuse_repeated(columns)
    if cells.width > 1:  # a spreadsheet's empty rows
        cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    cells = cells.rename(dict(zip(cells.columns, columns, strict=True)))
    return without_decimal_commas(cells) if separator == ";" else cells


def _title_lines(lines: list[str], *, has_header: bool) -> int:
    """How many lines of one cell stand above a table of several columns."""

    def has_cells(line: str) -> bool:
        bare = re.sub(r'"[^"]*"', "x", line).rstrip(f"{_SEPARATORS} " if has_header else "")
        return any(separator in bare for separator in _SEPARATORS)

    shapes = [has_cells(line) for line in lines[:_SNIFFED_LINES]]
    first = shapes.index(True) if any(shapes[:10]) else 0
    below = [shape for shape, line in zip(shapes[first:], lines[first:], strict=False) if line]
    return first if below.count(True) > len(below) / 2 else 0


def _separator(sample: list[str]) -> str:
    in_first = [separator for separator in _SEPARATORS if separator in sample[0]] or [","]
    if len(in_first) == 1:
        return in_first[0]
    return csv.Sniffer().sniff("\n".join(sample), "".join(in_first)).delimiter


def _skip_blank(row: Any) -> str:
    return "error" if row.text.strip() else "skip"
