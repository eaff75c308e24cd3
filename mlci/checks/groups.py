"""Comparing a measure between groups of rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from mlci.checks.bound import Bound
from mlci.checks.grouping import Group, Grouping, missing_last
from mlci.checks.plan import Estimate, Later, Plan, difference, tidy, undefined
from mlci.errors import DeclarationError
from mlci.stats import gaps
from mlci.stats.intervals import Interval
from mlci.text import plural, show

_MOST_LISTED = 100

Groups = Mapping[str, Estimate]
"""By the group's description."""
Comparison = Callable[[Groups, Bound | None], Estimate]


def by_group(
    measure: str,
    plan: Plan,
    grouping: Grouping,
    compare: Comparison,
    bound: Bound | None,
    reference: Any = None,
    min_rows: int = 0,
) -> Plan:
    depth = max(len(tally.keys) for tally in plan.tallies)  # keeps nested groupings apart
    keys = grouping.named(f"__group{depth}.")

    def each_group(outcomes: Sequence[pl.DataFrame]) -> dict[Group, Estimate]:
        grouping.refuse_many_in(outcomes[0], keys)
        parts = [o.partition_by(*keys, as_dict=True, include_key=False) for o in outcomes]
        groups = sorted({group for part in parts for group in part}, key=missing_last)
        for part, tally, outcome in zip(parts, plan.tallies, outcomes, strict=True):
            # A group that only one model's outputs give has no rows under the other.
            if len(part) < len(groups):
                part |= dict.fromkeys(groups - part.keys(), tally.merge([outcome.clear()]))
        return {group: plan.finish(*(part[group] for part in parts)) for group in groups}

    def finish(*outcomes: pl.DataFrame) -> Estimate:
        found = each_group(outcomes)
        groups = {grouping.describe(group): estimate for group, estimate in found.items()}
        details, comparing = {"measure": measure, "comparison": compare.__name__}, compare
        if reference is not None and found:
            chosen = grouping.find(reference, list(found))
            details["reference"] = grouping.value(chosen)
            comparing = partial(_against, grouping.describe(chosen), compare)
        compared = _undefined(groups, comparing, bound) or comparing(groups, bound)
        counted = [e.violations for e in found.values() if e.violations is not None]
        return replace(
            compared,
            rows=sum(estimate.rows for estimate in found.values()),
            missing=sum(estimate.missing for estimate in found.values()),
            violations=sum(counted) if counted else None,
            details=Later(
                lambda: {**compared.details, **details, **_details(grouping, found, min_rows)}
            ),
            doubt=_too_small(groups, min_rows),
        )

    in_part = partial(grouping.refuse_many_in, keys=list(keys), at_least=True)
    return Plan(tuple(tally.by(keys, in_part) for tally in plan.tallies), finish)


def gap(groups: Groups, bound: Bound | None) -> Estimate:
    if len(groups) < 2:
        return alone(groups)
    low, high, note = _extremes(groups)
    estimate = _combined(groups, difference(high.value, low.value), gaps.gap_interval, note)
    return replace(estimate, limits=(0.0, low.limits[1] - low.limits[0]))


def ratio(groups: Groups, bound: Bound | None) -> Estimate:
    if len(groups) < 2:
        return alone(groups)
    low, high, note = _extremes(groups)
    if low.value < 0 or high.value == 0:
        return Estimate(None, 0, note=f"a ratio needs values above 0, and they are {note}")
    estimate = _combined(groups, tidy(low.value / high.value, 1), gaps.ratio_interval, note)
    return replace(estimate, limits=(0.0, 1.0), step=estimate.step / high.value)


def extreme(estimates: Groups, *, highest: bool) -> tuple[str, Estimate]:
    """The highest or lowest of several estimates, with an interval that allows for the choice."""
    name = (max if highest else min)(estimates, key=lambda name: estimates[name].value)
    interval = gaps.highest_interval if highest else gaps.lowest_interval
    chosen = estimates[name]
    combined = _combined(estimates, chosen.value, interval, chosen.note)
    return name, replace(chosen, bounds=combined.bounds, step=combined.step)


def extreme_of(plans: Mapping[str, Plan], *, highest: bool) -> Plan:
    """The highest or lowest of several measures on the same rows."""

    def finish(*outcomes: pl.DataFrame) -> Estimate:
        rest = iter(outcomes)
        each = {name: p.finish(*(next(rest) for _ in p.tallies)) for name, p in plans.items()}
        lacking = [(name, estimate) for name, estimate in each.items() if estimate.value is None]
        name, chosen = lacking[0] if lacking else extreme(each, highest=highest)
        parts = [{"name": name, "value": e.value, **e.details} for name, e in each.items()]
        return replace(
            chosen,
            note=f"{name}{chosen.note and f', {chosen.note}'}",
            details={**chosen.details, "parts": parts},
            doubt=chosen.doubt or next((e.doubt for e in each.values() if e.doubt), ""),
        )

    return Plan(tuple(tally for plan in plans.values() for tally in plan.tallies), finish)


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
    note = f"{name} ({size(group)}{group.note and f'; {group.note}'})"
    return replace(_combined(groups, group.value, interval, note), limits=group.limits)


def alone(groups: Groups) -> Estimate:
    return Estimate(None, 0, note=f"there is only one group, {next(iter(groups))}")


def size(group: Estimate) -> str:
    rows = plural(group.rows, "row")
    return rows if group.judged == group.rows else f"{group.judged:,} of its {rows}"


def _against(reference: str, compare: Comparison, groups: Groups, bound: Bound | None) -> Estimate:
    """The group furthest from the reference, on either side."""
    if reference not in groups:
        return Estimate(None, 0)
    if len(groups) < 2:
        return alone(groups)
    pairs = {
        name: compare({reference: groups[reference], name: group}, bound)
        for name, group in groups.items()
        if name != reference
    }
    lacking = [pair for pair in pairs.values() if pair.value is None]
    return lacking[0] if lacking else extreme(pairs, highest=compare is not ratio)[1]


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
    ends = (f"{show(groups[name].value)} for {name} ({size(groups[name])})" for name in (high, low))
    return groups[low], groups[high], " against ".join(ends)


def _undefined(groups: Groups, compare: Comparison, bound: Bound | None) -> Estimate | None:
    """A group without a value is never dropped: it could be the worst one."""
    if not groups:
        return undefined(0)
    lacking = [name for name, estimate in groups.items() if estimate.value is None]
    if not lacking:
        return None
    others = f" and {plural(len(lacking) - 1, 'other group')}" if len(lacking) > 1 else ""
    note = f"for {lacking[0]}{others}, {groups[lacking[0]].note}"
    note += "; add rows, or leave the group out with .where()"
    rest = {name: estimate for name, estimate in groups.items() if estimate.value is not None}
    if len(rest) > 1 and (known := compare(rest, bound)).value is not None:
        note += f". Among the other groups it is {show(known.value)}: {known.note}"
    return Estimate(None, 0, note=note)


def _too_small(groups: Groups, min_rows: int) -> str:
    small = [name for name, estimate in groups.items() if estimate.judged < min_rows]
    if not small:
        return ""
    named = "; ".join(f"{name} ({size(groups[name])})" for name in small[:3])
    more = f" and {plural(len(small) - 3, 'more group')}" if len(small) > 3 else ""
    return f"too small to judge, under min_rows={min_rows}: {named}{more}"


def _details(grouping: Grouping, found: Mapping[Group, Estimate], min_rows: int) -> dict[str, Any]:
    listed = list(found)
    if len(listed) > _MOST_LISTED:  # the ledger stays small, and keeps the extremes
        listed.sort(key=lambda key: (found[key].value is not None, found[key].value))
        listed = listed[: _MOST_LISTED // 2] + listed[-_MOST_LISTED // 2 :]
    table = [{"group": grouping.value(key), **_entry(found[key], min_rows)} for key in listed]
    return {"by": list(grouping.names), "group_count": len(found), "groups": table}


def _entry(group: Estimate, min_rows: int) -> dict[str, Any]:
    interval = group.interval(0.025) if group.bounds and group.value is not None else None
    return {
        "value": group.value,
        "interval": list(interval) if interval and all(map(math.isfinite, interval)) else None,
        "rows": group.rows,
        "judged": group.judged,
        "small": group.judged < min_rows,
        **{key: group.details[key] for key in ("counts",) if key in group.details},
    }
