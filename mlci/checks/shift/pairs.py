"""How features go together: for each two, the share of pairs of rows that they order alike.

That is Kendall's tau, from pairs that share no row. It ignores each feature's own distribution.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from mlci.checks.shift.shares import Shares, both_ways
from mlci.checks.shift.summary import Reading, Stored
from mlci.stats.watching import Floats

MOST_COLUMNS = 64


class Pairs(Stored):
    columns: tuple[str, ...]
    alike: tuple[float, ...]
    """For each two columns, in the order of an upper triangle. A tie counts as a half."""
    count: float
    """Of independent pairs of rows."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if 2 * len(self.alike) != len(self.columns) * (len(self.columns) - 1):
            raise ValueError("the pairs do not match the columns")
        return self

    @classmethod
    def of(cls, ranks: Mapping[str, Floats], effects: Sequence[float], rows: int) -> Self:
        alike, pairs = _alike(list(ranks.values()))
        count = min(pairs, rows / 2 / max(effects))
        return cls(columns=tuple(ranks), alike=tuple(alike.round(5).tolist()), count=count)

    def read(
        self, readings: Mapping[str, Reading], drifted: Sequence[str], rows: int, min_effect: float
    ) -> Shares:
        """A column that has drifted by itself is left out, since its ties change too."""
        own = [readings[name] for name in self.columns]
        alike, pairs = _alike([reading.ranks for reading in own if reading.ranks is not None])
        if drifted:
            left_out = np.isin(self.columns, drifted)
            first, second = self._triangle
            alike = np.where(left_out[first] | left_out[second], self.alike, alike)

        def say(share: int) -> str:
            at = share % len(alike)
            old, new = (2 * value - 1 for value in (self.alike[at], alike[at]))
            return (
                f"{' and '.join(self.names(share))} go together differently: their rank "
                f"correlation went from {old:z.2f} to {new:z.2f}"
            )

        count = min(pairs, rows / 2 / max(reading.effect for reading in own))
        return Shares("means", self._expected, both_ways(alike), self.count, count, min_effect, say)

    def names(self, share: int) -> list[str]:
        return [self.columns[side[share % len(self.alike)]] for side in self._triangle]

    @cached_property
    def _expected(self) -> Floats:
        return both_ways(np.array(self.alike))

    @property
    def _triangle(self) -> tuple[NDArray[np.intp], ...]:
        return _triangle(len(self.columns))


def _alike(columns: Sequence[Floats]) -> tuple[Floats, int]:
    values = np.stack(columns)
    one, other = (values.take(side, axis=1) for side in _partners(values.shape[1]))
    signs = (one > other).astype(np.float32) - (one < other)
    # einsum, since a matrix product would wake BLAS's threads inside someone's server.
    agreement = np.einsum("ik,jk->ij", signs, signs)[_triangle(len(columns))]
    pairs = signs.shape[1]
    return 0.5 + agreement.astype(np.float64) / max(2 * pairs, 1), pairs


@lru_cache(8)
def _partners(rows: int) -> NDArray[np.intp]:
    return np.random.default_rng(0).permutation(rows)[: rows // 2 * 2].reshape(2, -1)


@lru_cache(8)
def _triangle(columns: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(columns, 1)
