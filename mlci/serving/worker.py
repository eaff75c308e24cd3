"""The monitor's background work in one process."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from mlci.history.alerts import Alert
from mlci.serving import forks
from mlci.serving.delivery import Delivery
from mlci.serving.inbox import Inbox
from mlci.serving.intake import Intake
from mlci.serving.telling import Courier, announce, log
from mlci.serving.turns import Turns
from mlci.text import plural

_TICK = 0.05
_MOST_IN_A_TURN = 50_000
_PATIENCE, _SPOOL_PATIENCE, _EXIT_PATIENCE = 15, 10, 25


class Worker:
    def __init__(
        self,
        turns: Turns,
        intake: Intake,
        size: int,
        receivers: Mapping[str, Callable[[Alert], Any]],
    ) -> None:
        self.turns, self.intake = turns, intake
        self.rows, self.labels = Inbox(size), Inbox(size)
        self.counts: Counter[str] = Counter()
        self.couriers = [Courier(name, deliver) for name, deliver in receivers.items()]
        self._delivery, self._is_abandoned = Delivery(), False
        self._handed_over: list[Path] = []
        self._reported_drops, self._next_turn = 0, time.monotonic() + turns.pause()
        self._next_warning = self._next_plea = 0.0
        self._busy, self._ended = threading.RLock(), threading.Event()
        self._is_exiting = self._has_lost = False
        self._thread = threading.Thread(target=self._run, name="mlci-monitor", daemon=True)
        self._thread.start()

    def flush(self, *, end: bool = False) -> bool:
        """Whether the folder now holds all that this worker has taken."""
        if self._ended.is_set():
            with self._busy:  # another thread may still be closing
                return self.turns.is_saved
        if end:
            self._ended.set()
            self.rows.shut()
            self.labels.shut()
        with self._busy:
            self._step(flush=True, end=end)
            is_saved, self._has_lost = self.turns.is_saved and not self._has_lost, False
        deadline = time.monotonic() + _PATIENCE
        while any(file.exists() for file in self._handed_over) and not self._is_neglected():
            time.sleep(0.02)
        for courier in self.couriers:
            courier.wait(deadline - time.monotonic())
            if end:
                courier.send(None)
        return is_saved

    def abandon(self) -> None:
        """Its monitor is gone, so it closes itself."""
        self._is_abandoned = True

    def exit(self) -> None:
        """Its own thread flushes and ends, so that an assertion that hangs cannot hold the exit."""
        if not self._is_exiting:
            self._is_exiting = True
            self._thread.join(_EXIT_PATIENCE)

    def _run(self) -> None:
        while not self._ended.wait(_TICK):
            if self._is_abandoned or self._is_exiting:
                self.flush(end=self._is_abandoned)
                return
            self._step(flush=False, end=False)

    def _is_neglected(self) -> bool:
        """The rows are safe in the spool, but no alert can come until a monitor takes them."""
        if not forks.is_neglected(self.turns.folder.spool, _SPOOL_PATIENCE):
            return False
        if time.monotonic() >= self._next_plea:
            self._next_plea = time.monotonic() + 60
            self.counts["errors"] += 1
            log.error("rows wait in %s: %s", self.turns.folder.spool, forks.NO_JUDGE)
        return True

    def _step(self, *, flush: bool, end: bool) -> None:
        with self._busy:
            if self._ended.is_set() and not end:
                return
            try:
                for items, count in self.rows.drained():
                    self._delivery.count += count
                    self._delivery.rows += self.intake.tables(items, self._delivery.complain)
                    if self._delivery.count >= _MOST_IN_A_TURN:
                        self._turn(flush=False, end=False)
                for items, _ in self.labels.drained():
                    self._delivery.labels += self.intake.tables(items, self._delivery.complain)
                if flush or time.monotonic() >= self._next_turn:
                    self._turn(flush=flush, end=end)
            except (Exception, pl.exceptions.PanicException):
                self.counts["errors"] += 1
                log.exception("the monitor has failed on some rows, and goes on")

    def _turn(self, *, flush: bool, end: bool) -> None:
        delivery, self._delivery, now = self._delivery, Delivery(), time.monotonic()
        dropped = delivery.dropped = self.dropped - self._reported_drops
        is_new = bool(delivery.count or delivery.labels or delivery.malformed or dropped)
        self._reported_drops += dropped
        if dropped and now >= self._next_warning:
            self._next_warning = now + 60
            log.warning("the monitor has had to drop %s", plural(self.dropped, "row"))
        outcome = "lost"
        try:
            if not forks.polars_works():
                self._is_neglected()
                if is_new:
                    spool, most = self.turns.folder.spool, self.turns.folder.most_bytes // 8
                    self._handed_over = forks.hand_over(delivery, spool, most)
            elif is_new or flush or self.turns.is_due():
                for alert in self.turns.take(delivery, flush=flush, end=end):
                    announce(alert)
                    for courier in self.couriers:
                        courier.send(alert)
            outcome = "processed"
        finally:
            # Rows that were lost stay lost, so the next flush has to hear of them.
            self._has_lost |= outcome == "lost"
            self.counts[outcome] += delivery.count
            self.counts["malformed"] += delivery.malformed
            self._next_turn = now + self.turns.pause()

    @property
    def dropped(self) -> int:
        return self.rows.counts["dropped"] + self.counts["lost"]
