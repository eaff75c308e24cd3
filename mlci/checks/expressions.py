"""Users' polars expressions: checked when declared and planned, and described in checks' names."""

import re

import polars as pl

from mlci.data.table import Table
from mlci.errors import DataError, DeclarationError

_TOKEN = re.compile(r'col\("(?P<column>.*?)"\)|dyn (?:int|float): |"[^"]*"|.', re.DOTALL)


def declared(expression: object, caller: str) -> pl.Expr:
    if not isinstance(expression, pl.Expr):
        raise DeclarationError(
            f'{caller} takes a polars expression, such as pl.col("age") > 60, '
            f"not a {type(expression).__name__}"
        )
    return expression


def columns_of(expression: pl.Expr) -> frozenset[str]:
    return frozenset(expression.meta.root_names())


def condition(expression: pl.Expr, table: Table) -> pl.Expr:
    """The expression, once it is known to give true or false for each of this table's rows."""
    table.require(sorted(columns_of(expression)))
    types = table.frame.select(expression).collect_schema().dtypes()
    if len(types) != 1 or types[0] not in (pl.Boolean, pl.Null):
        raise DataError(
            f"{describe(expression)} must give one column of true or false, "
            f"and it gives {', '.join(map(str, types)) or 'no column'}"
        )
    return expression.cast(pl.Boolean)


def describe(expression: pl.Expr) -> str:
    """polars' own text without its scaffolding: `age > 60` for `[(col("age")) > (dyn int: 60)]`."""
    open_groups = [("", "")]  # what opened each, and its text so far
    for match in _TOKEN.finditer(str(expression)):
        token = match.group()
        if token in "([":
            before = open_groups[-1][1]
            is_call = token == "(" and (before[-1:].isalnum() or before.endswith("_"))
            open_groups.append(("call" if is_call else token, ""))
            continue
        if token in ")]" and len(open_groups) > 1:
            opener, inside = open_groups.pop()
            is_arguments = open_groups[-1][0] in ("call", "[") and not open_groups[-1][1]
            bare = opener == "(" or (opener == "[" and is_arguments)
            token = inside if bare else f"({inside})"
        elif token.startswith("dyn "):
            continue
        elif match["column"] is not None:
            token = match["column"]
        open_groups[-1] = (open_groups[-1][0], open_groups[-1][1] + token)
    text = " ".join("".join(inside for _, inside in open_groups).split())
    return text[1:-1] if str(expression).startswith("[") and str(expression).endswith("]") else text
