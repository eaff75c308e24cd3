"""`drift`: a column's distribution has moved from the reference's, really and far enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from mlci.checks.bound import Bound
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan
from mlci.checks.shift.profile import Profile
from mlci.checks.shift.reference import Compared, Reference, declared, profile_of
from mlci.checks.shift.rows import Rows
from mlci.checks.shift.shares import Shares
from mlci.checks.shift.summary import Reading, Summary
from mlci.data.table import Roles, Table
from mlci.errors import DataError, DeclarationError
from mlci.models.names import PREDICTION, is_output
from mlci.options import fraction
from mlci.project import Site
from mlci.text import listing, plural

MIN_EFFECT = 0.04
ONE_LOOK = 0.01
"""The chance that a check fails in CI when nothing has changed, over all its columns."""
_MOST_SAID, _MOST_DETAILED = 3, 20


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Compared):
    only: tuple[str, ...] | None = field(kw_only=True)
    min_effect: float = field(kw_only=True)


def drift(
    reference: Reference,
    *,
    columns: Sequence[str | int] | None = None,
    min_effect: float = MIN_EFFECT,
) -> Drift:
    """Fails where a feature, an output or the label is distributed otherwise than in `reference`.

    `min_effect` is the smallest change that matters, as a distance between distribution
    functions: 0.04 is a shift of about a tenth of a standard deviation.
    """
    declared(reference, "drift()")
    min_effect = fraction("min_effect", min_effect, one=False)
    only = None
    if columns is not None:
        only = tuple(dict.fromkeys(map(str, [columns] if isinstance(columns, str) else columns)))
        if not only:
            raise DeclarationError("columns= needs at least one column")
    site = Site.of_caller()

    def plan(table: Table) -> Plan:
        profile = profile_of(reference, site, table, only=only, with_relation=False)
        return Plan((), lambda: _look(profile, table, only, min_effect))

    name = f"drift({', '.join(only)})" if only else "drift"
    outputs = [PREDICTION] if only is None else filter(is_output, only)
    measure = Measure.of(name, plan, *outputs, has_interval=False)
    return Drift(
        measure,
        Bound.of("<=", 0),
        name,
        site,
        reference=reference,
        only=only,
        min_effect=min_effect,
    )


def watched(profile: Profile, roles: Roles, only: Sequence[str] | None) -> list[Summary]:
    if only is None:
        return [c for c in profile.columns if c.role != "feature" or c.name not in roles.columns]
    if absent := [name for name in only if name not in profile.by_name]:
        raise DataError(
            f"the reference has no column {listing(absent)}, only {listing(profile.by_name, 60)}"
        )
    return [profile.by_name[name] for name in only]


def source(summary: Summary, roles: Roles) -> str:
    """The column that holds it here."""
    return roles.label if summary.role == "label" and roles.label else summary.name


def finding(summary: Summary, reading: Reading, shares: Shares, at: int) -> dict[str, Any]:
    distance = float((shares.observed - shares.expected).max())
    return {
        "column": summary.name,
        "role": summary.role,
        "message": shares.say(at),
        "distance": round(distance, 6),
        **reading.details(),
    }


class _Judged(NamedTuple):
    """All that is kept of a column, since a whole reading holds its sorted values."""

    finding: dict[str, Any] | None
    visible: float
    for_pairs: Reading


def _judged(summary: Summary, reading: Reading, level: float) -> _Judged:
    # Presence takes a small part of a column's budget, and its values the rest.
    parts = (0.1, *(0.9 / len(reading.shares[1:]) for _ in reading.shares[1:]))
    excess = [s.excess(level * part) for s, part in zip(reading.shares, parts, strict=True)]
    worst, found = max(range(len(excess)), key=lambda family: excess[family].max()), None
    if excess[worst].any():
        found = finding(summary, reading, reading.shares[worst], int(excess[worst].argmax()))
    sharpest = [shares for shares in reading.shares[:2] if shares.rows][-1]
    return _Judged(found, sharpest.visible(level * 0.9), replace(reading, shares=[], details=dict))


def _look(
    profile: Profile, table: Table, only: Sequence[str] | None, min_effect: float
) -> Estimate:
    rows = Rows(table)
    summaries = [
        summary
        for summary in watched(profile, table.roles, only)
        if summary.role == "feature" or only or rows.has(source(summary, table.roles))
    ]
    if only:
        table.require(source(s, table.roles) for s in summaries if s.role != "feature")
    level = ONE_LOOK / (len(summaries) + 1)

    def judge(summary: Summary) -> _Judged:
        reading = summary.read(rows, rows.values(source(summary, table.roles)), min_effect, None)
        return _judged(summary, reading, level)

    judged = dict(zip((s.name for s in summaries), rows.each(judge, summaries), strict=True))
    found = [one.finding for one in judged.values() if one.finding]
    visible = {name: max(min_effect, one.visible) for name, one in judged.items()}
    readings = {name: one.for_pairs for name, one in judged.items()}
    found.sort(key=lambda entry: -entry["distance"])
    drifted, messages = [entry["column"] for entry in found], [entry["message"] for entry in found]
    details: dict[str, Any] = {"drifted": drifted, "columns": found[:_MOST_DETAILED]}
    if profile.pairs and set(profile.pairs.columns) <= readings.keys():
        joint = profile.pairs.read(readings, drifted, table.height, min_effect)
        if (gaps := joint.excess(level)).any():
            pair = int(np.argmax(gaps))
            details["together"] = {"columns": profile.pairs.names(pair), "message": joint.say(pair)}
            drifted += profile.pairs.names(pair)
            messages.append(joint.say(pair))
    details["visible"] = round(min(max(visible.values(), default=1.0), 1.0), 4)
    if drifted:
        rest = listing(drifted[_MOST_SAID:]) if len(messages) > _MOST_SAID else ""
        note = f"{len(drifted):,} of {plural(len(summaries), 'column')} drifted: "
        note += "; ".join(messages[:_MOST_SAID]) + (rest and f"; also {rest}")
        return Estimate(len(drifted), table.height, note=note, details=details)
    if min(visible.values(), default=1) >= 1:
        why = "there are too few rows to show any change" if summaries else "no column is shared"
        return Estimate(None, table.height, note=why, details=details)
    return Estimate(0, table.height, note=_passed(visible), details=details)


def _passed(visible: Mapping[str, float]) -> str:
    usual = float(np.median(np.minimum(list(visible.values()), 1)))
    note = (
        f"no drift in {plural(len(visible), 'column')}; these rows would have shown a shift of "
        f"{usual:.2g} in a distribution function"
    )
    if blunt := [name for name, distance in visible.items() if distance > 2 * usual]:
        note += f", but only a larger one in {listing(blunt, 5)}, with few or correlated values"
    return note
