"""Cuts CSV and its kin into cells. A row of the wrong length is an error, never a lost row."""

import csv
import io
import itertools
import json
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mlci.data.options import FileOptions
from mlci.errors import DataError
from mlci.text import plural

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
BLOCK_BYTES = 16 << 20
_LONGEST_CELL = 64 << 20
_SEPARATORS = ",;\t|"
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 30, 20_000
_QUOTE, _CR, _LF = b'"\r\n'


@contextmanager
def as_utf8(path: Path, options: FileOptions) -> Iterator[io.BufferedReader]:
    """A file's text without its byte-order mark, whatever its compression and encoding."""
    encoding = options.encoding
    try:
        with _unpacked(path) as stream:
            # It goes by the byte-order mark, and otherwise answers UTF-8.
            encoding = encoding or json.detect_encoding(stream.peek(4)[:4]).removesuffix("-sig")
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
        self.separator = options.separator or self._sniffed()

    def top(self, count: int) -> list[list[str]]:
        with as_utf8(self.path, self.options) as stream:
            return list(itertools.islice(self._rows(_lines(stream, deque()), 0), count))

    def blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        """Every row below the first `skip`, the blank ones too."""
        with as_utf8(self.path, self.options) as stream:
            waiting: deque[bytes] = deque()
            deque(itertools.islice(self._rows(_lines(stream, waiting), 0), skip), maxlen=0)
            done, header = skip, self.separator.join(map(str, range(width))).encode() + b"\n"
            size = BLOCK_BYTES * min(1 + width // 200, 6)  # each block has a cost for each column
            # With a header of ours, polars cannot take a row's first bytes for a compressed file's.
            while (block := _block(header, waiting, stream, size)) != header:
                waiting.clear()
                cells = self._regular(block, width)
                if cells is None:
                    waiting.extend(block.splitlines(keepends=True)[1:])
                    cells = self._row_by_row(stream, waiting, width, done)
                done += cells.height
                yield cells

    def _sniffed(self) -> str:
        with as_utf8(self.path, self.options) as stream:
            lines = itertools.islice(_lines(stream, deque()), self.options.skip_rows, None)
            sample = "".join(itertools.islice(lines, _SNIFFED_LINES))[:_SNIFFED_CHARACTERS]
        choice = [separator for separator in _SEPARATORS if separator in sample] or [","]
        if len(choice) == 1:  # importing CleverCSV takes longer than reading a small file
            return choice[0]
        from clevercsv import Detector

        dialect = Detector().detect(sample, delimiters=choice)
        return (dialect and dialect.delimiter) or choice[0]

    def _rows(self, lines: Iterable[str], done: int) -> Iterator[list[str]]:
        quoting: Any = csv.QUOTE_MINIMAL if self.options.quoted else csv.QUOTE_NONE
        reader = csv.reader(
            lines, delimiter=self.separator, quoting=quoting, skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                done += 1
                yield row
        except csv.Error as error:
            raise DataError(
                f"{self.path.name}, row {done + 1}: a quoted cell is not closed as it should be "
                f"({error}). Mend it{self.options.offer('quoted=False if quotes are mere text')}"
            ) from None

    def _row_by_row(
        self, stream: io.BufferedReader, waiting: deque[bytes], width: int, done: int
    ) -> pl.DataFrame:
        """The rows that start in the waiting lines. The last may go on in the stream."""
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
            if not waiting:
                break
        return as_cells(rows, width)

    def _regular(self, block: bytes, width: int) -> pl.DataFrame | None:
        """A block as polars reads it, if that is sure to be what the csv module would give.

        polars is some twenty times as fast, but it fills up a short row in silence, and it knows
        neither a lone carriage return nor a quote within a bare cell.
        """
        codes, separator = np.frombuffer(block, np.uint8), ord(self.separator)
        quoted = self.options.quoted and b'"' in block
        if b"\r" in block and (codes.take(_places(codes, _CR) + 1, mode="clip") != _LF).any():
            return None
        if quoted:
            quotes, edges = _places(codes, _QUOTE), (separator, _QUOTE, _CR, _LF)
            outside = codes.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
            if len(quotes) % 2 or not np.isin(outside, edges).all():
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
            count = int(np.count_nonzero(codes == separator))
            if quoted:
                within = pl.all().str.count_matches(self.separator, literal=True).sum()
                count -= sum(cells.select(within).row(0))
            if count != (cells.height + 1) * (width - 1):
                return None
        return None if self.separator == " " else cells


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


def _block(header: bytes, waiting: Iterable[bytes], stream: io.BufferedReader, size: int) -> bytes:
    """Whole lines, without the blank ones that end the file."""
    lines = [*waiting, stream.read(size), stream.readline()]
    if not stream.peek(1):
        rest = b"".join(lines).rstrip(b"\r\n")
        lines = [rest, b"\n"] if rest else []
    return b"".join([header, *lines])
