"""Cuts a table on disk into parts, and makes a table of each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.data.table import Table
from mlci.parts import frames
from mlci.parts.frames import Part, Parts, Span, constant, rows_that_fit
from mlci.parts.pool import Pool

if TYPE_CHECKING:
    import pandas as pd

TableOf = Callable[[pl.LazyFrame, int], Table]
ARROW = {".arrow", ".feather", ".ipc"}


def in_parts(table: Table, cluster: Pool | None = None) -> Table:
    """The same table, cut up if it is large or for a cluster's workers.

    They read Parquet and Arrow for themselves. Rows that are in memory are sent with each job, and
    those in a temporary file stay here.
    """
    if Parts.of(table.frame) or not table.height:
        return table
    pool = cluster if cluster and (table.files or table.in_memory) else Pool()
    cells = table.height * len(table.schema)
    is_small = table.height <= frames.PART_ROWS and cells <= 5 * frames.PART_CELLS
    if pool is not cluster and (is_small or table.in_memory):
        return table
    rows = min(rows_that_fit(len(table.schema)), -(-table.height // pool.least_parts))
    schema = table.frame.collect_schema()
    each = tuple(_joined(slices, schema, table.in_memory) for slices in _cut(table, rows))
    frame = Parts(pool, each, schema).frame(table.frame)
    return replace(table, frame=frame, pandas_types=cache(partial(pandas_types, table, {})))


def _cut(table: Table, most: int) -> Iterator[list[tuple[pl.LazyFrame, int]]]:
    """A large piece in equal slices, and small pieces together."""
    pieces = [frame for _, frame in table.files] or [table.frame]
    heights = [n.item() for n in pl.collect_all(piece.select(pl.len()) for piece in pieces)]
    slices: list[tuple[pl.LazyFrame, int]] = []
    taken = 0
    for piece, height in zip(pieces, heights, strict=True):
        count = -(-height // most)
        for i in range(count):
            start, end = height * i // count, height * (i + 1) // count
            if taken + end - start > most:
                yield slices
                slices, taken = [], 0
            slices.append((piece.slice(start, end - start), end - start))
            taken += end - start
    yield slices


def _joined(slices: Sequence[tuple[pl.LazyFrame, int]], schema: pl.Schema, in_memory: bool) -> Part:
    typed = (
        frame if frame.collect_schema() == schema else frame.cast(schema) for frame, _ in slices
    )
    frame = pl.concat(typed).with_columns(pl.selectors.float().fill_nan(None))
    rows = frame.collect() if in_memory else frame  # or all the table would be sent with it
    return Part(sum(height for _, height in slices), partial(constant, rows))


def pandas_types(table: Table, known: Mapping[str, Any]) -> dict[str, Any]:
    """Those that depend on the whole column: its categories, and whether a value is missing."""
    exact = pl.selectors.integer() | pl.selectors.boolean()
    gaps = table.frame.select(exact.null_count()).collect()
    types: dict[str, Any] = {
        column.name: object if table.schema[column.name] == pl.Boolean else "float64"
        for column in gaps
        if column.item()
    }
    for name, dtype in table.schema.items():
        if dtype == pl.Categorical and name not in known:
            paths = [path for path, _ in table.files]
            types[name] = (
                saved_categories(paths, name) if paths else table.to_pandas([name]).dtypes.iloc[0]
            )
    return {**types, **known}


def saved_categories(paths: Sequence[Path], name: str) -> Any:
    """In their order in the files, which polars forgets, since a model may use their codes."""
    import pandas as pd
    from pyarrow import dataset

    found: dict[Any, None] = {}
    ordered = False
    for path in paths:
        file = dataset.dataset(path, format="ipc" if path.suffix.lower() in ARROW else "parquet")
        for batch in file.to_batches(columns=[name], use_threads=False):
            if hasattr(batch[0], "dictionary"):  # a file with no value in it may give it no type
                found |= dict.fromkeys(batch[0].dictionary.to_pylist())
                ordered = batch[0].type.ordered
    return pd.CategoricalDtype(list(found), ordered)


def tables_like(table: Table, *, for_pandas: bool = True) -> TableOf:
    """Makes tables of some of this one's rows and columns. It can be sent to a worker."""
    types = dict(table.pandas_types()) if for_pandas else {}
    kept = {name: getattr(table, name) for name in ("roles", "timed_batch", "flaws")}
    schema, outputs = dict(table.schema), table.outputs

    def table_of(frame: pl.LazyFrame, height: int) -> Table:
        there = frame.collect_schema()
        return Table(
            frame,
            {name: dtype for name, dtype in schema.items() if name in there},
            height,
            to_pandas=partial(as_pandas, frame, types.copy),
            outputs=tuple(name for name in outputs if name in there),
            **kept,
        )

    return table_of


def narrowed(table: Table, condition: pl.Expr) -> Table | None:
    """The rows on which a condition holds, if they can stay in parts."""
    parts = Parts.of(table.frame)
    if not (parts and parts.can_split([condition])):
        return None
    parts = parts.where(condition)
    frame = parts.frame()
    read = partial(as_pandas, frame, table.pandas_types)
    return replace(table, frame=frame, height=parts.height, to_pandas=read, baseline=None)


def gathered(table: Table, parts: Parts, positions: NDArray[np.integer[Any]]) -> Table:
    """Some rows of a table in parts, in this order, without holding the others."""
    rising, places = np.unique(positions, return_inverse=True)

    def own(frame: pl.LazyFrame, span: Span) -> pl.DataFrame:
        at = rising[span.of(rising)] - span.start
        return frame.collect()[at] if len(at) else frame.clear().collect()

    frame = pl.concat(parts.map(own))[places].lazy()
    read = partial(as_pandas, frame, table.pandas_types)
    return replace(table, frame=frame, height=len(positions), to_pandas=read, baseline=None)


def as_pandas(
    frame: pl.LazyFrame, types: Callable[[], Mapping[str, Any]], names: Sequence[str]
) -> "pd.DataFrame":
    rows = frame.select(pl.selectors.by_name(names)).collect().to_pandas()
    for name in types().keys() & {*names}:
        if hasattr(wanted := types()[name], "categories") and hasattr(rows[name], "cat"):
            # pandas takes the same categories in another order for the same type.
            rows[name] = rows[name].cat.set_categories(wanted.categories, ordered=wanted.ordered)
        else:
            rows[name] = rows[name].astype(wanted)
    return rows
