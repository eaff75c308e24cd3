"""All that a watch remembers between windows, as plain data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from mlci.history.alerts import Alert, Kind
from mlci.serving.state import State
from mlci.stats.watching import Detector, Floats

ROW, WINDOW = "__row", "__window"
"""Each row's place in the stream, and its window."""
OPEN_WINDOWS = ("held", "labelled")
_MOST_ALERTS = 500
_CALM_WINDOWS = 3


@dataclass(frozen=True)
class Sighting:
    kind: Kind
    check: str
    message: str
    column: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass
class Memory:
    state: State = field(default_factory=State)
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    """`held` and `labelled` are the open windows, `waiting` the rows and `labels` the labels that
    have yet to meet, `context` each entity's latest rows, and `kept` those that were flagged."""
    arrays: dict[str, Floats] = field(default_factory=dict)
    news: list[Alert] = field(default_factory=list)
    """The alerts that have begun or ended, and that nobody has been told of."""
    window: int = 0
    now: datetime | None = None
    """Of the rows being judged. Without a time of their own, it is the clock's."""

    def frame(self, name: str) -> pl.DataFrame:
        return self.frames.get(name, _EMPTY)

    def array(self, name: str, length: int) -> Floats:
        """To be changed in place."""
        if len(self.arrays.get(name, ())) != length or not length:
            self.arrays[name] = np.zeros(length)
        return self.arrays[name]

    def detector(self, name: str, sizes: Sequence[int], level: float) -> Detector:
        detector = Detector(sizes, level, self.arrays.get(name))
        self.arrays[name] = detector.state
        return detector

    def see(self, key: str, sighting: Callable[[], Sighting]) -> None:
        """Begins an alert, or prolongs the open one with this key."""
        state, now = self.state, self.now or datetime.now(UTC)
        if key in state.lasting:
            self._change(key, last_seen=now, last_window=self.window)
            return
        state.totals["alerts"] += 1
        alert = Alert(
            id=f"{state.id}:{state.totals['alerts']}",
            source=state.source,
            suite=state.suite,
            first_seen=now,
            last_seen=now,
            window=self.window,
            last_window=self.window,
            **vars(sighting()),
        )
        state.lasting[key] = alert.id
        oldest = next((a for a in state.alerts if a.resolved), None)
        is_full = len(state.alerts) >= _MOST_ALERTS
        state.alerts = [*(a for a in state.alerts if not (is_full and a is oldest)), alert]
        self.news.append(alert)

    def clear(self, key: str) -> None:
        self.state.calm.pop(key, None)
        if key in self.state.lasting:
            self.news.append(self._change(key, resolved=self.now or datetime.now(UTC)))
            del self.state.lasting[key]

    def fault(self, key: str, sighting: Callable[[], Sighting]) -> None:
        """For what needs no evidence but itself."""
        self.state.calm[key] = 0
        self.see(key, sighting)

    def fine(self, key: str) -> None:
        """A window has gone by without that fault."""
        if key in self.state.calm:
            self.state.calm[key] += 1
            if self.state.calm[key] >= _CALM_WINDOWS:
                self.clear(key)

    def _change(self, key: str, **changes: Any) -> Alert:
        alerts, wanted = self.state.alerts, self.state.lasting[key]
        at = next(at for at in reversed(range(len(alerts))) if alerts[at].id == wanted)
        alerts[at] = alerts[at].model_copy(update=changes)
        return alerts[at]


_EMPTY = pl.DataFrame()
