"""Runs the model on changed copies of a table, and keeps each row's worst copy."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mlci.behaviour.pairs import Findings, Pair, Watched, from_to, identify, paired, two_outputs
from mlci.checks.assertion import Assertion
from mlci.data.frames import from_pandas
from mlci.data.table import Table
from mlci.data.values import TEXT, kind_of_type, python_values
from mlci.errors import DataError, ModelError
from mlci.explain.permuting import input_columns
from mlci.models.changing import predicted_with
from mlci.text import listing, summary_of

if TYPE_CHECKING:
    import pandas as pd

BATCH = 65_536
_CHANGED = "changed_"
_LONGEST_TEXT = 60

Changes = Callable[[Table], Iterator[pl.DataFrame]]
"""Each holds the columns that one copy replaces."""
Severity = Callable[[pl.DataFrame, pl.DataFrame, list[str]], pl.Series]
"""From the rows before and after a change, and the names of the outputs."""


def probed(
    name: str,
    expectation: str,
    changes: Changes,
    watched: Watched,
    columns: Sequence[str] = (),
    severity: Severity | None = None,
) -> Assertion:
    def find(table: Table) -> Findings:
        if taken := [n for n in columns if n == table.roles.label or n in table.outputs]:
            raise DataError(f"{listing(taken)} is no input of the model, so it cannot be changed")
        table.require(columns)
        outputs, rows = watched.columns(table), table.frame.collect()
        worst = pl.repeat(None, table.height, dtype=pl.Float64, eager=True)
        # Each row's worst copy so far, and what the copies that were ever its worst held.
        winner, held = np.full(table.height, -1), {n: rows[n] for n in (*columns, *outputs)}
        changed_in: dict[str, list[int]] = {name: [] for name in held}
        for number, after in enumerate(_copies(table, changes, outputs)):
            differs = {n: _differs(rows[n], after[n]) for n in after.columns if n not in outputs}
            if not (touched := [name for name, mask in differs.items() if mask.any()]):
                continue
            changed = pl.select(pl.any_horizontal(differs[name] for name in touched)).to_series()
            if severity:
                found = severity(rows, after, outputs)
            else:
                found = watched.moved(rows.select(outputs), after.select(outputs))
            worse = (changed & (found > worst.fill_null(-1))).fill_null(False)
            worst, winner[worse.to_numpy()] = found.zip_with(worse, worst), number
            for name in (*touched, *outputs):
                held[name] = _either(worse, after[name], held.get(name, rows[name]))
                changed_in.setdefault(name, []).append(number)
        partners = pl.DataFrame(
            _either(pl.Series(np.isin(winner, changed_in[name])), values, rows[name])
            for name, values in held.items()
        )
        inputs = [name for name in partners.columns if name not in outputs]

        def pair(table: Table, position: int) -> Pair:
            return _pair(table, position, rows[position], partners[position], inputs, outputs)

        shown = partners.select(*inputs, *outputs).rename(lambda name: _CHANGED + name)
        return Findings(worst, shown, pair)

    return paired(name, expectation, find, *columns)


def _copies(table: Table, changes: Changes, outputs: list[str]) -> Iterator[pl.DataFrame]:
    """Each change, with the model's outputs on it."""
    names: deque[list[str]] = deque()

    def noted(change: pl.DataFrame) -> pl.DataFrame:
        names.append(change.columns)
        return change

    try:
        for copy in predicted_with(table, map(noted, changes(table))):
            yield copy.frame.select(*names.popleft(), *outputs).collect()
    except ModelError:
        for change in changes(table):  # they shared a call, so find the one to blame
            try:
                next(predicted_with(table, [change]))
            except ModelError as error:
                blank = all(column.null_count() == len(column) for column in change)
                doing = "missing" if blank else "changed"
                raise ModelError(f"with {listing(change.columns)} {doing}, {error}") from error
        raise


def _plain(values: pl.Series) -> pl.Series:
    return values.cast(pl.String) if kind_of_type(values.dtype) == TEXT else values


def _either(mask: pl.Series, these: pl.Series, others: pl.Series) -> pl.Series:
    """In a type that holds both."""
    return pl.select(pl.when(mask).then(_plain(these)).otherwise(_plain(others))).to_series()


def _differs(before: pl.Series, after: pl.Series) -> pl.Series:
    return _plain(before).ne_missing(_plain(after))


def _pair(
    table: Table,
    position: int,
    before: pl.DataFrame,
    after: pl.DataFrame,
    inputs: list[str],
    outputs: list[str],
) -> Pair:
    """Only one column's values are kept, since results go to a ledger that holds no rows."""
    column, *others = [name for name in inputs if _differs(before[name], after[name]).item()]
    old, new = (python_values(side[column])[0] for side in (before, after))
    key, (row,) = identify(table, position)
    moved, found = two_outputs(before.select(outputs), after.select(outputs))
    also = f" (and {listing(others, 3)} too)" if others else ""
    note = (
        f"at {key} {listing([row])}, changing {column} {from_to(old, new)}{also} "
        f"takes the {found['output']} {moved}"
    )
    values = [v[:_LONGEST_TEXT] if isinstance(v, str | list | bytes) else v for v in (old, new)]
    changed = {"column": column, "values": values, "also_changed": others[:10]}
    return note, {"key": key, "rows": [row, row], **changed, **found}


def inputs_of(table: Table) -> "pd.DataFrame":
    """What a user's function sees: every column but the label and the outputs."""
    return table.to_pandas(input_columns(table)).reset_index(drop=True)


def called(function: Callable[..., Any], *frames: "pd.DataFrame") -> Any:
    """A user's function on copies, since it may write to them."""
    try:
        return function(*(frame.reset_index(drop=True).copy() for frame in frames))
    except Exception as error:
        raise DataError(f"{name_of(function)} raised {summary_of(error)}") from error


def changed_by(function: Callable[..., Any], *frames: "pd.DataFrame") -> pl.DataFrame:
    """The columns of the last frame, as the function returns them, that differ from the first's."""
    import pandas as pd

    answers = []
    for start in range(0, len(frames[0]), BATCH):
        batches = [frame.iloc[start : start + BATCH] for frame in frames]
        answer, rows = called(function, *batches), len(batches[0])
        if not isinstance(answer, pd.DataFrame) or len(answer) != rows:
            got = f"{len(answer):,} rows" if isinstance(answer, pd.DataFrame) else type(answer)
            raise DataError(
                f"{name_of(function)} must return a pandas table of the {rows:,} rows that it was "
                f"given, and it returned {getattr(got, '__name__', got)}"
            )
        if unknown := [name for name in answer if name not in frames[0]]:
            raise DataError(f"{name_of(function)} returned {listing(unknown)}, which is no input")
        is_own = answer.index.sort_values().equals(pd.RangeIndex(rows))
        answers.append(answer.sort_index() if is_own else answer)
    whole = pd.concat(answers, ignore_index=True)
    latest = {name: (whole if name in whole else frames[-1])[name] for name in frames[0]}
    differing = {n: values for n, values in latest.items() if not values.equals(frames[0][n])}
    return from_pandas(pd.DataFrame(differing)).with_columns(pl.selectors.float().fill_nan(None))


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))
