"""A measure of the new model minus the same measure of the baseline."""

from dataclasses import replace

import polars as pl

from mlci.checks.plan import Estimate, Later, Plan, difference
from mlci.stats.intervals import Interval
from mlci.text import show


def change(new_plan: Plan, old_plan: Plan) -> Plan:
    split = len(new_plan.tallies)

    def finish(*outcomes: pl.DataFrame) -> Estimate:
        new, old = new_plan.finish(*outcomes[:split]), old_plan.finish(*outcomes[split:])
        if new.value is None:
            return new
        if old.value is None:
            return replace(old, note=f"for the baseline, {old.note}")

        def unpaired(level: float) -> Interval:
            new_low, new_high = new.interval(level / 2)
            old_low, old_high = old.interval(level / 2)
            return new_low - old_high, new_high - old_low

        span = new.limits[1] - new.limits[0]
        return Estimate(
            difference(new.value, old.value),
            new.rows,
            new.missing,
            note=f"{show(new.value)} now, {show(old.value)} for the baseline",
            details=Later(lambda: {**new.details, "new": new.value, "old": old.value}),
            bounds=unpaired if new.bounds else None,
            method=new.method,
            limits=(-span, span),
            step=max(new.step, old.step),
            trials=new.trials,
            doubt=new.doubt or old.doubt,
        )

    return Plan(new_plan.tallies + old_plan.tallies, finish)
