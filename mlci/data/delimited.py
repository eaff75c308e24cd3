"""Cuts CSV and its kin into cells. A row of the wrong length is an error, never a lost row."""

import csv
import io
import itertools
import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mlci.data.options import FileOptions, folded
from mlci.errors import DataError
from mlci.text import plural

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
BLOCK_BYTES = 16 << 20
_LONGEST_CELL = 64 << 20
TOP_ROWS = 30
"""These show the separator and the header."""
_SEPARATORS = "\t;|,"  # of two that fit alike, the one that is rarer within a cell
_MOST_LINES_IN_A_CELL = 1_000
_QUOTE, _CR, _LF = b'"\r\n'


@contextmanager
def as_utf8(path: Path, options: FileOptions) -> Iterator[io.BufferedReader]:
    """A file's text without its byte-order mark, whatever its compression and encoding."""
    encoding = options.encoding
    try:
        with _unpacked(path) as stream:
            # It goes by the byte-order mark, and otherwise answers UTF-8.
            marked = json.detect_encoding(stream.peek(4)[:4])
            encoding = "utf-8" if marked == "utf-8-sig" else encoding or marked
            text = stream
            if encoding != "utf-8":
                import pyarrow as pa

                given = pa.PythonFile(stream, mode="r")
                text = io.BufferedReader(pa.transcoding_input_stream(given, encoding, "utf-8"))
            if text.peek(3).startswith(b"\xef\xbb\xbf"):
                text.read(3)
            yield text
    except UnicodeError:
        option = 'its encoding, such as encoding="cp1252" for a file from Western Windows'
        raise DataError(
            f"{path.name} is not text in {str(encoding).upper()}: "
            f"save it as UTF-8{options.offer(option)}"
        ) from None


def _unpacked(path: Path) -> io.BufferedReader:
    if (compression := COMPRESSIONS.get(path.suffix.lower())) is None:
        return path.open("rb")
    import pyarrow as pa

    return io.BufferedReader(pa.input_stream(path, compression))


class Delimited:
    """A text file as rows of cells."""

    def __init__(self, path: Path, options: FileOptions) -> None:
        self.path, self.options = path, options
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self.separator = options.separator or max(_SEPARATORS, key=self._fit)

    def rows(self) -> Iterator[list[str]]:
        with as_utf8(self.path, self.options) as stream:
            yield from self._rows(_lines(stream, deque()), 0)

    def blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        """Every row below the first `skip`, the blank ones too."""
        with as_utf8(self.path, self.options) as stream:
            waiting: deque[bytes] = deque()
            deque(itertools.islice(self._rows(_lines(stream, waiting), 0), skip), maxlen=0)
            done = skip
            while (cells := self._next_block(stream, waiting, width, done)) is not None:
                done += cells.height
                yield cells

    def _fit(self, separator: str) -> tuple[bool, float, bool]:
        """Whether it shows a declared name, the share of rows cut alike, and into `columns`."""
        options, skip = self.options, self.options.skip_rows or 0
        with as_utf8(self.path, options) as stream:
            lines = itertools.islice(_lines(stream, deque()), skip, skip + _MOST_LINES_IN_A_CELL)
            rows = filter(None, self._reader(lines, separator, strict=False))
            top = list(itertools.islice(rows, TOP_ROWS))
        if not (widths := Counter(len(row) for row in top if len(row) > 1)):
            return False, 0, separator == ","
        width, count = widths.most_common(1)[0]
        header = next(row for row in top if len(row) == width)
        is_named = not {*map(folded, options.declared)}.isdisjoint(map(folded, header))
        return is_named, count / len(top), width == len(options.columns or ())

    def _reader(self, lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
        quoting: Any = csv.QUOTE_MINIMAL if self.options.quoted else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
        )

    def _rows(self, lines: Iterable[str], done: int) -> Iterator[list[str]]:
        try:
            for row in self._reader(lines, self.separator, strict=True):
                done += 1
                yield row
        except csv.Error as error:
            raise DataError(
                f"{self.path.name}, row {done + 1}: a quoted cell is not closed as it should be "
                f"({error}). Mend it{self.options.offer('quoted=False if quotes are mere text')}"
            ) from None

    def _next_block(
        self, stream: io.BufferedReader, waiting: deque[bytes], width: int, done: int
    ) -> pl.DataFrame | None:
        # With a header of ours, polars cannot take a row's first bytes for a compressed file's.
        header = self.separator.join(map(str, range(width))).encode() + b"\n"
        size = BLOCK_BYTES * 3 // 2 if width > 200 else BLOCK_BYTES  # each column has its cost
        block = b"".join([header, *waiting, *_whole_lines(stream, size)])
        waiting.clear()
        if not stream.peek(1):  # blank lines at the end are no rows
            block = block.rstrip(b"\r\n") + b"\n"
        if block == header:
            return None
        if (cells := self._regular(block, width)) is not None:
            return cells
        waiting.extend(block.splitlines(keepends=True)[1:])
        rows: list[list[str]] = []
        for row in self._rows(_lines(stream, waiting), done):
            if len(row) != width and "".join(row).strip():
                raise DataError(
                    f"cannot read {self.path.name}, row {done + len(rows) + 1}. Expected "
                    f"{plural(width, 'column')}, got {len(row)}: "
                    f"{self.options.quote(self.separator.join(row))}. Mend the row"
                    + self.options.offer(
                        "separator=, skip_rows= or columns= if the table is misread"
                    )
                )
            rows.append(row if len(row) == width else [])
            if not waiting:  # the last row may have gone on in the stream
                break
        return as_cells(rows, width)

    def _regular(self, block: bytes, width: int) -> pl.DataFrame | None:
        """A block as polars reads it, if that is sure to be what the csv module would give.

        polars is some twenty times as fast, but it fills up a short row in silence, and it knows
        neither a lone carriage return nor a quote within a bare cell.
        """
        codes, separator = np.frombuffer(block, np.uint8), ord(self.separator)
        quoted = self.options.quoted and b'"' in block
        if self.separator == " ":  # a run of spaces is one separator
            return None
        if b"\r" in block and (codes.take(_places(codes, _CR) + 1, mode="clip") != _LF).any():
            return None
        if quoted:
            quotes, edges = _places(codes, _QUOTE), bytes([separator, _QUOTE, _CR, _LF])
            outside = codes.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
            if len(quotes) % 2 or outside.tobytes().translate(None, edges):
                return None
        try:
            cells = pl.read_csv(
                block,
                separator=self.separator,
                quote_char='"' if quoted else None,
                infer_schema=False,
            )
        except pl.exceptions.PolarsError:
            return None
        if cells.to_series(width - 1).has_nulls():
            count = _count(block, separator)
            if quoted:
                within = pl.all().str.count_matches(self.separator, literal=True).sum()
                count -= sum(cells.select(within).row(0))
            if count != (cells.height + 1) * (width - 1):
                return None
        return cells


def as_cells(rows: Iterable[Sequence[str]], width: int) -> pl.DataFrame:
    """Numbered columns of text. A short row is filled up."""
    columns = itertools.zip_longest(range(width), *rows)
    return pl.DataFrame([pl.Series(str(column[0]), column[1:], pl.String) for column in columns])


def _places(codes: "np.typing.NDArray[np.uint8]", code: int) -> "np.typing.NDArray[np.intp]":
    return np.flatnonzero(codes == code)


def _lines(stream: io.BufferedReader, waiting: deque[bytes]) -> Iterator[str]:
    """The waiting lines, and then the stream's, with any line ends."""
    while True:
        if not waiting:
            waiting.extend(stream.readline().splitlines(keepends=True))
        if not waiting:
            return
        yield waiting.popleft().decode()


def _count(text: bytes, code: int) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == code))


def _whole_lines(stream: io.BufferedReader, size: int) -> list[bytes]:
    """They go on to a quoted cell's end, for polars' sake, and through any blank lines."""
    lines = [stream.read(size)]
    quotes = _count(lines[0], _QUOTE) if b'"' in lines[0] else 0
    while line := stream.readline():
        lines.append(line)
        quotes += line.count(_QUOTE)
        is_open = quotes % 2 and len(lines) < _MOST_LINES_IN_A_CELL
        if not (is_open or stream.peek(1).startswith((b"\r", b"\n"))):
            break
    return lines
