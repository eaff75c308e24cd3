"""Tables that are already in memory."""

import math
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import polars as pl

from mlci.data.queries import run_once
from mlci.data.splitting import as_pandas
from mlci.data.table import FEW_ROWS, Roles, Table, ToPandas, refuse_repeated
from mlci.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def is_table(source: object) -> bool:
    is_lazy = isinstance(source, pl.LazyFrame) or _is_dask(source)
    return is_lazy or hasattr(source, "__arrow_c_stream__")


def _is_dask(source: object) -> bool:
    dask = sys.modules.get("dask.dataframe")
    return dask is not None and isinstance(source, dask.DataFrame)


def read_frame(source: Any, roles: Roles, needed: Collection[str] = ()) -> Table:
    """The columns that are `needed` are made ready now, and the others when a query asks."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        return _read_pandas(source, roles, needed)
    if _is_dask(source):
        from mlci.data.dask_frames import read_dask

        return read_dask(source, roles)
    if isinstance(source, pl.LazyFrame):
        source = run_once(source)
        if isinstance(source, pl.LazyFrame):
            height = source.select(pl.len()).collect().item()
            table = Table.of(source, height, roles, partial(as_pandas, source, dict))
            return replace(table, in_memory=False)
    elif not is_table(source):
        raise DataError(f"the source gave a {type(source).__name__}, not a table")
    elif not isinstance(source, pl.DataFrame):
        refuse_repeated(getattr(source, "column_names", ()))
        source = pl.DataFrame(source)
    return _in_memory(source, roles, needed, lambda names: source.select(names).to_pandas())


def _in_memory(
    frame: pl.DataFrame, roles: Roles, needed: Collection[str], to_pandas: ToPandas
) -> Table:
    schema = {column.name: column.dtype for column in frame}
    floats = [name for name, dtype in schema.items() if dtype.is_float()]
    # Queries are quicker with no step to make NaN null, and a sum tells where there is none.
    doubtful = [name for name in floats if name not in needed or math.isnan(frame[name].sum())]
    rows = frame.lazy()
    if doubtful:
        rows = rows.with_columns(pl.selectors.by_name(doubtful).fill_nan(None))
    return Table(rows, schema, frame.height, roles, to_pandas)


def _read_pandas(source: "pd.DataFrame", roles: Roles, needed: Collection[str]) -> Table:
    in_index = [n for n in source.index.names if n in roles.columns and n not in source.columns]
    if in_index:
        source = source.reset_index(in_index)
    refuse_repeated([str(name) for name in source.columns])
    columns = {str(name): column for name, column in source.items()}
    # Numbers are shared with pandas. Text is copied, which a long table is spared if it can be.
    spared = {*columns} - {*needed, *roles.columns} if len(source) > FEW_ROWS else ()
    later = {name: columns[name] for name in spared if _is_text(columns[name])}
    frame = _converted({name: c for name, c in columns.items() if name not in later})
    if later:
        empty = pl.repeat(None, len(source), dtype=pl.String)
        frame = frame.select(empty.alias(n) if n in later else pl.lit(frame[n]) for n in columns)

    def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
        return source.iloc[:, [frame.get_column_index(name) for name in names]]

    table = _in_memory(frame, roles, needed, to_pandas)
    texts = {name: _when_asked(name, column) for name, column in later.items()}
    return replace(table, frame=table.frame.with_columns(**texts)) if texts else table


def _when_asked(name: str, column: "pd.Series[Any]") -> pl.Expr:
    """polars leaves out a column that a query does not use, and filters only after this one."""

    def converted() -> pl.Series:
        return _converted({name: column}).to_series()

    # Arrow's text is converted again sooner than memory to keep it in is found.
    get = cache(converted) if column.dtype == object else converted
    return pl.repeat(None, pl.len()).map_batches(lambda _: get(), pl.String)


def _is_text(column: "pd.Series[Any]") -> bool:
    is_any = column.dtype == object and len(column)
    return isinstance(column.iloc[0], str) if is_any else column.dtype.name in ("str", "string")


def from_pandas(frame: "pd.DataFrame") -> pl.DataFrame:
    return _converted({str(name): column for name, column in frame.items()})


def _converted(columns: Mapping[str, "pd.Series[Any]"]) -> pl.DataFrame:
    import pyarrow as pa

    arrays = {name: _array(name, column) for name, column in columns.items()}
    return pl.DataFrame(pl.from_arrow(pa.table(arrays), rechunk=False))


def _array(name: str, column: "pd.Series[Any]") -> Any:
    import pyarrow as pa

    text = pa.large_string() if column.dtype == object and _is_text(column) else None
    if text:
        with suppress(TypeError):  # polars reads pure text in little over half of Arrow's time
            return pl.Series(column.to_numpy()).to_arrow(compat_level=pl.CompatLevel.newest())
    try:
        # NaN among floats is left for polars, so that the column need not be copied.
        values = pa.array(column, text, from_pandas=column.dtype.kind != "f")
    except (pa.ArrowException, OverflowError):
        # Values of mixed types become text, as they would in a file.
        values = pa.array(column.astype(str).where(column.notna(), None), from_pandas=True)
    if column.dtype == object and pa.types.is_timestamp(values.type):
        # Arrow would take a time with no zone for UTC.
        zoned = {getattr(moment, "tzinfo", None) is not None for moment in column.dropna()}
        if len(zoned) > 1:
            raise DataError(f"column {name!r} mixes times with a time zone and with no time zone")
    return values
