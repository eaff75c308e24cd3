"""A second opinion on a table's rows: another model's outputs, or another table's."""

from dataclasses import replace

import polars as pl

from mlci.checks.inspector import evaluated
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import ModelError
from mlci.models.changing import rows_at, without_outputs
from mlci.models.model import Model
from mlci.models.names import FRAME
from mlci.models.outputs import stored_outputs, with_outputs
from mlci.models.process import Tree
from mlci.models.running import Models


def described(other: str | Data | Model) -> str:
    return other if isinstance(other, str) else repr(other).partition("(")[2][:-1].strip("'")


def predicted_by(model: Model, table: Table) -> Table:
    """The same rows, with this model's outputs in place of the present ones."""
    if FRAME in table.schema:
        firsts = evaluated(table, pl.col(FRAME).is_first_distinct()).arg_true()
        table = rows_at(table, firsts.to_numpy())
    added = (name for name in table.schema if name.startswith("__"))
    bare = without_outputs(replace(table, outputs=(*table.outputs, *added)))
    try:
        tree = Tree.working(model.site.root())
        outputs = Models().run(model, model.source, model.features, tree, bare)
        return with_outputs(bare, outputs, model.threshold)
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from error


def opened(data: Data, table: Table) -> Table:
    """With the outputs that it holds."""
    other = data.read() if table.open is None else table.open(data)
    return with_outputs(other, stored_outputs(other)) if data.roles.outputs else other


def detected_by(other: Data | Model, table: Table) -> Table:
    if isinstance(other, Data):
        return opened(other, table)
    if FRAME not in table.schema:
        raise ModelError(f"{other} needs a table of frames, with a detector as Suite(model=...)")
    return predicted_by(other, table)
