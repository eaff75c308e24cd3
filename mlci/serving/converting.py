"""Python's values as Arrow tables. One that does not fit its column becomes missing."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from mlci.data.values import NUMBER, kind_of, plain
from mlci.serving.delivery import Complain, Row
from mlci.serving.sizes import MOST_COLUMNS, are_flat, count_keys, is_within_limits, too_many_keys
from mlci.text import show


@dataclass(frozen=True)
class Converter:
    kinds: Mapping[str, str]
    """What each column holds in the reference."""
    complain: Complain

    def of_rows(self, rows: list[Row]) -> Any:
        if are_flat(chain.from_iterable(map(dict.values, rows))):
            with suppress(Exception):  # a value that does not fit the others is found below
                table = pa.Table.from_struct_array(pa.array(rows, from_pandas=True))
                if not any(map(_is_suspect, table.schema.types)):
                    return table
        names = dict.fromkeys(name for row in rows for name in row)
        return self.of_columns({str(name): [row.get(name) for row in rows] for name in names})

    def of_columns(self, columns: Mapping[str, Any]) -> Any:
        return pa.table({name: self.array(name, values) for name, values in columns.items()})

    def beside(self, table: Any, columns: Mapping[str, Any]) -> Any:
        """An Arrow table with these columns too."""
        for name, values in columns.items():
            table = table.drop_columns([name]) if name in table.column_names else table
            table = table.append_column(name, self.array(name, values))
        return table

    def array(self, name: str, values: Any) -> Any:
        holds_objects = isinstance(values, list | tuple) or _has_objects(values)
        if holds_objects and not are_flat(values):
            fits = list(map(is_within_limits, values))
            if not all(fits):
                cause = f"column {show(name)} holds a value that is too large or too deeply nested"
                self.complain(cause, fits.count(False))
                values = [value if ok else None for value, ok in zip(values, fits, strict=True)]
            if count_keys(values) > MOST_COLUMNS:
                self.complain(too_many_keys(name), 1)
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
            self.complain(f"column {show(name)} holds {what}{among}", len(strange))
        return array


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
