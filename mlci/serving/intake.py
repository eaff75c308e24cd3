"""Turns what callers handed over into tables. It runs no polars query, which a fork disables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from mlci.data.table import refuse_repeated
from mlci.errors import DataError
from mlci.models.calling import as_boxes, as_table
from mlci.models.names import FRAME, PREDICTION, is_output
from mlci.serving.converting import Converter
from mlci.serving.delivery import Batch, Complain, Item, Malformed, Row
from mlci.serving.forks import polars_works
from mlci.serving.sizes import MOST_COLUMNS
from mlci.serving.telling import cause_of

_CHUNK = 200  # converting holds the GIL, for about a third of a millisecond at 20 columns
_SMALL_BATCH = 32
_EXACT = {("f", 4): np.float32, ("u", 8): np.uint64}


@dataclass(frozen=True)
class Intake:
    kinds: Mapping[str, str]
    """What each column holds in the reference."""
    in_index: Sequence[str]
    """The columns that a pandas table may hold in its index."""
    features: Sequence[str] | None
    box: Sequence[str] = ()
    """The names of a box's sides, if wrapped functions are detectors."""

    def tables(self, items: Sequence[Item], complain: Complain) -> Iterator[Any]:
        """Arrow or polars tables, or paths, in the order of the items."""
        convert = Converter(self.kinds, complain)
        run: list[Row] = []
        for item in items:
            if isinstance(item, dict):
                run.append(item)
            elif isinstance(item, Malformed):
                complain(item.cause, item.count)
            else:
                try:
                    opened = self._opened(item, convert)
                except Exception as error:
                    complain(f"a batch cannot be read: {cause_of(error)}", max(item.count, 1))
                    continue
                if isinstance(opened, list):
                    run += opened
                else:
                    yield from _chunks(run, convert)
                    yield opened
                    run = []
        yield from _chunks(run, convert)

    def table(self, batch: Batch, complain: Complain = lambda cause, count: None) -> Any:
        convert = Converter(self.kinds, complain)
        opened = self._opened(batch, convert)
        return convert.of_rows(opened) if isinstance(opened, list) else opened

    def _opened(self, batch: Batch, convert: Converter) -> Any:
        """A table; or for a small batch its rows, since many are cheaper to convert together."""
        if self.box and batch.is_answered:
            return self._detections(batch, convert)
        rows, outputs = batch.rows, _outputs(batch) if batch.is_answered else {}
        if isinstance(rows, Path) or (isinstance(rows, pl.DataFrame) and not outputs):
            return rows
        if isinstance(rows, pl.DataFrame) and polars_works():
            added = [pl.Series(name, convert.array(name, v)) for name, v in outputs.items()]
            taken = outputs.keys() & rows.columns
            return (rows.drop(taken) if taken else rows).hstack(added)
        if isinstance(rows, np.ndarray):
            if self.features is None:
                raise DataError("an array's columns have no names: give Model(features=...)")
            rows = pd.DataFrame(rows, columns=list(self.features))
        if isinstance(rows, pd.DataFrame):
            if named := [n for n in rows.index.names if n in self.in_index and n not in rows]:
                rows = rows.reset_index(named)
            refuse_repeated(names := [str(name) for name in rows.columns.tolist()])
            if len(rows) > _SMALL_BATCH:
                return convert.of_columns({str(n): v for n, v in rows.items()} | outputs)
            rows = _rows_of(rows, names)
        if isinstance(rows, list):
            for name, values in outputs.items():
                for row, value in zip(rows, getattr(values, "array", values), strict=True):
                    row[name] = value
            return rows
        if isinstance(rows, dict):
            return convert.of_columns(rows | outputs)
        table = pa.table(rows)
        refuse_repeated(table.column_names)
        return convert.beside(table, outputs)

    def _detections(self, batch: Batch, convert: Converter) -> Any:
        """A row for each box, and one with a missing box for each frame that has none."""
        found = as_boxes(batch.answer, self.box, 0, batch.count)
        places = pd.DataFrame({FRAME: np.arange(batch.count)}).merge(found, "left", FRAME)
        frames = pa.table(self.table(Batch(batch.rows, batch.count), convert.complain))
        rows = frames.take(places.pop(FRAME).to_numpy())
        return convert.beside(rows, {str(name): values for name, values in places.items()})


def _chunks(rows: list[Row], convert: Converter) -> Iterator[Any]:
    if not all(rows):
        convert.complain("a row is empty", len(rows) - len(rows := list(filter(None, rows))))
    if max(map(len, rows), default=0) > MOST_COLUMNS:
        narrow = [row for row in rows if len(row) <= MOST_COLUMNS]
        convert.complain(f"a row has over {MOST_COLUMNS:,} columns", len(rows) - len(narrow))
        rows = narrow
    for start in range(0, len(rows), _CHUNK):
        yield convert.of_rows(rows[start : start + _CHUNK])


def _rows_of(frame: pd.DataFrame, names: list[str]) -> list[Row]:
    """As Python's numbers, a float32's 0.1 would be above 0.1, and a large uint64 fit no table."""
    if len(frame) == 1 and (only := frame.iloc[0]).dtype == object:  # far sooner, with text
        return [dict(zip(names, only.tolist(), strict=True))]
    rows = [dict(zip(names, row, strict=True)) for row in frame.to_numpy(object).tolist()]
    for name, dtype in zip(names, frame.dtypes.tolist(), strict=True):
        if dtype.kind in "fu" and (exact := _EXACT.get((dtype.kind, dtype.itemsize))):
            for row in rows:
                row[name] = None if pd.isna(row[name]) else exact(row[name])
    return rows


def _outputs(batch: Batch) -> dict[str, Any]:
    """A wrapped function's answer, read as a model's is. The plain cases need no pandas."""
    answer, count = batch.answer, batch.count
    given: Any = answer if isinstance(answer, Mapping | pd.DataFrame) else {PREDICTION: answer}
    named = {name: given[name] for name in given if is_output(str(name))}
    if named and count == 1 and all(map(np.isscalar, named.values())):
        return {name: [value] for name, value in named.items()}
    # A series of several rows may have been reordered, which its index shows.
    in_order = (list, np.ndarray, pd.Series) if count == 1 else (list, np.ndarray)
    if named and all(isinstance(v, in_order) and np.shape(v) == (count,) for v in named.values()):
        return named
    return {str(name): values for name, values in as_table(answer, count).items()}
