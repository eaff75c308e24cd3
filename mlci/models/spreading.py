"""Predicts on a large table one part at a time, wherever its pool runs."""

import threading
from collections.abc import Callable
from functools import partial

import polars as pl

from mlci.data.splitting import TableOf, tables_like
from mlci.data.table import Table
from mlci.models.model import is_predictions
from mlci.parts.frames import Columns, Parts, Span

# Loading a model changes sys.path, and few models are safe to call from a worker's many threads.
_ONE_AT_A_TIME = threading.RLock()


def outputs_of(table: Table, source: object, predict: Callable[[Table], Columns]) -> Columns:
    """A file of predictions is joined to the whole table, and a detector is given all of it."""
    parts = Parts.of(table.frame)
    if not (parts and table.height) or is_predictions(source) or table.roles.box:
        return predict(table)
    return parts.keep(partial(_on_part, tables_like(table), predict)).frame()


def _on_part(
    table_of: TableOf, predict: Callable[[Table], Columns], frame: pl.LazyFrame, span: Span
) -> pl.DataFrame:
    with _ONE_AT_A_TIME:
        return predict(table_of(frame, span.height)).lazy().collect()
