"""Comparing the distribution of scores between groups."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from mlci.checks import groups
from mlci.checks.bound import Bound
from mlci.checks.measure import Measure
from mlci.checks.metrics.classes import is_class
from mlci.checks.metrics.scores import score_of
from mlci.checks.plan import Estimate, Plan, tidy, undefined
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.models.names import SCORE
from mlci.stats.distributions import Envelopes, Floats
from mlci.stats.intervals import Interval
from mlci.text import show


@dataclass(frozen=True)
class _Distribution(Estimate):
    """The mean score, with all the scores behind it."""

    scores: Floats = field(kw_only=True)
    shares: Floats = field(kw_only=True)

    def above(self, score: float) -> float:
        at = int(np.searchsorted(self.scores, score, side="right"))
        return tidy(1 - float(self.shares[at - 1]), 1) if at else 1.0


def distribution(positive: Any, *, labelled: bool | None = None) -> Measure:
    """The scores of all rows, or of those whose label is, or is not, the positive class."""

    def plan(table: Table) -> Plan:
        chosen, score = score_of(table, positive)
        counts = score.is_not_null()
        if labelled is not None:
            counts = is_class(table, table.label(), chosen) == labelled

        def finish(outcome: pl.DataFrame) -> Estimate:
            rows, known, judged = (int(outcome[name].sum()) for name in ("rows", "count", "sum"))
            if not judged:
                why = f"no row is labelled {'' if labelled else 'other than '}{show(chosen)}"
                return replace(undefined(rows, rows - known, why), trials=0)
            outcome = outcome.filter(outcome["sum"] > 0).sort("score")
            scores, sizes = outcome["score"].to_numpy(), outcome["sum"].to_numpy()
            mean, shares = tidy(float(scores @ sizes) / judged, 1), np.cumsum(sizes) / judged
            return _Distribution(
                mean, rows, rows - known, trials=judged, scores=scores, shares=shares
            )

        return Plan((Tally(table.frame, {"score": score}, counts, ("count", "sum")),), finish)

    among = {None: "", True: " of positive rows", False: " of negative rows"}[labelled]
    return Measure.of(f"mean score{among}", plan, SCORE)


def distance(estimates: groups.Groups, bound: Bound | None) -> Estimate:
    """The largest gap in the share of scores above a threshold, over all thresholds."""
    if len(estimates) < 2:
        return groups.alone(estimates)
    each = {name: e for name, e in estimates.items() if isinstance(e, _Distribution)}
    envelopes = Envelopes([(e.scores, e.shares) for e in each.values()])
    sizes = np.array([e.judged for e in each.values()])
    value, threshold = envelopes.widest(np.zeros(len(each)))

    def bounds(level: float) -> Interval:
        # The upper bound needs two groups at one threshold, and the lower one all at all (DKW).
        low, high = (np.sqrt(math.log(n / level) / (2 * sizes)) for n in (2 * len(each), 2))
        return envelopes.widest(-low)[0], envelopes.widest(high)[0]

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
