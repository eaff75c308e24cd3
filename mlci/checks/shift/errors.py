"""How often, or how far, the model is wrong on the reference."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from mlci.checks.shift.rows import Rows, floats
from mlci.checks.shift.shares import Shares, went
from mlci.checks.shift.summary import Stored
from mlci.data.values import NUMBER, kind_of_type
from mlci.errors import DataError
from mlci.models.names import PREDICTION
from mlci.stats.dependence import design_effect
from mlci.stats.watching import Floats
from mlci.text import show


def losses(rows: Rows, *, is_regression: bool) -> Floats:
    """For each row, 1 if it is wrong or how far off it is; NaN without a label."""
    labels, predictions = rows[str(rows.table.roles.label)], rows[PREDICTION]
    kinds = kind_of_type(labels.dtype), kind_of_type(predictions.dtype)
    if kinds[0] != kinds[1]:
        raise DataError(f"the labels are {kinds[0]} and the predictions are {kinds[1]}")
    if kinds[0] != NUMBER:
        return floats(labels.cast(str) != predictions.cast(str))
    distances = np.abs(floats(labels) - floats(predictions))
    return distances if is_regression else np.sign(distances)


class Errors(Stored):
    is_regression: bool
    mean: float
    """The error rate, or the mean absolute error."""
    cuts: tuple[float, ...] = Field(min_length=1)
    shares: tuple[float, ...]
    """Of the rows whose loss is above each cut."""
    rows: int = Field(gt=0)
    effect: float = Field(ge=1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(self.cuts) != len(self.shares):
            raise ValueError("the shares do not match the cuts")
        return self

    @classmethod
    def of(cls, found: Floats, *, is_regression: bool) -> Self:
        """From finite losses in time order."""
        cuts = np.unique(np.quantile(found, [0.5, 0.8, 0.95])) if is_regression else np.zeros(1)
        cuts = cuts * (1 + 1e-6)
        above = (found > cuts[:, None]).astype(np.float64)
        return cls(
            is_regression=is_regression,
            mean=float(found.mean()),
            cuts=tuple(cuts.tolist()),
            shares=tuple(above.mean(axis=1).tolist()),
            rows=len(found),
            effect=max(map(design_effect, above)),
        )

    @property
    def name(self) -> str:
        return "mean absolute error" if self.is_regression else "error rate"

    def read(self, found: Floats, recent: Floats) -> Shares:
        """`recent` losses, these among them, make the message steadier than these alone could."""

        def say(_: int) -> str:
            now, labels = float(recent.mean()), f"over the last {len(recent):,} labels"
            if self.is_regression:
                return f"the {self.name} went from {show(self.mean)} to {show(now)}, {labels}"
            return f"the {self.name} {went(self.mean, now)}, {labels}"

        observed = (found > np.array(self.cuts)[:, None]).sum(axis=1) / len(found)
        old, new = self.rows / self.effect, len(found) / self.effect
        return Shares("counts", np.array(self.shares), observed, old, new, 0.0, say)
