"""Gets a model's raw outputs for a table: here, from a file, or from another process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from mlci.data.files import read_files
from mlci.data.frames import from_pandas
from mlci.data.table import Roles, Table
from mlci.errors import DataError, ModelError
from mlci.models.imports import importing_from, is_project_code
from mlci.models.model import Model, is_predictions
from mlci.models.names import FRAME, PREDICTION, is_output
from mlci.text import listing, plural

if TYPE_CHECKING:
    from mlci.models.calling import Request


@dataclass(frozen=True)
class Tree:
    """The files that a model is loaded from."""

    root: Path
    top: Path
    """The top of the export, which is above `root` for a project within a larger repository."""
    working_top: Path
    """The folder that `top` stands in for."""

    @classmethod
    def working(cls, root: Path) -> "Tree":
        return cls(root, root, root)


def run(
    model: Model, source: Any, features: Sequence[str] | None, tree: Tree, table: Table
) -> pl.DataFrame:
    """`source` and `features` are the model's own, or what they were at the tree's commit."""
    if is_predictions(source):
        return _joined(read_files(tree.root, source, Roles(), None), table)
    from mlci.models.calling import Request, predict

    if FRAME in table.schema:
        raise ModelError("this check needs one prediction for each row, and not a detector's boxes")
    roles = table.roles
    request = Request(
        columns=[name for name in table.schema if name not in (roles.label, *roles.outputs)],
        without_role=[name for name in table.schema if name not in roles.columns],
        label=roles.label,
        features=features,
        batch_size=table.timed_batch or model.batch_size,
        timed=table.timed_batch is not None,
        # Where the table has the boxes, the model is one that classifies them.
        box=() if table.schema.keys() >= {*roles.box} else roles.box,
    )
    if model.python or tree.top != tree.working_top:
        return _in_worker(model, source, request, tree, table)
    with importing_from(tree.root):
        return from_pandas(predict(source, tree.root, request, table.to_pandas))


def _in_worker(
    model: Model, source: str, request: "Request", tree: Tree, table: Table
) -> pl.DataFrame:
    import pyarrow as pa
    from pyarrow import feather

    python = model.python or sys.executable
    if os.sep in python:
        python = str(model.site.root() / python)
    job = {
        "source": source,
        "request": asdict(request),
        "paths": [p for p in sys.path if is_project_code(Path(p).resolve(), tree.working_top)],
    } | {name: str(path) for name, path in asdict(tree).items()}
    with tempfile.TemporaryDirectory(prefix="mlci-") as scratch:
        folder = Path(scratch)
        (folder / "job.json").write_text(json.dumps(job), "utf-8")
        sent = [name for name in request.columns if name in (request.features or request.columns)]
        inputs = pa.Table.from_pandas(table.to_pandas(sent), preserve_index=False)
        feather.write_feather(inputs, folder / "inputs.arrow", compression="uncompressed")
        worker = Path(__file__).with_name("worker.py")
        call([python, str(worker), scratch], tree.root, "its process")
        if (folder / "error.txt").exists():
            raise ModelError((folder / "error.txt").read_text("utf-8"))
        if not (folder / "outputs.arrow").exists():
            raise ModelError("its process ended without an answer")
        return from_pandas(feather.read_feather(folder / "outputs.arrow", memory_map=False))


def call(command: str | list[str], folder: Path, what: str, **variables: str) -> None:
    try:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise ModelError(f"{what} could not be started: {error}") from None
    if done.returncode:
        last_words = "".join(f": {line}" for line in done.stderr.strip().splitlines()[-1:])
        raise ModelError(f"{what} ended with status {done.returncode}{last_words}")


def _joined(predictions: Table, table: Table) -> pl.DataFrame:
    """A file's outputs in the order of the table's rows. Each id must be on both sides, once."""
    key = table.roles.id
    if key is None:
        raise DataError("a file of predictions is joined by id: name the column with Data(id=...)")
    table.require([key])
    outputs = [name for name in predictions.schema if is_output(name)]
    predictions.require([key, *(outputs or [PREDICTION])])
    ours, theirs = (
        table.frame.select(key).collect(),
        predictions.frame.select(key, *outputs).collect(),
    )
    if ours[key].dtype != theirs[key].dtype:
        numeric = ours[key].dtype.is_numeric() and theirs[key].dtype.is_numeric()
        as_text = (pl.col(key).cast(pl.Int128) if numeric else pl.col(key)).cast(pl.String)
        ours, theirs = ours.with_columns(as_text), theirs.with_columns(as_text)
    for side, ids in (("the data", ours[key]), ("the file", theirs[key])):
        if unusable := int((ids.is_duplicated() | ids.is_null()).sum()):
            raise ModelError(
                f"in {side}, {key} is missing or repeated on {plural(unusable, 'row')}"
            )
    unpredicted, unknown = (
        a.join(b, on=key, how="anti")[key] for a, b in ((ours, theirs), (theirs, ours))
    )
    if len(unpredicted) or len(unknown):
        raise ModelError(
            "its ids do not match the data's: "
            f"no prediction for {plural(len(unpredicted), 'row')}, "
            f"no row for {plural(len(unknown), 'prediction')} "
            f"({key} {listing([*unpredicted.head(3), *unknown.head(3)])})"
        )
    return ours.join(theirs, on=key, how="left", maintain_order="left").select(outputs)
