"""Tables that are already in memory."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl

from mlci.data.table import Roles, Table, refuse_repeated
from mlci.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def is_table(source: object) -> bool:
    is_lazy = isinstance(source, pl.LazyFrame) or _is_dask(source)
    return is_lazy or hasattr(source, "__arrow_c_stream__")


def _is_dask(source: object) -> bool:
    dask = sys.modules.get("dask.dataframe")
    return dask is not None and isinstance(source, dask.DataFrame)


def read_frame(source: Any, roles: Roles) -> Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        return _read_pandas(source, roles)
    if _is_dask(source):
        from mlci.data.dask_frames import read_dask

        return read_dask(source, roles)
    if isinstance(source, pl.LazyFrame):
        # Collected once: a query may order its rows differently each time that it runs.
        source = source.collect()
    elif not is_table(source):
        raise DataError(f"the source gave a {type(source).__name__}, not a table")
    elif not isinstance(source, pl.DataFrame):
        refuse_repeated(getattr(source, "column_names", ()))
        source = pl.DataFrame(source)
    return Table.of(source.lazy(), source.height, roles, lambda n: source.select(n).to_pandas())


def _read_pandas(source: "pd.DataFrame", roles: Roles) -> Table:
    in_index = [n for n in source.index.names if n in roles.columns and n not in source.columns]
    if in_index:
        source = source.reset_index(in_index)
    refuse_repeated([str(name) for name in source.columns])
    frame = from_pandas(source)

    def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
        return source.iloc[:, [frame.get_column_index(name) for name in names]]

    return Table.of(frame.lazy(), len(source), roles, to_pandas)


def from_pandas(frame: "pd.DataFrame") -> pl.DataFrame:
    import pyarrow as pa

    arrays = {str(name): _array(str(name), column) for name, column in frame.items()}
    return pl.DataFrame(pl.from_arrow(pa.table(arrays), rechunk=False))


def _array(name: str, column: "pd.Series[Any]") -> Any:
    import pyarrow as pa

    if column.dtype == object and len(column) and isinstance(column.iloc[0], str):
        with suppress(TypeError):  # polars reads pure text in little over half of Arrow's time
            return pl.Series(column.to_numpy()).to_arrow(compat_level=pl.CompatLevel.newest())
    try:
        # NaN among floats is left for polars, so that the column need not be copied.
        values = pa.array(column, from_pandas=column.dtype.kind != "f")
    except (pa.ArrowException, OverflowError):
        # Values of mixed types become text, as they would in a file.
        values = pa.array(column.astype(str).where(column.notna(), None), from_pandas=True)
    if column.dtype == object and pa.types.is_timestamp(values.type):
        # Arrow would take a time with no zone for UTC.
        zoned = {getattr(moment, "tzinfo", None) is not None for moment in column.dropna()}
        if len(zoned) > 1:
            raise DataError(f"column {name!r} mixes times with a time zone and with no time zone")
    return values
