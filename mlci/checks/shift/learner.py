"""Learns a number from a profile's columns, and knows where it has seen too little to say."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from mlci.checks.shift.categories import Categories
from mlci.checks.shift.numbers import Numbers
from mlci.checks.shift.rows import Rows
from mlci.checks.shift.summary import Stored
from mlci.stats import boosting
from mlci.stats.watching import Floats

Input = Numbers | Categories
_TAIL = 0.002
_MATTERS = 0.03
_FEW = 10
_BLOCK = 8_192
_MARKS = (0.02, 0.07, 0.2, 0.4, 0.6, 0.8, 0.93, 0.98)


def inputs_of(rows: Rows, columns: Sequence[Input], at: NDArray[np.intp] | None = None) -> Floats:
    """A row for each column: numbers with NaN where missing, or the codes of categories."""
    found = np.empty((len(columns), rows.height if at is None else len(at)))

    def fill(place: int) -> None:
        column, values = columns[place], rows[columns[place].name]
        values = values if at is None else values.gather(at)
        found[place] = (
            column.codes(values) if isinstance(column, Categories) else column.ranks(values)
        )

    rows.each(fill, range(len(columns)))
    return found


def blocks(rows: int) -> list[slice]:
    """Few enough rows at a time that what is made of them stays in the cache."""
    return [slice(start, start + _BLOCK) for start in range(0, rows, _BLOCK)]


def bins_of(cuts: Sequence[float], values: Floats) -> NDArray[np.intp]:
    """`np.searchsorted`, which for so few cuts is slower than comparing with each."""
    found = np.zeros(len(values), np.uint8)
    for cut in cuts:
        found += values > cut
    return found.astype(np.intp)


class Scale(Stored):
    """Turns one input into a number from 0 to 1, or -1 for a missing one."""

    low: float
    high: float
    by_code: tuple[float, ...] = ()
    """For categories, the mean target of each."""
    unknown: tuple[int, ...] = ()
    """The codes that too few rows had; for numbers, 0 stands for a missing one."""

    @classmethod
    def of(cls, column: Input, values: Floats, target: Floats) -> Self:
        if isinstance(column, Categories):
            codes, size = values.astype(np.intp), len(column.values) + 2
            counts = np.bincount(codes, minlength=size)
            means = (np.bincount(codes, target, size) + 20 * target.mean()) / (counts + 20)
            means = ((means - means.min()) / (np.ptp(means) or 1)).round(4)
            unknown = {size - 2} | ({size - 1} if counts[-1] < _FEW else set())
            return cls(low=0, high=1, by_code=tuple(means.tolist()), unknown=tuple(sorted(unknown)))
        finite = values[np.isfinite(values)]
        tail = max(_TAIL, 3 / max(len(finite), 6))
        low, high = np.quantile(finite if len(finite) else [0.0], [tail, 1 - tail]).tolist()
        return cls(low=low, high=high, unknown=(0,) if np.isnan(values).sum() < _FEW else ())

    def apply(self, values: Floats) -> Floats:
        if self.by_code:
            return self._by_code[values.astype(np.intp)]
        # Rounded, so that a value stored as float32 stays on its side of a threshold.
        scaled = (values.clip(self.low, self.high) - self.low) / (self.high - self.low or 1)
        return np.asarray(np.fmax(scaled.round(5), -1.0))

    def is_foreign(self, values: Floats) -> NDArray[np.bool_]:
        if self.by_code:
            return np.isin(values, self.unknown)
        slack = (self.high - self.low) * 1e-5
        outside = (values < self.low - slack) | (values > self.high + slack)
        return outside | np.isnan(values) if self.unknown else outside

    @cached_property
    def _by_code(self) -> Floats:
        return np.array(self.by_code)


class Spread(Stored):
    """How the reference's rows fall along one scaled input that the learner relies on."""

    input: int
    marks: tuple[float, ...]
    shares: tuple[float, ...]

    @classmethod
    def of(cls, at: int, scaled: Floats) -> Self:
        marks = np.unique(np.append(np.quantile(scaled, _MARKS, method="lower"), -1))
        shares = np.bincount(bins_of(marks.tolist(), scaled), minlength=len(marks) + 1) / len(
            scaled
        )
        return cls(input=at, marks=tuple(marks.tolist()), shares=tuple(shares.round(5).tolist()))

    def raked(self, scaled: Floats, weights: Floats) -> Floats:
        """Weights under which these rows fall as the reference's did, if they clearly do not."""
        bins, wanted = bins_of(self.marks, scaled), np.array(self.shares)
        found = np.bincount(bins, weights, len(wanted)) / weights.sum()
        rows = weights.sum() ** 2 / np.square(weights).sum()
        misfit = (np.square(found - wanted) / (wanted + 1e-3)).sum()
        if misfit < 0.02 + 25 / rows:
            return weights
        return np.asarray(weights * ((wanted + 1e-4) / (found + 1e-4))[bins])


class Learner(Stored):
    scales: tuple[Scale, ...]
    weights: tuple[float, ...]
    """Of a linear fit, which the trees get as one more input: they are poor at slopes."""
    booster: boosting.Booster
    spreads: tuple[Spread, ...]

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        count = len(self.scales)
        highest = max(max(map(max, self.booster.features)) - 1, *self.relies_on, 0)
        binned = all(len(s.shares) == len(s.marks) + 1 for s in self.spreads)
        if len(self.weights) != count or highest >= count or not binned:
            raise ValueError("the booster does not match its inputs")
        return self

    @classmethod
    def fit(
        cls, columns: Sequence[Input], inputs: Floats, target: Floats, guide: Floats | None = None
    ) -> Self:
        """A target of zeros and ones gives chances. `guide` is a finer one for the linear fit."""
        guide = target if guide is None else guide
        scales = [Scale.of(c, row, guide) for c, row in zip(columns, inputs, strict=True)]
        scaled = _scaled(scales, inputs)
        present = np.where(scaled < 0, 0.5, scaled)
        centred = present - present.mean(axis=1, keepdims=True)
        spread = centred @ centred.T
        ridge = np.diag(1e-3 * np.diag(spread) + 1e-6)
        weights = np.linalg.solve(spread + ridge, centred @ (guide - guide.mean()))
        weights = (weights / (np.abs(weights).sum() or 1)).round(6)
        is_chance = bool(np.isin(target, (0, 1)).all())
        booster, gains = boosting.fit(_with_line(scaled, weights), target, is_chance=is_chance)
        in_line = weights**2 * np.diag(spread)
        gains = gains[:-1] + gains[-1] * in_line / (in_line.sum() or 1)
        least = max(min(_MATTERS, gains.max() / 4), 1e-12)
        relied_on = [at for at in np.argsort(-gains, kind="stable").tolist() if gains[at] >= least]
        return cls(
            scales=tuple(scales),
            weights=tuple(weights.tolist()),
            booster=booster,
            spreads=tuple(Spread.of(at, scaled[at]) for at in relied_on),
        )

    @property
    def relies_on(self) -> list[int]:
        return [spread.input for spread in self.spreads]

    def predict(self, inputs: Floats) -> Floats:
        found, weights = np.empty(inputs.shape[1]), np.array(self.weights)
        for rows in blocks(len(found)):
            scaled = _scaled(self.scales, inputs[:, rows])
            found[rows] = self.booster.predict(_with_line(scaled, weights))
        return found

    def trust(self, inputs: Floats) -> Floats:
        """A weight from 0 to 1 for each row, which reads no label.

        The learner is only known to be right on average over the reference. So a row counts for
        less where rows now gather more than they did, and for nothing where there were none.
        """
        familiar = np.ones(inputs.shape[1], bool)
        for at in self.relies_on:
            familiar &= ~self.scales[at].is_foreign(inputs[at])
        weights = familiar.astype(np.float64)
        if not familiar.any():
            return weights
        for spread in self.spreads:
            weights = spread.raked(self.scales[spread.input].apply(inputs[spread.input]), weights)
        return np.asarray(np.minimum(weights / max(np.quantile(weights[familiar], 0.9), 1), 1))


def _scaled(scales: Sequence[Scale], inputs: Floats) -> Floats:
    return np.stack([scale.apply(row) for scale, row in zip(scales, inputs, strict=True)])


def _with_line(scaled: Floats, weights: Floats) -> Floats:
    return np.vstack([scaled, np.einsum("i,ij->j", weights, np.where(scaled < 0, 0.5, scaled))])
