"""Why the model gave one row its output: a local linear model (LIME), or SHAP values."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from mlci.data.table import Table
from mlci.errors import MlciError
from mlci.explain.binning import binned, can_bin
from mlci.explain.conditions import describe
from mlci.explain.outputs import followed
from mlci.explain.permuting import input_columns
from mlci.explain.search import Floats, Indices
from mlci.models.changing import predicted_with, rows_at
from mlci.text import show

_NEIGHBOURS = 5_000
_BACKGROUND = 50
_QUARTILES = 4
_SHOWN = 10


@dataclass(frozen=True, repr=False)
class RowExplanation:
    of: str
    """The output that is explained."""
    output: float
    base: float
    """What the weights are added to."""
    weights: pl.DataFrame
    """`feature`, `condition` and `weight`, the largest first."""
    fit: float
    """The share of the model's variance near the row that the weights explain; 1 for SHAP."""

    def __repr__(self) -> str:
        doubt = "" if self.fit == 1 else f" (fit {self.fit:.2f})"
        size = pl.col("weight").abs()
        largest = self.weights.filter(size > size.max() / 50).head(_SHOWN)
        lines = [f"  {weight:+9.3g}  {condition}" for _, condition, weight in largest.rows()]
        head = f"{self.of} is {show(self.output, 3)}, from a base of {show(self.base, 3)}{doubt}"
        return "\n".join([head, *lines])


class _Mixer:
    """Makes rows whose cells come from different rows of a pool, so that any type of column works.

    The pool's first rows are those to explain, and the others are drawn from the table.
    """

    def __init__(self, table: Table, positions: Indices, others: int) -> None:
        self.random = np.random.default_rng(0)
        drawn = self.random.choice(table.height, min(others, table.height), replace=False)
        pool = rows_at(table, np.concatenate([positions, drawn]))
        read = cache(pool.to_pandas)
        self.pool = replace(pool, to_pandas=lambda names: read(tuple(names)))
        self.table, self.names = table, input_columns(table)
        self.values = self.pool.frame.select(self.names).collect()

    def followed(self, row: int) -> tuple[str, pl.Expr]:
        return followed(rows_at(self.pool, np.array([row])), self.table)

    def predict(self, sources: Any, output: pl.Expr) -> Floats:
        """`sources` holds, for each new row and each column, the pool's row to take it from."""
        sources = np.asarray(sources).astype(np.intp)
        mixed = pl.DataFrame([column[sources[:, j]] for j, column in enumerate(self.values)])
        (predicted,) = predicted_with(rows_at(self.pool, sources[:, 0]), [mixed])
        return predicted.frame.select(output).collect().to_series().to_numpy(writable=True)

    def explanation(
        self, of: str, output: float, base: float, weights: Floats, shown: list[Any], fit: float
    ) -> RowExplanation:
        conditions = [describe({n: value}) for n, value in zip(self.names, shown, strict=True)]
        table = pl.DataFrame({"feature": self.names, "condition": conditions, "weight": weights})
        table = table.sort(-pl.col("weight").abs(), maintain_order=True)
        return RowExplanation(of, float(output), float(base), table, fit)


def lime(table: Table, position: int) -> RowExplanation:
    """A weight is what it adds that a column lies in the row's quartile, or has the row's value."""
    mixer = _Mixer(table, np.array([position]), _NEIGHBOURS)
    shape = (_NEIGHBOURS, len(mixer.names))
    sources = mixer.random.integers(1, mixer.pool.height, shape) * mixer.random.integers(
        0, 2, shape
    )
    sources[0] = 0
    of, output = mixer.followed(0)
    outputs = mixer.predict(sources, output)

    alike, shown = np.empty(shape), []
    for j, column in enumerate(mixer.values):
        if can_bin(column.dtype):
            bins = binned(column, 1, _QUARTILES)
            alike[:, j] = bins.codes[sources[:, j]] == bins.codes[0]
            shown.append(bins.values[bins.codes[0]])
        else:
            alike[:, j] = sources[:, j] == 0
            shown.append("this row's")
    # The paper's kernel on the number of columns that differ, with its package's width.
    nearness = np.exp(-(1 - alike).sum(axis=1) / (2 * 0.75**2 * shape[1]))
    centre, level = np.average(alike, 0, nearness), np.average(outputs, 0, nearness)
    root = np.sqrt(nearness)
    design, target = (alike - centre) * root[:, None], (outputs - level) * root
    weights = np.linalg.lstsq(design, target)[0]
    unexplained = np.square(target - design @ weights).sum()
    fit = float(1 - unexplained / (target @ target)) if np.ptp(outputs) else 1.0
    return mixer.explanation(of, outputs[0], level - centre @ weights, weights, shown, fit)


def shap_values(table: Table, positions: Indices) -> list[RowExplanation]:
    """Kernel SHAP against rows drawn from the table. Base and weights add up to the output."""
    try:
        import shap
    except ImportError:
        raise MlciError("SHAP values need the shap package: install mlci's extra `shap`") from None
    mixer = _Mixer(table, positions, _BACKGROUND)
    own_cells = np.repeat(np.arange(mixer.pool.height, dtype=float)[:, None], len(mixer.names), 1)

    def explain(row: int) -> RowExplanation:
        of, output = mixer.followed(row)
        background = own_cells[len(positions) :]
        explainer = shap.KernelExplainer(lambda cells: mixer.predict(cells, output), background)
        coalitions = 2 * len(mixer.names) + 512
        weights = explainer.shap_values(own_cells[row], nsamples=coalitions, l1_reg=False)
        base, shown = explainer.expected_value, list(mixer.values.row(row))
        return mixer.explanation(of, base + weights.sum(), base, weights, shown, 1.0)

    state = np.random.get_state()  # shap draws from NumPy's global generator, which is the user's
    np.random.seed(0)
    try:
        return [explain(row) for row in range(len(positions))]
    finally:
        np.random.set_state(state)
