"""Raw outputs kept in a folder, so that no process predicts what another has."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock

from mlci.data.table import Table

CACHE_BYTES = 1 << 30


def remembered(
    folder: Path, model: str, table: Table, predict: Callable[[], pl.DataFrame]
) -> pl.DataFrame:
    """`model` names all that the outputs depend on, but the table."""
    if table.timed_batch:  # a time is never remembered
        return predict()
    key = repr((model, table.roles.columns, table.roles.label, table.fingerprint))
    saved = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.parquet"
    with ExitStack() as held:
        # A full or read-only disk, or a damaged file, costs only time.
        with suppress(OSError, pl.exceptions.PolarsError):
            held.enter_context(FileLock(folder / "locks" / saved.name[:2]))
            outputs = pl.read_parquet(saved.read_bytes())
            saved.touch()
            return outputs
        outputs = predict()
        with suppress(OSError, pl.exceptions.PolarsError):
            outputs.write_parquet(partial := saved.with_suffix(".partial"))
            partial.replace(saved)
            _trim(folder, saved)
    return outputs


def _trim(folder: Path, newest: Path) -> None:
    kept = 0
    for entry in sorted(folder.glob("*.*"), key=lambda path: path.stat().st_mtime, reverse=True):
        kept += entry.stat().st_size
        if kept > CACHE_BYTES and entry != newest:
            entry.unlink()
