"""Sample weights under which group and label are independent (Kamiran and Calders, 2012)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from mlci import fairness
from mlci.behaviour.features import feature_columns, named_if_any
from mlci.checks import metrics
from mlci.checks.grouping import By, Grouping, attributes
from mlci.checks.metrics.classes import label_classes
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError, DeclarationError, ModelError
from mlci.models.changing import without_outputs
from mlci.models.model import Model
from mlci.remedies.remedy import HELD_OUT, Remedy, split
from mlci.standalone import opened
from mlci.text import summary_of


def weights(
    data: Data,
    by: By,
    *,
    estimator: Any,
    features: Sequence[str] | None = None,
    held_out: Data | float = HELD_OUT,
    positive: Any = None,
    seed: int = 0,
) -> Remedy:
    """A weight for each group and label, and the effect of training with them.

    `estimator` is trained twice, without the weights and with them. It is a scikit-learn estimator
    or pipeline, which is copied, or a function (features, labels, weights) that returns a model.
    """
    if not (hasattr(estimator, "fit") or callable(estimator)):
        raise DeclarationError("estimator= takes an object with fit(), or a function that trains")
    table, judged = split(data, held_out, None, seed)
    label_classes(table)
    grouping = Grouping.of(attributes(by), table)
    cells = Grouping.of([*grouping.fixed(), pl.col(table.label())], table)
    found, index = cells.index(table)
    counts = {
        cell: n for cell, n in zip(found, np.bincount(index), strict=True) if cell[-1] is not None
    }
    if not counts:
        raise DataError("there is no labelled row to fit on")
    of_group, of_label = Counter[Any](), Counter[Any]()
    for cell, rows in counts.items():
        of_group[cell[:-1]] += rows
        of_label[cell[-1]] += rows
    total = sum(counts.values())
    weight = {c: of_group[c[:-1]] * of_label[c[-1]] / (total * n) for c, n in counts.items()}

    def weighed(rows: Table) -> pl.DataFrame:
        name = "sample_weight"
        if name in rows.schema:
            raise DataError(f"the data already has a column {name!r}")
        return pl.DataFrame({name: cells.for_rows(rows, weight, 1.0)})

    known = getattr(estimator, "feature_names_in_", None) if features is None else features
    names = feature_columns(table, named_if_any(known))
    labelled = np.array([cell[-1] is not None for cell in found])[index]
    inputs = table.to_pandas(names)[labelled].reset_index(drop=True)
    labels = table.frame.select(table.label()).drop_nulls().collect().to_series().to_pandas()

    judged.require(names)

    def judged_after(sample_weights: Any) -> Table:
        trained = Model(_trained(estimator, inputs.copy(), labels, sample_weights), features=names)
        # From the rows at hand, since a source that is read again may come in another order.
        label = judged.label()
        rows = Data(judged.to_pandas([*names, label]), label=label, positive=judged.roles.positive)
        scored = opened(rows, trained)
        outputs = scored.frame.select(scored.outputs).collect()
        return replace(without_outputs(judged).with_columns(outputs), outputs=scored.outputs)

    criteria = (fairness.demographic_parity, fairness.equal_opportunity, fairness.equalized_odds)
    fitted = cells.table(list(weight), ["rows", "weight"]).with_columns(
        rows=pl.Series(list(counts.values())), weight=pl.Series(list(weight.values()))
    )
    return Remedy.judged(
        "Sample weights",
        fitted,
        weighed,
        [metrics.accuracy(), *(each(grouping.fixed(), positive=positive) for each in criteria)],
        fitted_on=table,
        before=judged_after(np.ones(len(labels))),
        after=judged_after(cells.for_rows(table, weight, 1.0)[labelled]),
    )


def _trained(estimator: Any, inputs: Any, labels: Any, sample_weights: Any) -> Any:
    import sklearn
    from sklearn.pipeline import Pipeline

    try:
        if not hasattr(estimator, "fit"):
            return estimator(inputs, labels, sample_weights)
        last, route = estimator, ""
        while isinstance(last, Pipeline):
            route, last = f"{route}{last.steps[-1][0]}__", last.steps[-1][1]
        copy = sklearn.clone(estimator, safe=False)
        copy.fit(inputs, labels, **{f"{route}sample_weight": sample_weights})
    except Exception as error:
        raise ModelError(f"training with sample weights raised {summary_of(error)}") from error
    return copy
