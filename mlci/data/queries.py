"""A polars LazyFrame as a source."""

import polars as pl

from mlci.data.store import Store


def run_once(query: pl.LazyFrame) -> pl.DataFrame | pl.LazyFrame:
    """Its rows, which might come in another order a second time. Too many go to temporary files."""
    if " SCAN " not in query.explain(optimized=False):  # it reads only what is in memory already
        return query.collect()
    store = Store(query.collect_batches())
    rows = store.frame(query.collect_schema())
    return rows.collect() if store.in_memory else rows
