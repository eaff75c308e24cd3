"""A threshold for each group, chosen to meet a criterion with the fewest mistakes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.checks import metrics
from mlci.checks.grouping import MIN_ROWS, By, Grouping, attributes, columns_of
from mlci.checks.metrics.classes import all_classes, is_class, prediction
from mlci.checks.metrics.confusion import RATES, Cells
from mlci.checks.metrics.scores import score_of
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.fairness import criteria
from mlci.models.model import Model
from mlci.models.names import PREDICTION
from mlci.options import choice, fraction
from mlci.remedies.remedy import HELD_OUT, Remedy, split
from mlci.stats.distributions import Floats
from mlci.text import listing

MOST_GROUPS = 200
_STEPS = 500


def thresholds(
    data: Data,
    by: By,
    *,
    model: Model | None = None,
    criterion: str = "equal_opportunity",
    tolerance: float = 0.01,
    held_out: Data | float = HELD_OUT,
    positive: Any = None,
    seed: int = 0,
) -> Remedy:
    """The most accurate thresholds that bring the criterion's gap to about `tolerance`.

    A row is positive where its score is at least its group's threshold. A group that is too small
    to fit, or that was not seen, keeps the model's own predictions.
    """
    choice("criterion", criterion, criteria.REMEDIED)
    tolerance = fraction("tolerance", tolerance)
    table, judged = split(data, held_out, model, seed)
    if table.label() in columns_of(by):
        raise DataError("by= cannot use the label, which new rows do not have")
    chosen, score = score_of(table, positive)
    classes = {chosen, *all_classes(table)}
    if len(classes) != 2:
        raise DataError(f"thresholds need two classes, and there are {listing(classes)}")
    (other,) = classes - {chosen}
    grouping = Grouping.of(attributes(by), table)
    groups, index = grouping.index(table)
    grouping.refuse_many(len(groups), MOST_GROUPS)

    rows = table.frame.select(score=score, label=is_class(table, table.label(), chosen)).collect()
    parts = rows.with_columns(group=index).drop_nulls().partition_by("group", as_dict=True)
    curves = {groups[i]: _Curve(part, criteria.REMEDIED[criterion]) for (i,), part in parts.items()}
    large = {group: curve for group, curve in curves.items() if curve.trials.min() >= MIN_ROWS}
    if len(large) < 2:
        raise DataError(f"thresholds need two groups with {MIN_ROWS} rows to judge {criterion} on")
    found = dict(zip(large, _best(list(large.values()), tolerance), strict=True))

    def decided(rows: Table) -> pl.DataFrame:
        prediction(rows)
        rows.require(score.meta.root_names())
        limit = pl.lit(pl.Series(grouping.for_rows(rows, found, np.nan), nan_to_null=True))
        yes, no = (pl.lit(label).cast(rows.schema[PREDICTION]) for label in (chosen, other))
        new = pl.when(score >= limit).then(yes).when(score < limit).then(no).otherwise(PREDICTION)
        return rows.frame.select(new.alias(PREDICTION)).collect()

    fitted = grouping.table(groups, ["threshold"]).with_columns(
        threshold=pl.Series([found.get(group) for group in groups], dtype=pl.Float64)
    )
    notes = []
    if small := [grouping.value(group) for group in groups if group not in found]:
        notes.append(f"Too small to fit, and left with the model's predictions: {listing(small)}.")
    if all(np.isinf(limit) for limit in found.values()):
        notes.append("These thresholds give every row one answer: try a larger tolerance=.")
    notes.append("Deciding by group needs the attribute in serving, and the law may forbid it.")
    names = dict.fromkeys([criterion, "demographic_parity", "equalized_odds", "predictive_parity"])
    measures = [getattr(criteria, name)(grouping.fixed(), positive=positive) for name in names]
    return Remedy.judged(
        f"Thresholds for {criterion}",
        fitted,
        decided,
        [metrics.accuracy(), *measures],
        fitted_on=table,
        before=judged,
        after=judged.with_columns(decided(judged)),
        notes=notes,
    )


class _Curve:
    """One group's rates, and its right answers, at each threshold worth trying."""

    def __init__(self, rows: pl.DataFrame, names: Sequence[str]) -> None:
        counts = rows.group_by("score").agg(hits=pl.col("label").sum(), rows=pl.len())
        scores, hits, sizes = counts.sort("score", descending=True).to_numpy().T
        tp, fp = np.r_[0, np.cumsum(hits)], np.r_[0, np.cumsum(sizes - hits)]
        # Halfway between two scores, unless they are so close that halfway is the lower one.
        halfway = scores[:-1] / 2 + scores[1:] / 2
        between = np.where(halfway > scores[1:], halfway, scores[:-1])
        steps = [np.searchsorted(n, np.linspace(0, n[-1], _STEPS + 1)) for n in (tp, fp)]
        tried = np.unique(np.concatenate([*steps, [len(tp) - 1]]))
        cells = Cells(tp[tried], fp[tried], tp[-1] - tp[tried], fp[-1] - fp[tried])
        fractions = [RATES[name](cells) for name in names]
        self.thresholds: Floats = np.r_[np.inf, between, -np.inf][tried]
        self.right: Floats = cells.tp + cells.tn
        self.trials: Floats = np.array([trials[0] for _, trials in fractions])
        self.rates: Floats = np.array([hits / np.maximum(trials, 1) for hits, trials in fractions])

    def near(self, rate: int, targets: Floats, tolerance: float) -> NDArray[np.bool_]:
        """For each target, the thresholds whose rate is as near it as the rows allow."""
        reach = max(tolerance, 1 / self.trials[rate], 2 / _STEPS) / 2 + 1e-12
        near: NDArray[np.bool_] = abs(self.rates[rate] - targets[:, None]) <= reach
        return near


def _best(curves: Sequence[_Curve], tolerance: float) -> list[float]:
    """Tries each target for the shared rates: every group takes its best threshold near it."""
    targets = np.linspace(0, 1, _STEPS + 1)
    firsts = [curve.near(0, targets, tolerance) for curve in curves]
    lasts = [curve.near(-1, targets, tolerance) for curve in curves]
    most, best = -np.inf, []
    for i in range(len(targets)):
        options = [np.flatnonzero(first[i]) for first in firsts]
        if not all(map(len, options)):
            continue
        rights = [
            np.where(last[:, at], curve.right[at], -np.inf)
            for curve, last, at in zip(curves, lasts, options, strict=True)
        ]
        if len(curves[0].rates) == 1:  # the last rate is the first, and has the same target
            rights = [right[i : i + 1] for right in rights]
        totals = np.sum([right.max(axis=1) for right in rights], axis=0)
        if totals.max() > most:
            most, j = totals.max(), totals.argmax()
            picks = zip(curves, options, rights, strict=True)
            best = [float(curve.thresholds[at[right[j].argmax()]]) for curve, at, right in picks]
    return best
