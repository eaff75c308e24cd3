"""Comparing the distribution of scores between groups."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mlci.checks import groups
from mlci.checks.bound import Bound
from mlci.checks.measure import Measure
from mlci.checks.metrics.classes import is_class
from mlci.checks.metrics.scores import score_of
from mlci.checks.plan import Estimate, Plan, tidy, undefined
from mlci.data.table import Table
from mlci.engine.tally import Around, Digest, Tally
from mlci.models.names import SCORE
from mlci.parts.frames import Parts
from mlci.parts.pool import Held, Spill, read
from mlci.stats.distributions import Envelopes, Floats
from mlci.stats.intervals import Interval
from mlci.text import show


class _Stretch(NamedTuple):
    """Some of a group's distinct scores in order, each with the number of rows up to it."""

    low: float
    high: float
    held: Held

    def counts(self) -> tuple[Floats, Floats]:
        scores, up_to = read(self.held)
        return scores.to_numpy(), up_to.to_numpy()


class _Counted(NamedTuple):
    rows: int
    known: int
    judged: int
    total: float
    stretches: list[_Stretch]


@dataclass(frozen=True)
class _Distribution(Estimate):
    """The mean score, with all the scores behind it, from the lowest."""

    stretches: Sequence[_Stretch] = field(kw_only=True)

    def above(self, score: float) -> float:
        for stretch in reversed(self.stretches):
            if stretch.low <= score:
                scores, up_to = stretch.counts()
                return tidy(1 - up_to[scores.searchsorted(score, "right") - 1] / self.judged, 1)
        return 1.0


def distribution(positive: Any, *, labelled: bool | None = None) -> Measure:
    """The scores of all rows, or of those whose label is, or is not, the positive class."""

    def plan(table: Table) -> Plan:
        chosen, score = score_of(table, positive)
        counts = score.is_not_null()
        if labelled is not None:
            counts = is_class(table, table.label(), chosen) == labelled

        spill = Spill(None if Parts.of(table.frame) else math.inf)

        def in_range(outcome: pl.DataFrame, around: Around) -> _Counted:
            rows, known, judged = (int(outcome[name].sum()) for name in ("rows", "count", "sum"))
            if not judged:
                return _Counted(rows, known, 0, 0.0, [])
            found = outcome.select("score", "sum").filter(outcome["sum"] > 0)
            scores, sizes = found[np.argsort(found["score"].to_numpy())]  # NumPy's is the quicker
            held = spill.hold(pl.DataFrame([scores, sizes.cum_sum() + around.below.get("sum", 0)]))
            total = float((scores * sizes).sum())
            return _Counted(rows, known, judged, total, [_Stretch(scores[0], scores[-1], held)])

        def finish(outcome: pl.DataFrame) -> Estimate:
            each = digest.answers(outcome)
            rows, known, judged = map(sum, zip((0, 0, 0), *(one[:3] for one in each), strict=True))
            if not judged:
                why = f"no row is labelled {'' if labelled else 'other than '}{show(chosen)}"
                return replace(undefined(rows, rows - known, why), trials=0)
            mean = tidy(sum(one.total for one in each) / judged, 1)
            stretches = [stretch for one in each for stretch in one.stretches]
            return _Distribution(mean, rows, rows - known, trials=judged, stretches=stretches)

        digest = Digest(in_range, ("score",), ("score",), ordered=True)
        tally = Tally(table.frame, {"score": score}, counts, ("count", "sum"), digest=digest)
        return Plan((tally,), finish)

    among = {None: "", True: " of positive rows", False: " of negative rows"}[labelled]
    return Measure.of(f"mean score{among}", plan, SCORE)


def distance(estimates: groups.Groups, bound: Bound | None) -> Estimate:
    """The largest gap in the share of scores above a threshold, over all thresholds."""
    if len(estimates) < 2:
        return groups.alone(estimates)
    each = {name: e for name, e in estimates.items() if isinstance(e, _Distribution)}
    sizes = np.array([e.judged for e in each.values()])
    is_whole = all(len(e.stretches) == 1 for e in each.values())
    kept = list(_envelopes(list(each.values()))) if is_whole else []

    def widest(*slacks: Floats) -> list[tuple[float, float]]:
        ranges = kept or _envelopes(list(each.values()))
        found = ([envelopes.widest(slack) for slack in slacks] for envelopes in ranges)
        return [max(own, key=lambda pair: pair[0]) for own in zip(*found, strict=True)]

    ((value, threshold),) = widest(np.zeros(len(each)))

    @cache
    def bounds(level: float) -> Interval:
        # The upper bound needs two groups at one threshold, and the lower one all at all (DKW).
        low, high = (np.sqrt(math.log(n / level) / (2 * sizes)) for n in (2 * len(each), 2))
        (least, _), (most, _) = widest(-low, high)
        return least, most

    low, *_, high = sorted(each, key=lambda name: each[name].above(threshold))
    ends = (
        f"{show(each[n].above(threshold))} for {n} ({groups.size(each[n])})" for n in (high, low)
    )
    return Estimate(
        tidy(value, 1),
        0,
        note=f"the share scored above {show(threshold)} is {' against '.join(ends)}",
        details={"threshold": threshold},
        bounds=bounds,
        method="Dvoretzky-Kiefer-Wolfowitz (conservative)",
        limits=(0.0, 1.0),
        step=1 / float(sizes.min()),
    )


def _envelopes(each: Sequence[_Distribution]) -> Iterator[Envelopes]:
    """Over one range of scores after another, so that only those of one range are in memory."""
    owned = ((stretch, at) for at, one in enumerate(each) for stretch in one.stretches)
    ranges: list[dict[int, _Stretch]] = []
    high = math.nan
    for stretch, owner in sorted(owned, key=lambda pair: pair[0].low):
        if not stretch.low <= high:
            ranges.append({})
        ranges[-1][owner], high = stretch, max(stretch.high, high)
    reached = np.zeros(len(each))
    for stretches in ranges:
        counts = ((at, *stretch.counts()) for at, stretch in stretches.items())
        steps = {at: (scores, up_to / each[at].judged) for at, scores, up_to in counts}
        envelopes = Envelopes(steps, reached)
        reached = envelopes.reached
        yield envelopes
