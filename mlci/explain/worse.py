"""The slices that are worse beyond doubt: than the whole, or than under the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from mlci.explain.binning import binned_columns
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
) -> Iterator[WorseSlice]:
    """First the slice whose excess has the highest lower bound, which is found exactly.

    Each later one must be worse even without the rows of those before it, so that variations on
    one finding are folded into it.
    """
    excess = losses - (losses.mean() if old_losses is None else old_losses)
    # Where the excess is the same on every row, any scale will do that is too small to matter.
    scale = max(float(excess.std()), 1e-6 * float(np.abs(losses).max()))
    if not scale or not features.width:
        return
    columns = binned_columns(features, min_support)
    depth = min(max_depth, len(columns))
    evidence = Evidence(share_of_level(columns, depth), min_support)
    standard = excess / scale
    unexplained = standard.copy()
    limits = {"min_support": min_support, "max_depth": depth, "most_work": most_work}
    while found := next(best_slices(columns, unexplained, evidence, k=1, **limits), None):
        unexplained[found.rows] = 0
        inside, length = standard[found.rows], len(found.conditions)
        if (p_value := evidence.p_value(inside, length)) > LEVEL:
            return
        yield WorseSlice(
            found.conditions,
            len(inside),
            float(losses[found.rows].mean()),
            float(losses.mean() if old_losses is None else old_losses[found.rows].mean()),
            scale * float(evidence.score(*totals_of(inside), length)[0]),
            effect_size(standard, inside),
            p_value,
        )
