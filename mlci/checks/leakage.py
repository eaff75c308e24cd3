"""`label_leakage`: a feature that gives the label away."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, undefined
from mlci.checks.shift.profile import are_classes, compared
from mlci.checks.shift.rows import floats
from mlci.checks.timeline import changes
from mlci.data.table import Table
from mlci.data.values import NUMBER, TEXT, kind_of_type
from mlci.engine.tally import Tally
from mlci.errors import DataError
from mlci.stats.watching import Floats

_FEWEST_ROWS = 20
_MOST_CLASSES = 20
_MOST_BINS = 4096
_EXACT = 0.9999


def label_leakage(*, ignore: Sequence[str | int] = ()) -> Measure:
    """The most of the label's variance, from 0 to 1, that one feature explains on unseen rows.

    A numeric label that is a weighted sum of several features counts as 1.
    """
    ignored = [ignore] if isinstance(ignore, str) else [str(name) for name in ignore]

    def plan(table: Table) -> Plan:
        table.require(ignored)
        label = table.label()
        features = [
            n for n, role in compared(table).items() if role == "feature" and n not in ignored
        ]
        if not features:
            raise DataError("every column has a role, so none can leak the label")
        # A tally of distinct rows, so that the measure can be narrowed and grouped like any other.
        keys = {f"column{i}": pl.col(name) for i, name in enumerate([label, *features])}

        def finish(counts: pl.DataFrame) -> Estimate:
            rows = counts.select(
                pl.col(*keys).gather(np.repeat(np.arange(len(counts)), counts["rows"]))
            )
            rows.columns = [label, *features]
            return _leakage(rows, label)

        return Plan((Tally(table.frame, keys),), finish)

    return Measure.of("label_leakage", plan, has_interval=False)


def _leakage(rows: pl.DataFrame, label: str) -> Estimate:
    known = rows.drop_nulls(label)
    count, missing = len(rows), len(rows) - len(known)
    if len(known) < _FEWEST_ROWS or known[label].n_unique() < 2:
        return undefined(count, missing, f"it needs {_FEWEST_ROWS} labels that are not all alike")
    # The same halves, whatever order and types the rows came in.
    known = known.with_columns(pl.selectors.categorical().cast(str), pl.selectors.enum().cast(str))
    known = known.sort(~pl.selectors.nested())
    known = known[np.random.default_rng(0).permutation(len(known))]
    labels, features = known[label], known.drop(label)
    is_class = are_classes(labels)
    if is_class:
        common = labels.value_counts(name="__n").sort("__n", label, descending=True)[label]
        target = np.column_stack([floats(labels == value) for value in common[:_MOST_CLASSES]])
    else:
        target = floats(labels.rank())[:, None]
    scores = {column.name: _explained(column, target) for column in features}
    if not is_class:
        scores |= _sum_of(features, floats(labels))
    ranked = sorted(scores, key=lambda name: -scores[name])
    listed = [{"feature": name, "explains": round(scores[name], 4)} for name in ranked[:10]]
    note = f"{ranked[0]} explains that share of the label"
    return Estimate(
        round(scores[ranked[0]], 4), count, missing, note=note, details={"features": listed}
    )


def _explained(column: pl.Series, target: Floats) -> float:
    half, kind = len(target) // 2, kind_of_type(column.dtype)
    if kind not in (NUMBER, TEXT) and not column.dtype.is_temporal():
        column = column.is_null()
    # Ranks hold no infinity, whatever the type.
    ranks = floats((column.cast(pl.String) if kind == TEXT else column).rank("dense"))
    if kind == TEXT:
        codes = np.nan_to_num(ranks).astype(np.intp)
        seen = np.bincount(codes[:half], minlength=codes.max() + 1)[:, None]
        sums = np.column_stack([np.bincount(codes[:half], t, len(seen)) for t in target[:half].T])
        guess = np.where(seen, sums / np.maximum(seen, 1), target[:half].mean(axis=0))[codes[half:]]
    else:
        guess = _by_tree(ranks[:half], target[:half], ranks[half:])
    return _share(target[half:], guess.reshape(target[half:].shape))


def _by_tree(seen: Floats, target: Floats, unseen: Floats) -> Floats:
    """A small tree's guesses. It is fitted on the means of bins, and not on every row."""
    from sklearn.tree import DecisionTreeRegressor

    order, present = np.argsort(seen), np.count_nonzero(~np.isnan(seen))
    seen, target = seen[order], target[order]
    starts = np.flatnonzero(changes(seen[:present]))
    # No best cut lies amid equal targets, so a rare class keeps all its cuts.
    turns = np.append(0, (target[1:] != target[:-1]).any(axis=1).cumsum())
    cuts = starts[1:][turns[np.append(starts, present)[2:] - 1] != turns[starts[:-1]]]
    cuts = cuts[:: len(cuts) // _MOST_BINS + 1]
    edges = (seen[cuts - 1] + seen[cuts]) / 2
    firsts = np.unique([0, *cuts, present % len(seen)])
    sizes = np.diff(firsts, append=len(seen))

    def bins(ranks: Floats) -> Floats:
        return np.where(np.isnan(ranks), np.nan, edges.searchsorted(ranks))[:, None]

    two_rows = 1.5 / len(seen)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=64, min_weight_fraction_leaf=two_rows, random_state=0
    )
    tree.fit(bins(seen[firsts]), np.add.reduceat(target, firsts) / sizes[:, None], sizes)
    return np.asarray(tree.predict(bins(unseen)))


def _sum_of(features: pl.DataFrame, labels: Floats) -> dict[str, float]:
    numeric = [column for column in features if kind_of_type(column.dtype) == NUMBER]
    if len(numeric) < 2 or len(labels) < 4 * len(numeric):
        return {}
    inputs = np.nan_to_num(np.column_stack([floats(c) for c in numeric]), posinf=0, neginf=0)
    inputs = (inputs - inputs.mean(axis=0)) / np.maximum(inputs.std(axis=0), 1e-300)
    inputs = np.column_stack([inputs, np.ones(len(labels))])
    labels, half = np.nan_to_num(labels, posinf=0, neginf=0), len(labels) // 2
    weights = np.linalg.lstsq(inputs[:half], labels[:half])[0]
    explained = _share(labels[half:], inputs[half:] @ weights)
    parts = [c.name for c, w in zip(numeric, weights, strict=False) if abs(w) > labels.std() / 100]
    return (
        {f"a sum of {' and '.join(parts)}": explained} if explained >= _EXACT and parts[1:] else {}
    )


def _share(truth: Floats, guess: Floats) -> float:
    spread = float(np.square(truth - truth.mean(axis=0)).sum())
    return max(1 - float(np.square(truth - guess).sum()) / spread, 0.0) if spread else 0.0
