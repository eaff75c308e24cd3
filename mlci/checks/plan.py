"""What a measure asks of the engine, and what it makes of the answer."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import polars as pl

from mlci.data.table import FEW_ROWS, Table
from mlci.engine.scan import scan
from mlci.engine.tally import MOMENTS, Tally
from mlci.stats.gaps import Bounds
from mlci.stats.intervals import UNBOUNDED, Interval, mean_interval, rate_interval


@dataclass(frozen=True)
class Estimate:
    value: Any
    """None where the measure is undefined on these rows. The note then says why."""
    rows: int
    missing: int = 0
    violations: int | None = None
    note: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    bounds: Bounds | None = None
    """From the chance of a miss on each side to an interval."""
    method: str = ""
    """The name of the interval's method."""
    limits: Interval = UNBOUNDED
    """The values that the measure can take at all."""
    step: float = 0.0
    """The most that one row can move the value, where that is known."""
    trials: int | None = None
    """A rate's denominator."""
    doubt: str = ""
    """Why a value within the bound is no pass, unless its interval is within it too."""

    @property
    def judged(self) -> int:
        """The rows that the value rests on."""
        return self.rows - self.missing if self.trials is None else self.trials

    def interval(self, level: float) -> Interval:
        low, high = self.bounds(level) if self.bounds else UNBOUNDED
        least, most = self.limits
        return min(max(low, least), most), max(min(high, most), least)


class Later(Mapping[str, Any]):
    """Details that are worked out when first read, which those of a fold never are."""

    def __init__(self, work: Callable[[], Mapping[str, Any]]) -> None:
        self._found = cache(work)

    def __getitem__(self, key: str) -> Any:
        return self._found()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._found())

    def __len__(self) -> int:
        return len(self._found())


@dataclass(frozen=True)
class Plan:
    tallies: tuple[Tally, ...]
    finish: Callable[..., Estimate]
    """Takes each tally's outcome."""

    def then(self, adjust: Callable[[Estimate], Estimate]) -> "Plan":
        return Plan(self.tallies, lambda *outcomes: adjust(self.finish(*outcomes)))


Shortcut = Callable[[Table], Plan | None]
"""A cheaper plan for an assertion, where there is one. If a row may fire, it leaves `violations`
to be counted."""


def scanned(plans: Iterable[Plan], table: Table) -> Callable[[Plan], Estimate]:
    """Scans once for all these plans, and gives the estimate of each when asked."""
    small = table.height <= FEW_ROWS
    run = partial(scan, in_memory=table.in_memory or small, small=small)
    tallies = [tally for plan in plans for tally in plan.tallies]
    try:
        shared = dict(zip(tallies, run(tallies), strict=True))
    except (Exception, pl.exceptions.PanicException):
        # One plan has spoiled the shared scan, so each gets its own.
        return lambda plan: plan.finish(*run(plan.tallies))
    return lambda plan: plan.finish(*[shared[tally] for tally in plan.tallies])


def undefined(rows: int, missing: int = 0, why: str = "") -> Estimate:
    if rows == missing:
        why = "every value is missing" if rows else "there are no rows in scope"
    return Estimate(None, rows, missing, note=why)


def rate(hits: int, trials: int, rows: int, missing: int, why: str = "") -> Estimate:
    """A share of rows. `why` explains an empty denominator."""
    if not trials:
        return replace(undefined(rows, missing, why), trials=0)
    return Estimate(
        hits / trials,
        rows,
        missing,
        bounds=lambda level: rate_interval(hits, trials, level),
        method="Clopper-Pearson",
        limits=(0.0, 1.0),
        step=1 / trials,
        trials=trials,
    )


def rate_of(frame: pl.LazyFrame, condition: pl.Expr) -> Plan:
    """The share of rows on which a condition is true, among those where it is not null."""

    def finish(outcome: pl.DataFrame) -> Estimate:
        rows, count, hits = outcome.row(0)
        return rate(hits, count, rows, rows - count)

    return Plan((Tally(frame, value=condition, statistics=("count", "sum")),), finish)


def mean_of(frame: pl.LazyFrame, value: pl.Expr, limits: Interval = UNBOUNDED) -> Plan:
    def finish(outcome: pl.DataFrame) -> Estimate:
        rows, count, mean, spread = outcome.row(0)
        if not count or math.isnan(mean):
            return undefined(rows, rows - count, "the values include infinities")
        return Estimate(
            tidy(mean, mean),
            rows,
            rows - count,
            bounds=lambda level: mean_interval(mean, spread, count, level),
            method="Student's t (approximate)",
            limits=limits,
        )

    return Plan((Tally(frame, value=value, statistics=MOMENTS),), finish)


def transformed(estimate: Estimate, rising: Callable[[float], float]) -> Estimate:
    """An estimate passed, with its interval, through a function that only rises."""
    if estimate.value is None:
        return estimate

    def bounds(level: float) -> Interval:
        low, high = estimate.interval(level)
        return rising(low), rising(high)

    value = rising(estimate.value)
    return replace(estimate, value=tidy(value, value), bounds=bounds)


def split_missing(counts: pl.DataFrame, *keys: str) -> tuple[pl.DataFrame, int, int]:
    """A tally's groups in which these keys have values, all its rows, and the rows left out."""
    rows = int(counts["rows"].sum())
    if not any(counts[key].has_nulls() for key in keys):
        return counts, rows, 0
    present = counts.drop_nulls(keys)
    return present, rows, rows - int(present["rows"].sum())


def difference(a: Any, b: Any) -> Any:
    return tidy(a - b, max(abs(a), abs(b))) if isinstance(a - b, float) else a - b


def tidy(value: float, scale: float) -> float:
    """Drops the rounding noise of arithmetic on numbers of this scale: 0.8 - 0.7 is at most 0.1."""
    if scale == 0 or not math.isfinite(scale):
        return value
    return round(value, 13 - math.floor(math.log10(abs(scale))))
