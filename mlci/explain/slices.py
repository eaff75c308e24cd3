"""SliceLine (Sagadeeva and Boehm, 2021): slices with high errors and many rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from mlci.errors import DataError, DeclarationError
from mlci.explain.binning import BINS, binned_columns
from mlci.explain.conditions import describe, expression
from mlci.explain.evidence import LEVEL, Evidence, effect_size, share_of_level
from mlci.explain.inputs import feature_table, row_values
from mlci.explain.search import Floats, Found, best_slices
from mlci.options import whole_number
from mlci.text import plural, show

_SAME_ROWS = 0.8
"""Of the rows in either of two slices, the share in both at which they are folded into one."""
_SEARCHED_FOR_EACH_FOLDED = 10


@dataclass(frozen=True, repr=False)
class Slice:
    conditions: dict[str, Any]
    """For each column: a value, None for a missing one, or a range with `low` and `high`."""
    size: int
    score: float
    mean_error: float
    effect_size: float
    p_value: float
    """For "no worse than the other rows", allowing for every slice that could have been found."""
    expression: pl.Expr = field(compare=False)
    """Picks the slice's rows from a polars table, or narrows a check with `.where()`."""

    @property
    def significant(self) -> bool:
        return self.p_value <= LEVEL

    def __str__(self) -> str:
        return describe(self.conditions)

    def __repr__(self) -> str:
        doubt = "" if self.significant else ", not significant"
        return f"<{self}: {plural(self.size, 'row')}, mean error {show(self.mean_error, 3)}{doubt}>"


@dataclass(frozen=True)
class _SliceLine:
    """The paper's score, on errors whose overall mean is 1."""

    alpha: float
    rows: int

    def score(self, sizes: Floats, sums: Floats, squares: Floats, depth: int) -> Floats:
        return (self.alpha * sums - (1 - self.alpha) * self.rows) / sizes + (1 - 2 * self.alpha)

    def hurdle(self, score: float, depth: int) -> tuple[float, float]:
        return (score - 1) / self.alpha + 2, (1 / self.alpha - 1) * self.rows


def find_slices(
    features: Any,
    errors: Any,
    *,
    k: int = 10,
    alpha: float = 0.95,
    min_support: int = 10,
    max_depth: int | None = 3,
    bins: int = BINS,
    fold: bool = False,
) -> list[Slice]:
    """The `k` conjunctions of up to `max_depth` conditions with the highest positive score.

    The score is α·(slice's mean error / overall mean error − 1) − (1−α)·(rows / slice's rows − 1).
    `min_support` is the least number of rows. A column of numbers with more than `bins` values is
    cut into about that many ranges. `fold` leaves out slices with nearly a better one's rows.
    """
    k, bins = whole_number("k", k), whole_number("bins", bins, 2)
    min_support = whole_number("min_support, a number of rows,", min_support)
    if not 0 < alpha <= 1:
        raise DeclarationError(f"alpha is above 0 and at most 1, not {alpha!r}")
    table = feature_table(features)
    depth = table.width if max_depth is None else whole_number("max_depth", max_depth)
    depth = min(depth, table.width)
    values = row_values(errors, "errors", table.height)
    if len(negative := np.flatnonzero(values < 0)):
        raise DataError(
            f"errors must be 0 or more, and position {negative[0]} holds "
            f"{show(float(values[negative[0]]))}: take their absolute value"
        )
    if not table.height or values.min() == values.max():
        return []

    columns = binned_columns(table, min_support, bins)
    mean = float(values.mean())
    relative = values / mean
    found = best_slices(
        columns,
        relative,
        _SliceLine(alpha, table.height),
        k=k * _SEARCHED_FOR_EACH_FOLDED if fold else k,
        min_support=min_support,
        max_depth=depth,
    )
    evidence = Evidence(share_of_level(columns, depth), min_support)
    deviation = relative.std()
    standard = (relative - 1) / deviation

    def described(one: Found) -> Slice:
        own = values.compress(one.rows)
        inside = (own / mean - 1) / deviation
        return Slice(
            one.conditions,
            len(inside),
            one.score,
            float(own.mean()),
            effect_size(standard, inside),
            evidence.p_value(inside, len(one.conditions)),
            expression(one.conditions, table.schema),
        )

    return [described(one) for one in islice(_folded(found) if fold else found, k)]


def _folded(slices: Iterable[Found]) -> Iterator[Found]:
    shown: list[Found] = []
    for one in slices:
        overlaps = (
            np.count_nonzero(one.rows & other.rows) / np.count_nonzero(one.rows | other.rows)
            for other in shown
        )
        if all(overlap < _SAME_ROWS for overlap in overlaps):
            shown.append(one)
            yield one
