"""Turns what callers handed over into Arrow tables. It needs no polars, which a fork disables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from mlci.data.table import refuse_repeated
from mlci.data.values import NUMBER, kind_of, plain
from mlci.errors import DataError, MlciError
from mlci.models.calling import as_boxes, as_table
from mlci.models.names import FRAME, PREDICTION, is_output
from mlci.serving.sizes import MOST_COLUMNS, are_flat, count_keys, is_within_limits, too_many_keys
from mlci.text import show, summary_of

Row = dict[Any, Any]
_CHUNK = 200  # converting holds the GIL, here for about a third of a millisecond
_SMALL_BATCH = 32


@dataclass(frozen=True)
class Batch:
    """Rows handed over together, perhaps with a wrapped function's answer to them."""

    rows: Any
    count: int
    answer: Any = None
    is_answered: bool = False


@dataclass(frozen=True)
class Malformed:
    cause: str
    count: int = 1


@dataclass
class Delivery:
    """Tables of rows and of labels, in the order in which they came."""

    rows: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    """Tables, or paths to them."""
    malformed: int = 0
    cause: str = ""
    count: int = 0
    dropped: int = 0
    """The rows that found no room since the last delivery."""

    def extend(self, later: "Delivery") -> None:
        self.rows += later.rows
        self.labels += later.labels
        self.count += later.count
        self.dropped += later.dropped
        self.complain(later.cause, later.malformed)

    def complain(self, cause: str, count: int = 1) -> None:
        self.malformed += count
        self.cause = self.cause or cause


@dataclass(frozen=True)
class Intake:
    kinds: Mapping[str, str]
    """What each column holds in the reference."""
    in_index: Sequence[str]
    """The columns that a pandas table may hold in its index."""
    features: Sequence[str] | None
    box: Sequence[str] = ()
    """The names of a box's sides, if wrapped functions are detectors."""

    def rows(self, items: Iterable[Row | Batch | Malformed], delivery: Delivery) -> None:
        for table in self._tables(items, delivery, counted=True):
            delivery.rows.append(table)

    def labels(self, items: Iterable[Row | Batch | Malformed], delivery: Delivery) -> None:
        delivery.labels += self._tables(items, delivery, counted=False)

    def _tables(
        self, items: Iterable[Row | Batch | Malformed], delivery: Delivery, *, counted: bool
    ) -> Iterable[Any]:
        run: list[Row] = []
        for item in items:
            if type(item) is dict:
                run.append(item)
                delivery.count += counted
                continue
            assert not isinstance(item, dict)
            delivery.count += item.count * counted
            table = self._opened(item, delivery)
            if isinstance(table, list):
                run += table
            else:
                yield from self._chunks(run, delivery)
                yield table
                run = []
        yield from self._chunks(run, delivery)

    def _opened(self, item: Batch | Malformed, delivery: Delivery) -> Any:
        """A table, or rows."""
        if isinstance(item, Malformed):
            delivery.complain(item.cause, item.count)
            return []
        try:
            return self.table(item, delivery)
        except Exception as error:
            cause = str(error) if isinstance(error, MlciError) else summary_of(error)
            delivery.complain(f"a batch cannot be read: {cause}", max(item.count, 1))
            return []

    def table(self, batch: Batch, delivery: Delivery) -> Any:
        """A small batch comes as rows, since many of those are cheaper to convert together."""
        if self.box and batch.is_answered:
            return self._detections(batch, delivery)
        rows, outputs = batch.rows, outputs_of(batch) if batch.is_answered else {}
        if isinstance(rows, Path) or (hasattr(rows, "lazy") and not outputs):
            return rows
        if isinstance(rows, np.ndarray):
            if self.features is None:
                raise DataError("an array's columns have no names: give Model(features=...)")
            rows = pd.DataFrame(rows, columns=list(self.features))
        if isinstance(rows, pd.DataFrame):
            if named := [n for n in rows.index.names if n in self.in_index and n not in rows]:
                rows = rows.reset_index(named)
            refuse_repeated(names := [str(name) for name in rows.columns])
            if len(rows) > _SMALL_BATCH:
                columns = {str(name): values for name, values in rows.items()} | outputs
                return pa.table({n: self._array(n, v, delivery) for n, v in columns.items()})
            rows = [dict(zip(names, row, strict=True)) for row in rows.to_numpy(object).tolist()]
        if isinstance(rows, list):
            for name, values in outputs.items():
                for row, value in zip(rows, values, strict=True):
                    row[name] = value
            return rows
        if isinstance(rows, dict):
            return pa.table({n: self._array(n, v, delivery) for n, v in (rows | outputs).items()})
        table = pa.table(rows)
        refuse_repeated(table.column_names)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        return pa.table(columns | {n: self._array(n, v, delivery) for n, v in outputs.items()})

    def _detections(self, batch: Batch, delivery: Delivery) -> Any:
        """A row for each box, and one with a missing box for each frame that has none."""
        found = as_boxes(batch.answer, self.box, 0, batch.count)
        places = pd.DataFrame({FRAME: np.arange(batch.count)}).merge(found, "left", FRAME)
        frames = self.table(Batch(batch.rows, batch.count), delivery)
        frames = self.of_rows(frames, delivery) if isinstance(frames, list) else pa.table(frames)
        rows = frames.take(places.pop(FRAME).to_numpy())
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        return pa.table(columns | {n: self._array(str(n), v, delivery) for n, v in places.items()})

    def _chunks(self, rows: list[Row], delivery: Delivery) -> Iterable[Any]:
        if not all(rows):
            delivery.complain("a row is empty", len(rows) - len(rows := list(filter(None, rows))))
        if max(map(len, rows), default=0) > MOST_COLUMNS:
            narrow = [row for row in rows if len(row) <= MOST_COLUMNS]
            delivery.complain(f"a row has over {MOST_COLUMNS:,} columns", len(rows) - len(narrow))
            rows = narrow
        for start in range(0, len(rows), _CHUNK):
            yield self.of_rows(rows[start : start + _CHUNK], delivery)

    def of_rows(self, rows: list[Row], delivery: Delivery) -> Any:
        if are_flat(chain.from_iterable(map(dict.values, rows))):
            with suppress(Exception):  # a value that does not fit the others is found below
                table = pa.Table.from_struct_array(pa.array(rows, from_pandas=True))
                if not any(map(_is_suspect, table.schema.types)):
                    return table
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {str(name): [row.get(name) for row in rows] for name in names}
        return pa.table({n: self._array(n, values, delivery) for n, values in columns.items()})

    def _array(self, name: str, values: Any, delivery: Delivery) -> Any:
        """A value that does not fit its column becomes missing, and is complained of."""
        holds_objects = isinstance(values, list | tuple) or _has_objects(values)
        if holds_objects and not are_flat(values):
            fits = list(map(is_within_limits, values))
            if not all(fits):
                cause = f"column {show(name)} holds a value that is too large or too deeply nested"
                delivery.complain(cause, fits.count(False))
                values = [value if ok else None for value, ok in zip(values, fits, strict=True)]
            if count_keys(values) > MOST_COLUMNS:
                delivery.complain(too_many_keys(name))
                return pa.nulls(len(values))
        try:
            array = pa.array(values, from_pandas=True)
            if not _is_suspect(array.type):
                return array
        except Exception:
            pass
        cells = [_cell(value) for value in values]
        found = Counter(kind for kind, _ in cells if kind)
        wanted = self.kinds.get(name) or next((k for k, _ in found.most_common() if k != "?"), None)
        kept = [value if kind == wanted else None for kind, value in cells]
        if wanted == NUMBER and any(type(value) not in (int, type(None)) for value in kept):
            kept = [None if value is None else float(value) for value in kept]
        try:
            array = pa.array(kept, from_pandas=True)
        except Exception:
            array, wanted = pa.nulls(len(kept)), None
        if strange := [kind for kind, _ in cells if kind and kind != wanted]:
            what = "a value that no table can hold" if strange[0] == "?" else strange[0]
            among = f" among {wanted}" if wanted else ""
            delivery.complain(f"column {show(name)} holds {what}{among}", len(strange))
        return array


def outputs_of(batch: Batch) -> dict[str, Any]:
    """A wrapped function's answer, read as a model's is."""
    answer, count = batch.answer, batch.count
    named = answer if isinstance(answer, Mapping) else {PREDICTION: answer}
    named = {name: values for name, values in named.items() if is_output(str(name))}
    if named and count == 1 and all(map(np.isscalar, named.values())):
        return {name: [value] for name, value in named.items()}
    simple = (isinstance(v, list | np.ndarray) and np.shape(v) == (count,) for v in named.values())
    if named and all(simple):
        return named
    return {str(name): values for name, values in as_table(answer, count).items()}


def _has_objects(values: Any) -> bool:
    return isinstance(values, np.ndarray | pd.Series | pd.Index) and values.dtype == object


def _is_suspect(dtype: Any) -> bool:
    """Arrow takes text among bytes for bytes, and gives a UUID a type that text cannot join."""
    return pa.types.is_binary(dtype) or isinstance(dtype, pa.BaseExtensionType)


def _cell(value: Any) -> tuple[str | None, Any]:
    """Its kind: None for a missing value, and "?" for one that Arrow cannot hold."""
    try:
        value = str(value) if isinstance(value, UUID) else plain(value)
        if value is None or pa.scalar(value, from_pandas=True).is_valid is False:
            return None, None
    except Exception:
        return "?", None
    return kind_of(value), int(value) if isinstance(value, bool) else value
