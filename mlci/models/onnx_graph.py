"""ONNX files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from mlci.errors import ModelError
from mlci.models.loaders import Predictor, class_scores
from mlci.models.names import PREDICTION, SCORE, is_output

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}


def load_graph(path: Path) -> Predictor:
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    inputs, names = session.get_inputs(), [output.name for output in session.get_outputs()]
    classes = _classes(path)
    # A graph takes either one matrix, or one input for each column.
    by_column = len(inputs) > 1

    def call(batch: pd.DataFrame) -> Any:
        parts = [batch.iloc[:, [i]] for i in range(len(inputs))] if by_column else [batch]
        feed = {each.name: _tensor(part, each) for each, part in zip(inputs, parts)}  # noqa: B905
        answers = session.run(None, feed)
        if all(map(is_output, names)):
            return dict(zip(names, answers))  # noqa: B905
        if len(answers) == 1:
            return answers[0]
        predictions, scores = answers[:2]
        if isinstance(scores, list):  # a mapping from class to score for each row
            table = pd.DataFrame(scores)
            return {PREDICTION: predictions, **class_scores(table, list(table.columns))}
        if scores.ndim == 1 or scores.shape[1] == 1:
            return {PREDICTION: predictions, SCORE: scores}
        return {PREDICTION: predictions, **class_scores(scores, classes or range(scores.shape[1]))}

    return Predictor(call, [each.name for each in inputs] if by_column else None)


def _tensor(columns: pd.DataFrame, wanted: Any) -> Any:
    dtype = np.dtype(_TYPES.get(wanted.type) or wanted.type[len("tensor(") : -1])
    if dtype.kind in "iu" and not (columns % 1 == 0).all(axis=None):
        raise ModelError(f"its input {wanted.name!r} takes whole numbers, and none missing")
    if dtype.kind == "O":
        columns = columns.astype(object).fillna("")  # ONNX's text has no other missing value
    values = columns.to_numpy(dtype)
    return values.ravel() if len(wanted.shape) == 1 else values


def _classes(path: Path) -> list[Any]:
    """The order of a score matrix's columns, which only the graph's classifier node knows."""
    for node in onnx.load(path, load_external_data=False).graph.node:
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return list(attribute.ints) or [label.decode() for label in attribute.strings]
    return []
