"""What one run has read and predicted, so that nothing is done twice."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import HistoryError, MlciError, ModelError
from mlci.history.checkout import Checkout
from mlci.history.ledger import Ledger
from mlci.history.lfs import content_of, is_pointer
from mlci.history.repository import short
from mlci.models.locating import Locator
from mlci.models.model import Model, is_predictions
from mlci.models.outputs import stored_outputs, with_outputs
from mlci.models.process import Tree
from mlci.models.remembering import remembered
from mlci.models.revisions import AbsentModel, Revisions
from mlci.models.running import Models
from mlci.models.spreading import outputs_of
from mlci.once import Once, Same
from mlci.parts.cluster import connected
from mlci.parts.frames import Columns
from mlci.results import ModelRecord
from mlci.workspace.tables import Tables


class NoModelYet(MlciError):
    """The model came later, so there is nothing to judge or to compare with."""


class Workspace:
    """Adds to tables the outputs of the working tree's models, or a commit's, and a baseline's."""

    def __init__(
        self,
        baseline: Model | str | Checkout | None = None,
        *,
        isolated: bool = False,
        shared: Path | None = None,
        client: Any = None,
    ) -> None:
        """`baseline` is a model, a revision, or a checkout that knows one; by default it is found.

        `isolated` gives models processes of their own. Other processes also use the folder
        `shared`. `client` is a Dask client or a scheduler's address.
        """
        self._held = ExitStack()
        self._cluster = None if client is None else self._held.enter_context(connected(client))
        self.tables = Tables(self._cluster)
        self._baseline: Model | None = None
        if isinstance(baseline, Model):
            self._baseline, baseline = baseline, None
        self.checkout = baseline if isinstance(baseline, Checkout) else Checkout(baseline)
        self.records: dict[str, ModelRecord] = {}
        """How each suite's model was found."""
        self._models, self._shared = Models(isolated=isolated), shared
        self._revisions, self._once = Once(), Once()

    def move_to(self, commit: str | None) -> None:
        self.checkout.commit, self.records, self._once = commit, {}, Once()
        for revisions in self._revisions.values():
            revisions.remove_exports()

    def table(self, data: Data) -> Table:
        return self.tables.open(data)

    def sealed_rows(self, table: Table, root: Path) -> pl.Series:
        """True on the rows that belong to one of a project's sealed test sets."""
        return self.tables.seals(root).rows_in(table)

    def ledger(self, root: Path) -> Ledger:
        return self.checkout.ledger(root)

    def with_outputs(self, data: Data, model: Model | None, suite: str) -> Table:
        """The table with the model's outputs, or else with those that it stores."""
        if model is not None:
            return self.predicted(data, model, suite)
        table = self.table(data)
        return with_outputs(table, stored_outputs(table)) if data.roles.outputs else table

    def predicted(self, data: Data, model: Model, suite: str) -> Table:
        """The table with the outputs of the model under judgement."""
        if (commit := self.checkout.commit) is None:
            return self._as_it_stands(data, model, suite)
        with _blaming(f"{model} at {short(commit)}"):
            locator = Locator(self.ledger(model.site.root()), model, suite)
            is_head = commit == locator.repository.head
            try:
                today = locator.today()
            except ModelError:
                # A model without history is HEAD's only if nothing else has changed.
                if not is_head or locator.repository.is_dirty:
                    raise
                today = None
            if today is not None:
                as_declared = is_head and locator.holds(commit, today.source)
                record = today if as_declared else locator.at(commit)
                found = self._at(data, locator, record, commit)
                assert record is not None
                self.records[suite] = record
                return found
        return self._as_it_stands(data, model, suite)

    def predicted_before(self, data: Data, model: Model | None, suite: str) -> Table:
        """The table with the baseline's outputs."""
        if self._baseline:
            return self._as_it_stands(data, self._baseline, None)
        if model is None:
            raise ModelError("a comparison needs Suite(model=...), or a Model as the baseline")
        with _blaming(f"the baseline of {model}"):
            locator = Locator(self.ledger(model.site.root()), model, suite)
            locator.today()
            commit = self.checkout.baseline(model.site.root())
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
            else (Same(model.source), model.features, model.batch_size)
        )
        with _blaming(repr(model)):
            raw = self._once((table, same_model), lambda: outputs(table, self._shared))
        predicted = self._once((table, model), lambda: predict(table, raw))
        if suite and (record := model.record()):
            self.records[suite] = record
        return predicted

    def _at(self, data: Data, locator: Locator, record: ModelRecord | None, commit: str) -> Table:
        model, repository = locator.model, locator.repository
        too_early = NoModelYet(f"there was no model yet at {short(commit)}")
        if record is None:
            raise too_early

        revisions = self._revisions(repository, lambda: Revisions(repository))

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
            return self._once((data, model, record, commit), predict_own_rows)
        except AbsentModel:
            if commit != self.checkout.commit and locator.is_first(commit):
                raise too_early from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.move_to(None)
        self.tables.close()
        self._models.close()
        self._held.close()
        self.checkout.close()


@contextmanager
def _blaming(model: str) -> Iterator[None]:
    try:
        yield
    except (ModelError, HistoryError) as error:
        raise ModelError(f"{model}: {error}") from error
