"""Reads each table once a run, and refuses the rows of a sealed test set to all but its gate."""

import os
from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from mlci.data.frames import is_table
from mlci.data.source import Data
from mlci.data.splitting import in_parts
from mlci.data.table import Table
from mlci.once import Once, Same
from mlci.parts.cluster import Cluster
from mlci.testsets.imprint import Rows
from mlci.testsets.sealing import SealedData, Seals


class Tables:
    def __init__(self, cluster: Cluster | None) -> None:
        self._cluster, self._once = cluster, Once()

    def open(self, data: Data) -> Table:
        return self._once(data, lambda: self._shared(data))

    def rows(self, data: SealedData) -> Rows:
        return self._once((Rows, data), lambda: Rows(self.open(data)))

    def seals(self, root: Path) -> Seals:
        return Seals(root, self.rows)

    def close(self) -> None:
        """Each table points back here, so it would otherwise wait for the cycle collector."""
        self._once.clear()

    def _shared(self, data: Data) -> Table:
        """One table for all suites that declare it alike."""
        root = data.site.root()
        key = _identity(data, root)
        is_first = key not in self._once
        table = self._once(key, lambda: self._read(data, root))
        if is_first or table.files or is_table(data.source):
            return table
        # A file may have these in another letter case, which only their names reveal.
        absent = data.options.declared.difference(table.schema)
        return self._once((key, absent), lambda: self._read(data, root)) if absent else table

    def _read(self, data: Data, root: Path) -> Table:
        with self._cluster.client.as_current() if self._cluster else nullcontext():
            table = replace(data.read(), open=self.open)
        # A model must get the types of the user's pandas frame, which its parts would lack.
        is_sent = table.files or isinstance(data.source, str | os.PathLike)
        table = in_parts(table, self._cluster if is_sent else None)
        if not isinstance(data, SealedData):
            self.seals(root).refuse(data, table)
        return table


def _identity(data: Data, root: Path) -> Hashable:
    if not isinstance(data.source, str | Path):
        return Same(data.source), type(data).__name__, repr(data.roles), root
    options = replace(data.options, declared=frozenset())  # those follow each suite's checks
    return type(data).__name__, repr({**vars(data), "site": root, "options": options})
