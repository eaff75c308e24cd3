"""What `by=` names: columns, expressions and bins of numbers, and the groups that they make."""

import math
from bisect import bisect_right
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.checks import expressions
from mlci.data.table import Table
from mlci.data.values import NUMBER, kind_of, plain, python_values
from mlci.errors import DataError, DeclarationError
from mlci.stats.distributions import Floats
from mlci.text import listing

MOST_GROUPS = 10_000
MOST_UNBINNED = 20
MIN_ROWS = 30
"""Below this, fairness criteria take a group to be too small to judge."""


@dataclass(frozen=True)
class Binned:
    column: str
    bins: int | tuple[float, ...] | None = None
    """A number of quantile bins, or the edges. None is quartiles, for many distinct numbers."""

    def edges(self, table: Table) -> tuple[float, ...] | None:
        if isinstance(self.bins, tuple):
            table.numbers(self.column)
            return self.bins
        if self.bins is None and not table.schema[self.column].is_numeric():
            return None
        table.numbers(self.column)
        counts = table.collect(
            table.frame.group_by(value=self.column).len().drop_nulls().sort("value")
        )
        if self.bins is None and counts.height <= MOST_UNBINNED:
            return None
        if counts.height < 2:
            return ()
        parts = self.bins or 4
        below = np.cumsum(counts["len"].to_numpy())
        at = np.searchsorted(below, below[-1] * np.arange(1, parts) / parts, side="right")
        # An edge at the smallest value would leave nothing below it.
        return tuple(python_values(counts["value"].gather(np.unique(at.clip(1, None)))))


Key = str | int | pl.Expr | Binned
By = Key | Sequence[Key]
Group = tuple[Any, ...]


def binned(column: str | int, bins: int | Sequence[float] = 4) -> Binned:
    """A key for `by=`: a column cut at these edges, or into this many bins of about equal size."""
    bins = plain(bins)
    if isinstance(bins, int) and 2 <= bins <= MOST_GROUPS:
        return Binned(str(column), bins)
    edges = tuple(map(plain, bins)) if isinstance(bins, Sequence | np.ndarray) else ()
    numeric = all(kind_of(edge) == NUMBER and not math.isnan(edge) for edge in edges)
    if not edges or not numeric or any(low >= high for low, high in pairwise(edges)):
        raise DeclarationError(f"bins is a number from 2, or a list of rising edges, not {bins!r}")
    return Binned(str(column), edges)


def keys_of(by: By) -> dict[str, pl.Expr | Binned]:
    """Each key by its name."""
    given = [by] if isinstance(by, Key) else list(by or ())
    if not given:
        raise DeclarationError("by= needs at least one column")
    listed = [key if isinstance(key, pl.Expr | Binned) else pl.col(str(key)) for key in given]
    keys = {k.column if isinstance(k, Binned) else expressions.describe(k): k for k in listed}
    if len(keys) < len(listed):
        raise DeclarationError(f"by= names {listing(keys)}, and one of them twice")
    return keys


def attributes(by: By) -> list[Key]:
    """The same keys, with a column of many distinct numbers cut at its quartiles."""
    given = [by] if isinstance(by, Key) else list(by or ())
    return [key if isinstance(key, pl.Expr | Binned) else Binned(str(key)) for key in given]


def columns_of(by: By) -> frozenset[str]:
    each = (
        {key.column} if isinstance(key, Binned) else expressions.columns_of(key)
        for key in keys_of(by).values()
    )
    return frozenset().union(*each)


@dataclass(frozen=True)
class Grouping:
    """Keys made ready for one table. In a group, a bin is its number, so that groups sort."""

    names: tuple[str, ...]
    keys: tuple[pl.Expr, ...]
    edges: tuple[tuple[float, ...] | None, ...]

    @classmethod
    def of(cls, by: By, table: Table) -> "Grouping":
        table.require(sorted(columns_of(by)))
        given = keys_of(by)
        edges = [key.edges(table) if isinstance(key, Binned) else None for key in given.values()]
        keys = (
            _bin_of(key.column, cuts) if isinstance(key, Binned) else key
            for key, cuts in zip(given.values(), edges, strict=True)
        )
        return cls(tuple(given), tuple(keys), tuple(edges))

    def named(self, prefix: str) -> dict[str, pl.Expr]:
        return {f"{prefix}{i}": key for i, key in enumerate(self.keys)}

    def index(self, table: Table) -> tuple[list[Group], NDArray[np.intp]]:
        """A table's groups, in order, and each row's place among them."""
        table.require(sorted(columns_of(self.keys)))
        keys = self.named("__key")
        rows = table.collect(table.frame.with_columns(**keys).select(*keys))
        distinct = rows.unique()
        self.refuse_many(distinct.height)
        groups = distinct.rows()
        order = sorted(range(len(groups)), key=lambda i: missing_last(groups[i]))
        numbered = distinct[order].with_row_index()
        found = rows.join(numbered, list(keys), "left", nulls_equal=True, maintain_order="left")
        return [groups[i] for i in order], found["index"].to_numpy().astype(np.intp)

    def for_rows(self, table: Table, values: Mapping[Group, float], other: float) -> Floats:
        """Each row's group's value, or `other` for a group that has none."""
        groups, index = self.index(table)
        return np.array([values.get(group, other) for group in groups], np.float64)[index]

    def fixed(self) -> list[Key]:
        """Keys that cut any other table at the same edges."""
        parts = zip(self.names, self.keys, self.edges, strict=True)
        return [key if edges is None else Binned(name, edges) for name, key, edges in parts]

    def refuse_many(self, count: int, most: int = MOST_GROUPS, *, at_least: bool = False) -> None:
        if count > most:
            raise DataError(
                f"{', '.join(self.names)} makes {'at least ' * at_least}{count:,} groups, and at "
                f"most {most:,} can be compared: bin it, as in by=pl.col('age') // 10"
            )

    def refuse_many_in(
        self, outcome: pl.DataFrame, keys: Iterable[str], *, at_least: bool = False
    ) -> None:
        if outcome.height > MOST_GROUPS:
            self.refuse_many(outcome.n_unique(list(keys)), at_least=at_least)

    def values(self, group: Group) -> list[Any]:
        """With each bin as its range."""
        return [
            value if edges is None or value is None else _range(edges, value)
            for value, edges in zip(group, self.edges, strict=True)
        ]

    def value(self, group: Group) -> Any:
        return self.values(group)[0] if len(group) == 1 else self.values(group)

    def table(self, groups: Sequence[Group], taken: Container[str]) -> pl.DataFrame:
        """A row for each group. A key whose name is taken gets an underscore."""
        columns = zip(self.names, zip(*map(self.values, groups), strict=True), strict=True)
        return pl.DataFrame({name + "_" * (name in taken): list(each) for name, each in columns})

    def describe(self, group: Group) -> str:
        # Not `show`, which shortens: two groups must never share a description.
        return ", ".join(
            f"{name} = {'missing' if v is None else repr(v) if isinstance(v, str) else v}"
            if edges is None or v is None
            else f"{name} {'in ' * v.startswith('[')}{v}"
            for name, v, edges in zip(self.names, self.values(group), self.edges, strict=True)
        )

    def find(self, reference: Any, groups: Sequence[Group]) -> Group:
        """The group that a user means. A bin is given by its range, or by a number within it."""
        wanted = reference_values(reference, len(self.names))
        numbered = tuple(
            bisect_right(edges, v) if edges is not None and kind_of(v) == NUMBER else v
            for v, edges in zip(wanted, self.edges, strict=True)
        )
        for group in groups:
            if all(n in pair for n, *pair in zip(numbered, group, self.values(group), strict=True)):
                return group
        raise DataError(
            f"no row is in the reference group {reference!r}; the groups of "
            f"{', '.join(self.names)} are {listing(map(self.value, groups), 20)}"
        )


def reference_values(reference: Any, keys: int) -> Group:
    values = tuple(reference) if isinstance(reference, list | tuple) else (reference,)
    if len(values) != keys:
        raise DeclarationError(f"reference= takes one value for each key of by=, not {reference!r}")
    return tuple(map(plain, values))


def missing_last(group: Group) -> list[tuple[bool, Any]]:
    return [(value is None, value) for value in group]


def _bin_of(column: str, edges: Sequence[float] | None) -> pl.Expr:
    if edges is None:
        return pl.col(column)
    passed = [(pl.col(column) >= edge).cast(pl.UInt16) for edge in edges]
    none = pl.when(pl.col(column).is_not_null()).then(pl.lit(0, pl.UInt16))
    return pl.sum_horizontal(passed, ignore_nulls=False) if passed else none


def _range(edges: Sequence[float], index: int) -> str:
    ends = ["-inf", *(str(edge).removesuffix(".0") for edge in edges), "inf"]
    if edges and index in (0, len(edges)):
        return f">= {ends[index]}" if index else f"< {ends[1]}"
    return f"[{ends[index]}, {ends[index + 1]})"
