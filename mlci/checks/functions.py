"""`@assertion`: a user's own function of inputs and outputs."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, overload

import numpy as np
import polars as pl

from mlci.checks.apart import Apart
from mlci.checks.assertion import Assertion
from mlci.checks.inspector import WHOLE_ENTITY, Inspector, Reach, Within, fitted, per_table, spread
from mlci.checks.timeline import Timeline, declared_span
from mlci.data.frames import from_pandas
from mlci.data.table import Table
from mlci.data.values import NOTHING, NUMBER, kind_of_type
from mlci.errors import DataError, DeclarationError, ModelError
from mlci.models.names import PREDICTION
from mlci.text import summary_of

Function = Callable[[Any, Any], Any]
_PARTS = ("severity", "proposed", "confidence")


@overload
def assertion(function: Function, /) -> Assertion: ...
@overload
def assertion(
    *, per_entity: bool = False, within: Within | None = None, column: str = PREDICTION
) -> Callable[[Function], Assertion]: ...
def assertion(
    function: Function | None = None,
    /,
    *,
    per_entity: bool = False,
    within: Within | None = None,
    column: str = PREDICTION,
) -> Assertion | Callable[[Function], Assertion]:
    """Turns `function(inputs, outputs)`, which takes two pandas frames, into an assertion.

    It returns a severity for each row, where 0 or False abstains; or a tuple of those, the
    corrections to `column` (None for none) and optionally their confidences. It is given any
    batch of rows, or with `per_entity` one entity's rows in time order. `within` implies that,
    and says how far in time a row looks, so that a monitor need keep no more.
    """
    if within is not None:
        reach = Reach("entity", declared_span(within), declared_span(within))
    else:
        reach = WHOLE_ENTITY if per_entity else Reach()

    def decorate(function: Function) -> Assertion:
        if not callable(function):
            raise DeclarationError("@assertion goes on a function of (inputs, outputs)")
        name = getattr(function, "__name__", type(function).__name__).strip("<>")

        @per_table
        def answers(table: Table) -> pl.DataFrame:
            try:
                return _answers(function, table, column, reach.over == "entity")
            except ModelError as error:
                raise DataError(f"the assertion {name}: {error}") from error

        def severity(table: Table) -> pl.Series:
            return spread(answers(table)["severity"], answers(table)["position"], table.height)

        def corrections(table: Table, target: str) -> pl.DataFrame:
            made = answers(table).filter(pl.col("severity") > 0).drop("severity").drop_nulls()
            return made.with_columns(fitted(made["proposed"], table.schema.get(target, pl.Null())))

        def apart(table: Table) -> Apart | None:
            if reach.over == "row":
                return Apart([], None)
            return Apart([table.roles.entity], None) if table.roles.entity else None

        inspector = Inspector(severity, lambda _: reach, (column,), corrections, apart=apart)
        expectation = (function.__doc__ or "").strip().partition("\n")[0].rstrip(".")
        return Assertion.inspecting(
            name,
            expectation or f"{name} must not fire",
            inspector,
            column,
            PREDICTION,
            alone=reach.over == "row",
        )

    return decorate if function is None else decorate(function)


def _answers(function: Function, table: Table, column: str, per_entity: bool) -> pl.DataFrame:
    import pandas as pd

    roles = table.roles
    given = list(dict.fromkeys([*table.outputs, *([column] if column != PREDICTION else [])]))
    table.require(given or [PREDICTION])
    hidden = {*given, *roles.outputs, roles.label}
    names = [name for name in table.schema if name not in hidden and not name.startswith("__")]
    inputs, outputs = table.to_pandas(names), table.frame.select(given).collect().to_pandas()
    positions, starts = np.arange(table.height), np.array([0])
    if per_entity:
        line = Timeline.of(table)
        positions, starts = line.positions, np.flatnonzero(line.first)
        if not line.moments.all():  # rows tied in time come in an order that their values decide
            content = table.frame.select(*names, *given).with_columns(
                pl.selectors.categorical().cast(pl.String)
            )
            ties = content.collect().hash_rows().to_numpy()[positions]
            positions = positions[np.lexsort((ties, np.cumsum(line.moments)))]
        inputs, outputs = inputs.iloc[positions], outputs.iloc[positions]
    parts = []
    for start, end in pairwise([*starts, len(positions)]):
        batch = (side.iloc[start:end].reset_index(drop=True) for side in (inputs, outputs))
        parts.append(_called(function, next(batch), next(batch)))
    columns = zip(*parts, strict=True) if parts else [[pd.Series([], dtype=float)]] * 3
    joined = {n: pd.concat(c, ignore_index=True) for n, c in zip(_PARTS, columns, strict=True)}
    return _checked(from_pandas(pd.DataFrame(joined).infer_objects())).with_columns(
        position=pl.Series(positions, dtype=pl.UInt32)
    )


def _called(function: Function, inputs: Any, outputs: Any) -> list[Any]:
    from mlci.models.calling import as_column

    rows = len(inputs)  # before the function can drop any
    try:
        answer = function(inputs, outputs)
    except Exception as error:
        raise ModelError(f"it raised {summary_of(error)}") from error
    parts = answer if isinstance(answer, tuple) else (answer,)
    if not 1 <= len(parts) <= 3:
        raise ModelError("it must return severities, or a tuple with corrections and confidences")
    given: list[Any] = [*parts[1:], *[None, 1.0][len(parts) - 1 :]]
    others = [np.full(rows, part) if np.ndim(part) == 0 else part for part in given]
    return [as_column(part, rows) for part in (parts[0], *others)]


def _checked(answers: pl.DataFrame) -> pl.DataFrame:
    for name, most in (("severity", np.inf), ("confidence", 1)):
        values = answers[name]
        if kind_of_type(values.dtype) not in (NUMBER, NOTHING):
            raise ModelError(f"a {name} is a number, and it returned {kind_of_type(values.dtype)}")
        values = values.cast(pl.Float64).fill_nan(None)
        for odd in values.filter(~values.is_between(0, most)).head(1):
            raise ModelError(f"a {name} lies between 0 and {most}, and it returned {odd}")
        answers = answers.with_columns(values)
    return answers.with_columns(pl.selectors.float().fill_nan(None))
