"""Checks what a caller hands to a search: a table of features, and a number for each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from mlci.data.frames import is_table, read_frame
from mlci.data.table import Roles
from mlci.errors import DataError
from mlci.explain.binning import can_bin
from mlci.explain.search import Floats


def feature_table(features: Any) -> pl.DataFrame:
    if isinstance(features, list) and features and isinstance(features[0], list | tuple):
        features = np.array(features, object)
    if getattr(features, "ndim", None) == 1 or isinstance(features, pl.Series):
        raise DataError("features is one column, and must be a table or a matrix")
    if isinstance(features, np.ndarray) and features.ndim == 2:
        features = {
            f"x{i}": c.tolist() if c.dtype == object else c for i, c in enumerate(features.T)
        }
    if isinstance(features, dict):
        features = pl.DataFrame(features, strict=False)
    if not is_table(features):
        raise DataError(
            "features is a pandas, polars or Arrow table or a matrix, "
            f"not a {type(features).__name__}"
        )
    table = read_frame(features, Roles()).frame.collect()
    if not table.width:
        raise DataError("features has no column")
    refuse_unusable(table.schema)
    return table


def refuse_unusable(schema: Mapping[str, pl.DataType]) -> None:
    for name, dtype in schema.items():
        if not can_bin(dtype):
            raise DataError(f"column {name!r} holds {dtype}, on which there is no condition")


def row_values(given: Any, name: str, rows: int) -> Floats:
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError(f"{name} must be numbers or booleans, with none missing") from None
    if values.shape not in ((rows,), (rows, 1)):
        raise DataError(f"there are {rows:,} rows, and {name} has the shape {values.shape}")
    values = values.ravel()
    if len(unusable := np.flatnonzero(~np.isfinite(values))):
        raise DataError(
            f"{name} is missing or infinite on {len(unusable):,} of {rows:,} rows, "
            f"first at position {unusable[0]}"
        )
    return values
