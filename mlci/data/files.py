"""Finds a source's files and reads them by their format."""

import glob
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import polars as pl

from mlci.data.json_lines import read_json_lines
from mlci.data.layout import WORKBOOKS, format_suffix
from mlci.data.options import FileOptions
from mlci.data.parsing import typed
from mlci.data.splitting import ARROW, as_pandas, saved_categories
from mlci.data.table import Roles, Table
from mlci.data.texts import read_grids, refuse_odd
from mlci.data.values import NOTHING, TEXT, kind_of_type
from mlci.errors import DataError
from mlci.history.lfs import content_of

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["TABLE_SUFFIXES", "find_files", "format_suffix", "read_files"]

_PARQUET = {".parquet", ".pq"}
_JSON_LINES, _DELIMITED = {".jsonl", ".ndjson"}, {".csv", ".tsv"}
_NOT_READ = {".json", ".xls", ".xlsb", ".ods", ".zip", ".xz"}
TABLE_SUFFIXES = _PARQUET | ARROW | _JSON_LINES | _DELIMITED | WORKBOOKS
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_files(root: Path, pattern: str, roles: Roles, options: FileOptions | None) -> Table:
    found = find_files(root, pattern)
    paths = [content_of(path) for path in found]
    suffix = format_suffix(paths[0])
    options = options or FileOptions(are_fixed=True)
    options = replace(options, declared=options.declared | {*roles.columns, *options.text})
    if suffix in _NOT_READ:
        coco = "; Data.coco(...) reads detections" if suffix == ".json" else ""
        raise DataError(
            f"cannot read {paths[0].name}: save it as CSV, xlsx, Parquet, Arrow or JSON Lines, or "
            f"give Data a function that returns the table{coco}"
        )
    for kind in (_PARQUET, ARROW, _JSON_LINES):
        if odd := [path for path in paths if (format_suffix(path) in kind) != (suffix in kind)]:
            raise DataError(f"{odd[0].name} and {paths[0].name} differ in format: name only one")
    if suffix in _PARQUET | ARROW:
        return _scanned(paths, _partitions(found, root / Path(pattern).expanduser()), roles)
    return (read_json_lines if suffix in _JSON_LINES else read_grids)(paths, roles, options)


def find_files(root: Path, pattern: str) -> list[Path]:
    path = root / Path(pattern).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        return _data_set(path, pattern)
    matches = glob.glob(str(Path(pattern).expanduser()), root_dir=root, recursive=True)  # noqa: PTH207
    if not (files := [root / match for match in sorted(matches) if (root / match).is_file()]):
        raise DataError(f"there is no file {pattern} (relative paths start at the project's root)")
    return files


def _data_set(folder: Path, shown: str) -> list[Path]:
    """The Parquet files below a folder, without the bookkeeping that their writers leave."""
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise DataError(
            f"{shown} is a Delta or Iceberg table, whose files include deleted rows: give Data a "
            "function that reads it"
        )
    below = (
        Path(top, name) for top, _, names in os.walk(folder, followlinks=True) for name in names
    )
    files = sorted(
        path
        for path in below
        if not any(
            part.startswith(("_", ".")) and "=" not in part
            for part in path.relative_to(folder).parts
        )
    )
    parquet = [path for path in files if format_suffix(path) in _PARQUET]
    if not parquet or any(format_suffix(path) in TABLE_SUFFIXES - _PARQUET for path in files):
        raise DataError(
            f"{shown} is a folder, and not one of Parquet files alone: name its files, as in "
            f"{Path(shown, '*.csv')}"
        )
    return parquet


def _partitions(paths: Sequence[Path], named: Path) -> pl.DataFrame:
    """A row for each file, from the folders such as `year=2024` that the source leaves open."""
    fixed = next(
        (i for i, part in enumerate(named.parts) if glob.has_magic(part)), len(named.parts)
    )
    rows = [
        {
            unquote(key): None if value == _NO_PARTITION else unquote(value)
            for key, equals, value in (part.partition("=") for part in path.parts[fixed:-1])
            if equals
        }
        for path in paths
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    texts = (pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names)
    return pl.DataFrame(
        [text if (values := typed(text)).dtype == pl.Null else values for text in texts]
    )


def _alike(paths: Sequence[Path], parts: list[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """With the columns in one order. polars would join dates and numbers, as numbers."""
    first = parts[0].collect_schema()
    kinds: dict[str, tuple[str, Path]] = {}
    for path, part in zip(paths, parts, strict=True) if len(parts) > 1 else ():
        refuse_odd(schema := part.collect_schema(), path, first, paths[0])
        for name, dtype in schema.items():
            if not dtype.is_nested() and (kind := kind_of_type(dtype)) not in (TEXT, NOTHING):
                known, where = kinds.setdefault(name, (kind, path))
                if kind != known:
                    raise DataError(
                        f"column {name!r} holds {known} in {where.name}, and {kind} in {path.name}"
                    )
    return [parts[0], *(part.select(pl.selectors.by_name(*first)) for part in parts[1:])]


def _scanned(paths: list[Path], partitions: pl.DataFrame, roles: Roles) -> Table:
    scan = pl.scan_ipc if format_suffix(paths[0]) in ARROW else pl.scan_parquet
    parts = _alike(paths, [scan(path, glob=False, hive_partitioning=False) for path in paths])
    stored = parts[0].collect_schema().names()
    added = [column for column in partitions if column.name not in stored]
    if added:
        parts = [
            part.with_columns(pl.lit(c[at], c.dtype).alias(c.name) for c in added)
            for at, part in enumerate(parts)
        ]
    frame = pl.concat(parts, how="vertical_relaxed")
    categorical = {
        name for name, dtype in frame.collect_schema().items() if dtype == pl.Categorical
    }
    categories = cache(partial(saved_categories, paths))

    def to_pandas(names: Sequence[str]) -> "pd.DataFrame":
        types = {name: categories(name) for name in categorical.intersection(names)}
        return as_pandas(frame, types.copy, names)

    table = Table.of(frame, frame.select(pl.len()).collect().item(), roles, to_pandas)
    return replace(table, in_memory=False, files=list(zip(paths, parts, strict=True)))
