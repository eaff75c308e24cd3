"""Makes a table of cells of text: in memory if it fits, and else in a temporary Parquet file."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from mlci.data.layout import ROW, Grid
from mlci.data.options import FileOptions, respelled
from mlci.data.parsing import Reading, Settled, Survey, as_text
from mlci.data.table import Roles, Table
from mlci.errors import DataError
from mlci.text import listing

if TYPE_CHECKING:
    import pandas as pd

Batch = tuple[Path, pl.DataFrame]
"""Cells, and the file that they are from."""

MOST_BYTES_IN_MEMORY = 400 << 20
_WORTH_THREADS = 20_000


def stray_column(name: str) -> str:
    """In a table's frame and not in its schema: the text of the cells that did not fit."""
    return f"__stray_{name}"


def as_written(table: Table) -> pl.LazyFrame:
    """The frame with a column that has stray cells as text, for a reader with its own rules."""
    hidden = table.frame.collect_schema()
    whole = [
        pl.coalesce(stray_column(name), pl.selectors.by_name(name).cast(pl.String)).alias(name)
        for name in table.flaws
        if stray_column(name) in hidden
    ]
    return table.frame.with_columns(whole).select(pl.selectors.by_name(*table.schema))


def read_grids(paths: Sequence[Path], roles: Roles, options: FileOptions) -> Table:
    """Types are settled on all files together, so they do not depend on how rows are split."""
    grids = [Grid(path, options) for path in paths]
    names = grids[0].names
    for grid in grids:
        grid.names = respelled(grid.names, names)
        if odd := sorted({*grid.names} ^ {*names}):
            raise DataError(
                f"{grid.path.name} and {paths[0].name} differ in columns {listing(odd)}"
            )
    if absent := [name for name in options.text if name not in names]:
        raise DataError(f"text= names {listing(absent)}; the columns are {listing(names, 60)}")
    commas = any(grid.source.separator == ";" for grid in grids)
    surveys = {
        name: Survey(options, commas, is_key=name in (roles.id, roles.entity))
        for name in names
        if name not in options.text
    }

    def batches() -> Iterator[Batch]:
        return ((grid.path, batch) for grid in grids for batch in grid.batches())

    schema = dict.fromkeys(names, pl.String())
    return Conversion(batches, schema, surveys, as_text, grids[0].unnamed).table(roles)


class Conversion:
    """Gives each surveyed column its type.

    Batches are converted as they come, by the best reading so far. Only if that turns out wrong,
    or if they outgrow memory, are the cells read a second time.
    """

    def __init__(
        self,
        batches: Callable[[], Iterable[Batch]],
        schema: Mapping[str, pl.DataType],
        surveys: Mapping[str, Survey],
        tidy: Callable[[pl.Series], pl.Series],
        unnamed: Collection[str] = (),
    ) -> None:
        """`tidy` is for the columns that stay as they are. An empty `unnamed` one is dropped."""
        self.batches, self.schema, self.surveys = batches, dict(schema), surveys
        self.tidy, self.unnamed = tidy, unnamed
        self.first_strays: dict[str, str] = {}

    def table(self, roles: Roles) -> Table:
        kept, used, height = self._survey()
        habits = {survey.habit for survey in self.surveys.values()}
        settled = {name: survey.settle(habits) for name, survey in self.surveys.items()}
        for name, survey in self.surveys.items():
            if reading := settled[name].reading:
                self.schema[name] = reading.dtype
            elif survey.sample.is_empty():
                self.schema[name] = pl.Null()
                if name in self.unnamed:
                    del self.schema[name]
        hidden = {stray_column(name): pl.String() for name in settled if settled[name].strays}
        empty = pl.DataFrame(schema=self.schema | hidden)
        if kept is None or any(used[name] - {settled[name].reading} for name in settled):
            parts: Iterable[pl.DataFrame] = self._converted(settled)
        else:
            parts = kept
        parts = (_conformed(part, empty.schema) for part in parts)
        frame = _spilled(parts, empty) if kept is None else pl.concat([empty, *parts]).lazy()
        flaws = {name: flaw for name in settled if (flaw := self._flaw(name, settled[name]))}

        def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
            table.require(names)
            return frame.select(names).collect().to_pandas()

        table = Table.of(frame, height, roles, to_pandas)
        table = replace(table, schema=self.schema, flaws=flaws, in_memory=kept is not None)
        return table

    def _survey(self) -> tuple[list[pl.DataFrame] | None, dict[str, set[Reading | None]], int]:
        """The converted batches if they fit in memory, the readings used, and the row count."""
        used: dict[str, set[Reading | None]] = {name: set() for name in self.surveys}

        def add(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
            if cells.name not in self.surveys:
                return self.tidy(cells), None
            reading, values, strays = self.surveys[cells.name].add(cells)
            if cells.count():
                used[cells.name].add(reading)
            return (self.tidy(cells) if values is None else values), strays

        kept, size, height = [], 0.0, 0
        for part in self._each(add):
            height += part.height
            size += part.estimated_size() + 16 * part.height * part.dtypes.count(pl.String())
            kept.append(part)
            if size > MOST_BYTES_IN_MEMORY:
                kept.clear()
        return (None if size > MOST_BYTES_IN_MEMORY else kept), used, height

    def _converted(self, settled: Mapping[str, Settled]) -> Iterator[pl.DataFrame]:
        def convert(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
            reading = settled[cells.name].reading if cells.name in settled else None
            return reading(cells) if reading else (self.tidy(cells), None)

        self.first_strays = {}
        return self._each(convert)

    def _each(
        self, convert: Callable[[pl.Series], tuple[pl.Series, pl.Series | None]]
    ) -> Iterator[pl.DataFrame]:
        position = 0
        with ThreadPoolExecutor(pl.thread_pool_size() + 1) as pool:
            for path, batch in _ahead(iter(self.batches()), pool):
                given = [batch.get_column(name) for name in self.schema]
                each = pool.map if batch.height > _WORTH_THREADS else map
                columns = []
                for cells, (values, at) in zip(given, each(convert, given), strict=True):
                    columns.append(values)
                    if at is not None and len(at):
                        text = cells.gather(at).str.strip_chars()
                        strays = cells.clear(len(cells)).scatter(at, text)
                        columns.append(strays.alias(stray_column(cells.name)))
                        quoted = self.surveys[cells.name].options.quote(text[0])
                        self.first_strays.setdefault(
                            cells.name,
                            f"position {position + at[0]} holds {quoted} "
                            f"(row {batch[ROW][at[0]]} of {path.name})",
                        )
                position += batch.height
                yield pl.DataFrame(columns)

    def _flaw(self, name: str, settled: Settled) -> str:
        options, as_it_is = self.surveys[name].options, f"text=[{name!r}] if the column is text"
        if doubt := settled.doubt:
            remedy = options.offer(f"{doubt.options}, or {as_it_is}")
            return f"column {name!r} holds {doubt.cause}{remedy}"
        if not (settled.strays and settled.reading):
            return ""
        more = f", nor are {settled.strays - 1:,} more" if settled.strays > 1 else ""
        return (
            f"in column {name!r}, {self.first_strays[name]}, which is not "
            f"{settled.reading.noun}{more}: mend the file{options.offer(as_it_is)}"
        )


def _ahead(batches: Iterator[Batch], pool: ThreadPoolExecutor) -> Iterator[Batch]:
    """Reads each batch while the one before it is converted."""
    coming = pool.submit(next, batches, None)
    while (batch := coming.result()) is not None:
        coming = pool.submit(next, batches, None)
        yield batch


def _conformed(part: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """A column that a batch lacks, or holds in another type, has no value there."""
    if part.schema == schema:
        return part
    return pl.DataFrame(
        part[name]
        if part.schema.get(name) == dtype
        else pl.Series(name, dtype=dtype).clear(part.height)
        for name, dtype in schema.items()
    )


def _spilled(parts: Iterable[pl.DataFrame], empty: pl.DataFrame) -> pl.LazyFrame:
    """The file has no name, so it is gone when the frame is, however the process ends."""
    from pyarrow import parquet

    with tempfile.TemporaryFile(prefix="mlci-") as file:
        texts = empty.select(pl.selectors.string()).columns
        schema = empty.to_arrow().schema
        with parquet.ParquetWriter(
            file, schema, compression="lz4", use_dictionary=texts, write_statistics=False
        ) as writer:
            for part in parts:
                writer.write_table(part.to_arrow())
        file.flush()
        file.seek(0)
        return pl.scan_parquet(file)  # polars keeps a handle of its own
