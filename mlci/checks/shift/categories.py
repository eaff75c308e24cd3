"""A column of categories or classes, as the count of each."""

import math
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, model_validator

from mlci.checks.shift.rows import SAMPLE, Rows, effect_of, floats
from mlci.checks.shift.shares import Shares, both_ways, percent, share_tolerance, went
from mlci.checks.shift.summary import Reading, Role, Summary, binned, midranks
from mlci.data.values import TEXT, as_class, kind_of_type
from mlci.parts.columns import Streamed, Values, changed, pieces
from mlci.stats.dependence import slowest_scores
from mlci.stats.watching import Floats
from mlci.text import listing, show

_MOST_KEPT = 1_000
_MOST_TESTED = 30
_SHOWN_BINS = 10


class Categories(Summary):
    kind: Literal["categories"]
    values: tuple[str, ...] | tuple[float, ...]
    """The commonest first. One that only a single row has is never kept."""
    counts: tuple[int, ...]
    """Of each value, and last of all others."""
    first_half: tuple[int, ...]
    """The same in the first half of the rows."""
    rare: int = Field(ge=0)
    """The rows whose value would not have been kept without them: what new rows will be like."""
    effect: float = Field(ge=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        fits = len(self.counts) == len(self.first_half) == len(set(self.values)) + 1
        if not fits or not 0 < sum(self.counts) == self.rows - self.missing:
            raise ValueError("the counts do not match the values and rows")
        return self

    @classmethod
    def of(cls, rows: Rows, column: Values, role: Role) -> Self:
        dtype = pl.String if kind_of_type(column.dtype) == TEXT else pl.Float64
        half = len(column) // 2
        first, second = _tally(column[:half], dtype), _tally(column[half:], dtype)
        both = pl.concat([first.lazy().with_columns(early="len"), second.lazy()], how="diagonal")
        merged = both.group_by("value").sum().sort("len", "value", descending=[True, False])
        found = merged.collect(engine="in-memory")
        counts, early = found["len"].to_numpy().astype(int), found["early"].to_numpy().astype(int)
        least = max(2, int(counts[_MOST_KEPT]) + 1 if len(counts) > _MOST_KEPT else 0)
        kept = int((counts >= least).sum())
        summary = cls(
            **cls.basics(rows, column, role),
            kind="categories",
            values=tuple(found["value"][:kept].to_list()),
            counts=(*counts[:kept].tolist(), int(counts[kept:].sum())),
            first_half=(*early[:kept].tolist(), int(early[kept:].sum())),
            rare=int(counts[counts <= least].sum()),
            effect=1.0,
        )
        effect = summary._effect(summary.codes(rows.spaced(column)), int(counts.sum()))
        return summary.model_copy(update={"effect": effect})

    def codes(self, column: pl.Series) -> NDArray[np.intp]:
        """Each value's place in `values`; one further for any other, and two if it is missing."""
        column, other = self.usable(column), len(self.values)
        if column.dtype == pl.Null:
            return np.full(len(column), other + 1)
        if self.holds == TEXT:
            known = column.cast(pl.String).cast(self._enum, strict=False).to_physical().to_numpy()
            codes = np.fmin(known, other).astype(np.intp)
        else:
            numbers = floats(column)
            codes = np.full(len(column), other)
            for code, value in enumerate(self.values):
                codes -= (numbers == value) * (other - code)
        if column.has_nulls():
            codes[column.is_null().to_numpy()] = other + 1
        return np.asarray(codes)

    def ranks(self, column: pl.Series) -> Floats:
        return self._places[self.codes(column)]

    @property
    def memory(self) -> int:
        return len(self.counts)

    def read(self, rows: Rows, column: Values, min_effect: float, seen: Floats | None) -> Reading:
        sample = self.codes(rows.spaced(column))
        half = len(column) // 2
        whole = sample if len(sample) == len(column) else None
        if seen is None:
            parts = (slice(half), slice(half, None))
            earlier, later = (self._count(column[p] if whole is None else whole[p]) for p in parts)
            counts = earlier + later
        else:
            earlier = seen.copy()
            later = counts = self._count(column if whole is None else whole)
            seen *= math.exp(-counts.sum() / max(20 * len(seen), 1_000))
            seen += counts
        present, old = float(counts.sum()), self._counts
        total = float(old.sum())
        own_effect = self._effect(sample, int(present))
        effect = self._wider(self.effect, own_effect, old[0] < total)
        tested = min(len(self.values), _MOST_TESTED)
        expected = np.append(both_ways(old[:tested] / total), self.rare / total)
        shares = counts / max(present, 1)
        tolerance = share_tolerance(expected, min_effect)
        if self.role == "feature":
            tolerance[:-1] = min_effect

        def say(share: int) -> str:
            gaps = np.abs(shares[:tested] - expected[:tested])
            if share == 2 * tested or shares[-1] - expected[-1] >= 0.9 * gaps.max():
                return self._say_unseen(column, shares[-1])
            at = max((share % tested, int(shares[:tested].argmax())), key=lambda at: gaps[at])
            if tested == 2 and gaps[0] < 1.1 * gaps[1]:  # of two classes, the rarer is the news
                at = 1
            change = went(expected[at], shares[at])
            return f"the share of {self.name} = {self._shown(at)} {change}"

        each = Shares(
            "counts",
            expected,
            np.append(both_ways(shares[:tested]), shares[-1]),
            total / self.effect,
            present / effect,
            tolerance,
            say,
        )

        def details() -> dict[str, Any]:
            moved = np.argsort(-np.abs(shares - old / total)[:-1], kind="stable")[
                : _SHOWN_BINS // 2
            ]
            common = [at for at in range(len(self.values)) if at not in moved]
            shown = sorted([*moved.tolist(), *common][:_SHOWN_BINS])
            sides = (np.append(c[shown], c.sum() - c[shown].sum()) for c in (old, counts))
            return self._missing(column) | binned([*map(self._shown, shown), "other"], *sides)

        found = [self._presence(rows, column, min_effect), each]
        if len(self.values) > 3:
            found.append(self._thinly(earlier, later, effect, min_effect))
        return Reading(found, details, self._places[sample], effect)

    def _thinly(self, earlier: Floats, later: Floats, effect: float, min_effect: float) -> Shares:
        """Many small changes as one: the share of the values that seem to have become commoner.

        Earlier rows and half the reference pick the values, and the other rows judge them.
        """
        picking, judging = self._halves
        risen = earlier * picking.sum() > picking * earlier.sum()
        risen[-1] = False
        old, new = (float(c[risen].sum() / max(c.sum(), 1)) for c in (judging, later))
        return Shares(
            "chosen",
            np.array([old]),
            np.array([new]),
            float(judging.sum()) / self.effect,
            float(later.sum()) / effect,
            min_effect,
            lambda _: (
                f"the mix of {self.name} changed: the share of {risen.sum():,} of its "
                f"{len(self.values):,} values, taken together, {went(old, new)}"
            ),
        )

    def _say_unseen(self, column: Values, share: float) -> str:
        other = len(self.values)
        unseen = changed(column, lambda part: part.filter(pl.Series(self.codes(part) == other)))
        counts = _tally(unseen, pl.String if self.holds == TEXT else pl.Float64)
        repeated = counts.filter(pl.col("len") > 1).sort("len", "value", descending=[True, False])
        usual = self.rare / sum(self.counts)
        examples = listing(map(as_class, repeated["value"][:3]))
        return (
            f"{self.name} has values that are new, or rare in the reference, on {percent(share)} "
            f"of rows{examples and f' ({examples})'}, against {percent(usual)}"
        )

    def _count(self, values: Values | NDArray[np.intp]) -> Floats:
        """Of a column, or of its codes."""
        weights = None
        if not isinstance(values, np.ndarray):
            found = _tally(values, values.dtype)
            values, weights = self.codes(found["value"]), floats(found["len"])
        return np.bincount(values, weights, len(self.counts) + 1)[:-1].astype(float)

    def _effect(self, codes: NDArray[np.intp], count: int) -> float:
        return effect_of(slowest_scores(codes[codes < len(self.counts)], self._places[:-1]), count)

    def _shown(self, at: int) -> str:
        return show(as_class(self.values[at]))

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum([str(value) for value in self.values])

    @cached_property
    def _counts(self) -> Floats:
        return np.array(self.counts, dtype=np.float64)

    @cached_property
    def _halves(self) -> tuple[Floats, Floats]:
        first = np.array(self.first_half, dtype=np.float64)
        return first, self._counts - first

    @cached_property
    def _places(self) -> Floats:
        return np.append(midranks(self._counts), np.nan)


def _tally(column: Values, dtype: pl.DataType | type[pl.DataType]) -> pl.DataFrame:
    if isinstance(column, Streamed):
        each = pl.concat(pieces(column, lambda part: _tally(part, dtype)))
        return each.group_by("value").sum()
    if len(column) <= SAMPLE:  # too few for what follows to pay
        few = column.alias("value").drop_nulls().value_counts(name="len")
        return pl.DataFrame([few["value"].cast(dtype), few["len"].cast(pl.Int64)])
    # Sorting hashes counts them in a third of the time that grouping the values takes.
    hashes, counts = np.unique(column.hash().to_numpy(), return_counts=True)
    values = column.head(SAMPLE).unique()
    values = (values if len(values) == len(hashes) else column.unique()).drop_nulls()
    found = counts[hashes.searchsorted(values.hash().to_numpy())]
    return pl.DataFrame([values.cast(dtype).alias("value"), pl.Series("len", found)])
