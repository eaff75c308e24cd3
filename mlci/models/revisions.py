"""Runs a model as it was at a commit, in that commit's files, and remembers its outputs."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import polars as pl

from mlci.data.files import read_files
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError, ModelError
from mlci.history.actions import without_tokens
from mlci.history.lfs import fill, is_pointer
from mlci.history.repository import Repository, literal
from mlci.models.model import Model, is_predictions
from mlci.models.names import is_function
from mlci.models.process import Tree, call
from mlci.models.remembering import remembered
from mlci.models.running import Models
from mlci.parts.frames import Columns
from mlci.results import ModelRecord
from mlci.scratch import scratch_folder


class AbsentModel(ModelError):
    """`setup` ran, and left no model."""


class Revisions:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._models = Models()
        self._held = ExitStack()
        self._exports: dict[str, Path] = {}
        self._set_up: set[tuple[str, Path, str]] = set()
        self._since = time.time()

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker makes exports of its own, which go when it drops the work."""
        return _on_worker, (self.repository.top,)

    def outputs(self, model: Model, record: ModelRecord, commit: str, table: Table) -> Columns:
        project = model.site.root().relative_to(self.repository.top)

        def predict() -> Columns:
            tree = self._tree(model, commit, project)
            is_there = is_function(record.source) or (tree.root / record.source).exists()
            if model.setup and not is_there:
                raise AbsentModel(f"there is no file {record.source} after `{model.setup}`")
            return self._run(model, record, tree, table)

        about = (commit, project, record.source, record.features, model.python, model.setup)
        cache = self.repository.private / "predictions"
        return remembered(cache, repr((*about, model.batch_size)), table, predict, self._since)

    def refuse_other_rows(self, data: Data, table: Table, commit: str) -> None:
        """A commit's file of predictions is for the rows that it had, whatever today's ids are."""
        key, top = table.roles.id, self.repository.top
        path = data.site.root() / data.source if isinstance(data.source, str | Path) else top.parent
        if key not in table.schema or not path.is_relative_to(top):
            return
        name = path.relative_to(top).as_posix()
        if not self.repository.names(
            "diff", "--diff-filter=M", "--name-only", commit, "--", literal(name)
        ):
            return
        with suppress(DataError, pl.exceptions.PolarsError):  # then nothing is known of those rows
            then = read_files(self._export(commit), name, table.roles, data.options)
            shared = [n for n in table.schema if n != key and then.schema.get(n) == table.schema[n]]
            pairs = table.frame.join(then.frame, on=key, suffix="__then")
            same = pairs.select(pl.col(n).eq_missing(pl.col(f"{n}__then")).mean() for n in shared)
            shares = same.collect().row(0) if shared else ()
            if None not in shares and sum(share < 0.9 for share in shares) > len(shares) / 2:
                raise ModelError(
                    f"{name} had other rows under these ids, so its predictions are not for these. "
                    "Commit the new table with the old model's predictions for it, and let that "
                    "commit through with `mlci ledger override`"
                )

    def remove_exports(self) -> None:
        self._models.close()
        self._held.close()
        self._exports.clear()
        self._set_up.clear()
        self._since = time.time()

    def _run(self, model: Model, record: ModelRecord, tree: Tree, table: Table) -> Columns:
        """Takes from LFS what the model seems to need, and the rest only if it then fails."""
        pointers = [
            path for path in tree.top.rglob("*") if is_pointer(path) and not path.is_symlink()
        ]
        if is_function(record.source):
            likely = [path for path in pointers if not is_predictions(path.name)]
        else:
            likely = [path for path in pointers if path == (tree.root / record.source).resolve()]

        def run_with(files: list[Path]) -> Columns:
            for path in filter(is_pointer, files):
                fill(self.repository, path, path)
            return self._models.run(model, record.source, record.features, tree, table)

        try:
            return run_with(likely)
        except ModelError:
            if likely == pointers:
                raise
        return run_with(pointers)

    def _export(self, commit: str) -> Path:
        if commit not in self._exports:
            folder = self._held.enter_context(scratch_folder())
            self.repository.export(commit, folder)
            self._exports[commit] = folder
        return self._exports[commit]

    def _tree(self, model: Model, commit: str, project: Path) -> Tree:
        top = self._export(commit)
        (top / project).mkdir(parents=True, exist_ok=True)
        if model.setup and (commit, project, model.setup) not in self._set_up:
            variables = {"MLCI_ROOT": str(model.site.root()), "MLCI_COMMIT": commit}
            with without_tokens():
                what = f"its setup, `{model.setup}`,"
                call(model.setup, top / project, what, model.timeout, **variables)
            self._set_up.add((commit, project, model.setup))
        return Tree(top / project, top, self.repository.top)


def _on_worker(top: Path) -> Revisions:
    return Revisions(Repository(top))
