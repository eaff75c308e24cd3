"""JSON Lines. JSON has no type for dates, and it lets a word stand among numbers."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from mlci.data.delimited import as_utf8
from mlci.data.layout import ROW
from mlci.data.options import FileOptions, respelled
from mlci.data.parsing import Survey
from mlci.data.table import Roles, Table, refuse_repeated
from mlci.data.texts import Conversion
from mlci.errors import DataError

_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}


def read_json_lines(paths: Sequence[Path], roles: Roles, options: FileOptions) -> Table:
    parts: list[pl.DataFrame] = []
    mixed = set()
    for path in paths:
        with as_utf8(path, options) as stream:
            content = stream.read()
            try:
                part = pl.read_ndjson(content, infer_schema_length=None)
            except pl.exceptions.PolarsError:
                content = _strict(content, path, options)
                part = pl.read_ndjson(content, infer_schema_length=None)
        first = json.loads(
            next(filter(bytes.strip, io.BytesIO(content)), b"{}"), object_pairs_hook=list
        )
        refuse_repeated([key for key, _ in first])  # polars would keep one of the two
        names = respelled(part.columns, options.declared.union(*(p.columns for p in parts[:1])))
        if texts := [c.name for c in part if c.dtype == pl.String and _holds_a_number(c)]:
            floats = dict.fromkeys(texts, pl.Float64)
            bare = pl.read_ndjson(content, schema=floats, ignore_errors=True)
            mixed |= {names[part.get_column_index(c.name)] for c in bare if c.count()}
        part.columns = names
        mixed |= {name for name, dtype in part.schema.items() if dtype.is_numeric()}
        parts.append(part)
    schema = pl.concat([part.clear() for part in parts], how="diagonal_relaxed").schema
    empty = pl.DataFrame(schema=schema)
    batches = [
        (path, pl.concat([empty, part], how="diagonal_relaxed").with_row_index(ROW, 1))
        for path, part in zip(paths, parts, strict=True)
    ]
    surveys = {
        # A column of nothing but strings was meant as text, though they be digits.
        name: Survey(options, is_key=name in (roles.id, roles.entity), allows_numbers=name in mixed)
        for name, dtype in schema.items()
        if dtype == pl.String and name not in options.text
    }
    return Conversion(lambda: batches, schema, surveys).table(roles)


def _holds_a_number(text: pl.Series) -> bool:
    return text.cast(pl.Float64, strict=False).count() > 0


def _strict(content: bytes, path: Path, options: FileOptions) -> bytes:
    """Rewrites what Python writes and polars refuses, such as NaN, or names the line at fault."""
    lines = []
    for number, line in enumerate(content.splitlines(), 1):
        if not (text := line.decode().strip()):
            continue
        try:
            record = json.loads(text, parse_constant=_CONSTANTS.get)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise DataError(
                f"{path.name}, line {number} is not one JSON object: {options.quote(text)}"
            )
        lines.append(json.dumps(record))
    if not lines:
        raise DataError(f"{path.name} is empty")
    return "\n".join(lines).encode()
