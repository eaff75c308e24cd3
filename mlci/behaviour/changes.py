"""What must not happen to the outputs when the inputs change."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from mlci.behaviour.features import Columns, column_names, feature_columns, named_if_any
from mlci.behaviour.pairs import Watched, rise
from mlci.behaviour.probing import changed_by, inputs_of, name_of, probed
from mlci.checks.assertion import Assertion
from mlci.checks.bound import Bound
from mlci.checks.inspector import fitted
from mlci.data.table import Table
from mlci.data.values import NUMBER, comparable, kind_of_type
from mlci.errors import DataError, DeclarationError
from mlci.models.changing import with_changes
from mlci.models.names import PREDICTION
from mlci.options import choice, number, whole_number
from mlci.text import show


def invariance(
    change: Columns | Callable[..., Any],
    *,
    values: Sequence[Any] | None = None,
    of: str = PREDICTION,
    tolerance: float = 0.0,
    tries: int = 20,
    seed: int = 0,
) -> Assertion:
    """The output stays when some columns take their other values, or a function changes the row.

    The function takes a pandas batch and returns it changed. Columns take each of `values`, or
    else each value that they have in the table; `tries` of them if there are more.
    """
    watched, columns = Watched(of, tolerance), []
    if callable(change):
        if values is not None:
            raise DeclarationError("values= is for a column, and not for a function")
        transform, subject = change, name_of(change)

        def changes(table: Table) -> Iterator[pl.DataFrame]:
            yield changed_by(transform, inputs_of(table))
    else:
        columns = column_names(change)
        subject, swaps = ", ".join(columns), _swaps(columns, values, tries, seed)

        def changes(table: Table) -> Iterator[pl.DataFrame]:
            yield from swaps(table)

    expectation = f"{subject} must not change {watched}{watched.margin}"
    return probed(watched.named("invariance", subject), expectation, changes, watched, columns)


def counterfactual(
    column: Columns,
    carry: Callable[..., Any],
    *,
    values: Sequence[Any] | None = None,
    of: str = PREDICTION,
    tolerance: float = 0.0,
    tries: int = 20,
    seed: int = 0,
) -> Assertion:
    """Invariance, with the change carried to the columns that depend on it.

    `carry(before, after)` takes a pandas batch and the same with `column` changed, and returns
    `after` with the dependent columns changed too.
    """
    if not callable(carry):
        raise DeclarationError("counterfactual() takes a column, and a function (before, after)")
    watched, columns = Watched(of, tolerance), column_names(column)
    subject, swaps = ", ".join(columns), _swaps(columns, values, tries, seed)

    def changes(table: Table) -> Iterator[pl.DataFrame]:
        before = inputs_of(table)
        for swap in swaps(table):
            yield changed_by(carry, before, inputs_of(with_changes(table, swap)))

    expectation = f"{subject} and what depends on it must not change {watched}{watched.margin}"
    return probed(watched.named("counterfactual", subject), expectation, changes, watched, columns)


def monotonic(
    column: str | int,
    direction: Literal["increasing", "decreasing"],
    *,
    of: str | None = None,
    tolerance: float = 0.0,
    tries: int = 10,
) -> Assertion:
    """With all else equal, the score (or else the prediction) follows the column one way.

    Each row tries the column's next value up, and `tries` values from its lowest to its highest.
    """
    choice("direction", direction, ("increasing", "decreasing"))
    if not isinstance(column, str | int):
        raise DeclarationError(f"monotonic() takes one column's name, not {column!r}")
    name, watched, tries = str(column), Watched(of, tolerance), whole_number("tries", tries, 2)
    wrong_way = -1 if direction == "increasing" else 1

    def changes(table: Table) -> Iterator[pl.DataFrame]:
        table.numbers(name)
        own = table.frame.select(name).collect().to_series()
        levels = own.drop_nulls().unique().sort()
        if len(levels) > tries:
            yield levels.gather(own.rank("dense").clip(None, len(levels) - 1)).to_frame()
        for at in np.linspace(0, len(levels) - 1, min(tries, len(levels))).round():
            level = levels.new_from_index(int(at), len(own))
            yield level.zip_with(own.is_not_null(), own).to_frame()

    def severity(before: pl.DataFrame, after: pl.DataFrame, outputs: list[str]) -> pl.Series:
        if len(outputs) > 1 or kind_of_type(before.schema[outputs[0]]) != NUMBER:
            raise DataError("say which class's score must follow, as in of='score_<class>'")
        step = (after[name].cast(pl.Float64) - before[name].cast(pl.Float64)).sign().fill_nan(0)
        against = rise(before[outputs[0]], after[outputs[0]]) * step * wrong_way
        return (against - tolerance).clip(0).fill_null(0)

    verb = "lower" if direction == "increasing" else "raise"
    expectation = f"more {name} must never {verb} {watched}{watched.margin}"
    full_name = watched.named("monotonic", name, direction, default=None)
    return probed(full_name, expectation, changes, watched, [name], severity)


def robust_to_noise(
    columns: Columns | None = None,
    *,
    scale: float = 0.05,
    of: str = PREDICTION,
    tolerance: float = 0.0,
    seed: int = 0,
) -> Assertion:
    """The output stays under normal noise of `scale` times each column's standard deviation.

    Values keep their type and their range. By default all numeric features but flags get noise.
    """
    scale, seed = number("scale", scale, zero=False), whole_number("seed", seed, 0)
    watched, named = Watched(of, tolerance), named_if_any(columns)

    def changes(table: Table) -> Iterator[pl.DataFrame]:
        for name in named:
            table.numbers(name)
        given = table.frame.select(named or feature_columns(table)).collect()
        noisy = [
            c for c in given if c.dtype.is_numeric() and (named or c.drop_nulls().n_unique() > 2)
        ]
        streams = np.random.default_rng(seed).spawn(len(noisy))
        yield pl.DataFrame([_with_noise(c, scale, r) for c, r in zip(noisy, streams, strict=True)])

    expectation = f"noise of {show(scale)} deviations must not change {watched}{watched.margin}"
    name = watched.named("robust_to_noise", *named, f"scale={scale:g}")
    return probed(name, expectation, changes, watched, named)


def robust_to_missing(
    columns: Columns | None = None, *, of: str = PREDICTION, tolerance: float = 0.0
) -> Assertion:
    """The model answers, and its output stays, when each of the columns in turn goes missing."""
    watched, named = Watched(of, tolerance), named_if_any(columns)

    def changes(table: Table) -> Iterator[pl.DataFrame]:
        for name in named or feature_columns(table):
            yield pl.select(pl.repeat(None, table.height, dtype=table.schema[name]).alias(name))

    expectation = f"a missing value must not change {watched}{watched.margin}"
    return probed(watched.named("robust_to_missing", *named), expectation, changes, watched, named)


def _swaps(
    columns: list[str], values: Sequence[Any] | None, tries: int, seed: int
) -> Callable[[Table], Iterator[pl.DataFrame]]:
    tries, seed = whole_number("tries", tries), whole_number("seed", seed, 0)
    if values is not None and len(columns) > 1:
        raise DeclarationError("values= is for one column")
    given = None if values is None else Bound.one_of(values).limits

    def to_given(table: Table) -> Iterator[pl.DataFrame]:
        (name,) = columns
        for value in given or ():
            one = pl.Series(name, [comparable(value, table.kind(name), f"column {name!r}")])
            yield fitted(one, table.schema[name]).new_from_index(0, table.height).to_frame()

    def to_others(table: Table) -> Iterator[pl.DataFrame]:
        own = table.frame.select(columns).collect()
        levels = own.unique(maintain_order=True)
        numbered = levels.with_row_index("__level")
        at = own.join(numbered, columns, "left", nulls_equal=True, maintain_order="left")["__level"]
        random, others = np.random.default_rng(seed), levels.height - 1
        for turn in range(min(others, tries)):
            shift = turn if others <= tries else random.integers(0, others, table.height)
            yield levels[(at.to_numpy() + shift + 1) % levels.height]

    return to_others if given is None else to_given


def _with_noise(column: pl.Series, scale: float, random: np.random.Generator) -> pl.Series:
    values = column.cast(pl.Float64).to_numpy()
    finite = np.isfinite(values)
    if not finite.any():
        return column
    known = values[finite]
    noisy = known + random.normal(0, scale * known.std(), len(known))
    if column.dtype.is_integer():  # up or down at random, so that small noise is not rounded away
        noisy = np.floor(noisy + random.random(len(known)))
    noisy = pl.Series(noisy.clip(known.min(), known.max())).cast(column.dtype)
    return column.clone().scatter(np.flatnonzero(finite), noisy)
