"""The slices that are worse beyond doubt: than the whole, or than under the baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from mlci.explain.binning import Binned, binned_columns, rows_of
from mlci.explain.conditions import describe
from mlci.explain.evidence import LEVEL, Evidence, effect_size, share_of_level
from mlci.explain.search import MOST_WORK, Floats, best_slices, totals_of
from mlci.text import plural, show

FEWEST_ROWS = 30


def least_support(rows: int) -> int:
    """Enough rows for Student's test, and a thousandth of all, which bounds the search."""
    return max(FEWEST_ROWS, rows // 1000)


@dataclass(frozen=True)
class WorseSlice:
    conditions: dict[str, Any]
    rows: int
    loss: float
    reference: float
    """The mean loss of all rows, or of these rows under the baseline."""
    at_least: float
    """A lower confidence bound on `loss - reference`, which holds for all slices at once."""
    effect_size: float
    p_value: float

    def mirrored(self) -> "WorseSlice":
        """One that was found among negated losses, as the improvement that it is."""
        return replace(self, loss=0 - self.loss, reference=0 - self.reference)

    def as_details(self, loss_name: str, *, compares: bool) -> dict[str, Any]:
        where = describe(self.conditions)
        against = "for the baseline" if compares else "overall"
        return {
            "text": f"{where} ({plural(self.rows, 'row')}): {loss_name} {show(self.loss, 3)}, "
            f"against {show(self.reference, 3)} {against}",
            "slice": where,
            "rows": self.rows,
            "loss_name": loss_name,
            "loss": self.loss,
            "against": "baseline" if compares else "whole",
            "reference": self.reference,
            "at_least": self.at_least,
            "effect_size": self.effect_size,
            "p_value": self.p_value,
        }


def worse_slices(
    features: pl.DataFrame,
    losses: Floats,
    old_losses: Floats | None = None,
    *,
    min_support: int = FEWEST_ROWS,
    max_depth: int = 2,
    most_work: int = MOST_WORK,
    exact_first: bool = True,
) -> Iterator[WorseSlice]:
    """First the slice whose excess has the highest lower bound, which is found exactly.

    Each later one must be worse even without the rows of those before it, so that variations on
    one finding are folded into it. It is also told as plainly as the evidence allows.
    """
    if not features.width or not (losses.any() or (old_losses is not None and old_losses.any())):
        return
    columns, depth = binned_columns(features, min_support), min(max_depth, features.width)
    evidence = Evidence(share_of_level(columns, depth), min_support)
    rows = _Rows(columns, losses, old_losses, evidence)
    limits = {"min_support": min_support, "max_depth": depth, "most_work": most_work}
    while found := next(best_slices(columns, rows.unexplained, evidence, k=1, **limits), None):
        best = rows.described(found.conditions)
        plain = rows.widened(rows.simplest(best))
        if plain.p_value > LEVEL:
            return
        yield from [best, plain] if exact_first and plain is not best else [plain]
        rows.unexplained[rows_of(columns, plain.conditions)], exact_first = 0, False
        if around := rows.surrounding(plain):
            yield around
            rows.unexplained[rows_of(columns, around.conditions)] = 0


class _Rows:
    def __init__(
        self, columns: list[Binned], losses: Floats, old_losses: Floats | None, evidence: Evidence
    ) -> None:
        self.columns, self.losses, self.evidence = columns, losses, evidence
        self.references = np.full(len(losses), losses.mean()) if old_losses is None else old_losses
        largest = max(float(np.abs(side).max()) for side in (losses, self.references))
        excess = (losses - self.references) / largest  # whose squares cannot overflow
        # Where the excess is the same on every row, any scale will do that is too small to matter.
        deviation = max(float(excess.std()), 1e-9)
        self.scale, self.standard = deviation * largest, excess / deviation
        self.unexplained = self.standard.copy()

    def described(self, conditions: dict[str, Any]) -> WorseSlice:
        rows = rows_of(self.columns, conditions)
        inside, length = self.standard[rows], len(conditions)
        return WorseSlice(
            conditions,
            len(inside),
            float(self.losses[rows].mean()),
            float(self.references[rows].mean()),
            self.scale * float(self.evidence.score(*totals_of(inside), length)[0]),
            effect_size(self.standard, inside),
            self.evidence.p_value(inside, length),
        )

    def simplest(self, one: WorseSlice) -> WorseSlice:
        """Without the conditions that chance may have added."""
        wider = [self.described(rest) for rest in _shorter(one) if self._is_as_bad(rest, one)]
        return self.simplest(max(wider, key=lambda other: other.at_least)) if wider else one

    def surrounding(self, one: WorseSlice) -> WorseSlice | None:
        """A wider slice that is worse too, and not merely for holding this one."""
        wider = []
        for rest in _shorter(one):
            others = self.unexplained[rows_of(self.columns, rest)]
            # A joined range was not among the slices allowed for.
            was_tried = all(rest[c.name] in c.values for c in self.columns if c.name in rest)
            if was_tried and others.sum() > 3 * math.sqrt(
                max(len(others), np.square(others).sum())
            ):
                wider.append(self.described(rest))
        proven = [other for other in wider if other.p_value <= LEVEL]
        return max(proven, key=lambda other: other.at_least, default=None)

    def widened(self, one: WorseSlice) -> WorseSlice:
        """With one of its ranges joined to the neighbours that are as bad."""
        for column in (column for column in self.columns if column.name in one.conditions):
            name, parts = column.name, [one]
            span = column.spans[column.values.index(one.conditions[name])]
            others = list(zip(column.values, column.spans, strict=True))
            for value, other in [*others, *reversed(others)]:
                joined, beside = (
                    span and other and span.joined(other),
                    one.conditions | {name: value},
                )
                if joined and self._is_as_bad(beside, one):
                    span, parts = joined, [*parts, self.described(beside)]
            if len(parts) > 1:
                # The joined slice was not among those allowed for, but each of its parts was.
                whole = self.described(one.conditions | {name: span})
                at_least = sum(part.at_least * part.rows for part in parts) / whole.rows
                return replace(whole, at_least=at_least, p_value=max(p.p_value for p in parts))
        return one

    def _is_as_bad(self, conditions: dict[str, Any], one: WorseSlice) -> bool:
        """These rows are worse beyond doubt, and the slice does not stand out from them."""
        theirs = self.unexplained[rows_of(self.columns, conditions)]
        if len(theirs) < self.evidence.min_support:
            return False
        beyond = self.standard[rows_of(self.columns, one.conditions)] - theirs.mean()
        is_worse = self.evidence.p_value(theirs, len(conditions)) <= LEVEL
        return is_worse and self.evidence.p_value(beyond, len(one.conditions)) > LEVEL


def _shorter(one: WorseSlice) -> list[dict[str, Any]]:
    """Its conditions, with each in turn left out."""
    names = one.conditions if len(one.conditions) > 1 else ()
    return [{n: v for n, v in one.conditions.items() if n != dropped} for dropped in names]
