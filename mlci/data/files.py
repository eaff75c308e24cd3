"""Finds a source's files and reads them by their format."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from mlci.data.delimited import read_delimited
from mlci.data.frames import read_frame
from mlci.data.table import Roles, Table
from mlci.errors import DataError
from mlci.history.lfs import content_of

if TYPE_CHECKING:
    import pandas as pd

_PARQUET, _ARROW = {".parquet", ".pq"}, {".arrow", ".feather", ".ipc"}
_JSON_LINES, _DELIMITED = {".jsonl", ".ndjson"}, {".csv", ".tsv"}
_NOT_READ = {".json", ".xls", ".xlsx", ".zip"}
TABLE_SUFFIXES = _PARQUET | _ARROW | _JSON_LINES | _DELIMITED


def format_suffix(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz").removesuffix(".zst")).suffix


def read_files(root: Path, pattern: str, roles: Roles, columns: Sequence[str] | None) -> Table:
    paths = [content_of(path) for path in find_files(root, pattern)]
    suffix = format_suffix(paths[0])
    if suffix in _NOT_READ:
        coco = "; Data.coco(...) reads detections" if suffix == ".json" else ""
        raise DataError(
            f"cannot read {paths[0].name}: save it as CSV, Parquet, Arrow or JSON Lines, or give "
            f"Data a function that returns the table{coco}"
        )
    if suffix in _PARQUET:
        return _read_parquet(paths, roles)
    if suffix in _ARROW:
        parts = [pl.read_ipc(path.read_bytes()) for path in paths]
    elif suffix in _JSON_LINES:
        parts = [pl.read_ndjson(path.read_bytes(), infer_schema_length=None) for path in paths]
    else:
        parts = [read_delimited(paths, columns)]
    return read_frame(pl.concat(parts, how="vertical_relaxed"), roles)


def find_files(root: Path, pattern: str) -> list[Path]:
    path = root / Path(pattern).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        raise DataError(
            f"{pattern} is a folder: name its files, as in {Path(pattern, '*.parquet')}"
        )
    matches = glob.glob(str(Path(pattern).expanduser()), root_dir=root, recursive=True)  # noqa: PTH207
    if not matches:
        raise DataError(f"there is no file {pattern} (relative paths start at the project's root)")
    return [root / match for match in sorted(matches)]


def _read_parquet(paths: list[Path], roles: Roles) -> Table:
    parts = [pl.scan_parquet(path, glob=False) for path in paths]
    frame = pl.concat(parts, how="vertical_relaxed")

    def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
        return frame.select(names).collect().to_pandas()

    def with_saved_categories(names: Sequence[str]) -> "pd.DataFrame":
        # polars forgets the order of a column's categories, and a model may use their codes.
        from pyarrow import parquet

        saved = parquet.read_table(paths, columns=list(names), partitioning=None)
        ordered: pd.DataFrame = saved.to_pandas(ignore_metadata=True)
        return ordered

    table = Table.of(frame, frame.select(pl.len()).collect().item(), roles, to_pandas)
    if pl.Categorical in table.schema.values():
        table = replace(table, to_pandas=with_saved_categories)
    return replace(table, in_memory=False)
