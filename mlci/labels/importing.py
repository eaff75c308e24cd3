"""Reads back a sheet that a person has edited, and keeps the labels of all rounds in one file."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from mlci.data.layout import ROW
from mlci.data.spreadsheet import read_sheet, sheet_columns
from mlci.errors import DataError
from mlci.labels.sheets import KEYS
from mlci.text import listing, show

_ACTIONS = ("modify", "add", "remove")


def read_labels(path: Path, types: Mapping[str, pl.DataType], box: Sequence[str]) -> pl.DataFrame:
    """The rows that still have an action and a value. Columns that a person added stay text."""
    used = [key for key in KEYS if types[key] != pl.Null]
    present = [*sheet_columns(path, types), *used, "action", "proposed", *box]
    names = dict.fromkeys([*(name for name in types if name in present), *present])
    known = {name: dtype for name, dtype in types.items() if dtype != pl.Null}
    wanted = {name: known.get(name, pl.String()) for name in names}
    rows = read_sheet(path, {**wanted, ROW: pl.Int64()}).rename({ROW: "__line"})
    rows = rows.with_columns(pl.lit(None).alias(k) for k in KEYS if k in names and k not in used)
    rows = rows.with_columns(pl.col("action").str.to_lowercase())
    action = pl.col("action")
    for line, found in rows.filter(~action.is_in(_ACTIONS)).select("__line", action).rows()[:1]:
        raise DataError(
            f"{path.name}, row {line}: the action is {show(found)}, and must be one of "
            f"{listing(_ACTIONS)}, or empty to reject the row"
        )
    if box:
        filled = pl.sum_horizontal(pl.col(box).is_not_null())
        for line in rows.filter(action.is_not_null(), filled.is_between(1, 3))["__line"].head(1):
            raise DataError(f"{path.name}, row {line}: a box needs all of {listing(box)}")
    has_value = pl.col("proposed").is_not_null()
    rows = rows.filter(
        action.is_not_null(),
        pl.when(action == "modify").then(has_value).otherwise(filled > 0) if box else has_value,
    )
    for line in rows.filter(pl.all_horizontal(pl.col(used).is_null()))["__line"].head(1):
        raise DataError(f"{path.name}, row {line}: it has no {' or '.join(used)} to name its row")
    # Without ids, rows that share a time are told apart by what they held.
    target = _target(rows, box) + ["current"] * ("id" not in used and "current" in names)
    rows = rows.unique([*target, "action", "proposed"], keep="first", maintain_order=True)
    twice = rows.filter(pl.struct(target).is_duplicated()).group_by(target, maintain_order=True)
    for lines in twice.agg("__line")["__line"].head(1):
        raise DataError(f"{path.name}: rows {listing(lines)} give one row different labels")
    return rows.drop("__line")


def _target(rows: pl.DataFrame, box: Sequence[str]) -> list[str]:
    """The columns that say what a label is for."""
    return [name for name in (*KEYS, "column", *box) if name in rows.columns]


def keep_labels(labels: pl.DataFrame, path: Path, box: Sequence[str]) -> int:
    """Adds them to a Parquet file, where they replace a row's earlier label. Gives its size."""
    if path.exists():
        try:
            earlier = pl.read_parquet(path.read_bytes())
        except pl.exceptions.PolarsError:
            earlier = pl.DataFrame()
        if not {"action", "proposed"} <= {*earlier.columns}:
            raise DataError(f"{path} exists, and holds no imported labels: name another file")
        labels = pl.concat([earlier, labels], how="diagonal_relaxed")
        if "column" in labels.columns:
            labels = labels.with_columns(
                pl.col("column").fill_null(
                    pl.when(pl.col("action") == "modify").then(pl.lit("prediction"))
                )
            )
        is_new, target = pl.col("__at") >= earlier.height, pl.struct(_target(labels, box))
        labels = labels.with_row_index("__at")
        labels = labels.filter(is_new | ~is_new.any().over(target)).drop("__at")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        labels.write_parquet(Path(scratch, path.name))
        Path(scratch, path.name).replace(path)
    return labels.height
