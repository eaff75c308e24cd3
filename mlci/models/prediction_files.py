"""A file of predictions, joined by id to the rows that are judged."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mlci.data.files import read_files
from mlci.data.options import FileOptions, folded
from mlci.data.splitting import in_parts
from mlci.data.table import Roles, Table
from mlci.data.values import TEXT, kind_of_type
from mlci.errors import DataError, ModelError
from mlci.models.names import CLASS_SCORE, PREDICTION, SCORE, is_output
from mlci.parts.frames import Columns, selected
from mlci.parts.keyed import matched
from mlci.text import listing, plural

_ID, _LISTED = "__id", 3


def predictions_for(table: Table, root: Path, source: str) -> Columns:
    """A file's outputs in the order of the table's rows. Each id must be on both sides, once."""
    key = table.roles.id
    if key is None:
        raise DataError("a file of predictions is joined by id: name the column with Data(id=...)")
    table.require([key])
    file = in_parts(_read(root, source, table))
    outputs = {name: pl.col(name) for name in file.schema if is_output(name)}
    file.require([key, *(outputs or [PREDICTION])])
    id, types = pl.col(key), (table.schema[key], file.schema[key])
    if types[0] != types[1]:
        id = (id.cast(pl.Int128) if all(t.is_numeric() for t in types) else id).cast(pl.String)
    ours, theirs = selected(table.frame, __id=id), selected(file.frame, __id=id, **outputs)
    join = _Join()
    found = matched(ours, theirs, [_ID], join)
    join.refuse_flaws(key)
    return found


class _Join:
    """Counts what is wrong in all the partitions that it is called on."""

    def __init__(self) -> None:
        self.unusable: Counter[str] = Counter()
        self.unmatched: Counter[str] = Counter()
        self.examples: dict[str, list[Any]] = {"the data": [], "the file": []}

    def __call__(self, ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
        for side, rows in zip(self.examples, (ours, theirs), strict=True):
            if rows[_ID].n_unique() < len(rows) or rows[_ID].has_nulls():
                self.unusable[side] += int((rows[_ID].is_duplicated() | rows[_ID].is_null()).sum())
        if self.unusable:
            return theirs.drop(_ID).clear(len(ours))
        marked = theirs.with_columns(__found=True)
        joined = ours.join(marked, on=_ID, how="left", maintain_order="left")
        if joined["__found"].has_nulls() or len(ours) != len(theirs):
            for side, a, b in zip(self.examples, (ours, theirs), (theirs, ours), strict=True):
                alone = a.join(b, on=_ID, how="anti")[_ID]
                self.unmatched[side] += len(alone)
                self.examples[side] = sorted([*self.examples[side], *alone.sort()[:_LISTED]])
        return joined.drop(_ID, "__found")

    def refuse_flaws(self, key: str) -> None:
        for side in self.examples:
            if rows := self.unusable[side]:
                raise ModelError(
                    f"in {side}, {key} is missing or repeated on {plural(rows, 'row')}"
                )
        if self.unmatched:
            raise ModelError(
                "its ids do not match the data's: "
                f"no prediction for {plural(self.unmatched['the data'], 'row')}, "
                f"no row for {plural(self.unmatched['the file'], 'prediction')} "
                f"({key} {listing(id for ids in self.examples.values() for id in ids[:_LISTED])})"
            )


def _read(root: Path, source: str, table: Table) -> Table:
    """With the names and types that the table has."""
    key, label = table.roles.id, table.roles.label
    first = options = FileOptions(declared=frozenset({PREDICTION, SCORE}), are_fixed=True)
    found = read_files(root, source, Roles(id=key), options)
    if label in table.schema:
        if any(folded(n).startswith(CLASS_SCORE) and not is_output(n) for n in found.schema):
            scores = (f"{CLASS_SCORE}{value}" for value in table.distinct(str(label)))
            options = replace(options, declared=options.declared.union(scores))
        # Where the classes are 1, 2 and 3+, a model that seldom says 3+ has made no stray cell.
        is_text = kind_of_type(table.schema[str(label)]) == TEXT
        if is_text and found.schema.get(PREDICTION, pl.String) != pl.String:
            options = replace(options, text=[PREDICTION])
    return found if options is first else read_files(root, source, Roles(id=key), options)
