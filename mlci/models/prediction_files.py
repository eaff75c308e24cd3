"""Reads a file of predictions, with the names and types that the judged table has."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from mlci.data.files import read_files
from mlci.data.options import FileOptions, folded
from mlci.data.table import Roles, Table
from mlci.data.values import TEXT, kind_of_type
from mlci.models.names import CLASS_SCORE, PREDICTION, SCORE, is_output


def read_predictions(root: Path, source: str, table: Table) -> Table:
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
