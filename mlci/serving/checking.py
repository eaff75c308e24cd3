"""Runs a suite's ordinary checks on a window."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from mlci.checks.assertion import inspector_of, violations
from mlci.checks.check import Check
from mlci.checks.inspector import Reach
from mlci.checks.plan import Estimate, Plan, scanned
from mlci.data.table import Table
from mlci.models.names import is_output
from mlci.results import Result
from mlci.serving.context import FIRED, Context
from mlci.serving.frames import as_key
from mlci.serving.kept import FLAGGED_BY, keep
from mlci.serving.layout import Layout, LeftOut, NeedsLabels
from mlci.serving.memory import Memory, Sighting
from mlci.serving.telling import cause_of
from mlci.serving.thresholds import evidence_against
from mlci.serving.window import Window
from mlci.text import listing

_EXAMPLES = 5


@dataclass
class _Look:
    """One window's findings, as they are gathered."""

    window: Window
    estimates: dict[Check, Estimate] = field(default_factory=dict)
    errors: dict[Check, str] = field(default_factory=dict)
    reaches: dict[Check, Reach] = field(default_factory=dict)
    fired: dict[Check, pl.Series] = field(default_factory=dict)
    """On the context's rows, for the checks that have a reach."""
    context: Context | None = None


class Checking:
    def __init__(self, checks: Sequence[Check], layout: Layout, level: float, most_rows: int):
        """`level` is the chance that any threshold ever alerts while it holds."""
        self.layout, self.most_rows = layout, most_rows
        self.level = level / max(sum(not check.expectation for check in checks), 1)
        # Which checks need labels shows only when they are planned, so they move over then.
        self.labelled = [c for c in checks if layout.roles.label in c.measure.columns]
        self.unlabelled = [check for check in checks if check not in self.labelled]
        self._unplanned = set(self.unlabelled)
        self.left_out: dict[str, str] = {}

    def judge(self, window: Window, memory: Memory) -> None:
        if window.labelled and self._unplanned:  # after a restart, labels may come first
            probe = _Look(Window(window.frame, self.layout))
            for check in [check for check in self.unlabelled if check in self._unplanned]:
                with self._alone(check, probe):
                    check.measure.plan(_table(check, probe.window), check.bound)
            self._unplanned = set(probe.errors)
        checks = self.labelled if window.labelled else self.unlabelled
        look = _Look(window)
        self._estimate([c for c in checks if window.is_closed or c.expectation], look, memory)
        for check, estimate in look.estimates.items():
            with self._alone(check, look):
                self._weigh(check, estimate, look, memory)
        if not window.is_closed:
            return
        for check, cause in look.errors.items():
            memory.state.results[check.name] = check.result(memory.state.suite, "error", cause)
            message = f"{check.name} cannot run: {cause}"
            memory.fault(f"error:{check.name}", partial(Sighting, "check", check.name, message))
        if look.context and look.fired:
            reaches = [look.reaches[check] for check in look.fired]
            memory.frames["context"] = look.context.kept(reaches, self.most_rows)

    def _estimate(self, checks: Sequence[Check], look: _Look, memory: Memory) -> None:
        plans: dict[Check, Plan] = {}
        for check in checks:
            with self._alone(check, look):
                table = _table(check, look.window)
                if reach := None if look.window.labelled else _reach(check, table):
                    look.reaches[check] = reach
                    look.estimates[check] = self._over_time(check, table, look, memory)
                else:
                    plans[check] = check.measure.plan(table, check.bound)
        estimate = scanned(plans.values(), look.window.table)
        for check, plan in plans.items():
            with self._alone(check, look):
                look.estimates[check] = estimate(plan)

    def _over_time(self, check: Check, table: Table, look: _Look, memory: Memory) -> Estimate:
        if look.context is None:
            kept, window = memory.frame("context"), look.window
            is_last = window.is_closed and window.is_short
            look.context = Context.of(kept, window.scored[0], table, self.layout, is_last=is_last)
        inspector = inspector_of(check)
        assert inspector is not None
        severity = inspector.severity(look.context.table)
        look.fired[check] = look.context.newly_fired(check.name, severity, look.reaches[check])
        fired, own = int(look.fired[check].sum()), severity[look.context.earlier :]
        judged = max(own.count(), fired)
        found = violations(max(len(own), judged), judged, fired)
        return replace(found, value=fired) if check.expectation and judged else found

    def _weigh(self, check: Check, estimate: Estimate, look: _Look, memory: Memory) -> None:
        state, window, key = memory.state, look.window, f"check:{check.name}"
        result = check.judge(state.suite, estimate)
        rows = self._flagged(check, look) if estimate.violations else None

        def sighting() -> Sighting:
            return _sighting(check, result, rows, self.layout)

        if not window.is_closed:
            if result.status == "failed":
                memory.fault(key, sighting)
            return
        state.results[check.name] = result
        state.violations[check.name] += estimate.violations or 0
        memory.fine(f"error:{check.name}")
        if rows is not None:
            memory.frames["kept"] = keep(memory.frame("kept"), rows, self.most_rows)
        if result.value is None:
            return
        evidence = evidence_against(check, estimate)
        if evidence is not None:
            alerting, cleared = memory.detector(key, [len(evidence)], self.level).update(evidence)
            if alerting:
                memory.see(key, sighting)
            elif cleared:
                memory.clear(key)
        elif result.status != "failed":
            memory.fine(key)
        elif estimate.violations or not window.is_short:  # a few rows have few distinct values
            memory.fault(key, sighting)

    def _flagged(self, check: Check, look: _Look) -> pl.DataFrame | None:
        """The rows that fired. One that looks over time brings its entity's other rows along."""
        if (inspector := inspector_of(check)) is None:
            return None
        if look.context is None or check not in look.fired:
            table = _table(check, look.window)
            fired = (inspector.severity(table) > 0).fill_null(False)
            rows = table.collect(table.frame.filter(fired))
            return rows.with_columns(flagged_by=pl.lit(check.name))
        frame, fired, entity = look.context.frame, look.fired[check], self.layout.roles.entity
        frame = frame.with_columns(flagged_by=pl.when(fired).then(pl.lit(check.name)))
        if entity:
            keys = as_key(frame[entity])
            frame = frame.filter(keys.is_in(keys.filter(fired).implode()))
        return frame.drop(pl.selectors.starts_with(FIRED))

    @contextmanager
    def _alone(self, check: Check, look: _Look) -> Iterator[None]:
        try:
            yield
        except (NeedsLabels, LeftOut) as reason:
            (self.labelled if look.window.labelled else self.unlabelled).remove(check)
            if isinstance(reason, NeedsLabels):
                self.labelled.append(check)
            else:
                self.left_out[check.name] = str(reason)
        except (Exception, SystemExit, pl.exceptions.PanicException) as error:
            look.estimates = {c: found for c, found in look.estimates.items() if c is not check}
            look.errors[check] = cause_of(error)


def _table(check: Check, window: Window) -> Table:
    return window.scored[1] if any(map(is_output, check.measure.columns)) else window.table


def _reach(check: Check, table: Table) -> Reach | None:
    """That of a check which counts rows by their entity's earlier ones."""
    inspector = inspector_of(check)
    is_grouped = re.search(r"\.(gap|ratio|worst)\(", check.measure.name)
    if inspector is None or is_grouped or not hasattr(check.measure, "inspector"):
        return None
    reach = inspector.reach(table)
    return reach if reach.over == "entity" else None


def _sighting(check: Check, result: Result, rows: pl.DataFrame | None, layout: Layout) -> Sighting:
    message, details = result.message, {"value": result.value, "rows": result.rows}
    if rows is not None and (rows := rows.drop_nulls(FLAGGED_BY)).height:
        message += f"; {check.measure.explain(rows.lazy())}" if check.measure.explain else ""
        if layout.roles.id in rows.columns:
            examples = rows[str(layout.roles.id)].head(_EXAMPLES)
            message += f"; first at {examples.name} {listing(examples)}"
            details["examples"] = {examples.name: examples.to_list()}
    read = [name for name in check.measure.columns if check.measure.name.startswith(f"{name}.")]
    return Sighting("check", check.name, message, max(read, key=len, default=None), details)
