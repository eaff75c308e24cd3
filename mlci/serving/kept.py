"""The rows that a monitor's assertions flagged, which are kept to be labelled."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from mlci.errors import DataError
from mlci.labels.served import Served, Traffic
from mlci.serving.folder import Folder
from mlci.serving.forks import polars_works
from mlci.serving.frames import stacked
from mlci.serving.layout import Layout
from mlci.serving.memory import ROW
from mlci.serving.state import State, read_state
from mlci.suite import Suite

FLAGGED_BY = "flagged_by"


def keep(kept: pl.DataFrame, rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Rows may repeat until there are enough to be worth sorting out."""
    kept = stacked([kept, rows])
    return _distinct(kept).tail(most) if kept.height > 1.5 * most or kept.n_chunks() > 200 else kept


def _distinct(kept: pl.DataFrame) -> pl.DataFrame:
    checks = pl.col(FLAGGED_BY).drop_nulls().unique().sort()
    names = kept.group_by(ROW).agg(checks).with_columns(pl.col(FLAGGED_BY).list.join("; "))
    rows = kept.drop(FLAGGED_BY).unique(ROW, keep="last")
    return rows.join(names, on=ROW).with_columns(pl.col(FLAGGED_BY).replace("", None)).sort(ROW)


def kept_rows(directory: str | os.PathLike[str]) -> pl.DataFrame:
    """The rows that a monitor's assertions flagged, oldest first, with the model's outputs.

    `flagged_by` names the checks. It is missing on a row kept only as an entity's neighbour.
    """
    read_state(directory)
    if not polars_works():
        raise DataError("polars does not work in this forked process: read the rows in another")
    folder = Folder(Path(directory), 0)
    try:
        with folder.locked():
            file = read_state(directory).files.get("kept")
            kept = _distinct(folder.read(file)) if file else pl.DataFrame()
    except OSError as error:
        raise DataError(f"cannot read the rows in {folder.path}: {error}") from None
    return kept.drop(pl.selectors.starts_with("__"))


def served(folder: Path, state: State, suite: Suite) -> Served:
    """The kept rows, to stand in for a suite's data and model."""
    rows, roles = kept_rows(folder), suite.data.roles
    if rows.is_empty():
        raise DataError(f"the monitor has flagged no row in {folder} yet")
    features = frozenset((suite.model and suite.model.features) or ())
    roles = roles if roles.id in rows.columns else replace(roles, id=None)
    layout = Layout(roles, suite.model.threshold if suite.model else None, features, True)
    rows, table = layout.scored(rows, labelled=True)
    traffic = Traffic(monitor=state.id, rows=state.totals["rows"], violations=state.violations)
    schema = {name: dtype for name, dtype in table.schema.items() if name != FLAGGED_BY}
    table = replace(table, frame=table.frame.drop(FLAGGED_BY), schema=schema)
    return Served(table, rows[FLAGGED_BY].is_not_null(), traffic)
