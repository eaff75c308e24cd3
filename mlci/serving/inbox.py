"""The queue between a service and the monitor's thread. Its callers never wait and never fail."""

import copy
import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from mlci.serving.delivery import Batch, Item, Malformed, Row
from mlci.text import summary_of

_AT_ONCE = 2_000
_TABLE_ROWS = 10
"""This many rows of a table take about the memory of one row that is a dict."""


class Inbox:
    def __init__(self, size: int) -> None:
        self.size = size
        self.items: deque[Item] = deque()
        self.room = size
        """How many items fit. A single row is appended without the lock, while there is room."""
        self.counts: Counter[str] = Counter()
        self._batched = self._extra = 0
        self._lock = threading.Lock()

    def put(self, item: Item) -> None:
        count = 1 if isinstance(item, dict) else item.count
        weight = _weight(item)
        with self._lock:
            # A batch larger than the whole queue is taken when it is the only one.
            fits = len(self.items) + weight <= self.room or not (self.items or self.room <= 0)
            if not (fits and self.size):
                self.counts["dropped"] += count
                return
            self._batched += weight - 1
            self._extra += count - 1
            self.room = self.size - self._batched
            self.items.append(item)

    def drained(self) -> Iterator[tuple[list[Item], int]]:
        """A few items at a time, with their number of rows.

        Only what has come by now, or a busy service would keep a flush waiting for ever.
        """
        left = len(self.items)
        while left > 0:
            with self._lock:
                pop = self.items.popleft
                items = [pop() for _ in range(min(len(self.items), _AT_ONCE))]
                count = len(items)
                for item in items if self._batched or self._extra else ():
                    if not isinstance(item, dict):
                        self._batched -= _weight(item) - 1
                        self._extra -= item.count - 1
                        count += item.count - 1
                self.counts["taken"] += count
                self.room = self.size - self._batched
            left -= len(items) or left
            yield items, count

    def shut(self) -> None:
        with self._lock:
            self.size = self.room = 0

    def observed(self) -> int:
        with self._lock:
            return self.counts["taken"] + self.counts["dropped"] + len(self.items) + self._extra


def as_row(row: Any) -> Row | Malformed:
    try:
        if isinstance(row, pd.DataFrame | pl.DataFrame):
            return Malformed("observe() takes one row by itself: give a table to observe_many()")
        if not isinstance(row, str | bytes | list | tuple):
            return dict(row)
    except Exception:
        pass
    return Malformed(f"a row maps names to values, and this is a {type(row).__name__}")


def as_batch(table: Any, root: Callable[[], Path] | None = None) -> Batch | Malformed:
    """A copy, since the caller may change its own. With `root`, it may be a file's path."""
    try:
        if isinstance(table, pd.DataFrame | pl.DataFrame):
            return Batch(copy.copy(table), len(table))
        if root and isinstance(table, str | os.PathLike):
            return Batch(root() / table, 1)
        if isinstance(table, list | tuple):
            return Batch(
                [row if isinstance(row := as_row(r), dict) else {} for r in table], len(table)
            )
        if isinstance(table, Mapping):
            if any(isinstance(v, str) or not hasattr(v, "__len__") for v in table.values()):
                return Batch([dict(table)], 1)
            columns = {str(name): copy.copy(values) for name, values in table.items()}
            return Batch(columns, len(next(iter(columns.values()))))
        if hasattr(table, "collect"):
            return Malformed("a lazy table has no length yet: collect it first")
        if hasattr(table, "shape"):
            return Batch(table if hasattr(table, "num_rows") else copy.copy(table), table.shape[0])
        return Batch([dict(table)], 1)
    except Exception as error:
        return Malformed(f"a {type(table).__name__} is no table ({summary_of(error)})")


def _weight(item: Item) -> int:
    """In rows that are dicts. A table also has a cost of its own."""
    if not isinstance(item, Batch):
        return 1
    return max(item.count, 1) if isinstance(item.rows, list) else 3 + item.count // _TABLE_ROWS
