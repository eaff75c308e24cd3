"""Measures of the worst slice: against the whole, and against the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from mlci.checks import expressions
from mlci.checks.losses import GivenLoss, describing_columns, loss_of, with_old_loss
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, split_missing, undefined
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.errors import DataError, DeclarationError
from mlci.explain.inputs import refuse_unusable
from mlci.explain.worse import least_support, worse_slices
from mlci.models.names import PREDICTION, SCORE
from mlci.options import whole_number
from mlci.text import plural

_LISTED, _NAMED = 5, 2
_NONE_FOUND = "no slice is worse by more than chance explains"


def slice_gap(
    *,
    columns: Sequence[str] | None = None,
    loss: GivenLoss = None,
    min_support: int | None = None,
    max_depth: int = 2,
) -> Measure:
    """How far the worst slice's error is above that of all rows, beyond what chance explains.

    A row's error is 1 for a wrong class, or the absolute error, unless `loss` is "brier" or an
    expression. A slice has up to `max_depth` conditions on `columns`, and `min_support` rows.
    """
    return _measure("slice_gap", columns, loss, min_support, max_depth, compares=False)


def slice_regression(
    *,
    columns: Sequence[str] | None = None,
    loss: GivenLoss = None,
    min_support: int | None = None,
    max_depth: int = 2,
) -> Measure:
    """The most that any slice's error has risen since the baseline, beyond what chance explains.

    It takes the options of `slice_gap`.
    """
    return _measure("slice_regression", columns, loss, min_support, max_depth, compares=True)


def _measure(
    name: str,
    columns: Sequence[str] | None,
    given: GivenLoss,
    min_support: int | None,
    max_depth: int,
    *,
    compares: bool,
) -> Measure:
    chosen = [columns] if isinstance(columns, str) else list(dict.fromkeys(map(str, columns or ())))
    if columns is not None and not chosen:
        raise DeclarationError("columns= needs at least one column")
    whole_number("max_depth", max_depth)
    if min_support is not None:
        whole_number("min_support, a number of rows,", min_support, 2)
    options = list(chosen)
    reads = frozenset([PREDICTION])
    if isinstance(given, pl.Expr):
        options.append(f"loss={expressions.describe(given)}")
        reads = expressions.columns_of(given)
    elif isinstance(given, str) and given == "brier":
        options.append("loss=brier")
        reads = frozenset([SCORE])
    elif given is not None:
        raise DeclarationError(f"loss= is 'brier' or a polars expression, not {given!r}")

    def plan(table: Table) -> Plan:
        table.require(chosen)
        names = chosen or describing_columns(table)
        if not names:
            raise DataError("every column has a role, so say which to slice on with columns=")
        refuse_unusable({name: table.schema[name] for name in names})
        if compares:
            table, loss, old = with_old_loss(table, given)
            losses = {"__loss": loss.values, "__old_loss": old}
        else:
            loss = loss_of(table, given)
            losses = {"__loss": loss.values}
        # Numbered, since a column may be called "rows".
        features = {f"__feature{i}": name for i, name in enumerate(names)}

        def finish(counts: pl.DataFrame) -> Estimate:
            present, rows, missing = split_missing(counts, *losses)
            support = min_support or least_support(rows - missing)
            if rows - missing < 2 * support:
                why = f"slices of {plural(support, 'row')} need at least {2 * support:,} to judge"
                return undefined(rows, missing, why)
            if len(present) < rows - missing:
                present = present[np.repeat(np.arange(len(present)), present["rows"])]
            arrays = [present[key].to_numpy() for key in losses]
            if not all(np.isfinite(array).all() for array in arrays):
                return undefined(rows, missing, "the loss is infinite on some rows")
            described = present.select(**{name: key for key, name in features.items()})
            search = worse_slices(described, *arrays, min_support=support, max_depth=max_depth)
            found = list(islice(search, _LISTED))
            slices = [one.as_details(loss.name, compares=compares) for one in found]
            note = "; also worse: ".join(one["text"] for one in slices[:_NAMED])
            return Estimate(
                # Rounded, so that the order in which the rows came leaves no trace.
                float(f"{found[0].at_least:.10g}") if found else 0.0,
                rows,
                missing,
                note=f"that much is beyond chance for {note}" if note else _NONE_FOUND,
                details={"slices": slices},
                limits=(0.0, np.inf),
            )

        keys = {key: pl.col(name) for key, name in features.items()} | losses
        return Plan((Tally(table.frame, keys),), finish)

    title = f"{name}({', '.join(options)})" if options else name
    measure = Measure.of(title, plan, *chosen, *reads, has_interval=False)
    return replace(measure, compares=compares)
