"""Gets a model's raw outputs for a table: from a file, from this process or from another."""

import re
import signal
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from mlci.data.frames import from_pandas
from mlci.data.table import Table
from mlci.errors import ModelError
from mlci.history.actions import without_tokens
from mlci.models.imports import importing_from
from mlci.models.model import Model, is_predictions
from mlci.models.names import FRAME
from mlci.models.prediction_files import predictions_for
from mlci.models.process import ModelProcess, Tree
from mlci.parts.frames import Columns
from mlci.text import listing

if TYPE_CHECKING:
    from mlci.models.calling import Loaded

_MOST_PROCESSES = 2
"""A model and its baseline."""


class Models:
    """Runs models, and keeps the latest processes for checks that call them again.

    With `isolated`, every model that can be named gets a process; else only those that need one.
    """

    def __init__(self, *, isolated: bool = False) -> None:
        self.isolated = isolated
        self._processes: dict[Hashable, ModelProcess] = {}
        self._latest: tuple[Any, Tree, Loaded] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker starts processes of its own."""
        return partial(Models, isolated=self.isolated), ()

    def run(
        self, model: Model, source: Any, features: Sequence[str] | None, tree: Tree, table: Table
    ) -> Columns:
        """`source` and `features` are the model's own, or what they were at the tree's commit."""
        if is_predictions(source):
            return predictions_for(table, tree.root, source)
        if FRAME in table.schema:
            raise ModelError(
                "this check needs one prediction for each row, and not a detector's boxes"
            )
        with without_tokens(), self._loaded(model, source, tree) as loaded:
            import pandas as pd

            from mlci.models.calling import Call

            inputs = table.to_pandas(_features(features, loaded.features, table))
            size, timed = table.timed_batch or model.batch_size, table.timed_batch is not None
            # Where the table has the boxes, the model is one that classifies them.
            box = () if table.schema.keys() >= {*table.roles.box} else table.roles.box
            answers = []
            for start in range(0, len(inputs), size):
                batch = inputs.iloc[start : start + size].reset_index(drop=True)
                with _within_time(model, is_needed=not isinstance(loaded, ModelProcess)):
                    answers.append(loaded.answer(batch, Call(start, timed, box)))
        return from_pandas(pd.concat([a for a in answers if len(a)] or answers, ignore_index=True))

    def close(self) -> None:
        self._latest = None
        while self._processes:
            self._processes.popitem()[1].close()

    @contextmanager
    def _loaded(self, model: Model, source: Any, tree: Tree) -> Iterator["Loaded | ModelProcess"]:
        if not (model.python or tree.is_export or (self.isolated and isinstance(source, str))):
            from mlci.models.calling import Loaded

            with importing_from(tree.root):
                # A large table asks the same model again for each of its parts.
                if not (self._latest and self._latest[0] is source and self._latest[1] == tree):
                    with _within_time(model):
                        self._latest = source, tree, Loaded(source, tree.root)
                yield self._latest[2]
            return
        key = (source, tree, model.python, model.timeout)
        process = self._processes.pop(key, None) or ModelProcess(model, source, tree)
        try:
            yield process
        except BaseException:
            process.close()
            raise
        self._processes[key] = process
        if len(self._processes) > _MOST_PROCESSES:
            self._processes.pop(next(iter(self._processes))).close()


class _Overdue(BaseException):
    """Not an Exception, which the model might catch."""


@contextmanager
def _within_time(model: Model, *, is_needed: bool = True) -> Iterator[None]:
    """In this process only a signal can stop a model, if the timer is there and is free."""
    is_possible = (
        hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    )
    if not (is_needed and is_possible) or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def interrupt(*_: object) -> None:
        raise _Overdue

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(model.timeout, 1e8))
        yield
    except _Overdue:
        raise model.overdue() from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _features(given: Sequence[str] | None, fitted: Sequence[str] | None, table: Table) -> list[str]:
    roles = table.roles
    columns = [name for name in table.schema if name not in (roles.label, *roles.outputs)]
    if given is not None:
        features = list(given)
    elif fitted is not None:
        # LightGBM and ONNX converters store a name with underscores for its odd characters,
        # and a file's header may be in another letter case.
        known = [*columns, roles.label or ""]
        spelled = {_underscored(name): name for name in known}
        features = [n if n in known else spelled.get(_underscored(n), n) for n in fitted]
    else:
        features = [name for name in table.schema if name not in roles.columns]
    if roles.label in features:
        raise ModelError(f"it would receive the label, {roles.label!r}, as a feature")
    if absent := [name for name in features if name not in columns]:
        raise ModelError(
            f"it takes {listing(absent)}, which the data lacks; "
            f"the columns are {listing(columns, 60)}"
        )
    if not features:
        raise ModelError("every column has a role, so say what it receives with features=")
    table.require(features)
    return features


def _underscored(name: str) -> str:
    return re.sub(r"\W", "_", name).casefold()
