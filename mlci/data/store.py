"""Holds a table's batches in memory or, once they outgrow it, in temporary Parquet files."""

import tempfile
import weakref
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import IO

import polars as pl

MOST_BYTES_IN_MEMORY = 400 << 20
_ROW_GROUP_BYTES = 16 << 20
_NOTHING = "__nothing"
_BYTES_FOR_A_TEXT = 16  # beside its characters


class Store:
    """The files have no names, so they are gone with the frame, however the process ends."""

    def __init__(self, batches: Iterable[pl.DataFrame]) -> None:
        self.height = 0
        self._held: list[pl.DataFrame] = []
        self._files: list[IO[bytes]] = []
        self._closing = ExitStack()
        weakref.finalize(self, self._closing.close)  # a scan keeps handles of its own
        size = 0
        for batch in batches:
            self.height += batch.height
            self._held.append(batch)
            texts = batch.height * batch.dtypes.count(pl.String())
            size += int(batch.estimated_size()) + _BYTES_FOR_A_TEXT * texts
            if size > MOST_BYTES_IN_MEMORY:
                self._spill(size)
                size = 0
        if self._files and self._held:
            self._spill(size)

    @property
    def in_memory(self) -> bool:
        return not self._files

    def frame(self, schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        """Wherever a batch has values in one of these columns, they must be of its type.

        A column whose type is Null loses what it holds, which are only ways to say "missing".
        """
        typed = {name: dtype for name, dtype in schema.items() if dtype != pl.Null}
        nulls = [pl.lit(None).alias(name) for name in schema if name not in typed]
        if self._files:
            rows = pl.scan_parquet(
                self._files,
                schema={**typed, _NOTHING: pl.Null},
                missing_columns="insert",
                extra_columns="ignore",
            )
        else:
            parts = [pl.DataFrame(schema=typed), *map(_without_empty_columns, self._held)]
            rows = pl.concat(parts, how="diagonal", rechunk=False).lazy()
        rows = rows.with_columns(nulls).select(pl.selectors.by_name(*schema))
        return rows if self._files else rows.collect().lazy()

    def _spill(self, size: int) -> None:
        # Batches differ in type only if a reading was given up, and then these files will be too.
        rows = pl.concat(map(_without_empty_columns, self._held), how="diagonal_relaxed")
        file = self._closing.enter_context(tempfile.TemporaryFile(prefix="mlci-"))  # noqa: SIM115
        group = max(1, rows.height * _ROW_GROUP_BYTES // size)
        rows.write_parquet(file, compression="uncompressed", statistics=False, row_group_size=group)
        file.flush()
        file.seek(0)
        self._files.append(file)
        self._held = []


def _without_empty_columns(batch: pl.DataFrame) -> pl.DataFrame:
    """They have no type yet. A column of nothing keeps the height, should no other be left."""
    nothing = pl.Series(_NOTHING).clear(batch.height)
    return pl.DataFrame([*(column for column in batch if column.count()), nothing])
