"""One worker's turn at the folder: catch up with the others, judge what has come, and save."""

import math
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import polars as pl

from mlci.data.files import read_files
from mlci.data.table import Roles
from mlci.data.texts import as_written
from mlci.data.values import NUMBER
from mlci.errors import DataError
from mlci.history.alerts import Alert
from mlci.serving import forks, labels
from mlci.serving.delivery import Delivery
from mlci.serving.folder import Folder
from mlci.serving.frames import as_key, coalesced, stacked, tidied
from mlci.serving.memory import OPEN_WINDOWS, Memory
from mlci.serving.sizes import trimmed
from mlci.serving.state import State
from mlci.serving.telling import cause_of, log
from mlci.serving.watch import Watch
from mlci.text import listing

_MOST_UNSAVED = 200_000
_PAUSE, _LONGEST_PAUSE, _BYTES_A_SECOND = 1.0, 10.0, 2**24


class Turns:
    def __init__(self, watch: Watch, folder: Folder, period: float | None) -> None:
        self.watch, self.folder, self.period = watch, folder, period
        self.forget()

    def forget(self) -> None:
        """The next turn starts from what the folder holds."""
        self.failures, self.malformed, self.is_saved = 0, 0, True
        self._join_after, self._may_join = 0.0, False
        self._unsaved: list[Delivery] = []
        self.watch.resume(Memory(), self.folder.path.name)

    def state(self) -> State:
        """The folder's, unless it could not be brought up to date."""
        try:
            return (self.is_saved and self.folder.state()) or self.watch.memory.state
        except (OSError, DataError):
            return self.watch.memory.state

    def pause(self) -> float:
        """Seconds between turns. Each saves the open windows, so very large ones get fewer."""
        held = sum(self.watch.memory.frame(name).estimated_size() for name in OPEN_WINDOWS)
        return min(max(_PAUSE, held / _BYTES_A_SECOND), _LONGEST_PAUSE, self.period or math.inf)

    def is_due(self) -> bool:
        """Whether there is work, though this worker has no new row."""
        now, opened = time.time(), self.watch.memory.state.opened.values()
        is_late = self.period is not None and any(now - at >= self.period for at in opened)
        is_behind = is_late or self._may_join or not self.is_saved
        return is_behind or bool(forks.spooled(self.folder.spool))

    def take(self, delivery: Delivery, *, flush: bool, end: bool) -> list[Alert]:
        """Gives the alerts that began or ended. Where the folder fails, it judges in memory."""
        trouble, whole = None, Delivery()
        with ExitStack() as stack:
            try:
                self.folder.create()
                stack.enter_context(self.folder.locked())
                if self.catch_up():  # another worker's turn has replaced what was only in memory
                    for earlier in self._unsaved:
                        whole.extend(earlier)
                state = self.watch.memory.state
                state.taken = forks.take_over(self.folder.spool, whole, state.taken)
            except (OSError, DataError) as error:
                trouble = error
            whole.extend(delivery)
            memory = self.watch.memory
            memory.state.totals["dropped"] += whole.dropped
            known = whole.malformed
            self._judge(whole, flush=flush, end=end)
            self.malformed += whole.malformed - known
            if trouble is None:
                trouble = self._save(memory)
        if trouble and self.is_saved:
            log.error("the monitor's state is kept only in memory for now: %s", trouble)
        self.failures += trouble is not None
        self.is_saved = trouble is None
        self._unsaved = _bounded([*self._unsaved, delivery]) if trouble else []
        news, memory.news = memory.news, []
        return news

    def catch_up(self) -> bool:
        """Whether another worker has had a turn."""
        state = self.folder.state()
        if state is None or state.version == self.watch.memory.state.version:
            return False
        self.watch.resume(self.folder.load(state), self.folder.path.name)
        return True

    def _save(self, memory: Memory) -> OSError | None:
        try:
            self.folder.save(memory)
        except OSError as error:
            with suppress(OSError, DataError):  # a half-finished save must not fill the disk more
                self.folder.sweep(memory.state, self.folder.state())
            return error
        with suppress(OSError):
            forks.remove(self.folder.spool, memory.state.taken)
        return None

    def _judge(self, delivery: Delivery, *, flush: bool, end: bool) -> None:
        watch, memory, roles = self.watch, self.watch.memory, self.watch.layout.roles
        for name, opened in list(memory.state.opened.items()):
            if self.period is not None and time.time() - opened >= self.period:
                watch.close(labelled=name == "labelled")
        parts = [self._frame(table, delivery) for table in coalesced(delivery.rows)]
        frame = stacked(parts, watch.kinds, delivery.complain)
        if known := delivery.malformed:
            watch.complain(delivery.cause, known)
            delivery.cause = ""
        if frame.height:
            unlabelled = watch.add(tidied(frame))
            if roles.id and roles.label and unlabelled.height:
                labels.wait(unlabelled, roles.id, memory, self.folder)
        # A label of another kind is refused here, so that its row still waits for the right one.
        kind = watch.kinds.get(str(roles.label)) or memory.state.predicted
        given = [self._labels(table, kind, delivery) for table in coalesced(delivery.labels)]
        kinds = {str(roles.label): kind} if kind else {}
        given = [stacked(given, kinds, delivery.complain)] if given else []
        if delivery.malformed > known:
            watch.complain(delivery.cause, delivery.malformed - known)
        if given:
            labels.hold(given, memory)
        self._may_join |= bool((given or frame.height) and memory.frame("labels").height)
        if self._may_join and (flush or time.monotonic() >= self._join_after):
            # A join reads the ids of all waiting rows, so it gets a tenth of the time at most.
            began = time.monotonic()
            found = labels.joined(str(roles.label), memory, self.folder)
            self._join_after, self._may_join = began + 10 * (time.monotonic() - began), False
            watch.add_labelled(found)
            memory.state.totals["unmatched"] = memory.frame("labels").height
        for name in OPEN_WINDOWS:
            if end:
                watch.close(labelled=name == "labelled", is_short=True)
            elif memory.frame(name).height:
                memory.state.opened.setdefault(name, time.time())
        watch.peek()

    def _frame(self, table: Any, delivery: Delivery) -> pl.DataFrame:
        try:
            if isinstance(table, Path):
                roles = Roles(id=self.watch.layout.roles.id, label=self.watch.layout.roles.label)
                table = as_written(read_files(table.parent, table.name, roles, None))
            frame = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
            frame = frame.drop(pl.selectors.object()) if pl.Object in frame.dtypes else frame
            return trimmed(frame, delivery.complain)
        except (Exception, pl.exceptions.PanicException) as error:
            delivery.complain(f"a table cannot be read: {cause_of(error)}", _height(table))
            return pl.DataFrame()

    def _labels(self, table: Any, kind: str | None, delivery: Delivery) -> pl.DataFrame:
        frame, roles = self._frame(table, delivery), self.watch.layout.roles
        if not frame.height:
            return frame
        id, label = str(roles.id), str(roles.label)
        if id not in frame.columns or label not in frame.columns or frame[id].dtype.is_nested():
            delivery.complain(f"labels need the columns {id!r} and {label!r}", frame.height)
            return pl.DataFrame()
        frame = tidied(frame)
        if isinstance(table, Path) and kind == NUMBER and frame[label].dtype == pl.String:
            numbers = frame[label].cast(pl.Float64, strict=False)  # one bad cell has made all text
            if (bad := frame[id].filter(numbers.is_null() & frame[label].is_not_null())).len():
                cause = f"{table.name} has a label that is no number, at {id} {listing(bad, 5)}"
                delivery.complain(cause, len(bad))
            frame = frame.with_columns(numbers)
        return pl.DataFrame([as_key(frame[id]).alias(labels.KEY), frame[label]])


def _height(table: Any) -> int:
    return 1 if isinstance(table, Path) else len(table)


def _bounded(unsaved: list[Delivery]) -> list[Delivery]:
    """The latest rows and labels. Of the others, only their number is left to report."""
    kept, forgotten, size = [], Delivery(), 0
    for delivery in reversed(unsaved):
        size += delivery.count + sum(map(_height, delivery.labels))
        if size <= _MOST_UNSAVED and (delivery.count or delivery.labels):
            kept.append(delivery)
        else:
            forgotten.dropped += delivery.count + delivery.dropped
            forgotten.complain(delivery.cause, delivery.malformed)
    return [forgotten, *reversed(kept)]
