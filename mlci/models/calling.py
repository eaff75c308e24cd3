"""Calls a model on a batch of its features, and makes a table of its answer."""

from __future__ import annotations

import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlci.errors import MlciError, ModelError
from mlci.models.imports import is_project_code
from mlci.models.loaders import class_scores, load
from mlci.models.names import FRAME, PREDICTION, ROW, SCORE, SECONDS, TRACK, is_output
from mlci.text import listing, summary_of


@dataclass(frozen=True)
class Call:
    """How one batch is answered. Plain data, so that it can be sent to another process."""

    start: int
    """The position of the batch's first row."""
    timed: bool = False
    box: Sequence[str] = ()
    """The names of a box's sides, if the model is a detector."""


class Loaded:
    """A model in this process."""

    def __init__(self, source: Any, root: Path) -> None:
        self.root = root
        with self._explained("could not be loaded"):
            self._predictor = load(source, root)
        known = self._predictor.features
        self.features: Sequence[str] | None = None if known is None else [str(n) for n in known]

    def answer(self, batch: pd.DataFrame, call: Call) -> pd.DataFrame:
        rows = len(batch)  # before the model can drop any
        if self.features and {*self.features} - {*batch.columns}:  # a header in another letter case
            fitted = {key: name for name in self.features for key in (name, _folded(name))}
            batch = batch.rename(columns=lambda n: fitted.get(n, fitted.get(_folded(n), n)))
        with self._explained("raised"):
            began = time.perf_counter()
            answer = self._predictor.call(batch)
            seconds = time.perf_counter() - began
            table = (
                as_boxes(answer, call.box, call.start, rows) if call.box else as_table(answer, rows)
            )
        if call.timed:  # for each row that went in
            return (pd.DataFrame(index=range(rows)) if call.box else table).assign(
                **{SECONDS: seconds}
            )
        return table

    @contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except MlciError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(
                f"it {doing}{_place(error, self.root)}: {summary_of(error)}"
            ) from error


def as_boxes(answer: Any, box: Sequence[str], start: int, rows: int) -> pd.DataFrame:
    needed = [ROW, *box, SCORE]
    found = pd.DataFrame(_in_pandas(answer)).rename(columns=str)
    if found.empty:
        found = pd.DataFrame({name: [] for name in needed}, dtype=float)
    if absent := [name for name in needed if name not in found]:
        raise ModelError(
            f"a detector returns the columns {listing(needed)}, and it left out {listing(absent)}"
        )
    if not (inside := found[ROW].isin(range(rows))).all():
        raise ModelError(
            f"it returned a box with {ROW} {found[ROW][~inside].iloc[0]}, and {ROW} is the "
            f"position of the box's frame in the batch, from 0 to {rows - 1}"
        )
    names = [*box, SCORE, *(name for name in (PREDICTION, TRACK) if name in found)]
    return found[names].assign(**{FRAME: found[ROW].astype("int64") + start})


def _in_pandas(answer: Any) -> Any:
    is_other = not isinstance(answer, pd.DataFrame) and hasattr(answer, "to_pandas")
    return answer.to_pandas() if is_other else answer


def as_table(answer: Any, rows: int) -> pd.DataFrame:
    answer = _in_pandas(answer)
    if not isinstance(answer, (pd.DataFrame, Mapping)):
        shape = np.shape(answer)
        is_matrix = len(shape) == 2 and shape[1] > 1
        answer = class_scores(answer, range(shape[1])) if is_matrix else {PREDICTION: answer}
    names = [name for name in answer if is_output(str(name))]
    if not names:
        raise ModelError(
            f"it returned the columns {listing(answer)}, and none is named prediction, score "
            "or score_<class>"
        )
    return pd.DataFrame({name: as_column(answer[name], rows) for name in names})


def as_column(values: Any, rows: int) -> pd.Series[Any]:
    shape = np.shape(values)
    if shape not in ((rows,), (rows, 1)):
        got = f"{shape[0]:,} values" if len(shape) == 1 else f"the shape {shape}"
        got = got if shape else f"a {type(values).__name__}"
        raise ModelError(f"it returned {got} for {rows:,} rows")
    if not isinstance(values, pd.Series):
        # A list stays one: NumPy would turn the NaN among its texts into the text "nan".
        is_list = isinstance(values, list) and len(shape) == 1
        return pd.Series(values if is_list else np.asarray(values).ravel())
    # An index that is the batch's own, in another order, shows that the model reordered the rows.
    is_own = len(values.index.intersection(pd.RangeIndex(rows))) == rows
    aligned: pd.Series[Any] = values.sort_index() if is_own else values
    return aligned.reset_index(drop=True)


def _place(error: BaseException, root: Path) -> str:
    """The last line of the project's own code that an error passed through."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if is_project_code(path, root):
            return f" at {path.relative_to(root).as_posix()}:{frame.lineno}"
    return ""


def _folded(name: object) -> str:
    return str(name).casefold().replace(" ", "_")
