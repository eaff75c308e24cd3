"""A suite over a stream of rows: cuts windows and judges them. It has no thread and no file."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import polars as pl

from mlci.checks.shift.concept import ConceptShift, relation_of
from mlci.checks.shift.drift import Drift
from mlci.checks.shift.profile import Profile
from mlci.checks.shift.reference import Compared
from mlci.data.table import Roles
from mlci.data.values import NUMBER, TEXT, kind_of_type
from mlci.models.names import PREDICTION
from mlci.serving import shifting
from mlci.serving.checking import Checking
from mlci.serving.frames import stacked
from mlci.serving.layout import Layout
from mlci.serving.memory import OPEN_WINDOWS, ROW, WINDOW, Memory, Sighting
from mlci.serving.sizes import MOST_COLUMNS
from mlci.serving.telling import cause_of
from mlci.serving.window import Window
from mlci.suite import Suite
from mlci.text import plural

MALFORMED = "malformed rows"
MOST_ROWS = 50_000
Watcher = (
    shifting.DriftWatch | shifting.ConceptWatch | shifting.ForecastWatch | shifting.PerformanceWatch
)


class Watch:
    def __init__(
        self,
        suite: Suite,
        roles: Roles,
        profile_for: Callable[[Compared], Profile],
        reference: Profile | None,
        window: int,
        most_rows: int = MOST_ROWS,
    ) -> None:
        self.name, self.size = suite.name, window
        self._left_out = {c.name: "it needs a baseline" for c in suite.checks if c.measure.compares}
        self._left_out |= {
            c.name: "it calls the model" for c in suite.checks if c.measure.calls_model
        }
        checks = [check for check in suite.checks if check.name not in self._left_out]
        compared = {c: reference or profile_for(c) for c in checks if isinstance(c, Compared)}
        profiles = list(
            {id(p): p for p in [*filter(None, [reference]), *compared.values()]}.values()
        )
        columns = [column for profile in profiles for column in profile.columns]
        self.kinds = {c.name: c.holds for c in columns if c.holds in (NUMBER, TEXT)}
        features = frozenset(column.name for column in columns if column.role == "feature")
        features |= frozenset((suite.model and suite.model.features) or ())
        has_outputs = bool(suite.model or roles.outputs) or any(c.role == "output" for c in columns)
        threshold = suite.model.threshold if suite.model else None
        self.layout = Layout(roles, threshold, features, has_outputs)
        ordinary = [check for check in checks if check not in compared]
        self.checking = Checking(ordinary, self.layout, shifting.FOR_EVER, most_rows)
        self.watchers: list[Watcher] = []
        for check, profile in compared.items():
            self.watchers += self._watchers(check, profile)
        if errors := next((profile.errors for profile in profiles if profile.errors), None):
            self.watchers.append(shifting.PerformanceWatch(errors))
        setup = [(c.name, str(c.bound), getattr(c, "min_effect", None)) for c in checks]
        described = repr((setup, [profile.fingerprint for profile in profiles]))
        self.setup = hashlib.sha256(described.encode()).hexdigest()[:16]
        self.memory = Memory()

    def _watchers(self, check: Compared, profile: Profile) -> Sequence[Watcher]:
        if isinstance(check, Drift):
            roles = self.layout.roles
            return [shifting.DriftWatch(check, profile, roles, labelled=x) for x in (False, True)]
        assert isinstance(check, ConceptShift)
        relation, errors = relation_of(profile), profile.errors
        concept = shifting.ConceptWatch(check.name, profile, relation)
        if errors is None or relation.forecast is None:
            return [concept]
        return [concept, shifting.ForecastWatch(check.name, profile, relation, errors)]

    @property
    def left_out(self) -> dict[str, str]:
        return self._left_out | self.checking.left_out

    def resume(self, memory: Memory, source: str) -> None:
        """Evidence against other checks or another reference says nothing about these."""
        self.memory, state = memory, memory.state
        if state.setup != self.setup:
            for key in list(state.lasting):
                memory.clear(key)
            memory.arrays, state.results = {}, {}
        state.suite, state.source, state.setup = self.name, source, self.setup

    def complain(self, cause: str, count: int) -> None:
        self.memory.state.totals["malformed"] += count
        self.memory.window = self.memory.state.windows
        message = f"{plural(count, 'row')} cannot be taken as given: {cause}"
        self.memory.fault(MALFORMED, partial(Sighting, "check", MALFORMED, message))

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Judges each window that these rows fill. Gives those among them that have no label."""
        state, label = self.memory.state, self.layout.roles.label
        held = self.memory.frame("held").height
        place = pl.int_range(pl.len(), dtype=pl.Int64)
        frame = self.layout.named(frame).with_columns(
            (place + state.totals["rows"]).alias(ROW),
            ((place + held) // self.size + state.windows).alias(WINDOW),
        )
        state.totals["rows"] += frame.height
        if PREDICTION in self.layout.outputs(frame) and not frame[PREDICTION].dtype.is_nested():
            state.predicted = kind_of_type(frame[PREDICTION].dtype)
        has_labels = label in frame.columns and frame[str(label)].count() > 0
        start = 0
        while start < frame.height:
            part = frame.slice(start, max(self.size - self.memory.frame("held").height, 1))
            start += part.height
            if self._hold("held", part).height >= self.size:
                self.close()
            if has_labels:
                self.add_labelled(part.drop_nulls(label) if part[str(label)].has_nulls() else part)
        return frame.filter(pl.col(str(label)).is_null()) if has_labels else frame

    def add_labelled(self, frame: pl.DataFrame) -> None:
        self.memory.state.totals["labelled"] += frame.height
        while frame.height:
            room = max(self.size - self.memory.frame("labelled").height, 1)
            if self._hold("labelled", frame.head(room)).height >= self.size:
                self.close(labelled=True)
            frame = frame.slice(room)

    def close(self, *, labelled: bool = False, is_short: bool = False) -> None:
        """Judges the rows that are held, as one window."""
        name = "labelled" if labelled else "held"
        if self.memory.frame(name).height:
            frame = self.memory.frames.pop(name)
            self.memory.state.windows += not labelled
            self.memory.state.totals["looks"] += 1
            self.memory.state.opened.pop(name, None)
            self._judge(frame, labelled=labelled, is_closed=True, is_short=is_short)

    def peek(self) -> None:
        """An early look at the open windows, so that a slow stream does not hide a violation."""
        for name in OPEN_WINDOWS:
            if (frame := self.memory.frame(name)).height:
                self._judge(frame, labelled=name == "labelled", is_closed=False, is_short=True)

    def _hold(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        held = stacked([self.memory.frame(name), rows], None, self.complain)
        self.memory.frames[name] = held
        return held

    def _judge(
        self, frame: pl.DataFrame, *, labelled: bool, is_closed: bool, is_short: bool
    ) -> None:
        memory, state, there = self.memory, self.memory.state, dict.fromkeys(frame.columns)
        # A label or an optional field that no row of this window has is missing, not unknown.
        roles = self.layout.roles
        known = dict.fromkeys([*state.columns, *filter(None, [roles.label]), *roles.box])
        if absent := [name for name in known if name not in there]:
            frame = frame.with_columns(pl.lit(None).alias(name) for name in absent)
        if len(there) + len(absent) > len(state.columns):
            state.columns = frame.columns[: MOST_COLUMNS // 2]
        window = Window(frame.rechunk(), self.layout, labelled, is_closed, is_short)
        if is_closed and not labelled:
            memory.fine(MALFORMED)
            with self._alone("outputs", is_closed):
                if lacking := frame.height - window.scored[0].height:
                    self.complain("a prediction or score is missing", lacking)
        memory.window = int(frame[WINDOW].to_numpy().max())
        with self._alone("checks", is_closed):
            self.checking.judge(window, memory)
        for watcher in self.watchers:
            if watcher.labelled == labelled:
                with self._alone(watcher.name, is_closed, type(watcher).__name__ + str(labelled)):
                    watcher.judge(window, memory)

    @contextmanager
    def _alone(self, name: str, is_closed: bool, part: str = "") -> Iterator[None]:
        key = f"error:{name}:{part}"
        try:
            yield
        except (Exception, pl.exceptions.PanicException) as error:
            message = f"{name} cannot run: {cause_of(error)}"
            self.memory.fault(key, partial(Sighting, "check", name, message))
        else:
            if is_closed:
                self.memory.fine(key)
