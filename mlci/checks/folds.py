"""An interval for a measure that has no formula for one, from its spread over parts of the rows."""

import math
from dataclasses import replace
from functools import cache

import polars as pl

from mlci.checks.plan import Estimate, Plan
from mlci.engine.tally import ANSWER, FOLD, POSITION, Tally
from mlci.stats.intervals import Interval, fold_interval

FOLDS = 10
# Hashed, because taking turns would make the parts too alike in a table that is sorted.
_KEY = {FOLD: (pl.col(POSITION).hash(seed=0) % FOLDS).cast(pl.UInt8)}


def with_fold_interval(plan: Plan) -> Plan:
    """Where a part is too small for the measure, the estimate keeps the interval that it had."""

    def finish(*outcomes: pl.DataFrame) -> Estimate:
        pairs = list(zip(plan.tallies, outcomes, strict=True))
        whole = plan.finish(*(_on_all(tally, outcome) for tally, outcome in pairs))
        if whole.value is None:
            return whole

        @cache
        def values() -> list[float] | None:
            found = []
            for fold in range(FOLDS):
                part = plan.finish(*(_on_fold(tally, outcome, fold) for tally, outcome in pairs))
                if part.value is None or not math.isfinite(part.value):
                    return None
                found.append(part.value)
            return found

        def bounds(level: float) -> Interval:
            folds = values()
            # Parts that agree exactly are no evidence, unless one row's weight is known.
            if folds is None or (min(folds) == max(folds) and not whole.step):
                return whole.interval(level)
            return fold_interval(whole.value, folds, whole.step, level)

        return replace(whole, bounds=bounds, method="random groups (approximate)")

    return Plan(tuple(tally.by(_KEY) for tally in plan.tallies), finish)


def _on_all(tally: Tally, outcome: pl.DataFrame) -> pl.DataFrame:
    if FOLD in tally.keys:  # the measure within has folds of its own, which are the same ones
        return outcome
    is_ready = tally.digest and tally.digest.takes_repeats and ANSWER not in outcome.columns
    return outcome.drop(FOLD) if is_ready else tally.merge([outcome])


def _on_fold(tally: Tally, outcome: pl.DataFrame, fold: int) -> pl.DataFrame:
    rows = outcome.filter(outcome[FOLD] == fold)
    if FOLD in tally.keys:
        return rows
    return rows.drop(FOLD) if len(rows) else tally.merge([rows])  # which counts no rows as 0
