"""Individual fairness: rows that are alike get outputs that are alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.behaviour.features import Columns, Feature, encoded, feature_columns, named_if_any
from mlci.behaviour.pairs import Findings, Pair, Watched, identify, paired, two_outputs
from mlci.behaviour.probing import BATCH, called, inputs_of, name_of
from mlci.checks.assertion import Assertion
from mlci.data.table import Table
from mlci.engine.tally import POSITION
from mlci.errors import DataError, DeclarationError
from mlci.options import number, whole_number
from mlci.stats.distributions import Floats
from mlci.text import listing, show

Positions = NDArray[np.intp]
_DIMENSIONS = 10
_FEW_ROWS = 5_000


def individual_fairness(
    lipschitz: float,
    *,
    distance: Callable[..., Any] | None = None,
    columns: Columns | None = None,
    ignore: Columns | None = None,
    neighbours: int = 10,
    of: str | None = None,
    tolerance: float = 0.0,
    seed: int = 0,
) -> Assertion:
    """A row's score (or else prediction) is within `lipschitz` × distance of its neighbours'.

    The default distance is Gower's, from 0 to 1, over `columns` or all features, less `ignore`.
    `distance(a, b)` takes two pandas batches and returns a number for each pair of rows.
    """
    lipschitz, seed = number("lipschitz", lipschitz), whole_number("seed", seed, 0)
    if distance is not None and not callable(distance):
        raise DeclarationError("distance= takes a function of two pandas batches")
    watched, neighbours = Watched(of, tolerance), whole_number("neighbours", neighbours)
    named, ignored = named_if_any(columns), named_if_any(ignore)

    def find(table: Table) -> Findings:
        names = feature_columns(table, named, ignored)
        features = [_scaled(feature) for feature in encoded(table, names)]
        outputs = table.frame.select(watched.columns(table)).collect()
        # Copies of one row would crowd out its real neighbours, so one stands for them all.
        alike = pl.struct(*names, *outputs.columns)
        first = pl.col(POSITION).first().over(alike)
        stand_ins = (
            table.frame.with_row_index(POSITION).select(first).collect().to_series().to_numpy()
        )
        candidates = _nearest(features, stand_ins, neighbours, seed)
        measure = _users(distance, table) if distance else lambda near: _gower(features, near)

        severity, apart = np.full((2, table.height), np.nan)
        partner = np.arange(table.height)
        for near in candidates.T:
            distances = measure(near)
            moved = watched.moved(outputs, outputs[near]).to_numpy()
            with np.errstate(invalid="ignore"):  # no limit at an infinite distance
                over = np.nan_to_num(moved * (1 - 1e-9) - lipschitz * distances).clip(0)
            worse = (near != stand_ins) & ~(over <= severity)
            for kept, new in ((severity, over), (apart, distances), (partner, near)):
                kept[worse] = new[worse]

        def pair(table: Table, position: int) -> Pair:
            other, gap = int(partner[position]), float(apart[position])
            key, rows = identify(table, position, other)
            moved, found = two_outputs(outputs[position], outputs[other])
            both = " and ".join(listing([row]) for row in rows)
            note = f"{key}s {both} are {show(gap)} apart, and the {found['output']} goes"
            return f"{note} {moved}", {"key": key, "rows": rows, "distance": gap, **found}

        theirs = table.frame.select(*dict.fromkeys([*names, *ignored, *outputs.columns])).collect()
        about = pl.DataFrame({"neighbour": partner, "neighbour_distance": apart})
        shown = about.hstack(theirs[partner].rename(lambda name: f"neighbours_{name}"))
        return Findings(pl.Series(severity, nan_to_null=True), shown, pair)

    options = [*named, *(f"ignore={name}" for name in ignored)]
    options += [name_of(distance)] if distance else []
    name = watched.named("individual_fairness", *options, default=None)
    allowed = f"{show(lipschitz)} × their distance" + f" + {show(tolerance)}" * bool(tolerance)
    expectation = f"neighbours must differ in {watched} by at most {allowed}"
    made = paired(name, expectation, find, *named, *ignored, calls_model=False)
    # Neighbours fire together, and an interval would take them for independent.
    return replace(made, rate=replace(made.rate, has_interval=False))


def _scaled(feature: Feature) -> Feature:
    known = feature.values[~np.isnan(feature.values)]
    if feature.is_category or not len(known):
        return feature
    return Feature((feature.values - known.min()) / (np.ptp(known) or 1), False)


def _gower(features: Sequence[Feature], near: Positions) -> Floats:
    total = np.zeros(len(near))
    for feature in features:
        ours, theirs = feature.values, feature.values[near]
        apart = abs(ours - theirs).clip(0, 1)  # categories are whole numbers, so 0 or 1 apart
        total += np.where(np.isnan(apart), np.isnan(ours) != np.isnan(theirs), apart)
    return total / len(features)


def _users(distance: Callable[..., Any], table: Table) -> Callable[[Positions], Floats]:
    inputs = inputs_of(table)

    def measure(near: Positions) -> Floats:
        parts = []
        for start in range(0, len(near), BATCH):
            ours, theirs = (
                inputs.iloc[start : start + BATCH],
                inputs.iloc[near[start : start + BATCH]],
            )
            parts.append(np.asarray(called(distance, ours, theirs), np.float64))
            if parts[-1].shape != (len(ours),) or not (parts[-1] >= 0).all():
                raise DataError(f"{name_of(distance)} must return a number from 0 for each pair")
        return np.concatenate(parts)

    return measure


def _nearest(features: Sequence[Feature], stand_ins: Positions, count: int, seed: int) -> Positions:
    """For each row, candidates for its nearest neighbours, which may include itself.

    An exact search takes time that grows with the square of the rows, so this one is on a random
    projection. It may miss a neighbour; the distances that are judged are exact.
    """
    from scipy.spatial import KDTree

    random = np.random.default_rng(seed)
    distinct, back = np.unique(stand_ins, return_inverse=True)
    dimensions = 64 if len(distinct) <= _FEW_ROWS else _DIMENSIONS
    points = np.zeros((len(distinct), dimensions))
    for feature in features:
        values = feature.values[distinct]
        if feature.is_category:
            codes = np.nan_to_num(values, nan=-1).astype(np.intp) + 1
            points += random.normal(size=(codes.max() + 1, dimensions))[codes]
        else:
            both = np.column_stack([np.nan_to_num(values, nan=0.5), np.isnan(values)])
            points += both @ random.normal(size=(2, dimensions))
    # Along its principal axes, a tree of few features does not pay for the unused dimensions.
    points -= points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1]
    tree = KDTree(points, balanced_tree=False)
    wanted = list(range(1, min(count + 1, len(distinct)) + 1))
    nearest = np.empty((len(distinct), len(wanted)), np.intp)
    # In the tree's own order, one query finds in the cache what the last one read.
    slack = 0 if len(distinct) <= _FEW_ROWS else 2
    nearest[tree.indices] = tree.query(points[tree.indices], wanted, eps=slack, workers=-1)[1]
    found: Positions = distinct[nearest][back]
    return found
