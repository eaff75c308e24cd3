"""How large a served row may be. What is larger is a finding, and the rest is still judged."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.serving.delivery import Complain
from mlci.text import show

MOST_COLUMNS = 2_000
MOST_BYTES = 2**20
MOST_DEPTH = 8
_CELL = 8
_SMALL = MOST_BYTES // MOST_COLUMNS
_NESTED: tuple[type, ...] = (dict, list, tuple, set, type({}.values()), np.ndarray)


def are_flat(values: Iterable[Any]) -> bool:
    return not any(issubclass(kind, _NESTED) for kind in set(map(type, values)))


def is_within_limits(value: Any) -> bool:
    """Arrow follows lists and mappings by recursion, and a deep one ends the whole process."""
    level, cells = [value], 0
    for _ in range(MOST_DEPTH):
        nested = [_inside(each) for each in level if isinstance(each, _NESTED)]
        cells += sum(map(len, nested))
        if cells * _CELL > MOST_BYTES:
            return False
        level = list(chain.from_iterable(each for each in nested if not are_flat(each)))
        if not level:
            return True
    return False


def count_keys(values: Iterable[Any]) -> int:
    """The different keys of the mappings in values that are within the limits."""
    keys: set[Any] = set()
    while values := [each for each in values if isinstance(each, _NESTED)]:
        keys.update(*(each for each in values if isinstance(each, dict)))
        values = chain.from_iterable(each for each in map(_inside, values) if not are_flat(each))
    return len(keys)


def too_many_keys(column: str) -> str:
    return f"column {show(column)} holds more than {MOST_COLUMNS:,} different keys"


def trimmed(frame: pl.DataFrame, complain: Complain) -> pl.DataFrame:
    """A row that is too large loses its long values."""
    if frame.estimated_size() <= MOST_BYTES:
        return frame
    texts = frame.select(pl.selectors.string().str.len_bytes().fill_null(0))
    sizes = {column.name: column.to_numpy() for column in texts}
    sizes |= {c.name: _bytes(c) for c in frame if c.name not in sizes and _varies(c)}
    is_large = sum(sizes.values(), np.zeros(frame.height)) > MOST_BYTES
    if not is_large.any():
        return frame
    complain(f"a row is larger than {MOST_BYTES >> 20} MiB", int(is_large.sum()))
    kept = {name: pl.Series(~is_large | (size <= _SMALL)) for name, size in sizes.items()}
    return frame.with_columns(pl.when(kept[name]).then(frame[name]).alias(name) for name in kept)


def _inside(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ravel() if value.dtype == object else ()
    return value.values() if isinstance(value, dict) else value


def _varies(column: pl.Series) -> bool:
    return column.dtype.is_nested() or column.dtype in (pl.String, pl.Binary)


def _bytes(column: pl.Series) -> NDArray[Any]:
    if not _varies(column):
        return np.full(len(column), _CELL)
    if column.dtype == pl.Struct:
        return sum(map(_bytes, column.struct.unnest()), np.zeros(len(column)))
    if not column.dtype.is_nested():
        return column.cast(pl.Binary).bin.size().fill_null(0).to_numpy()
    lists = column.arr.to_list() if column.dtype == pl.Array else column
    lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    items = lists.filter(lengths > 0).explode()
    if not _varies(items):
        return lengths * _CELL
    return np.bincount(np.arange(len(lists)).repeat(lengths), _bytes(items), len(lists))
