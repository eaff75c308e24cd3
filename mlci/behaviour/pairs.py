"""Assertions that compare each row's outputs with those of a partner, and name the worst pair."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from mlci.checks.assertion import Assertion, violations
from mlci.checks.inspector import per_table
from mlci.checks.metrics.classes import prediction
from mlci.checks.plan import Estimate, Plan
from mlci.data.table import Table
from mlci.data.values import NUMBER, kind_of_type, python_values
from mlci.engine.tally import Tally
from mlci.errors import DataError, DeclarationError
from mlci.models.names import CLASS_SCORE, PREDICTION, SCORE, is_output
from mlci.options import number
from mlci.text import listing, show

Pair = tuple[str, dict[str, Any]]
"""In words, and as data."""


@dataclass(frozen=True)
class Findings:
    severity: pl.Series
    """Above 0 where a row fires, and null where it has no partner."""
    partners: pl.DataFrame
    """For each row, what is shown of the partner that it does worst with."""
    pair: Callable[[Table, int], Pair]


def paired(
    name: str,
    expectation: str,
    find: Callable[[Table], Findings],
    *columns: str,
    calls_model: bool = True,
) -> Assertion:
    found = per_table(find)

    def plan(table: Table) -> Plan:
        severity = found(table).severity
        worst_first = severity.arg_sort(descending=True, nulls_last=True)
        marks = pl.DataFrame({"__fired": severity > 0, "__rank": worst_first.arg_sort()})
        frame = table.with_columns(marks).frame

        def finish(counts: pl.DataFrame, ranks: pl.DataFrame) -> Estimate:
            estimate = violations(*counts.row(0))
            if estimate.rows and estimate.value is None:
                return replace(estimate, note="no row has a different one to be compared with")
            if not estimate.violations:
                return estimate
            note, pair = found(table).pair(table, worst_first[ranks["min"].item()])
            return replace(estimate, note=note, details={"pair": pair})

        counts = Tally(frame, value=pl.col("__fired"), statistics=("count", "sum"))
        return Plan((counts, Tally(frame, value=pl.col("__rank"), statistics=("min",))), finish)

    def fires(table: Table) -> pl.Expr:
        return pl.lit(found(table).severity > 0)

    made = Assertion.of(name, expectation, fires, PREDICTION, *columns, plan=plan)
    rate = replace(made.rate, calls_model=calls_model, evidence=lambda table: found(table).partners)
    return replace(made, rate=rate)


@dataclass(frozen=True)
class Watched:
    """Which of the model's outputs must keep still, and how still."""

    of: str | None
    """None is the score if there is one, and else the prediction."""
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        if self.of is not None and not (isinstance(self.of, str) and is_output(self.of)):
            raise DeclarationError(f"of= is prediction, score or score_<class>, not {self.of!r}")
        number("tolerance", self.tolerance)

    def columns(self, table: Table) -> list[str]:
        by_class = [name for name in table.outputs if name.startswith(CLASS_SCORE)]
        scores = [SCORE] if SCORE in table.outputs else by_class
        if self.of in (None, SCORE) and scores:
            return scores
        if self.of in (None, PREDICTION) or not table.outputs:
            prediction(table)
            return [PREDICTION]
        if self.of not in table.outputs:
            raise DataError(f"the model gives no {self.of}, only {listing(table.outputs)}")
        return [str(self.of)]

    def moved(self, before: pl.DataFrame, after: pl.DataFrame) -> pl.Series:
        """The furthest that any output moved, beyond the tolerance."""
        each = pl.DataFrame([rise(before[name], after[name]).abs() for name in before.columns])
        return (each.max_horizontal() - self.tolerance).clip(0)

    def named(self, check: str, *arguments: str, default: str | None = PREDICTION) -> str:
        return f"{check}({', '.join([*arguments, *[f'of={self.of}'] * (self.of != default)])})"

    def __str__(self) -> str:
        return f"the {self.of or 'output'}"

    @property
    def margin(self) -> str:
        return f" by more than {show(self.tolerance)}" if self.tolerance else ""


def rise(before: pl.Series, after: pl.Series) -> pl.Series:
    """After minus before, with rounding noise as 0. Classes in text are 1 apart."""
    if kind_of_type(before.dtype) != NUMBER:
        return (before.cast(pl.String) != after.cast(pl.String)).cast(pl.Float64)
    # Sums come out differently in other batches, since they are taken in another order.
    noise = 1e-5 if before.dtype == pl.Float32 else 1e-9 * before.dtype.is_float()
    old, new = pl.lit(before.cast(pl.Float64)), pl.lit(after.cast(pl.Float64))
    still = new.is_close(old, rel_tol=noise, abs_tol=noise * 1e-3)
    return pl.select(pl.when(still).then(0.0).otherwise(new - old).alias(before.name)).to_series()


def two_outputs(before: pl.DataFrame, after: pl.DataFrame) -> tuple[str, dict[str, Any]]:
    """Of one row's outputs, the one that moved most: `0.2 to 0.7`, and the same as data."""
    name = max(before.columns, key=lambda name: abs(rise(before[name], after[name]).item()))
    old, new = (python_values(side[name])[0] for side in (before, after))
    return from_to(old, new), {"output": name, "outputs": [old, new]}


def from_to(old: Any, new: Any) -> str:
    """With enough digits to tell the two apart."""
    digits = next((n for n in range(4, 17) if show(old, n) != show(new, n)), 4)
    return f"from {show(old, digits)} to {show(new, digits)}"


def identify(table: Table, *positions: int) -> tuple[str, list[Any]]:
    """What names rows, which is their id if they have one, and those rows' names."""
    key = table.roles.id
    if key is None or key not in table.schema:
        return "position", list(positions)
    return key, table.frame.select(pl.col(key).gather(positions)).collect().to_series().to_list()
