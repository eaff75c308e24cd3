"""Raw outputs kept in a folder, so that no process predicts what another has."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock

from mlci.data.table import Table
from mlci.parts.frames import Columns

CACHE_BYTES = 1 << 30
_CLOCK_SECONDS = 2
"""How coarse the times of files may be."""


def remembered(
    folder: Path, model: str, table: Table, predict: Callable[[], Columns], since: float = 0
) -> Columns:
    """`model` names all that the outputs depend on, but the table.

    What was used `since` that time is kept, or a large table's parts would oust each other.
    """
    if table.timed_batch:  # a time is never remembered
        return predict()
    roles = table.roles
    key = repr((model, roles.columns, roles.label, table.fingerprint, *_categories(table)))
    saved = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.parquet"
    with ExitStack() as held:
        # A full or read-only disk, or a damaged file, costs only time.
        with suppress(OSError, pl.exceptions.PolarsError):
            held.enter_context(FileLock(folder / "locks" / saved.name[:2]))
            known = pl.read_parquet(saved.read_bytes())
            saved.touch()
            return known
        outputs = predict()
        if isinstance(outputs, pl.LazyFrame):  # a large file of predictions, which is read again
            return outputs
        with suppress(OSError, pl.exceptions.PolarsError):
            outputs.write_parquet(partial := saved.with_suffix(".partial"))
            partial.replace(saved)
            _trim(folder, since)
    return outputs


def _categories(table: Table) -> list[list[object]]:
    """In their order, which the fingerprint lacks. A model may use their codes."""
    names = [name for name, dtype in table.schema.items() if dtype == pl.Categorical]
    types = table.to_pandas(names).dtypes if names else ()
    return [list(getattr(dtype, "categories", ())) for dtype in types]


def _trim(folder: Path, since: float) -> None:
    kept = 0
    for entry in sorted(folder.glob("*.*"), key=lambda path: path.stat().st_mtime, reverse=True):
        kept += entry.stat().st_size
        if kept > CACHE_BYTES and entry.stat().st_mtime < since - _CLOCK_SECONDS:
            entry.unlink()
