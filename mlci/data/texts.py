"""Makes a table of cells of text: in memory if it fits, and else in a temporary Parquet file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from mlci.data.layout import ROW, Grid
from mlci.data.options import FileOptions, respelled
from mlci.data.parsing import Read, Reading, Settled, Survey
from mlci.data.splitting import as_pandas
from mlci.data.store import Store
from mlci.data.table import Roles, Table
from mlci.errors import DataError
from mlci.text import listing

if TYPE_CHECKING:
    import pandas as pd

Batch = tuple[Path, pl.DataFrame]
"""Cells, and the file that they are from."""

_WORTH_THREADS = 20_000


def stray_column(name: str) -> str:
    """In a table's frame and not in its schema: the text of the cells that did not fit."""
    return f"__stray_{name}"


def has_strays(table: Table, name: str) -> bool:
    return name in table.flaws and stray_column(name) in table.frame.collect_schema()


def as_written(table: Table) -> pl.LazyFrame:
    """The frame with a column that has stray cells as text, for a reader with its own rules."""
    whole = [
        pl.coalesce(stray_column(name), pl.selectors.by_name(name).cast(pl.String)).alias(name)
        for name in table.flaws
        if has_strays(table, name)
    ]
    return table.frame.with_columns(whole).select(pl.selectors.by_name(*table.schema))


def read_grids(paths: Sequence[Path], roles: Roles, options: FileOptions) -> Table:
    """Types are settled on all files together, so they do not depend on how rows are split."""
    grids = [Grid(path, options) for path in paths]
    first = grids[0]
    for grid in grids[1:]:
        grid.names = respelled(grid.names, first.names)
        # A separator at the end of each row makes a column without a name.
        refuse_odd(
            {*grid.names} - grid.unnamed, grid.path, {*first.names} - first.unnamed, first.path
        )
    names = list(dict.fromkeys(name for grid in grids for name in grid.names))
    if absent := [name for name in options.text if name not in names]:
        raise DataError(f"text= names {listing(absent)}; the columns are {listing(names, 60)}")
    semicolons = {grid.source.separator == ";" for grid in grids}
    commas = semicolons.pop() if len(semicolons) == 1 else None
    surveys = {
        name: Survey(options, commas, is_key=name in (roles.id, roles.entity))
        for name in names
        if name not in options.text
    }

    def batches() -> Iterator[Batch]:
        return ((grid.path, batch) for grid in grids for batch in grid.batches())

    schema = dict.fromkeys(names, pl.String())
    unnamed = {name for grid in grids for name in grid.unnamed}
    return Conversion(batches, schema, surveys, _as_text, unnamed).table(roles)


def refuse_odd(names: Iterable[str], path: Path, expected: Iterable[str], first: Path) -> None:
    if odd := sorted({*names} ^ {*expected}):
        raise DataError(f"{path.name} and {first.name} differ in columns {listing(odd)}")


def _as_text(cells: pl.DataFrame) -> Iterator[pl.Series]:
    for text in cells.select(pl.all().str.strip_chars()):
        empty = text == ""
        yield text.set(empty.fill_null(False), None) if empty.any() else text


class Conversion:
    """Gives each surveyed column its type.

    Batches are converted as they come, by the best reading so far. Only if that turns out wrong
    are the cells read a second time.
    """

    def __init__(
        self,
        batches: Callable[[], Iterable[Batch]],
        schema: Mapping[str, pl.DataType],
        surveys: Mapping[str, Survey],
        tidy: Callable[[pl.DataFrame], Iterable[pl.Series]] = iter,
        unnamed: Collection[str] = (),
    ) -> None:
        """`tidy` is for the columns that stay as they are. An empty `unnamed` one is dropped."""
        self.batches, self.schema, self.surveys = batches, dict(schema), surveys
        self.tidy, self.unnamed = tidy, unnamed
        self.first_strays: dict[str, str] = {}

    def table(self, roles: Roles) -> Table:
        store, used = self._survey()
        habits = {survey.habit for survey in self.surveys.values()}
        settled = {name: survey.settle(habits) for name, survey in self.surveys.items()}
        for name, survey in self.surveys.items():
            if reading := settled[name].reading:
                self.schema[name] = reading.dtype
            elif survey.sample.is_empty() and survey.allows_numbers:
                self.schema[name] = pl.Null()
                if name in self.unnamed:
                    del self.schema[name]
        hidden = {stray_column(name): pl.String() for name in settled if settled[name].strays}
        if any(used[name] - {settled[name].reading} for name in settled):
            del store
            store = Store(self._converted(settled))
        frame = store.frame(self.schema | hidden)
        flaws = {name: flaw for name in settled if (flaw := self._flaw(name, settled[name]))}

        def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
            table.require(names)
            return as_pandas(frame, dict, names)

        table = Table.of(frame, store.height, roles, to_pandas)
        table = replace(table, schema=self.schema, flaws=flaws, in_memory=store.in_memory)
        return table

    def _survey(self) -> tuple[Store, dict[str, set[Reading | None]]]:
        """The converted batches, and the readings that each column was given."""
        used: dict[str, set[Reading | None]] = {name: set() for name in self.surveys}

        def add(name: str, cells: pl.Series) -> Read | None:
            reading, read = self.surveys[name].add(cells) or (None, None)
            if cells.count():
                used[name].add(reading)
            return read

        return Store(self._each(add)), used

    def _converted(self, settled: Mapping[str, Settled]) -> Iterator[pl.DataFrame]:
        def convert(name: str, cells: pl.Series) -> Read | None:
            return reading(cells) if (reading := settled[name].reading) else None

        self.first_strays = {}
        return self._each(convert)

    def _each(self, convert: Callable[[str, pl.Series], Read | None]) -> Iterator[pl.DataFrame]:
        position, names = 0, [name for name in self.schema if name in self.surveys]
        with ThreadPoolExecutor(pl.thread_pool_size() + 1) as pool:
            for path, batch in _ahead(iter(self.batches()), pool):
                cells = batch.to_dict()
                absent = pl.Series(dtype=pl.String).clear(batch.height)
                # polars would take a name such as "*" for a pattern.
                given = [cells.get(name, absent).alias("") for name in names]
                each = pool.map if batch.height > _WORTH_THREADS else map
                columns = []
                for name, read in zip(names, each(convert, names, given), strict=True):
                    if read is None:
                        continue
                    (values, at), written = read, cells.pop(name, absent)
                    columns.append(values.alias(name))
                    if len(at):
                        text = written.gather(at).alias("").str.strip_chars()
                        columns.append(absent.clone().scatter(at, text).alias(stray_column(name)))
                        self.first_strays.setdefault(
                            name,
                            f"position {position + at[0]} holds "
                            f"{self.surveys[name].options.quote(text[0])} "
                            f"(row {batch[ROW][at[0]]} of {path.name})",
                        )
                position += batch.height
                rest = pl.DataFrame([cells[name] for name in self.schema if name in cells])
                yield pl.DataFrame([*columns, *self.tidy(rest)])

    def _flaw(self, name: str, settled: Settled) -> str:
        options, as_it_is = self.surveys[name].options, f"text=[{name!r}] if the column is text"
        if settled.doubt:
            remedy = options.offer(f"{settled.options}, or {as_it_is}")
            return f"column {name!r} holds {settled.doubt}{remedy}"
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
