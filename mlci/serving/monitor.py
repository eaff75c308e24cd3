"""`Monitor`: the suite that CI runs, over live traffic."""

import atexit
import multiprocessing
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from datetime import timedelta
from multiprocessing.util import Finalize
from typing import Any, Self

import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.check import Check
from mlci.checks.shift.reference import Reference
from mlci.errors import DataError, DeclarationError
from mlci.history.alerts import Alert
from mlci.options import number, whole_number
from mlci.project import Site
from mlci.results import Result
from mlci.serving.correcting import Corrector
from mlci.serving.delivery import Batch, Malformed
from mlci.serving.folder import Folder
from mlci.serving.forks import polars_works
from mlci.serving.inbox import Inbox, as_batch, as_row
from mlci.serving.intake import Intake
from mlci.serving.kept import kept_rows
from mlci.serving.references import watch_for
from mlci.serving.telling import receivers_of
from mlci.serving.turns import Turns
from mlci.serving.watch import MOST_ROWS
from mlci.serving.worker import Worker
from mlci.serving.wrapping import F, wrapped
from mlci.suite import Suite

_MOST_IN_A_WINDOW = 1_000_000
_LIVE: "weakref.WeakSet[Monitor]" = weakref.WeakSet()


class Monitor:
    """Runs a suite over windows of served rows, in a thread of its own.

    What it cannot load raises here. After that, nothing raises into the caller or blocks it.
    A window closes at `window` rows, or `period` after its first. `reference`, a saved profile,
    stands in for the references of the suite's checks. `correct` lets row assertions replace the
    outputs of wrapped functions: True for all of the suite's that can, or a list of them.
    """

    def __init__(
        self,
        suite: Suite,
        *,
        directory: str | os.PathLike[str],
        reference: Reference | None = None,
        window: int | timedelta = 1000,
        period: float | timedelta | None = None,
        correct: bool | Iterable[Check | Assertion] = False,
        on_alert: Callable[[Alert], Any] | None = None,
        webhook: str | None = None,
        queue_size: int = 200_000,
        max_rows: int = MOST_ROWS,
        max_bytes: int = 2**28,
    ) -> None:
        if isinstance(window, timedelta):
            window, period = MOST_ROWS, window
        window = whole_number("window", window, most=_MOST_IN_A_WINDOW)
        queue_size = whole_number("queue_size", queue_size)
        max_rows = whole_number("max_rows", max_rows)
        max_bytes = whole_number("max_bytes", max_bytes)
        seconds = period.total_seconds() if isinstance(period, timedelta) else period
        if seconds is not None:
            seconds = number("period, in seconds,", seconds, zero=False)
        if not isinstance(directory, str | os.PathLike):
            raise DeclarationError(f"directory= takes a folder's path, not {directory!r}")
        self._receivers = receivers_of(on_alert, webhook)
        watch = watch_for(suite, reference, window, max_rows)
        self._site, self._roles, self._size = Site.of_caller(), suite.data.roles, queue_size
        self._root = self._site.root()
        self.directory = self._root / directory
        features = suite.model.features if suite.model else None
        self._intake = Intake(watch.kinds, self._roles.columns, features, self._roles.box)
        self._intake.table(Batch([{"": 0}], 1))  # Arrow's first conversion is slow
        self._corrector = Corrector.of(correct, suite.checks, watch.layout, self._intake)
        self._turns = Turns(watch, Folder(self.directory, max_bytes), seconds)
        try:
            self._turns.folder.create()
            with self._turns.folder.locked():
                self._turns.catch_up() if polars_works() else self._turns.folder.state()
        except OSError as error:
            raise DataError(f"cannot keep a monitor in {self.directory}: {error}") from None
        self._is_closed = False
        self._pause()
        self._started()
        _LIVE.add(self)

    def observe(self, row: Any) -> None:
        """One served row: its inputs and outputs by name, with its id if a label will follow."""
        rows = self._rows
        if rows is not None and type(row) is dict and len(rows.items) < rows.room:
            rows.items.append(row.copy())
        else:
            self._started().rows.put(as_row(row))

    def observe_many(self, table: Any) -> None:
        """A pandas, polars or Arrow table, or a list of rows."""
        self._started().rows.put(as_batch(table))

    def label(self, id: Any, value: Any) -> None:
        """The truth about a row that was observed earlier, by any worker or before a restart."""
        self._put_labels({self._roles.id: id, self._roles.label: value})

    def label_many(self, labels: Any) -> None:
        """A table, or a file's path, with the id and label columns."""
        self._put_labels(as_batch(labels, lambda: self._root))

    def wrap(self, predict: F) -> F:
        """`predict`, plain or async, with each batch observed together with its answer."""
        return wrapped(predict, self._started, self._corrector)

    def flush(self) -> bool:
        """Waits until all that was observed is judged or held for its window, and is saved.

        False says that it could not be saved, as on a full disk.
        """
        return self._started().flush()

    def close(self) -> None:
        """Judges the last, short window too. Rows that come afterwards are dropped."""
        self._is_closed = True
        if self._worker:
            self._worker.flush(end=True)

    def alerts(self) -> list[Alert]:
        """Of all workers that share the folder, oldest first. An open one has no `resolved`."""
        return list(self._turns.state().alerts)

    def results(self) -> list[Result]:
        """Each ordinary check's, on its latest window."""
        return list(self._turns.state().results.values())

    def counts(self) -> dict[str, int]:
        """Of this process, since the monitor was made."""
        worker = self._started()
        return {
            "observed": worker.rows.observed(),
            "processed": worker.counts["processed"],
            "dropped": worker.dropped,
            "dropped_labels": worker.labels.counts["dropped"],
            "malformed": worker.counts["malformed"] + self._turns.malformed,
            "corrected": worker.counts["corrected"],
            "errors": worker.counts["errors"] + self._turns.failures,
            "undelivered": sum(courier.failures for courier in worker.couriers),
        }

    def totals(self) -> dict[str, Any]:
        """Of all workers that have ever used the folder."""
        state = self._turns.state()
        names = ("rows", "labelled", "dropped", "malformed", "expired", "unmatched")
        found = {"windows": state.windows, "violations": dict(state.violations)}
        return {name: state.totals[name] for name in names} | found

    def left_out(self) -> dict[str, str]:
        """The checks that have turned out not to apply in serving, and why."""
        return self._turns.watch.left_out

    def kept_rows(self) -> pl.DataFrame:
        """The latest rows that assertions flagged in closed windows."""
        return kept_rows(self.directory)

    def collector(self) -> Any:
        """For `prometheus_client.REGISTRY.register`. Every worker reports the folder's totals."""
        from mlci.serving.prometheus import Collector

        return Collector(self._turns.state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _put_labels(self, labels: Any) -> None:
        if not (self._roles.id and self._roles.label):
            labels = Malformed("late labels need Data(id=..., label=...)")
        self._started().labels.put(labels)

    def _pause(self) -> None:
        """After a fork, the parent's rows are the parent's, and its threads are gone."""
        self._worker: Worker | None = None
        self._rows: Inbox | None = None
        self._starting = threading.Lock()

    def _started(self) -> Worker:
        if self._worker is None:
            with self._starting:
                if self._worker is None:
                    worker = Worker(self._turns, self._intake, self._size, self._receivers)
                    self._worker, self._rows = worker, worker.rows
                    weakref.finalize(self, worker.abandon).atexit = False
                    # A process of `multiprocessing` ends without running atexit's handlers.
                    if multiprocessing.parent_process():
                        Finalize(None, _at_exit, exitpriority=100)
                    if self._is_closed:
                        worker.flush(end=True)
        return self._worker


def _after_fork() -> None:
    for monitor in _LIVE:
        monitor._pause()
        monitor._turns.forget()


@atexit.register
def _at_exit() -> None:
    for monitor in list(_LIVE):
        if monitor._worker:
            monitor._worker.exit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
