"""Permutation importance: what happens to the outputs when a column's values change rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from mlci.data.table import Table
from mlci.explain.outputs import distances, is_quantity, outputs_of
from mlci.explain.search import Floats, Indices
from mlci.models.changing import predicted_with, rows_at
from mlci.models.names import PREDICTION


def input_columns(table: Table) -> list[str]:
    """All that a model could be given. The id is among them: leaning on it is a known fault."""
    others = {table.roles.label, *table.roles.outputs, *table.outputs}
    return [name for name in table.schema if name not in others and not name.startswith("__")]


def sampled(table: Table, rows: int | None) -> Table:
    """The same rows each time for tables of one height."""
    if rows is None or rows >= table.height:
        return table
    return rows_at(table, np.sort(np.random.default_rng(0).choice(table.height, rows, False)))


class Shuffle:
    """Pairs each row with another, whose values it gets."""

    def __init__(self, table: Table) -> None:
        self.table, self.outputs = table, outputs_of(table)
        self.as_classes = self.outputs.columns == [PREDICTION] and not is_quantity(table)
        # One random cycle, so that no row is paired with itself.
        order = np.random.default_rng(0).permutation(table.height)
        self.partners: Indices = np.empty_like(order)
        self.partners[order] = np.roll(order, 1)

    def tables(self, groups: Sequence[Sequence[str]]) -> Iterator[Table]:
        """With each group of columns in turn taken from the partners."""
        columns = (self.table.frame.select(group).collect() for group in groups)
        return predicted_with(self.table, (values[self.partners] for values in columns))

    def moved(self, shuffled: Table) -> Floats:
        outputs = shuffled.frame.select(self.outputs.columns).collect()
        return distances(self.outputs, outputs, as_classes=self.as_classes)

    def spread(self) -> Floats:
        """How far the outputs move when every column is the partner's."""
        return distances(self.outputs, self.outputs[self.partners], as_classes=self.as_classes)


def share(moved: float, spread: float) -> float:
    """Reliance: 0 for a column that the model ignores, 1 for one that decides alone."""
    return min(1.0, moved / spread) if spread else float(moved > 0)
