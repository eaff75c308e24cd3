"""What a profile keeps of any column, and what comparing a column with that gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import ConfigDict, Field
from scipy import special

from mlci.checks.shift.rows import Rows, effect_of
from mlci.checks.shift.shares import Shares, share_tolerance, went
from mlci.data.values import NOTHING, kind_of_type
from mlci.parts.columns import V, Values, changed
from mlci.results import Record
from mlci.stats.watching import Floats

Role = Literal["feature", "output", "label"]


class Stored(Record):
    # Built on first use, since most programs that import mlci never compare with a reference.
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Reading:
    """One column's rows against the reference's."""

    shares: list[Shares]
    details: Callable[[], dict[str, Any]]
    ranks: Floats | None = None
    """Of the spaced rows' values, with NaN where one is missing."""
    effect: float = 1.0


class Summary(Stored):
    name: str
    role: Role
    holds: str
    rows: int = Field(gt=0)
    missing: int = Field(ge=0)
    missing_effect: float = Field(ge=1)
    """Design effects say how many rows are worth one independent row."""

    @staticmethod
    def basics(rows: Rows, column: Values, role: Role) -> dict[str, Any]:
        missing = column.null_count()
        return {
            "name": column.name,
            "role": role,
            "holds": NOTHING if missing == len(column) else kind_of_type(column.dtype),
            "rows": len(column),
            "missing": missing,
            "missing_effect": _missing_effect(rows, column),
        }

    def usable(self, column: V) -> V:
        """The column, or none of its values if they are of another kind than the reference's."""
        if kind_of_type(column.dtype) == self.holds:
            return column
        return changed(column, lambda part: pl.Series(part.name, dtype=pl.Null).clear(len(part)))

    def read(self, rows: Rows, column: Values, min_effect: float, seen: Floats | None) -> Reading:
        """`seen` is what a monitor remembers of earlier windows, `memory` numbers long."""
        return Reading([self._presence(rows, column, min_effect)], lambda: self._missing(column))

    @property
    def memory(self) -> int:
        return 0

    def _presence(self, rows: Rows, column: Values, min_effect: float) -> Shares:
        old, new = self.missing / self.rows, column.null_count() / len(column)
        holds = kind_of_type(column.dtype)
        strange = 0.0 if self.holds in (holds, NOTHING) else 1 - new
        if self.role == "label":  # labels that have yet to come are no drift
            old, new = 0.0, 0.0

        def say(share: int) -> str:
            if share == 2:
                return f"{self.name} holds {holds}, where the reference holds {self.holds}"
            if self.name not in rows.table.schema:
                return f"{self.name} is absent"
            return f"the share of rows where {self.name} is missing {went(old, new)}"

        expected = np.array([old, 1 - old, 0.0])
        return Shares(
            "counts",
            expected,
            np.array([new, 1 - new, strange]),
            self.rows / self.missing_effect,
            len(column) / self._wider(self.missing_effect, _missing_effect(rows, column), old),
            share_tolerance(expected, min_effect),
            say,
        )

    @staticmethod
    def _wider(reference_effect: float, own_effect: float, varied: float) -> float:
        """A shuffled reference hides how rows hang together, so these rows have a say too.

        Where the reference never varied, any variation is news.
        """
        return max(reference_effect, own_effect) if varied else 1.0

    def _missing(self, column: Values) -> dict[str, Any]:
        shares = self.missing / self.rows, column.null_count() / len(column)
        return {"missing": {"reference": round(shares[0], 6), "current": round(shares[1], 6)}}


class Presence(Summary):
    """Of a column that is compared only by its presence and the kind of its values."""

    kind: Literal["presence"] = "presence"


def _missing_effect(rows: Rows, column: Values) -> float:
    if column.null_count() in (0, len(column)):
        return 1.0
    return effect_of(rows.spaced(column).is_null().to_numpy().astype(np.float64), len(column))


def midranks(counts: Floats) -> Floats:
    """Each bin's place in the distribution, from 0 to 1."""
    return np.asarray((counts.cumsum() - counts / 2) / float(counts.sum()))


def binned(names: Sequence[str], old: Floats, new: Floats) -> dict[str, Any]:
    """Two sides' counts in a few bins, with the usual distances between them."""
    if not new.sum():
        return {}
    # Half a row in each bin keeps the population stability index finite.
    smooth_old, smooth_new = ((c + 0.5) / (c + 0.5).sum() for c in (old, new))
    old, new = old / old.sum(), new / new.sum()
    middle = (old + new) / 2
    divergence = (special.rel_entr(old, middle) + special.rel_entr(new, middle)).sum() / 2
    return {
        "psi": round(float(((smooth_new - smooth_old) * np.log(smooth_new / smooth_old)).sum()), 6),
        "jensen_shannon": round(float(np.sqrt(max(divergence, 0) / np.log(2))), 6),
        "bins": [
            {"bin": name, "reference": round(a, 4), "current": round(b, 4)}
            for name, a, b in zip(names, old.tolist(), new.tolist(), strict=True)
        ],
    }
