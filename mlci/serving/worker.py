"""The monitor's background work in one process."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from mlci.history.alerts import Alert
from mlci.serving import forks
from mlci.serving.inbox import Inbox
from mlci.serving.intake import Delivery, Intake
from mlci.serving.telling import Courier, announce, log
from mlci.serving.turns import Turns
from mlci.text import plural

_TICK, _TURN = 0.05, 1.0
_MOST_IN_A_TURN = 50_000
_PATIENCE = 15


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
        self._reported_drops, self._last_turn, self._next_warning = 0, time.monotonic(), 0.0
        self._busy, self._ended = threading.RLock(), threading.Event()
        threading.Thread(target=self._run, name="mlci-monitor", daemon=True).start()

    def flush(self, *, end: bool = False) -> None:
        if self._ended.is_set():
            return
        if end:
            self._ended.set()
            self.rows.shut()
            self.labels.shut()
        self._step(flush=True, end=end)
        deadline = time.monotonic() + _PATIENCE
        while any(file.exists() for file in self._handed_over) and time.monotonic() < deadline:
            time.sleep(0.02)
        if self._handed_over:
            with suppress(OSError), self.turns.folder.locked():  # the parent's turn has then ended
                self._handed_over = []
        for courier in self.couriers:
            courier.wait(deadline - time.monotonic())
            if end:
                courier.send(None)

    def abandon(self) -> None:
        """Its monitor is gone, so it closes itself."""
        self._is_abandoned = True

    def _run(self) -> None:
        while not self._ended.wait(_TICK):
            if self._is_abandoned:
                self.flush(end=True)
            else:
                self._step(flush=False, end=False)

    def _step(self, *, flush: bool, end: bool) -> None:
        with self._busy:
            if self._ended.is_set() and not end:
                return
            try:
                # Only what has come by now, or a busy service would keep a flush waiting for ever.
                left = len(self.rows.items)
                while left > 0 and (items := self.rows.take()):
                    left -= len(items)
                    self.intake.rows(items, self._delivery)
                    if self._delivery.count >= _MOST_IN_A_TURN and left > 0:
                        self._turn(flush=False, end=False)
                left = len(self.labels.items)
                while left > 0 and (items := self.labels.take()):
                    left -= len(items)
                    self.intake.labels(items, self._delivery)
                is_time = time.monotonic() - self._last_turn >= min(
                    _TURN, self.turns.period or _TURN
                )
                if flush or is_time or self._delivery.count >= _MOST_IN_A_TURN:
                    self._turn(flush=flush, end=end)
            except (Exception, pl.exceptions.PanicException):
                self.counts["errors"] += 1
                log.exception("the monitor has failed on some rows, and goes on")

    def _turn(self, *, flush: bool, end: bool) -> None:
        delivery, self._delivery, self._last_turn = self._delivery, Delivery(), time.monotonic()
        dropped = self.dropped - self._reported_drops
        is_new = bool(delivery.count or delivery.labels or delivery.malformed or dropped)
        self._reported_drops += dropped
        if dropped and self._last_turn >= self._next_warning:
            self._next_warning = self._last_turn + 60
            log.warning("the monitor has had to drop %s", plural(self.dropped, "row"))
        outcome = "lost"
        try:
            if not forks.polars_works():
                if is_new:
                    folder = self.turns.folder
                    self._handed_over = forks.hand_over(
                        delivery, folder.spool, folder.most_bytes // 8
                    )
            elif is_new or flush or self.turns.is_due():
                for alert in self.turns.take(delivery, dropped, flush=flush, end=end):
                    announce(alert)
                    for courier in self.couriers:
                        courier.send(alert)
            outcome = "processed"
        finally:
            self.counts[outcome] += delivery.count
            self.counts["malformed"] += delivery.malformed

    @property
    def dropped(self) -> int:
        return self.rows.counts["dropped"] + self.counts["lost"]
