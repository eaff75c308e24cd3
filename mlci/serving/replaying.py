"""`replay`: what a monitor would have said of a log of served rows."""

import copy
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from mlci.checks.shift.profile import with_roles
from mlci.checks.shift.reference import Reference
from mlci.checks.timeline import declared_span, span, ticks
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError, DeclarationError
from mlci.history.alerts import Alert
from mlci.models.names import PREDICTION, SCORE
from mlci.options import whole_number
from mlci.serving.frames import tidied
from mlci.serving.memory import Memory
from mlci.serving.references import watch_for
from mlci.serving.state import State
from mlci.suite import Suite
from mlci.text import plural
from mlci.workspace import Workspace


def replay(
    suite: Suite,
    log: Data,
    *,
    reference: Reference | None = None,
    window: int | timedelta = 1000,
    name: str = "replay",
) -> list[Alert]:
    """Runs a suite over a table in time order, in windows of so many rows or of so much time.

    The log takes from the suite each role that it does not name. The suite's model scores it,
    unless it holds outputs. Alerts carry the log's times.
    """
    if not isinstance(suite, Suite) or not isinstance(log, Data):
        raise DeclarationError("replay() takes a suite, and the log as mlci.Data(...)")
    if isinstance(window, timedelta):
        declared_span(window, "window")
    else:
        window = whole_number("window, unless it is a timedelta,", window)
    if not isinstance(name, str):
        raise DeclarationError(f"name= takes text, not {name!r}")
    with Workspace() as workspace:
        table = with_roles(workspace.table(log), suite.data.roles)
        if not table.height:
            raise DataError(f"{log} has no rows")
        table.require(table.roles.columns)
        if suite.model and not (table.roles.outputs or {PREDICTION, SCORE} & table.schema.keys()):
            scored = copy.copy(log)
            scored.roles = table.roles
            table = workspace.predicted(scored, suite.model, suite.name)
        size = window if isinstance(window, int) else table.height + 1
        # The reference may have labels, though the log has none.
        roles = replace(table.roles, label=table.roles.label or suite.data.roles.label)
        watch = watch_for(suite, reference, size, predict=table.predict, roles=roles)
    digest = hashlib.sha256(repr((name, watch.setup, window, table.fingerprint)).encode())
    watch.resume(memory := Memory(State(id=digest.hexdigest()[:12])), name)
    for rows in _windows(table, window):
        memory.now = _moment(rows[table.roles.time][-1]) if table.roles.time else None
        watch.add(rows)
        if isinstance(window, timedelta):
            watch.close()
            watch.close(labelled=True)
    watch.close(is_short=True)
    watch.close(labelled=True, is_short=True)
    return memory.state.alerts


def _windows(table: Table, window: int | timedelta) -> Iterator[pl.DataFrame]:
    table.require(table.schema)
    frame = tidied(table.frame.collect())
    if table.roles.time is not None or isinstance(window, timedelta):
        times = frame.select(ticks(table)).to_series()
        if times.has_nulls():
            raise DataError(f"{table.roles.time} is missing on {plural(times.null_count(), 'row')}")
        frame = frame.sort(ticks(table), maintain_order=True)
    if isinstance(window, int):
        return frame.iter_slices(window)
    number = (ticks(table) - ticks(table).min()) // span(window, table)
    return iter(frame.with_columns(__part=number).partition_by("__part", include_key=False))


def _moment(value: object) -> datetime | None:
    """A time with no zone is shown as it stands, so it is taken for UTC."""
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if not isinstance(value, datetime):
        return None
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
