"""Predicts again on a table's rows, with some columns changed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.data.splitting import gathered
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.models.names import OLD_PREDICTION
from mlci.parts.frames import Parts

if TYPE_CHECKING:
    import pandas as pd

_CELLS_PER_CALL = 10_000_000


def predicted_with(table: Table, changes: Iterable[pl.DataFrame]) -> Iterator[Table]:
    """For each change, the table with those columns replaced and the model's outputs on it.

    Changes share a call to the model, which loads it and may start a process.
    """
    inputs, remaining = without_outputs(table), iter(changes)
    per_call = max(1, _CELLS_PER_CALL // max(1, table.height * len(inputs.schema)))
    while batch := list(islice(remaining, per_call)):
        stacked = predicted_again(table, _stacked(inputs, batch))
        outputs = stacked.frame.select(stacked.outputs).collect()
        for i, change in enumerate(batch):
            own = outputs.slice(i * table.height, table.height)
            yield replace(with_changes(table, change).with_columns(own), outputs=stacked.outputs)


def with_changes(table: Table, change: pl.DataFrame) -> Table:
    """The table with these columns replaced, and without outputs."""
    return _stacked(without_outputs(table), [change])


def predicted_again(table: Table, other: Table) -> Table:
    """Other rows, with the outputs of the model that gave `table` its own."""
    if table.predict is None:
        raise DataError(
            "this check calls the model on other rows, so stored predictions will not do: "
            "it needs Suite(model=...) with a model that can be run"
        )
    return table.predict(without_outputs(other))


def rows_at(table: Table, positions: NDArray[np.integer[Any]]) -> Table:
    """Some of a table's rows, in this order, with the outputs that they have."""
    if (parts := Parts.of(table.frame)) and table.height:
        return gathered(table, parts, positions)

    def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
        return table.to_pandas(names).iloc[positions]

    frame = table.frame.collect()[positions].lazy()
    return replace(table, frame=frame, height=len(positions), to_pandas=to_pandas, baseline=None)


def without_outputs(table: Table) -> Table:
    added = {*table.outputs, OLD_PREDICTION}
    schema = {name: kind for name, kind in table.schema.items() if name not in added}
    frame = table.frame.drop(added, strict=False)
    return replace(table, frame=frame, schema=schema, outputs=(), baseline=None)


def _stacked(table: Table, changes: Sequence[pl.DataFrame]) -> Table:
    """One copy of the table for each change."""
    for change in changes:
        table.require(change.columns)

    def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
        import pandas as pd

        original = table.to_pandas(names).reset_index(drop=True)
        for i, name in enumerate(names):
            if isinstance(original.dtypes.iloc[i], pd.CategoricalDtype):
                given = [change[name] for change in changes if name in change.columns]
                original.isetitem(i, _with_categories(original.iloc[:, i], given))
        copies = [original.copy(deep=False) for _ in changes]
        for copy, change in zip(copies, changes, strict=True):
            for i, name in enumerate(names):
                if name in change.columns:
                    same_type = change[name].dtype == table.schema[name]
                    copy.isetitem(i, _like(original.iloc[:, i], change[name], same_type))
        return pd.concat(copies, ignore_index=True)

    frames = [table.with_columns(change).frame for change in changes]
    # The empty frame sets the order of the columns, on which a model may rely.
    frame = pl.concat([table.frame.clear(), *frames], how="diagonal_relaxed")
    schema, height = dict(frame.collect_schema()), table.height * len(changes)
    return replace(table, frame=frame, schema=schema, height=height, to_pandas=to_pandas)


def _with_categories(original: "pd.Series[Any]", given: Sequence[pl.Series]) -> Any:
    values = dict.fromkeys(v for s in given for v in s.drop_nulls().unique(maintain_order=True))
    unseen = [value for value in values if value not in original.cat.categories]
    return original.cat.add_categories(unseen) if unseen else original


def _like(original: "pd.Series[Any]", values: pl.Series, same_type: bool) -> Any:
    """New values as the model is used to them: it may rely on a category's code, or on None."""
    import pandas as pd

    changed: pd.Series[Any] = values.to_pandas()
    if isinstance(original.dtype, pd.CategoricalDtype):
        return changed.astype(object).astype(original.dtype)
    if not same_type:
        return changed
    if original.dtype == object:
        blank = next(iter(original[original.isna()]), np.nan)
        return changed.astype(object).where(changed.notna(), blank)
    holds_missing = not isinstance(original.dtype, np.dtype) or original.dtype.kind not in "iub"
    return changed.astype(original.dtype) if holds_missing or not values.has_nulls() else changed
