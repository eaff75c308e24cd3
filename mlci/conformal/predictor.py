"""`Conformal`: declared with its calibration rows, and fitted when a check or a caller needs it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mlci.checks.bound import Bound
from mlci.checks.check import Check
from mlci.checks.grouping import (
    MIN_ROWS,
    By,
    Group,
    Grouping,
    attributes,
    columns_of,
    keys_of,
    missing_last,
)
from mlci.checks.inspector import per_table
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, mean_of, rate, rate_of, undefined
from mlci.conformal.fitting import Calibrated, Intervals, Sets
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.errors import DataError, DeclarationError
from mlci.models.model import Model
from mlci.models.names import PREDICTION
from mlci.models.outputs import stored_outputs, with_outputs
from mlci.options import fraction
from mlci.results import Result
from mlci.standalone import opened, refuse_same_rows
from mlci.stats.conformal import chance_of_at_most
from mlci.stats.intervals import rate_interval
from mlci.text import plural

_COVERED, _SIZE = "__covered", "__size"


def sets(calibration: Data, *, coverage: float = 0.9, by: By | None = None) -> "Conformal":
    """Sets of classes. With `by`, each group, or each class if it is the label, is promised too."""
    return Conformal(Sets, calibration, coverage, by)


def intervals(calibration: Data, *, coverage: float = 0.9, by: By | None = None) -> "Conformal":
    """Intervals around a regression's prediction. With `by`, each group gets its own width."""
    return Conformal(Intervals, calibration, coverage, by)


class Conformal:
    """The calibration rows must be labelled, new to the model, and like the rows to come."""

    def __init__(
        self, kind: type[Calibrated], calibration: Data, coverage: float, by: By | None
    ) -> None:
        if not isinstance(calibration, Data):
            raise DeclarationError("give the calibration rows as mlci.Data(...)")
        coverage = fraction("coverage", coverage, zero=False, one=False)
        self.calibration, self.promised, self.by = calibration, coverage, by
        grouped = "" if by is None else f", by={', '.join(keys_of(by))}"
        self.name = f"conformal_{kind.__name__.lower()}({coverage:g}{grouped})"
        self._fitted = per_table(lambda table: kind(self._calibration(table), self.promised, by))

    def predict(self, data: Data, *, model: Model | None = None) -> pl.DataFrame:
        """The rows with their outputs, and with `set`, or `low` and `high`."""
        table = opened(data, model)
        answers = self._fitted(table).answers(table)
        taken = {name: f"{name}_" for name in answers.columns if name in table.schema}
        return table.frame.rename(taken).collect().hstack(answers)

    def coverage(self) -> Measure:
        """The share of labelled rows whose label is in their set or interval."""
        measure = self._measure("coverage", lambda t: rate_of(self._marked(t), pl.col(_COVERED)))
        return replace(measure, fires=lambda table: pl.lit(~self._fitted(table).covered(table)))

    def size(self) -> Measure:
        """The mean number of classes in a set, or the mean width of an interval."""

        def plan(table: Table) -> Plan:
            sizes = pl.DataFrame({_SIZE: self._fitted(table).size(table)})
            return mean_of(table.with_columns(sizes).frame, pl.col(_SIZE), (0.0, math.inf))

        return self._measure("size", plan)

    def covers(self, by: By | None = None, *, alpha: float = 0.01) -> Check:
        """Coverage, in each group if `by` is given, falls no shorter than chance allows.

        Where the promise holds, the check fails with a chance of at most `alpha`.
        """
        alpha = fraction("alpha", alpha, zero=False, one=False)

        def plan(table: Table) -> Plan:
            fitted = self._fitted(table)
            groupings = [] if self.by is None else [fitted.grouping]
            groupings += [] if by is None else [Grouping.of(attributes(by), table)]
            keys = {k: v for i, g in enumerate(groupings) for k, v in g.named(f"cell{i}.").items()}

            def cell(key: Group) -> tuple[str, int]:
                """Its description, and the calibration rows behind its cut-off."""
                split = 0 if self.by is None else len(fitted.grouping.keys)
                parts = [part for part in (key[:split], key[split:]) if part]
                names = dict.fromkeys(g.describe(p) for g, p in zip(groupings, parts, strict=True))
                rows = fitted.rows.get(key[:split], 0) if split else sum(fitted.rows.values())
                return ", ".join(names), rows

            def finish(outcome: pl.DataFrame) -> Estimate:
                for grouping in groupings:
                    grouping.refuse_many(outcome.height)
                rows = int(outcome["rows"].sum())
                if fitted.per_class:  # rows without a label are no class
                    outcome = outcome.filter(outcome.to_series(0).is_not_null())
                return _least_likely(outcome, rows, cell, self.promised, alpha)

            return Plan(
                (Tally(self._marked(table), keys, pl.col(_COVERED), ("count", "sum")),), finish
            )

        grouped = "" if by is None else f"({', '.join(keys_of(by))})"
        measure = self._measure("coverage", plan, by)
        measure = replace(measure, fires=self.coverage().fires)
        check = _Covers.of(measure, Bound.of(">=", self.promised))
        return check.named(f"{self.name}.covers{grouped}")

    def _measure(self, name: str, plan: Callable[[Table], Plan], by: By | None = None) -> Measure:
        read = (column for keys in (self.by, by) if keys is not None for column in columns_of(keys))
        measure = Measure.of(f"{self.name}.{name}", plan, PREDICTION, *read)
        return replace(measure, calls_model=not self.calibration.roles.outputs)

    def _marked(self, table: Table) -> pl.LazyFrame:
        return table.with_columns(self._fitted(table).covered(table).to_frame(_COVERED)).frame

    def _calibration(self, table: Table) -> Table:
        assert table.open is not None
        rows = table.open(self.calibration)
        if not rows.height:
            raise DataError(f"{self.calibration} has no rows to calibrate on")
        refuse_same_rows(rows, table)
        if table.predict:
            scored = _scored(table)
            if self.calibration not in scored:
                scored[self.calibration] = table.predict(rows)
            return scored[self.calibration]
        if not rows.roles.outputs:
            raise DataError(
                "the calibration rows need outputs: give a model that can be run, or name their "
                "columns with Data(score=...) or Data(prediction=...)"
            )
        return with_outputs(rows, stored_outputs(rows))

    def __repr__(self) -> str:
        return f"<{self.name} from {self.calibration}>"


@per_table
def _scored(_: Table) -> dict[Data, Table]:
    """Calibration rows with the outputs of a table's model, which predictors then share."""
    return {}


@dataclass(frozen=True, eq=False, repr=False)
class _Covers(Check):
    """Its bound is the promise less what chance allows, which depends on the numbers of rows."""

    def judge(self, suite: str, estimate: Estimate) -> Result:
        least = Bound.of(">=", estimate.details.get("least", self.bound.limits[0]))
        return Check.judge(replace(self, bound=least), suite, estimate)


def _least_likely(
    outcome: pl.DataFrame,
    rows: int,
    cell: Callable[[Group], tuple[str, int]],
    promised: float,
    alpha: float,
) -> Estimate:
    labelled = int(outcome["count"].sum())
    found = []
    for *key, _, count, covered in sorted(outcome.rows(), key=lambda row: missing_last(row[:-3])):
        name, calibrated = cell(tuple(key))
        found.append((name, count, covered, chance_of_at_most(calibrated, promised, count)))
    if not labelled:
        return undefined(rows, rows)
    name, count, covered, chances = min(found, key=lambda entry: entry[3][entry[2]])
    fewest = int(np.searchsorted(chances, alpha / len(found), side="right"))
    small = [entry for entry in found if entry[1] < MIN_ROWS]
    if small and covered >= fewest:
        size = plural(small[0][1], "labelled row")
        return undefined(rows, rows - labelled, f"{small[0][0] or 'the table'} has only {size}")
    scale = 10 ** max(3, len(str(count)))
    details = {
        "promised": promised,
        "least": fewest * scale // count / scale,
        "group": name or None,
    }
    size = plural(count, "row")
    return replace(
        rate(covered, count, rows, rows - labelled),
        note=f"{promised:g} is promised, and the bound allows for chance in "
        + (f"{name} ({size})" if name else size),
        details=details,
        bounds=lambda level: rate_interval(covered, count, level / len(found)),  # it was picked
    )
