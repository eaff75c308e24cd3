"""Says when unequal base rates keep a suite's fairness criteria from holding together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlci.checks.check import Check
from mlci.checks.metrics.confusion import RATES, Cells
from mlci.results import Result
from mlci.stats.gaps import gap_interval
from mlci.stats.intervals import rate_interval
from mlci.text import show

_RATE = re.compile(rf"({'|'.join(RATES)})(\(positive=.*\))?(\.where\(.*\))?")
_NEGLIGIBLE = 1e-3
# With the first two equal between groups, each of the last follows the group's base rate.
_INCOMPATIBLE = (
    ("recall", "false_negative_rate"),
    ("false_positive_rate",),
    ("precision", "false_discovery_rate", "false_omission_rate", "selection_rate"),
)


@dataclass(frozen=True)
class Demand:
    """A rate's gap is at most `limit`, or its ratio at least that."""

    rate: str
    is_ratio: bool
    limit: float

    def excess(self, one: Cells, other: Cells) -> Any:
        with np.errstate(all="ignore"):
            a, b = (np.divide(*RATES[self.rate](cells)) for cells in (one, other))
            ratio = np.where(a == b, 1, np.minimum(a, b) / np.maximum(a, b))
        over = self.limit - ratio if self.is_ratio else abs(a - b) - self.limit
        return np.nan_to_num(over, nan=np.inf)


def attainable(demands: Sequence[Demand], one: Cells, other: Cells) -> bool:
    """Whether the two groups' true and false positives, shared out anew, could meet them all."""
    totals = np.array([one.tp + other.tp, one.fp + other.fp])
    ours, theirs = (np.array([c.tp + c.fn, c.fp + c.tn]) for c in (one, other))
    least, most = np.maximum(0, totals - theirs), np.minimum(ours, totals)
    low, high = least, most
    for _ in range(10):  # each round looks more closely around the best point of the last
        tp, fp = np.meshgrid(*np.linspace(low, high, 33).T)
        rest_tp, rest_fp = totals[0] - tp, totals[1] - fp
        first = Cells(tp, fp, ours[0] - tp, ours[1] - fp)
        second = Cells(rest_tp, rest_fp, theirs[0] - rest_tp, theirs[1] - rest_fp)
        excess = np.max([demand.excess(first, second) for demand in demands], axis=0)
        if excess.min() <= _NEGLIGIBLE:
            return True
        i, j = divmod(int(excess.argmin()), len(excess))
        around = excess[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2]
        if excess.min() - _NEGLIGIBLE > around.max() - excess.min():
            break  # more than could hide between two points
        best, reach = np.array([tp[i, j], fp[i, j]]), high - low
        low, high = np.maximum(least, best - reach / 4), np.minimum(most, best + reach / 4)
    return False


def unequal_base_rates(groups: Mapping[str, Cells]) -> tuple[Cells, Cells, str] | None:
    """The two groups whose base rates are most surely apart, if more than chance parts them."""
    shares = {name: (c.tp + c.fn, c.tp + c.fn + c.fp + c.tn) for name, c in groups.items()}
    intervals = {name: rate_interval(*share, 0.025) for name, share in shares.items()}
    bounds = [lambda level, s=share: rate_interval(s[0], s[1], level) for share in shares.values()]
    if len(groups) < 2 or gap_interval(bounds, 0.025)[0] <= 0:
        return None
    high = max(groups, key=lambda name: intervals[name][0])
    low = min(groups, key=lambda name: intervals[name][1])
    rates = (f"{show(shares[name][0] / shares[name][1], 3)} for {name}" for name in (high, low))
    return groups[high], groups[low], f"Base rates differ ({' against '.join(rates)})"


def with_conflicts(results: Mapping[Check, Result]) -> dict[Check, Result]:
    """Anew, the failed results that cannot be put right without failing another."""
    alike: dict[str, dict[Check, list[Demand]]] = defaultdict(dict)
    for check, result in results.items():
        if "groups" in result.details and (demands := list(_demands(check, result))):
            sizes = [(entry["group"], entry["rows"]) for entry in result.details["groups"]]
            scope = result.details["by"], result.details.get("reference"), sizes
            alike[repr(scope)][check] = demands
    noted: dict[Check, Result] = {}
    for declared in alike.values():
        if len(declared) > 1 and any(results[check].status == "failed" for check in declared):
            noted |= _noted(declared, results)
    return noted


def _demands(check: Check, result: Result) -> Iterator[Demand]:
    for part in result.details.get("parts", [result.details]):
        rate, form = _RATE.fullmatch(part.get("measure", "")), part.get("comparison")
        if rate and form in ("gap", "ratio") and not check.measure.compares:
            sides = check.bound.sides if check.bound.direction != "one_of" else []
            limits = (limit for sign, limit in sides if (">" in sign) == (form == "ratio"))
            yield from (Demand(rate[1], form == "ratio", float(limit)) for limit in limits)


def _noted(
    declared: Mapping[Check, list[Demand]], results: Mapping[Check, Result]
) -> dict[Check, Result]:
    counted = [results[c].details for c in declared if "counts" in results[c].details["groups"][0]]
    counts = [[entry["counts"] for entry in details["groups"]] for details in counted]
    if not counts or any(other != counts[0] for other in counts):  # other positive classes
        return {}
    groups = {show(e["group"]): Cells(**e["counts"]) for e in counted[0]["groups"]}
    options = [groups]
    if (reference := counted[0].get("reference")) is not None:
        fixed = {name: cells for name, cells in groups.items() if name == show(reference)}
        options = [fixed | {name: cells} for name, cells in groups.items()]
    pairs = [pair for pair in map(unequal_base_rates, options) if pair]
    if not pairs:
        return {}
    one, other, differ = max(pairs, key=lambda pair: _base_rate(pair[0]) - _base_rate(pair[1]))

    errors = "this model's overall recall and false positive rate"
    clash, within_bounds = _fewest_that_clash(declared, one, other), False
    if not clash:
        clash, within_bounds = _never_exact(declared), True
    if len(clash) < 2:
        return {}
    names = " and ".join(check.measure.name for check in clash)
    note = (
        f"{differ}, so {names} trade off, and cannot be exact together (Chouldechova, 2017); "
        f"these bounds leave room for them at {errors}"
        if within_bounds
        else f"{differ}, so {names} cannot hold together at {errors} (Chouldechova, 2017): "
        "choose between them, loosen a bound, or find a more accurate model"
    )
    found = {"checks": [check.name for check in clash], "attainable": within_bounds}
    return {
        check: result.model_copy(
            update={
                "message": f"{result.message}. {note}",
                "details": {**result.details, "conflict": found},
            }
        )
        for check in clash
        if (result := results[check]).status == "failed"
    }


def _fewest_that_clash(
    declared: Mapping[Check, list[Demand]], one: Cells, other: Cells
) -> list[Check]:
    def clashes(checks: Sequence[Check]) -> bool:
        demands = [demand for check in checks for demand in declared[check]]
        return bool(demands) and not attainable(demands, one, other)

    kept = list(declared) if clashes(list(declared)) else []
    for check in reversed(kept):
        if clashes(rest := [other for other in kept if other is not check]):
            kept = rest
    return kept


def _never_exact(declared: Mapping[Check, list[Demand]]) -> list[Check]:
    each = [
        [
            check
            for rate in rates
            for check, asked in declared.items()
            if rate in [d.rate for d in asked]
        ]
        for rates in _INCOMPATIBLE
    ]
    return list(dict.fromkeys(checks[0] for checks in each)) if all(each) else []


def _base_rate(cells: Cells) -> float:
    return float((cells.tp + cells.fn) / (cells.tp + cells.fn + cells.fp + cells.tn))
