"""Comparing a measure between groups of rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from mlci.checks.bound import Bound
from mlci.checks.plan import Estimate, Plan, difference, tidy, undefined
from mlci.errors import DataError, DeclarationError
from mlci.stats import gaps
from mlci.stats.intervals import Interval
from mlci.text import plural, show

MOST_GROUPS = 10_000
_MOST_LISTED = 100

Groups = Mapping[str, Estimate]
"""By the group's description."""
Comparison = Callable[[Groups, Bound | None], Estimate]


def by_group(
    plan: Plan, by: Mapping[str, pl.Expr], compare: Comparison, bound: Bound | None
) -> Plan:
    depth = max(len(tally.keys) for tally in plan.tallies)  # keeps nested groupings apart
    keys = {f"__group{depth}.{i}": key for i, key in enumerate(by.values())}

    def finish(*outcomes: pl.DataFrame) -> Estimate:
        if (count := outcomes[0].n_unique(list(keys))) > MOST_GROUPS:
            raise DataError(
                f"{', '.join(by)} makes {count:,} groups, and at most {MOST_GROUPS:,} can be "
                "compared: bin it, as in by=pl.col('age') // 10"
            )
        parts = [o.partition_by(*keys, as_dict=True, include_key=False) for o in outcomes]
        # A group that only one model's outputs give has no rows under the other.
        empty = [t.merge([o.clear()]) for t, o in zip(plan.tallies, outcomes, strict=True)]
        found = {
            key: plan.finish(*(p.get(key, e) for p, e in zip(parts, empty, strict=True)))
            for key in sorted({key for part in parts for key in part}, key=_missing_last)
        }
        groups = {_describe(by, key): estimate for key, estimate in found.items()}
        counted = [e.violations for e in found.values() if e.violations is not None]
        return replace(
            _undefined(groups) or compare(groups, bound),
            rows=sum(estimate.rows for estimate in found.values()),
            missing=sum(estimate.missing for estimate in found.values()),
            violations=sum(counted) if counted else None,
            details=_details(list(by), found),
        )

    return Plan(tuple(tally.by(keys) for tally in plan.tallies), finish)


def gap(groups: Groups, bound: Bound | None) -> Estimate:
    if len(groups) < 2:
        return _alone(groups)
    low, high, note = _extremes(groups)
    estimate = _combined(groups, difference(high.value, low.value), gaps.gap_interval, note)
    return replace(estimate, limits=(0.0, low.limits[1] - low.limits[0]))


def ratio(groups: Groups, bound: Bound | None) -> Estimate:
    if len(groups) < 2:
        return _alone(groups)
    low, high, note = _extremes(groups)
    if low.value < 0 or high.value == 0:
        return Estimate(None, 0, note=f"a ratio needs values above 0, and they are {note}")
    estimate = _combined(groups, tidy(low.value / high.value, 1), gaps.ratio_interval, note)
    return replace(estimate, limits=(0.0, 1.0), step=estimate.step / high.value)


def worst(groups: Groups, bound: Bound | None) -> Estimate:
    """The group that the bound judges most harshly, so that it passes only if every group does."""
    if bound is None or bound.direction == "one_of":
        raise DeclarationError(
            "here .worst() needs a bound on one side, to tell which way is worse"
        )
    lowest, highest = (pick(groups, key=lambda name: groups[name].value) for pick in (min, max))
    interval: Callable[[Sequence[gaps.Bounds], float], Interval]
    if bound.direction == "between":
        name = min(lowest, highest, key=lambda name: bound.margin(groups[name].value))
        interval = _envelope
    elif ">" in bound.direction:
        name, interval = lowest, gaps.lowest_interval
    else:
        name, interval = highest, gaps.highest_interval
    group = groups[name]
    note = f"{name} ({plural(group.rows, 'row')}{group.note and f'; {group.note}'})"
    return replace(_combined(groups, group.value, interval, note), limits=group.limits)


def _envelope(groups: Sequence[gaps.Bounds], level: float) -> Interval:
    return gaps.lowest_interval(groups, level)[0], gaps.highest_interval(groups, level)[1]


def _combined(
    groups: Groups,
    value: Any,
    interval: Callable[[Sequence[gaps.Bounds], float], Interval],
    note: str,
) -> Estimate:
    first = next(iter(groups.values()))
    bounds = partial(interval, [group.interval for group in groups.values()])
    return Estimate(
        value,
        0,
        note=note,
        bounds=bounds if first.bounds else None,
        method=first.method,
        step=max(group.step for group in groups.values()),
    )


def _extremes(groups: Groups) -> tuple[Estimate, Estimate, str]:
    low, *_, high = sorted(groups, key=lambda name: groups[name].value)
    ends = (
        f"{show(groups[name].value)} for {name} ({plural(groups[name].rows, 'row')})"
        for name in (high, low)
    )
    return groups[low], groups[high], " against ".join(ends)


def _undefined(groups: Groups) -> Estimate | None:
    """A group without a value is never dropped: it could be the worst one."""
    if not groups:
        return undefined(0)
    lacking = [name for name, estimate in groups.items() if estimate.value is None]
    if not lacking:
        return None
    others = f" and {plural(len(lacking) - 1, 'other group')}" if len(lacking) > 1 else ""
    why = f"for {lacking[0]}{others}, {groups[lacking[0]].note}"
    return Estimate(None, 0, note=f"{why}; add rows, or leave the group out with .where()")


def _alone(groups: Groups) -> Estimate:
    return Estimate(None, 0, note=f"there is only one group, {next(iter(groups))}")


def _describe(by: Mapping[str, pl.Expr], key: tuple[Any, ...]) -> str:
    # Not `show`, which shortens: two groups must never share a description.
    values = [repr(v) if isinstance(v, str) else "missing" if v is None else str(v) for v in key]
    return ", ".join(f"{name} = {value}" for name, value in zip(by, values, strict=True))


def _missing_last(key: tuple[Any, ...]) -> list[tuple[bool, Any]]:
    return [(value is None, value) for value in key]


def _details(by: list[str], found: Mapping[tuple[Any, ...], Estimate]) -> dict[str, Any]:
    listed = list(found)
    if len(listed) > _MOST_LISTED:  # the ledger stays small, and keeps the extremes
        listed.sort(key=lambda key: (found[key].value is not None, found[key].value))
        listed = listed[: _MOST_LISTED // 2] + listed[-_MOST_LISTED // 2 :]
    table = [
        {"group": key[0] if len(by) == 1 else list(key), "value": e.value, "rows": e.rows}
        for key in listed
        for e in [found[key]]
    ]
    return {"by": by, "group_count": len(found), "groups": table}
