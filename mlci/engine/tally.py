"""A tally groups rows by some keys, counts them, and may summarise one value in each group."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar

import polars as pl

T = TypeVar("T")

POSITION = "__position"
"""A key may use this column: the row's place in the whole table."""
FOLD, ALL_FOLDS = "__fold", 255
"""A key that parts the rows at random, and its value on a digest's answers for all rows."""
ANSWER = "__answer"

Statistic = Literal["count", "sum", "min", "max", "mean", "spread", "all"]
MOMENTS: tuple[Statistic, ...] = ("count", "mean", "spread")
"""`count` leaves out missing values. `spread` is the sum of squared deviations from the mean.
`all` lists the values, so it is not for a table larger than memory."""

OF_VALUES: dict[Statistic, Callable[[pl.Expr], pl.Expr]] = {
    "count": pl.Expr.count,
    "sum": pl.Expr.sum,
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "mean": pl.Expr.mean,
    "spread": lambda value: value.var(ddof=0).mul(value.count()),
    "all": pl.Expr.implode,
}

_count, _mean = pl.col("count"), pl.col("mean")
_pooled_mean = pl.when(_count.sum() > 0).then((_count * _mean).sum() / _count.sum())
_OF_PARTS: dict[Statistic, pl.Expr] = {
    "count": _count.sum(),
    "sum": pl.col("sum").sum(),
    "min": pl.col("min").min(),
    "max": pl.col("max").max(),
    "mean": _pooled_mean,
    # Pooling deviations, unlike summing squares, stays accurate when the mean is large.
    "spread": (pl.col("spread") + _count * (_mean - _pooled_mean) ** 2).sum(),
    "all": pl.col("all").explode(empty_as_null=False).implode(),
}


@dataclass(frozen=True)
class Around:
    """The sums of `rows`, `count` and `sum` over the keys below a partition's, and those above."""

    below: Mapping[str, int] = field(default_factory=dict)
    above: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Digest(Generic[T]):
    """Makes a small answer of a tally's outcome, or of each partition of one that is too large.

    Such a tally's outcome may have, besides its groups' keys, only a column of those answers.
    """

    work: Callable[[pl.DataFrame, Around], T]
    keys: tuple[str, ...]
    """The tally's own keys. Any others make groups, and each group has its own answers."""
    by: tuple[str, ...]
    """Rows that agree in these keys are in one partition."""
    ordered: bool = False
    """Each partition is a range of `by`, and the answers come from the lowest to the highest."""
    takes_repeats: bool = False
    """`work` adds up rows with the same keys itself, so they need not be merged for it."""

    def answers(self, outcome: pl.DataFrame) -> list[T]:
        if ANSWER in outcome.columns:
            return outcome[ANSWER].to_list()
        return [self.work(outcome, Around())]


@dataclass(frozen=True, eq=False)
class Tally:
    """Its outcome is a table with a column for each key, `rows`, and one for each statistic."""

    frame: pl.LazyFrame
    keys: Mapping[str, pl.Expr] = field(default_factory=dict)
    value: pl.Expr | None = None
    statistics: tuple[Statistic, ...] = ()
    filters: tuple[pl.Expr, ...] = ()
    counted: bool = True
    """If not, the outcome is just the distinct keys, which are quicker to find."""
    offset: int = 0
    """The position of the frame's first row, where it is a part of a table."""
    digest: Digest[Any] | None = None
    guards: tuple[Callable[[pl.DataFrame], None], ...] = ()
    """Each may refuse the outcome on a part, before the merged one outgrows memory."""

    def on(self, frame: pl.LazyFrame, offset: int) -> "Tally":
        return replace(self, frame=frame, offset=offset)

    def detached(self) -> "Tally":
        """Without its rows, so that it can be sent to a worker."""
        return self.on(pl.LazyFrame(), 0)

    def where(self, condition: pl.Expr) -> "Tally":
        return replace(self, filters=(*self.filters, condition))

    def by(self, keys: Mapping[str, pl.Expr], *guards: Callable[[pl.DataFrame], None]) -> "Tally":
        return replace(self, keys={**self.keys, **keys}, guards=self.guards + guards)

    def merge(self, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """The outcome on all rows, from outcomes on parts of them or from a finer tally's."""
        stacked = pl.concat(parts)
        if ANSWER in stacked.columns:
            if FOLD in self.keys or FOLD not in stacked.columns:
                return stacked
            # These are the answers on one fold, or else they include those on all.
            return stacked.filter(pl.col(FOLD) == pl.col(FOLD).max()).drop(FOLD)
        if not self.counted:
            return stacked.select(*self.keys).unique()
        merged = {"rows": pl.col("rows").sum()} | {s: _OF_PARTS[s] for s in self.statistics}
        return stacked.group_by(*self.keys).agg(**merged) if self.keys else stacked.select(**merged)
