"""Makes a table of cells of text: in memory if it fits, and else in a temporary Parquet file."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from mlci.data.layout import ROW, Grid
from mlci.data.options import FileOptions, respelled
from mlci.data.parsing import Reading, Settled, Survey, as_text
from mlci.data.store import Store
from mlci.data.table import Roles, Table
from mlci.errors import DataError
from mlci.text import listing

if TYPE_CHECKING:
    import pandas as pd

Batch = tuple[Path, pl.DataFrame]
"""Cells, and the file that they are from."""
Converted = tuple[pl.Series, pl.Series | None]
"""Values, and the positions of stray cells."""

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

    Batches are converted as they come, by the best reading so far. Only if that turns out wrong
    are the cells read a second time.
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
            return frame.select(names).collect().to_pandas()

        table = Table.of(frame, store.height, roles, to_pandas)
        table = replace(table, schema=self.schema, flaws=flaws, in_memory=store.in_memory)
        return table

    def _survey(self) -> tuple[Store, dict[str, set[Reading | None]]]:
        """The converted batches, and the readings that each column was given."""
        used: dict[str, set[Reading | None]] = {name: set() for name in self.surveys}

        def add(name: str, cells: pl.Series) -> Converted:
            if name not in self.surveys:
                return self.tidy(cells), None
            reading, values, strays = self.surveys[name].add(cells)
            if cells.count():
                used[name].add(reading)
            return (self.tidy(cells) if values is None else values), strays

        return Store(self._each(add)), used

    def _converted(self, settled: Mapping[str, Settled]) -> Iterator[pl.DataFrame]:
        def convert(name: str, cells: pl.Series) -> Converted:
            reading = settled[name].reading if name in settled else None
            return reading(cells) if reading else (self.tidy(cells), None)

        self.first_strays = {}
        return self._each(convert)

    def _each(self, convert: Callable[[str, pl.Series], Converted]) -> Iterator[pl.DataFrame]:
        position = 0
        with ThreadPoolExecutor(pl.thread_pool_size() + 1) as pool:
            for path, batch in _ahead(iter(self.batches()), pool):
                # polars would take a name such as "*" for a pattern.
                given = [batch.get_column(name).alias("") for name in self.schema]
                each = pool.map if batch.height > _WORTH_THREADS else map
                columns = []
                converted = each(convert, self.schema, given)
                for name, cells, (values, at) in zip(self.schema, given, converted, strict=True):
                    columns.append(values.alias(name))
                    if at is not None and len(at):
                        text = cells.gather(at).str.strip_chars()
                        strays = cells.clear(len(cells)).scatter(at, text)
                        columns.append(strays.alias(stray_column(name)))
                        quoted = self.surveys[name].options.quote(text[0])
                        self.first_strays.setdefault(
                            name,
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
