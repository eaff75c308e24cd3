"""Calls a model on batches of its features, and makes one table of its answers."""

from __future__ import annotations

import re
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlci.errors import MlciError, ModelError
from mlci.models.imports import is_project_code
from mlci.models.loaders import Predictor, class_scores, load
from mlci.models.names import FRAME, PREDICTION, ROW, SCORE, SECONDS, TRACK, is_output
from mlci.text import listing, summary_of


@dataclass(frozen=True)
class Request:
    """Plain data, so that it can be sent to another process."""

    columns: Sequence[str]
    """Those that a model may receive."""
    without_role: Sequence[str]
    label: str | None
    features: Sequence[str] | None
    batch_size: int
    timed: bool = False
    box: Sequence[str] = ()
    """The names of a box's sides, if the model is a detector."""


def predict(
    source: Any, root: Path, request: Request, read: Callable[[Sequence[str]], pd.DataFrame]
) -> pd.DataFrame:
    doing = "could not be loaded"
    try:
        predictor = load(source, root)
        inputs = read(_features(predictor, request))
        doing = "raised"
        answers = []
        for start in range(0, len(inputs), request.batch_size):
            batch = inputs.iloc[start : start + request.batch_size].reset_index(drop=True)
            rows = len(batch)  # before the model can drop any
            began = time.perf_counter()
            answer = predictor.call(batch)
            seconds = time.perf_counter() - began
            box = request.box
            answers.append(_as_boxes(answer, box, start, rows) if box else as_table(answer, rows))
            if request.timed:  # for each row that went in
                timed = pd.DataFrame(index=range(rows)) if box else answers[-1]
                answers[-1] = timed.assign(**{SECONDS: seconds})
        return pd.concat([a for a in answers if len(a)] or answers, ignore_index=True)
    except MlciError:
        raise
    except (Exception, SystemExit) as error:
        raise ModelError(f"it {doing}{_place(error, root)}: {summary_of(error)}") from error


def _features(predictor: Predictor, request: Request) -> list[str]:
    if request.features is not None:
        features = list(request.features)
    elif predictor.features is not None:
        # LightGBM and ONNX converters store a name with underscores for its odd characters.
        known = [*request.columns, request.label or ""]
        spelled = {_underscored(name): name for name in known}
        features = [
            n if n in known else spelled.get(_underscored(n), n) for n in predictor.features
        ]
    else:
        features = list(request.without_role)
    if request.label in features:
        raise ModelError(f"it would receive the label, {request.label!r}, as a feature")
    if absent := [name for name in features if name not in request.columns]:
        raise ModelError(
            f"it takes {listing(absent)}, which the data lacks; "
            f"the columns are {listing(request.columns, 60)}"
        )
    if not features:
        raise ModelError("every column has a role, so say what it receives with features=")
    return features


def _underscored(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _as_boxes(answer: Any, box: Sequence[str], start: int, rows: int) -> pd.DataFrame:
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
