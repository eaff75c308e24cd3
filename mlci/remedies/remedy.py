"""`Remedy`: what was fitted, and its effect on rows that it was not fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, scanned
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError, DeclarationError
from mlci.models.changing import rows_at
from mlci.models.model import Model
from mlci.options import whole_number
from mlci.standalone import Printed, opened, refuse_same_rows
from mlci.text import plural, show

HELD_OUT = 0.3
_MOST_SHOWN = 40


@dataclass(frozen=True, repr=False, eq=False)
class Remedy(Printed):
    title: str
    fitted: pl.DataFrame
    """The thresholds, the temperature or the weights."""
    effect: pl.DataFrame
    """On held-out rows: each `measure`, `before` and `after`, with `low` and `high` for after."""
    notes: tuple[str, ...]
    columns: Callable[[Table], pl.DataFrame] = field(kw_only=True)
    """What it changes in a table, or adds to it."""

    @classmethod
    def judged(
        cls,
        what: str,
        fitted: pl.DataFrame,
        columns: Callable[[Table], pl.DataFrame],
        measures: Sequence[Measure],
        *,
        fitted_on: Table,
        before: Table,
        after: Table,
        notes: Sequence[str] = (),
    ) -> "Remedy":
        rows, remarks = [], [*notes]
        for measure, old, new in zip(
            measures, _estimates(measures, before), _estimates(measures, after), strict=True
        ):
            low, high = (None, None) if new.value is None else new.interval(0.025)
            rows.append((measure.name, old.value, new.value, low, high))
            if remark := (new.note if new.value is None else new.doubt):
                remarks.append(f"{measure.name}: {remark}")
        numbers = dict.fromkeys(("before", "after", "low", "high"), pl.Float64)
        sizes = f"fitted on {plural(fitted_on.height, 'row')}, judged on {before.height:,} others"
        effect = pl.DataFrame(rows, {"measure": pl.String, **numbers}, orient="row")
        return cls(f"{what}: {sizes}", fitted, effect, tuple(remarks), columns=columns)

    def apply(self, data: Data, *, model: Model | None = None) -> pl.DataFrame:
        """A new table: these rows and their outputs, with the remedy applied."""
        table = opened(data, model)
        return table.with_columns(self.columns(table)).frame.collect()

    def parts(self) -> list[str | list[list[str]]]:
        fitted = [[_cell(value) for value in row] for row in self.fitted.head(_MOST_SHOWN).rows()]
        effect = [
            [name, _cell(old), _cell(new), "" if new is None else f"{show(low)} to {show(high)}"]
            for name, old, new, low, high in self.effect.rows()
        ]
        hidden = self.fitted.height - len(fitted)
        return [
            self.title,
            [self.fitted.columns, *fitted],
            *([f"{hidden:,} more are in .fitted."] if hidden else []),
            [["measure", "before", "after", "95% interval"], *effect],
            *self.notes,
        ]


def split(
    data: Data, held_out: Data | float, model: Model | None, seed: int
) -> tuple[Table, Table]:
    """The rows to fit on and those to judge on, each with its outputs."""
    if not isinstance(held_out, Data) and not (isinstance(held_out, float) and 0 < held_out < 1):
        raise DeclarationError("held_out= is an mlci.Data, or a share of the rows between 0 and 1")
    seed, table = whole_number("seed", seed, 0), opened(data, model)
    table.label()
    if isinstance(held_out, Data):
        other = opened(held_out, model)
        refuse_same_rows(table, other)
        return table, other
    held = np.random.default_rng(seed).permutation(table.height) < round(held_out * table.height)
    if held.all() or not held.any():
        raise DataError(f"{plural(table.height, 'row')} cannot be split to fit on and to judge on")
    return rows_at(table, np.flatnonzero(~held)), rows_at(table, np.flatnonzero(held))


def _estimates(measures: Sequence[Measure], table: Table) -> list[Estimate]:
    plans = [measure.plan(table, None) for measure in measures]
    return list(map(scanned(plans, table), plans))


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else "none" if value is None else show(value)
