"""Keeps everything but a gate from the rows of a test set, until the set is retired."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

import numpy as np
import polars as pl

from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError, NoRepository
from mlci.history.ledger import Ledger
from mlci.history.repository import Repository
from mlci.testsets.budget import Budget, budgets
from mlci.testsets.imprint import Imprint, Rows

_SECONDS_FRESH = 5


class SealedData(Data):
    """A gate's own view of its data, which alone may be read. It seals the rows while it lives."""

    declared: ClassVar["WeakSet[SealedData]"] = WeakSet()

    def __init__(self, data: Data) -> None:
        vars(self).update(vars(data))
        self.options = replace(data.options, is_sealed=True)
        self.declared.add(self)

    def read(self) -> Table:
        """A set that names no label has none yet."""
        table, label = super().read(), "label"
        if table.roles.label is not None:
            table.label()
            return table
        if label in table.schema:
            raise DataError("name the column of labels with Data(label=...)")
        empty = pl.DataFrame({label: pl.repeat(None, table.height, eager=True)})
        return replace(table.with_columns(empty), roles=replace(table.roles, label=label))


class Seals:
    """The sets that a project's ledger has charged, and those that its gates have yet to."""

    def __init__(self, root: Path, rows_of: Callable[[SealedData], Rows]) -> None:
        self.root, self.rows_of = root, rows_of

    def refuse(self, data: Data, table: Table) -> None:
        rows = Rows(table)
        for name, imprint in self._sealed():
            if overlap := rows.overlap(imprint):
                share = "under 1%" if overlap.of_table < 0.01 else f"about {overlap.of_table:.0%}"
                part = "" if overlap.of_table > 0.99 else f"{share} of "
                raise DataError(
                    f"{part}{data} is sealed: it holds rows of {name}, from which only a gate's "
                    "verdict may leave. Use other rows, or release the set with "
                    f"`mlci testset retire`{imprint.caveat}"
                )

    def rows_in(self, table: Table) -> pl.Series:
        """True on sealed rows, also where they are too few for the table to be refused."""
        rows, sealed = Rows(table), np.zeros(table.height, np.bool_)
        for _, imprint in self._sealed():
            sealed |= rows.among(imprint)
        return pl.Series("sealed", sealed)

    def _sealed(self) -> Iterator[tuple[str, Imprint]]:
        known = _recorded(self.root, int(time.monotonic() / _SECONDS_FRESH))
        for data in list(SealedData.declared):
            # Where only the gate's own job can read its data, the ledger must do.
            with suppress(DataError):
                if data.site.root() == self.root:
                    rows = self.rows_of(data)
                    released = (budget.overlap(rows) for budget in known if budget.is_retired)
                    if not any(overlap and overlap.of_table >= 0.5 for overlap in released):
                        yield f"a gate's test set, {data}", rows.imprint
        for budget in known:
            if not budget.is_retired:
                yield from ((f"test set {budget.name}", imprint) for imprint in budget.imprints)


@lru_cache(maxsize=1)
def _recorded(root: Path, moment: int) -> list[Budget]:
    """Remembered for a moment, since asking git takes longer than a small suite does."""
    try:
        with closing(Repository(root)) as repository:
            return budgets(Ledger(repository))
    except NoRepository:
        return []
