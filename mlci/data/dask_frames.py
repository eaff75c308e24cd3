"""A Dask DataFrame as a table whose parts are its partitions."""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import polars as pl

from mlci.data.frames import read_frame
from mlci.data.splitting import as_pandas, pandas_types
from mlci.data.table import Roles, Table
from mlci.parts.cluster import Cluster
from mlci.parts.frames import Parts
from mlci.parts.pool import Pool


def read_dask(source: Any, roles: Roles) -> Table:
    """Each partition is computed once and held, since a second time its rows might differ.

    That is on the current client's cluster if there is one, and else here.
    """
    pool, partitions = Pool(), source.to_delayed()
    if "distributed" in sys.modules:
        with suppress(ValueError):  # there is no client
            pool = Cluster(sys.modules["distributed"].Client.current())
    if isinstance(pool, Cluster):
        jobs = [(None, [future]) for future in pool.client.compute(partitions)]
        held = pool.keep(lambda _, computed: _converted(computed[0], roles), jobs)
    else:
        jobs = [(partition, []) for partition in partitions]
        held = pool.keep(lambda partition, _: _converted(partition.compute(), roles), jobs)
    parts = Parts.kept(pool, held)
    frame = parts.frame()
    table = Table(frame, parts.schema, parts.height, roles, partial(as_pandas, frame, dict))
    types = cache(partial(pandas_types, table, _declared_types(source)))
    read = partial(as_pandas, frame, types)
    return replace(table, to_pandas=read, pandas_types=types, in_memory=False)


def _converted(partition: Any, roles: Roles) -> pl.DataFrame:
    return read_frame(partition, roles).frame.collect()


def _declared_types(source: Any) -> dict[str, Any]:
    """Those that polars would lose: pandas' own types, and categories where Dask knows them."""
    import pandas as pd

    return {
        str(name): dtype
        for name, dtype in source.dtypes.items()
        if isinstance(dtype, pd.api.extensions.ExtensionDtype)
        if not isinstance(dtype, pd.CategoricalDtype) or source[name].cat.known
    }
