"""One outcome, such as a class, against its chance given the inputs, in many cells of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from mlci.checks.shift.categories import Categories
from mlci.checks.shift.learner import Input, Learner, bins_of, blocks
from mlci.checks.shift.shares import percent
from mlci.checks.shift.summary import Stored
from mlci.data.values import as_class
from mlci.stats.dependence import design_effect
from mlci.stats.watching import Floats, upper_limits
from mlci.text import show

TOLERANCE = 0.02
_DECILES = 10
_CELLS = 10
"""For each input: four bins and the missing values, each with a low chance and a high one."""
_MOST_INPUTS = 40


@dataclass(frozen=True)
class Cells:
    """For each cell, with each row weighted by the learner's trust in it."""

    rows: Floats
    expected: Floats
    observed: Floats
    effects: Floats


class Outcome(Stored):
    value: str | float
    """The class; for a regression, the value that the label exceeds."""
    learner: Learner
    deciles: tuple[float, ...] = Field(min_length=_DECILES - 1, max_length=_DECILES - 1)
    splits: tuple[tuple[int, tuple[float, float, float]], ...]
    """Each input that has cells, and its cuts. Not a mapping, whose keys a formatter may sort."""
    rows: tuple[int, ...]
    shares: tuple[float, ...]
    offsets: tuple[float, ...]
    """In each cell, how far the learner fell short on rows that it was not fitted on."""
    effects: tuple[float, ...]

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        sizes = {len(self.rows), len(self.shares), len(self.offsets), len(self.effects)}
        known = set(dict(self.splits)) <= set(range(len(self.learner.scales)))
        if sizes != {_DECILES + _CELLS * len(self.splits)} or not known:
            raise ValueError("the cells do not match")
        return self

    @classmethod
    def calibrated(
        cls,
        value: str | float,
        learner: Learner,
        columns: Sequence[Input],
        inputs: Floats,
        happened: Floats,
    ) -> Self:
        """On rows that the learner has not seen, in time order."""
        familiar = learner.trust(inputs) > 0
        if familiar.any():
            inputs, happened = inputs[:, familiar], happened[familiar]
        chances = learner.predict(inputs)
        ranked = dict.fromkeys([*learner.relies_on, *range(len(columns))])
        features = [at for at in ranked if columns[at].role == "feature"][:_MOST_INPUTS]
        size = _DECILES + _CELLS * len(features)
        found = cls(
            value=value,
            learner=learner,
            deciles=tuple(np.quantile(chances, np.arange(1, _DECILES) / _DECILES).tolist()),
            splits=tuple((at, _cuts(columns[at])) for at in features),
            rows=(0,) * size,
            shares=(0.0,) * size,
            offsets=(0.0,) * size,
            effects=(1.0,) * size,
        )
        for _ in range(2):  # the deciles, and then what is left in the inputs' cells
            cells = found.cells(inputs, happened, np.ones(len(happened)))
            offsets = np.array(found.offsets) + cells.observed - cells.expected
            if not any(found.rows):
                offsets[_DECILES:] = 0
            measured = {
                "rows": cells.rows.astype(int).tolist(),
                "shares": cells.observed.round(4).tolist(),
                "offsets": offsets.round(4).tolist(),
            }
            found = cls.model_validate(found.model_dump() | measured)
        effects, left = cells.effects, happened - found.chances(inputs)
        if effects.max() > 1:  # a cell whose rows come in runs is worse off than the others
            for places in found._places(inputs, bins_of(found.deciles, chances)):
                for cell in np.unique(places):
                    effects[cell] = np.maximum(effects[cell], design_effect(left[places == cell]))
        return found.model_copy(update={"effects": tuple(effects.round(2).tolist())})

    def chances(self, inputs: Floats) -> Floats:
        raw = self.learner.predict(inputs)
        return (raw + self._offsets[bins_of(self.deciles, raw)]).clip(0, 1)

    def cells(self, inputs: Floats, happened: Floats, weights: Floats) -> Cells:
        raw = self.learner.predict(inputs)
        decile = bins_of(self.deciles, raw)
        chances = raw + self._offsets[decile]
        sums = np.zeros((3, len(self.rows)))
        for block in blocks(len(raw)):
            places, own = self._places(inputs[:, block], decile[block]), weights[block]
            weighted = own, own * chances[block], own * happened[block]
            for total, values in zip(sums, weighted, strict=True):
                total += np.bincount(places.ravel(), np.tile(values, len(places)), len(total))
        rows, expected, observed = sums
        expected = expected / np.maximum(rows, 1e-9)
        expected[_DECILES:] += self._offsets[_DECILES:]
        # A cell's rows are a thinned series, and so less alike than all rows are.
        own = 1 + (design_effect(weights * (happened - chances)) - 1) * rows / (weights.sum() or 1)
        effects = np.maximum(self.effects, own)
        return Cells(rows, expected.clip(0, 1), observed / np.maximum(rows, 1e-9), effects)

    def _places(self, inputs: Floats, decile: NDArray[np.intp]) -> NDArray[np.intp]:
        """Each row's cell among the deciles, and among those of each input."""
        values, cuts = inputs[list(dict(self.splits))], self._cuts
        bins = 4 * np.isnan(values).astype(np.intp)
        for cut in cuts.T:
            bins += values > cut[:, None]
        starts = _DECILES + _CELLS * np.arange(len(cuts))[:, None]
        return np.vstack([decile, starts + 2 * bins + (decile >= _DECILES // 2)])

    def margins(self, level: float) -> Floats:
        """How far above each cell's expectation, and then below, the truth may lie unchanged."""
        shares = np.concatenate([self.shares, 1 - np.array(self.shares)])
        rows = np.tile(np.divide(self.rows, self.effects), 2)
        error = upper_limits(shares, rows, level / len(shares)) - shares
        return np.where(rows > 0, error + TOLERANCE, 1.0)

    def place(self, cell: int, columns: Sequence[Input]) -> tuple[str | None, str]:
        """A cell's column, if it has one, and its rows in words."""
        if cell < _DECILES:
            ends = (0, *self.deciles, 1)[cell : cell + 2]
            return None, f"where the reference gives it {' to '.join(map(percent, ends))}"
        position, within = divmod(cell - _DECILES, _CELLS)
        (at, cuts), (part, is_high) = self.splits[position], divmod(within, 2)
        column, half = columns[at], "likelier" if is_high else "less likely"
        if isinstance(column, Categories):
            named = part < min(len(column.values), 3)
            what = f"= {show(as_class(column.values[part]))}" if named else "has a rarer value"
        elif part == 4:
            what = "is missing"
        else:
            sides = [f"above {column.beside(cuts[part - 1])}"] if part else []
            sides += [f"at most {column.beside(cuts[part])}"] if part < 3 else []
            what = f"{'has a length' if column.kind == 'lengths' else 'is'} {' and '.join(sides)}"
        return column.name, f"where {column.name} {what}, among the {half} half of rows"

    @cached_property
    def _offsets(self) -> Floats:
        return np.array(self.offsets)

    @cached_property
    def _cuts(self) -> NDArray[np.float64]:
        return np.array([cuts for _, cuts in self.splits]).reshape(-1, 3)


def _cuts(column: Input) -> tuple[float, float, float]:
    if isinstance(column, Categories):
        return 0.5, 1.5, 2.5
    edges = np.array(column.edges)
    at = edges.searchsorted([column.quantiles[part] for part in (12, 25, 37)])
    low, middle, high = edges[np.minimum(at, len(edges) - 1)].tolist()
    return low, middle, high
