"""How far a column's shares are from the expected ones."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from mlci.checks.plan import Estimate, Plan, difference
from mlci.checks.summaries import Planner, of_counts
from mlci.data.table import Table
from mlci.data.values import comparable, plain, python_values
from mlci.errors import DeclarationError
from mlci.stats.intervals import Interval, rate_interval
from mlci.text import show

_OTHER = "any other value"


def histogram(expected: Mapping[Any, float] | Sequence[float], edges: Sequence[float]) -> Planner:
    edges = [float(edge) for edge in edges]
    if hasattr(expected, "items") and not edges:
        shares = {plain(value): float(share) for value, share in expected.items()}
        names = [show(value) for value in shares]
    elif edges and not isinstance(expected, Mapping) and len(expected) == len(edges) + 1:
        shares = {place: float(share) for place, share in enumerate(expected)}
        names = [f"[{low:g}, {high:g})" for low, high in pairwise([-math.inf, *edges, math.inf])]
    else:
        raise DeclarationError(
            "histogram() takes a mapping from values to shares, or edges= and a list with one "
            "more share than edges"
        )
    if any(low >= high for low, high in pairwise(edges)):
        raise DeclarationError("a histogram's edges must rise")
    if not abs(sum(shares.values()) - 1) <= 0.02 or min(shares.values()) < 0:
        raise DeclarationError(f"expected shares sum to 1, and these to {sum(shares.values()):g}")

    def plan(table: Table, name: str) -> Plan:
        if edges:
            value = _bin(table.numbers(name), edges)
            wanted = list(shares)
        else:
            value = table.column(name)
            wanted = [comparable(key, table.kind(name), f"column {name!r}") for key in shares]

        def finish(counts: pl.DataFrame) -> Estimate:
            seen = dict(zip(python_values(counts["value"]), counts["rows"], strict=True))
            found = [seen.pop(key, 0) for key in wanted] + [sum(seen.values())]
            return _furthest([*names, _OTHER], found, [*shares.values(), 0.0])

        return of_counts(table, value, finish)

    return plan


def _bin(numbers: pl.Expr, edges: Sequence[float]) -> pl.Expr:
    """How many edges each number has reached."""
    return pl.sum_horizontal((numbers >= edge for edge in edges), ignore_nulls=False)


def _furthest(names: list[str], counts: list[int], expected: list[float]) -> Estimate:
    total = sum(counts)
    off = [abs(difference(n / total, share)) for n, share in zip(counts, expected, strict=True)]
    worst = off.index(max(off))

    def bounds(level: float) -> Interval:
        each = [rate_interval(count, total, level / (2 * len(counts))) for count in counts]
        pairs = list(zip(each, expected, strict=True))
        least = max(max(low - share, share - high, 0.0) for (low, high), share in pairs)
        return least, max(max(high - share, share - low) for (low, high), share in pairs)

    table = [
        {"value": name, "share": count / total, "expected": share}
        for name, count, share in zip(names, counts, expected, strict=True)
    ]
    return Estimate(
        off[worst],
        0,
        note=f"{names[worst]} has a share of {show(counts[worst] / total)}, "
        f"against {show(expected[worst])} expected",
        details={"shares": table},
        bounds=bounds,
        method="Clopper-Pearson",
        limits=(0.0, 1.0),
        step=1 / total,
    )
