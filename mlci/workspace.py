"""What one run has read and predicted, so that nothing is done twice."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import polars as pl

from mlci.data.frames import is_table
from mlci.data.source import Data
from mlci.data.splitting import in_parts
from mlci.data.table import Table
from mlci.errors import HistoryError, MlciError, ModelError
from mlci.history.actions import Job
from mlci.history.baseline import default_baseline
from mlci.history.ledger import Ledger
from mlci.history.lfs import content_of, is_pointer
from mlci.history.repository import Repository, short
from mlci.models.locating import Locator
from mlci.models.model import Model, is_predictions
from mlci.models.outputs import stored_outputs, with_outputs
from mlci.models.process import Tree
from mlci.models.remembering import remembered
from mlci.models.revisions import AbsentModel, Revisions
from mlci.models.running import Models
from mlci.models.spreading import outputs_of
from mlci.parts.cluster import connected
from mlci.parts.frames import Columns
from mlci.results import ModelRecord
from mlci.testsets.imprint import Rows
from mlci.testsets.sealing import SealedData, Seals

T = TypeVar("T")


class NoModelYet(MlciError):
    """The model came later, so there is nothing to judge or to compare with."""


class Workspace:
    """Judges the working tree's models, or those of `commit`, against a baseline."""

    def __init__(
        self,
        baseline: Model | str | None = None,
        *,
        isolated: bool = False,
        shared: Path | None = None,
        client: Any = None,
    ) -> None:
        """`isolated` gives models processes of their own. Other processes also use `shared`.

        `client` is a Dask client or a scheduler's address.
        """
        self._held = ExitStack()
        self._cluster = None if client is None else self._held.enter_context(connected(client))
        self._models, self._shared = Models(isolated=isolated), shared
        self.commit: str | None = None
        self.records: dict[str, ModelRecord] = {}
        """How each suite's model was found."""
        self._baseline = baseline
        self._lasting: dict[Hashable, Any] = {}
        self._of_commit: dict[Hashable, Any] = {}

    def move_to(self, commit: str | None) -> None:
        self.commit, self.records, self._of_commit = commit, {}, {}
        for revisions in self._lasting.values():
            if isinstance(revisions, Revisions):
                revisions.remove_exports()

    def table(self, data: Data) -> Table:
        """Refuses the rows of a sealed test set to all but its gate."""

        def read() -> Table:
            with self._cluster.client.as_current() if self._cluster else nullcontext():
                table = replace(data.read(), open=self.table)
            # A model must get the types of the user's pandas frame, which its parts would lack.
            sent = table.files or isinstance(data.source, str | os.PathLike)
            table = in_parts(table, self._cluster if sent else None)
            if not isinstance(data, SealedData):
                Seals(data.site.root(), self.rows).refuse(data, table)
            return table

        def shared() -> Table:
            is_first = _identity(data) not in self._lasting
            table = _once(self._lasting, _identity(data), read)
            # A file may have them in another letter case, which only their names reveal.
            absent = frozenset(data.options.declared - {*table.schema})
            if absent and not (is_first or table.files or is_table(data.source)):
                return _once(self._lasting, (_identity(data), absent), read)
            return table

        return _once(self._lasting, data, shared)

    def rows(self, data: SealedData) -> Rows:
        return _once(self._lasting, (Rows, data), lambda: Rows(self.table(data)))

    def sealed_rows(self, table: Table, root: Path) -> pl.Series:
        """True on the rows that belong to one of a project's sealed test sets."""
        return Seals(root, self.rows).rows_in(table)

    def ledger(self, root: Path) -> Ledger:
        def opened() -> Ledger:
            ledger = Ledger(Repository(root))
            if Job.current(root) and ledger.remote:  # a runner's clone never has the branch
                ledger.fetch_if_reachable()
            return ledger

        return _once(self._lasting, (Ledger, root), opened)

    def baseline(self, root: Path) -> str | None:
        """The baseline's commit. There is none for a first commit, or where a Model was given."""

        def find() -> str | None:
            if isinstance(self._baseline, str):
                return self.ledger(root).repository.resolve(self._baseline)
            return None if self._baseline else default_baseline(self.ledger(root), self.commit)

        return _once(self._of_commit, ("baseline", root), find)

    def baseline_if_known(self, root: Path) -> str | None:
        """For the record. The checks that needed a baseline have already said what is wrong."""
        try:
            return self.baseline(root)
        except HistoryError:
            return None

    def with_outputs(self, data: Data, model: Model | None, suite: str) -> Table:
        """The table with the model's outputs, or else with those that it stores."""
        if model is not None:
            return self.predicted(data, model, suite)
        table = self.table(data)
        return with_outputs(table, stored_outputs(table)) if data.roles.outputs else table

    def predicted(self, data: Data, model: Model, suite: str) -> Table:
        """The table with the outputs of the model under judgement."""
        if self.commit is None:
            return self._as_it_stands(data, model, suite)
        with _blaming(f"{model} at {short(self.commit)}"):
            locator = Locator(self.ledger(model.site.root()), model, suite)
            is_head = self.commit == locator.repository.head
            try:
                today = locator.today()
            except ModelError:
                # A model without history is HEAD's only if nothing else has changed.
                if not is_head or locator.repository.is_dirty:
                    raise
                today = None
            if today is not None:
                as_declared = is_head and locator.holds(self.commit, today.source)
                record = today if as_declared else locator.at(self.commit)
                found = self._at(data, locator, record, self.commit)
                assert record is not None
                self.records[suite] = record
                return found
        return self._as_it_stands(data, model, suite)

    def predicted_before(self, data: Data, model: Model | None, suite: str) -> Table:
        """The table with the baseline's outputs."""
        if isinstance(self._baseline, Model):
            return self._as_it_stands(data, self._baseline, None)
        if model is None:
            raise ModelError("a comparison needs Suite(model=...), or a Model as the baseline")
        with _blaming(f"the baseline of {model}"):
            locator = Locator(self.ledger(model.site.root()), model, suite)
            locator.today()
            commit = self.baseline(model.site.root())
        if commit is None:
            raise NoModelYet("this is the first commit, so there is no baseline yet")
        with _blaming(f"the baseline of {model}, at {short(commit)}"):
            return self._at(data, locator, locator.at(commit), commit)

    def _as_it_stands(self, data: Data, model: Model, suite: str | None) -> Table:
        def outputs(table: Table, shared: Path | None = None) -> Columns:
            tree, source = Tree.working(model.site.root()), model.source
            if isinstance(source, str) and is_pointer(tree.root / source):
                source = str(content_of(tree.root / source))
            run = partial(self._models.run, model, source, model.features, tree)
            if shared is None or self._cluster:  # the folder is on this machine only
                return outputs_of(table, source, run)
            name = model.identity
            return outputs_of(table, source, lambda t: remembered(shared, name, t, partial(run, t)))

        def predict(table: Table, raw: Columns | None = None) -> Table:
            with _blaming(repr(model)):
                found = with_outputs(table, outputs(table) if raw is None else raw, model.threshold)
            return replace(found, predict=None if is_predictions(model.source) else predict)

        table = self.table(data)
        same_model = (
            model.identity
            if isinstance(model.source, str)
            else (_Same(model.source), model.features, model.batch_size)
        )
        with _blaming(repr(model)):
            raw = _once(self._of_commit, (table, same_model), lambda: outputs(table, self._shared))
        predicted = _once(self._of_commit, (table, model), lambda: predict(table, raw))
        if suite and (record := model.record()):
            self.records[suite] = record
        return predicted

    def _at(self, data: Data, locator: Locator, record: ModelRecord | None, commit: str) -> Table:
        model, repository = locator.model, locator.repository
        too_early = NoModelYet(f"there was no model yet at {short(commit)}")
        if record is None:
            raise too_early

        revisions = _once(self._lasting, repository, lambda: Revisions(repository))

        def predict(table: Table) -> Table:
            outputs = outputs_of(
                table, record.source, partial(revisions.outputs, model, record, commit)
            )
            again = None if is_predictions(record.source) else predict
            return replace(with_outputs(table, outputs, record.threshold), predict=again)

        def predict_own_rows() -> Table:
            if is_predictions(record.source) and not model.setup:
                revisions.refuse_other_rows(data, self.table(data), commit)
            return predict(self.table(data))

        try:
            return _once(self._of_commit, (data, model, record, commit), predict_own_rows)
        except AbsentModel:
            if commit != self.commit and locator.is_first(commit):
                raise too_early from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.move_to(None)
        self._models.close()
        self._held.close()
        for ledger in self._lasting.values():
            if isinstance(ledger, Ledger):
                ledger.repository.close()


def _identity(data: Data) -> Hashable:
    """The same for two suites that declare one table alike."""
    if not isinstance(data.source, str | Path):
        return _Same(data.source), type(data).__name__, repr(data.roles), data.site.root()
    options = replace(data.options, declared=frozenset())  # those follow each suite's checks
    return type(data).__name__, repr({**vars(data), "site": data.site.root(), "options": options})


class _Same:
    """Stands for an object in a key, and keeps it alive so that no other takes its id."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _once(known: dict[Hashable, Any], key: Hashable, work: Callable[[], T]) -> T:
    """Keeps a failure too, so that a broken model is not tried again for every check."""
    if key not in known:
        try:
            known[key] = work()
        except MlciError as error:
            known[key] = error
    if isinstance(known[key], MlciError):
        raise known[key]
    found: T = known[key]
    return found


@contextmanager
def _blaming(model: str) -> Iterator[None]:
    try:
        yield
    except (ModelError, HistoryError) as error:
        raise ModelError(f"{model}: {error}") from error
