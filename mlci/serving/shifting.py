"""Watches windows for drift, concept shift and falling performance."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mlci.checks.shift.concept import CHANGED
from mlci.checks.shift.drift import MIN_EFFECT, Drift, finding, source, watched
from mlci.checks.shift.errors import Errors, losses
from mlci.checks.shift.profile import Profile
from mlci.checks.shift.relation import Relation
from mlci.checks.shift.shares import Shares
from mlci.checks.shift.summary import Reading, Summary
from mlci.data.table import Roles
from mlci.models.names import PREDICTION
from mlci.serving.memory import WINDOW, Memory, Sighting
from mlci.serving.window import Window
from mlci.stats.watching import Floats, share_evidence

FOR_EVER = 0.05
"""The chance that one of these ever alerts while nothing has changed.

Half is for a reference that is unlike its source, and half for the windows.
"""
_STEP = 25
_RECENT = 200


class DriftWatch:
    def __init__(self, check: Drift, profile: Profile, roles: Roles, *, labelled: bool) -> None:
        summaries = watched(profile, roles, check.only)
        self.name, self.min_effect, self.roles = check.name, check.min_effect, roles
        self.labelled = labelled
        self.level = FOR_EVER / 2 / (len(summaries) + 1)
        self.summaries = [s for s in summaries if (s.role == "label") == labelled]
        names = {summary.name for summary in self.summaries}
        self.pairs = (
            profile.pairs if profile.pairs and set(profile.pairs.columns) <= names else None
        )
        self._limits: dict[tuple[str | None, int], Floats] = {}

    def judge(self, window: Window, memory: Memory) -> None:
        if not (window.is_closed and self.summaries):
            return
        readings = {summary.name: self._read(summary, window, memory) for summary in self.summaries}
        groups = {name: reading.shares for name, reading in readings.items()}
        evidence = [self._evidence(name, shares, memory) for name, shares in groups.items()]
        key = f"{self.name}:{'labels' if self.labelled else 'columns'}"
        detector = memory.detector(key, [len(found) for found in evidence], self.level)
        alerting, cleared = detector.update(np.concatenate(evidence))
        for at, stream in alerting.items():
            summary = self.summaries[at]
            sighting = partial(self._sighting, summary, readings[summary.name], stream)
            memory.see(f"{key}:{summary.name}", sighting)
        for at in cleared:
            memory.clear(f"{key}:{self.summaries[at].name}")
        if self.pairs:
            moved = [
                name
                for name, found in zip(groups, evidence, strict=True)
                if f"{key}:{name}" in memory.state.lasting or found[:, 0].max() > 0
            ]
            joint = self.pairs.read(readings, moved, window.frame.height, self.min_effect)
            names = self.pairs.names

            def together(at: int) -> Sighting:
                return Sighting("drift", self.name, joint.say(at), details={"columns": names(at)})

            found = self._evidence(None, [joint], memory)
            _alert(memory, f"{self.name}:together", found, self.level, together)

    def _read(self, summary: Summary, window: Window, memory: Memory) -> Reading:
        rows = window.scored_rows if summary.role == "output" else window.rows
        name, seen = source(summary, self.roles), f"{self.name}:seen:{summary.name}"
        reading = summary.read(
            rows, rows[name], self.min_effect, memory.array(seen, summary.memory)
        )
        if summary.role == "output" and name not in rows.table.outputs:
            # A service may report its inputs alone, and then the outputs are unknown, not missing.
            reading.shares[0].observed[:] = reading.shares[0].expected
        return reading

    def _evidence(self, name: str | None, families: Sequence[Shares], memory: Memory) -> Floats:
        limits = []
        for at, shares in enumerate(families):
            if (name, at) not in self._limits or shares.family == "chosen":
                level = self.level / len(families)
                self._limits[name, at] = shares.limits(level, memory.state.totals["looks"] + 1)
            limits.append(self._limits[name, at])
        observed = np.concatenate([shares.observed for shares in families])
        rows = np.repeat([shares.rows for shares in families], [len(found) for found in limits])
        return share_evidence(observed, np.concatenate(limits), rows)

    def _sighting(self, summary: Summary, reading: Reading, stream: int) -> Sighting:
        for shares in reading.shares:
            if stream < len(shares.expected):
                break
            stream -= len(shares.expected)
        found = finding(summary, reading, shares, stream)
        if summary.role == "output":
            return Sighting("prediction-drift", self.name, found["message"], summary.name, found)
        return Sighting("drift", self.name, found["message"], summary.name, found)


class ConceptWatch:
    labelled = True

    def __init__(self, name: str, profile: Profile, relation: Relation) -> None:
        self.name, self.summaries, self.relation = name, profile.by_name, relation
        self.margins = relation.margins(FOR_EVER / 2)

    def judge(self, window: Window, memory: Memory) -> None:
        if not window.is_closed:
            return
        found = self.relation.read(window.scored_rows, self.summaries, self.margins)

        def sighting(_: int) -> Sighting:
            first, *_others = where = self.relation.where(found, self.summaries)
            message = f"{CHANGED}: {first['message']}"
            return Sighting("concept-shift", self.name, message, first["column"], {"where": where})

        _alert(memory, self.name, found.evidence, FOR_EVER / 2, sighting)


class ForecastWatch:
    """Needs no label."""

    labelled = False

    def __init__(self, name: str, profile: Profile, relation: Relation, errors: Errors) -> None:
        self.name, self.summaries, self.relation = name, profile.by_name, relation
        self.errors = errors

    def judge(self, window: Window, memory: Memory) -> None:
        if not window.is_closed or PREDICTION not in window.scored[1].outputs:
            return
        rows = window.scored_rows
        expected, shares = self.relation.expect(rows, self.summaries, self.errors, MIN_EFFECT)
        memory.state.expected = expected
        details = {"measure": self.errors.name, "reference": self.errors.mean, "expected": expected}
        evidence = share_evidence(shares.observed, shares.limits(FOR_EVER / 2), shares.rows)

        def sighting(at: int) -> Sighting:
            return Sighting("performance", self.name, shares.say(at), None, details)

        _alert(memory, f"{self.name}:expected", evidence, FOR_EVER / 2, sighting)


class PerformanceWatch:
    """Takes a step every few labels, without waiting for a window of them."""

    name = "performance"
    labelled = True

    def __init__(self, errors: Errors) -> None:
        self.errors = errors
        self.limits = errors.read(np.zeros(1), np.zeros(1)).limits(FOR_EVER / 2)

    def judge(self, window: Window, memory: Memory) -> None:
        frame, table = window.scored
        done, memory.state.scored = memory.state.scored, 0 if window.is_closed else frame.height
        if PREDICTION not in table.outputs:
            return
        new = losses(window.scored_rows, is_regression=self.errors.is_regression)[done:]
        # The first number says how many of the latest losses have yet to make a step.
        waiting, *_ = before = memory.arrays.get("losses", np.zeros(1))
        every, first = np.concatenate([before[1:], new]), len(before) - 1
        # Longer steps keep a fast stream cheap, and its windows are long anyway.
        step = max(_STEP, frame.height // 10 if window.is_closed else 0)
        windows, latest, end = frame[WINDOW].to_numpy()[done:], memory.window, first - int(waiting)
        while len(every) - end >= _STEP:
            start, end = end, min(end + step, len(every))
            shares = self.errors.read(every[start:end], every[max(end - _RECENT, 0) : end])
            memory.window = int(windows[end - first - 1])
            evidence = share_evidence(shares.observed, self.limits, shares.rows)
            _alert(memory, self.name, evidence, FOR_EVER / 2, partial(self._sighting, shares))
        memory.window = latest
        memory.arrays["losses"] = np.concatenate([[len(every) - end], every[-_RECENT:]])

    def _sighting(self, shares: Shares, at: int) -> Sighting:
        details = {"measure": self.errors.name, "reference": self.errors.mean}
        return Sighting("performance", self.name, shares.say(at), None, details)


def _alert(
    memory: Memory, key: str, evidence: Floats, level: float, sighting: Callable[[int], Sighting]
) -> None:
    alerting, cleared = memory.detector(key, [len(evidence)], level).update(evidence)
    if alerting:
        memory.see(key, partial(sighting, alerting[0]))
    elif cleared:
        memory.clear(key)
