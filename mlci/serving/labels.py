"""Joins labels that come late to the rows that wait for them."""

from collections.abc import Sequence

import polars as pl

from mlci.errors import DataError
from mlci.serving.folder import Folder
from mlci.serving.frames import as_key, stacked
from mlci.serving.memory import ROW, Memory
from mlci.serving.telling import log

KEY = "__key"
_MOST_UNMATCHED = 100_000
_FILE_BYTES = 2**20
_MOST_UNWRITTEN = 64
"""So many files' rows may wait in memory while the disk is full."""


def wait(rows: pl.DataFrame, id: str, memory: Memory, folder: Folder) -> None:
    """Rows go to files of about a megabyte, so that memory stays flat if labels never come."""
    if id not in rows.columns or rows[id].dtype.is_nested():
        return
    rows = rows.with_columns(as_key(rows[id]).alias(KEY))
    rows = stacked([memory.frames.pop("waiting", pl.DataFrame()), rows])
    full = min(_FILE_BYTES, folder.most_bytes // 20)
    size = max(int(rows.height * full / max(rows.estimated_size(), 1)), 1)
    while rows.height > size:
        try:
            memory.state.waiting.append((folder.write(rows.head(size)), size))
        except OSError:
            if rows.height <= _MOST_UNWRITTEN * size:
                break
            memory.state.totals["expired"] += size
        rows = rows.slice(size)
    memory.frames["waiting"] = rows


def hold(labels: Sequence[pl.DataFrame], memory: Memory) -> None:
    """A label may come before its row, when another worker has that. An id's latest counts."""
    every = stacked([memory.frame("labels"), *labels])
    if every.height:
        memory.frames["labels"] = every.drop_nulls().unique(KEY, keep="last", maintain_order=True)


def joined(label: str, memory: Memory, folder: Folder) -> pl.DataFrame:
    """The waiting rows whose labels have come, oldest first. They then wait no more."""
    labels, state = memory.frame("labels"), memory.state
    if not labels.height:
        return labels
    keys, found = labels[KEY].sort(), []

    def is_labelled(ids: pl.Series) -> pl.Series:
        """By search, since `is_in` would index all the labels again for each file."""
        return keys.gather(keys.search_sorted(ids).clip(None, len(keys) - 1)).eq_missing(ids)

    def rest_of(rows: pl.DataFrame) -> pl.DataFrame:
        has_label = is_labelled(rows[KEY])
        found.append(rows.filter(has_label))
        return rows.filter(~has_label) if has_label.any() else rows

    waiting, unwritten = [], []
    for file, count in state.waiting:
        try:
            if not is_labelled(folder.read(file, [KEY])[KEY]).any():
                waiting.append((file, count))
                continue
            rest = rest_of(folder.read(file))
        except OSError:
            waiting.append((file, count))
        except DataError:
            log.error("%s is missing or damaged, and its rows are given up", folder.data / file)
            state.totals["expired"] += count
        else:
            try:
                waiting += [(folder.write(rest), rest.height)] if rest.height else []
            except OSError:
                unwritten.append(rest)
    state.waiting = waiting
    if memory.frame("waiting").height:
        memory.frames["waiting"] = rest_of(memory.frame("waiting"))
    if unwritten:
        memory.frames["waiting"] = stacked([*unwritten, memory.frame("waiting")])
    rows = stacked(found)
    unmatched = (
        labels.join(rows.select(KEY), on=KEY, how="anti", maintain_order="left")
        if rows.height
        else labels
    )
    if rows.height or unmatched.height > _MOST_UNMATCHED:
        memory.frames["labels"] = unmatched.tail(_MOST_UNMATCHED)
    if not rows.height:
        return rows
    return rows.drop(label, strict=False).join(labels, on=KEY).drop(KEY).sort(ROW)
