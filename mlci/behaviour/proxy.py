"""How well the features give away an attribute, and which of them do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.behaviour.features import Columns, Feature, encoded, feature_columns, named_if_any
from mlci.checks import groups, metrics
from mlci.checks.grouping import MIN_ROWS, By, Grouping, attributes, columns_of, keys_of
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan
from mlci.data.table import Roles, Table
from mlci.engine.tally import Tally
from mlci.models.names import CLASS_SCORE
from mlci.options import whole_number
from mlci.stats.distributions import Floats
from mlci.stats.ranking import area_under_roc
from mlci.text import listing, show

Mask = NDArray[np.bool_]
MOST_GROUPS = 50
_MOST_FITTED = 50_000
_MOST_CATEGORIES = 254


def proxies(by: By, *, columns: Columns | None = None, seed: int = 0) -> Measure:
    """The AUC with which the features pick out a group: 0.5 is chance, and 1 is every time.

    The value is that of the group most easily found, by boosted trees that score each half of the
    rows after fitting on the other. `details["features"]` gives each feature's AUC alone.
    """
    named, sensitive = named_if_any(columns), columns_of(by)
    seed = whole_number("seed", seed, 0, 2**32 - 1)

    def plan(table: Table) -> Plan:
        grouping = Grouping.of(attributes(by), table)
        found, index = grouping.index(table)
        grouping.refuse_many(len(found), MOST_GROUPS)
        names = feature_columns(table, named, sorted(sensitive))
        features = [_capped(feature) for feature in encoded(table, names)]
        half, sizes = _halves(index, seed), np.bincount(index)
        large = [i for i, size in enumerate(sizes) if MIN_ROWS <= size <= table.height - MIN_ROWS]
        small = [grouping.value(found[i]) for i, size in enumerate(sizes) if size < MIN_ROWS]
        if not large:
            why = f"it needs two groups of at least {MIN_ROWS} rows"
            return Plan((Tally(table.frame),), lambda n: Estimate(None, n["rows"].item(), note=why))

        members = {
            grouping.describe(found[i]): index == i for i in large[: 1 if len(found) == 2 else None]
        }
        plans = {
            name: _auc_plan(table, member, _cross_fitted(features, member, half, seed))
            for name, member in members.items()
        }

        def explained(estimate: Estimate) -> Estimate:
            if estimate.value is None:
                return estimate
            group = max(estimate.details["parts"], key=lambda part: part["value"])["name"]
            alone = [_alone(feature, members[group], half) for feature in features]
            ranked = sorted(zip(names, alone, strict=True), key=lambda entry: -entry[1])[:20]
            best = ", ".join(f"{name} {show(value, 3)}" for name, value in ranked[:3])
            note = f"that is the AUC for {group}; alone, the features reach {best}"
            note += f"; too small to judge: {listing(small)}" if small else ""
            listed = [{"feature": name, "auc": value} for name, value in ranked]
            details = {**estimate.details, "features": listed, "small_groups": small}
            return replace(estimate, note=note, details=details)

        return groups.extreme_of(plans, highest=True).then(explained)

    among = f" from {', '.join(named)}" if named else ""
    return Measure.of(f"proxies({', '.join(keys_of(by))}{among})", plan, *sensitive, *named)


def _halves(index: NDArray[np.intp], seed: int) -> Mask:
    """At random, with each group split evenly."""
    order = np.lexsort((np.random.default_rng(seed).random(len(index)), index))
    half = np.empty(len(index), bool)
    half[order] = np.arange(len(index)) % 2
    return half


def _capped(feature: Feature) -> Feature:
    if not feature.is_category:
        return feature
    return Feature(np.minimum(feature.values, _MOST_CATEGORIES - 1), True)


def _cross_fitted(features: Sequence[Feature], member: Mask, half: Mask, seed: int) -> Floats:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    inputs = np.column_stack([feature.values for feature in features])
    random, scores = np.random.default_rng(seed), np.empty(len(member))
    for side in (half, ~half):
        # Each class is thinned apart, so that a rare group keeps all its rows.
        parts = (np.flatnonzero(side & (member == is_in)) for is_in in (True, False))
        rows = np.concatenate([random.permutation(part)[: _MOST_FITTED // 2] for part in parts])
        fitted_on = inputs[rows]
        fitted_on[:, np.isnan(fitted_on).all(axis=0)] = 0
        trees = HistGradientBoostingClassifier(
            max_iter=60,
            l2_regularization=1,
            early_stopping=False,
            categorical_features=[feature.is_category for feature in features],
            random_state=seed,
        )
        # OpenMP's threads wait on each other, which is 50 times slower where cores are shared.
        with threadpool_limits(1, "openmp"):
            scores[~side] = trees.fit(fitted_on, member[rows]).decision_function(inputs[~side])
    return scores


def _auc_plan(table: Table, member: Mask, scores: Floats) -> Plan:
    """On the table's own rows, so that .where() and groups can read their columns."""
    output = f"{CLASS_SCORE}1"
    guessed = table.with_columns(pl.DataFrame({"__member": member, output: scores}))
    as_task = replace(guessed, roles=Roles(label="__member"), outputs=(output,))
    return metrics.auc().plan(as_task, None)


def _alone(feature: Feature, member: Mask, half: Mask) -> float:
    """One feature's AUC: its bins are ranked on one half of the rows, and judged on the other."""
    missing = np.isnan(feature.values)
    if feature.is_category or missing.all():
        bins = np.nan_to_num(feature.values).astype(np.intp)
    else:
        edges = np.unique(np.quantile(feature.values[~missing], np.linspace(0, 1, 33)))
        # A common value, such as 0, gets a bin of its own.
        bins = np.searchsorted(edges, feature.values) + np.searchsorted(
            edges, feature.values, "right"
        )
    bins = np.where(missing, 0, bins + 1)
    areas = []
    for side in (half, ~half):
        hits, rows = (np.bincount(bins, side & counted) for counted in (member, True))
        _, rank = np.unique(-(hits + 2 * member.mean()) / (rows + 2), return_inverse=True)
        inside, outside = (np.bincount(rank[bins], ~side & kind) for kind in (member, ~member))
        areas.append(area_under_roc(inside.astype(np.float64), outside.astype(np.float64)))
    return float(np.mean(areas))
