"""Turns a model's source into a function of a pandas batch.

Like everything that the worker imports, this needs only pandas, since the worker may run in an
interpreter that has nothing else of mlci's.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlci.errors import ModelError
from mlci.models.names import CLASS_SCORE, PREDICTION, SCORE, is_function


@dataclass(frozen=True)
class Predictor:
    call: Callable[[pd.DataFrame], Any]
    features: Sequence[str] | None = None
    """The columns that it was fitted on, where it knows them."""


def load(source: Any, root: Path) -> Predictor:
    if not isinstance(source, str):
        return _adapt(source)
    if is_function(source):
        module, _, name = source.partition(":")
        return _adapt(attrgetter(name)(importlib.import_module(module)))
    path = root / source
    if not path.is_file():
        raise ModelError(f"there is no file {source}")
    if path.suffix == ".onnx":
        from mlci.models.onnx_graph import load_graph

        return load_graph(path)
    if path.suffix == ".skops":
        from skops import io

        # The file is the project's own, and is trusted as much as the suite that names it.
        return _adapt(io.load(path, trusted=io.get_untrusted_types(file=path)))
    if path.suffix in (".pickle", ".pkl") and not importlib.util.find_spec("joblib"):
        return _adapt(pickle.loads(path.read_bytes()))
    import joblib  # it reads plain pickles too, and people save with it under any suffix

    return _adapt(joblib.load(path))


def class_scores(scores: Any, classes: Sequence[Any]) -> dict[str, Any]:
    scores = np.asarray(scores)
    if scores.ndim != 2 or scores.shape[1] != len(classes):
        raise ModelError(f"it has {len(classes)} classes, and scores of shape {scores.shape}")
    return {f"{CLASS_SCORE}{label}": scores[:, i] for i, label in enumerate(classes)}


def _adapt(model: Any) -> Predictor:
    library = type(model).__module__.partition(".")[0]
    if library in ("lightgbm", "xgboost"):
        return _boosted_trees(model, library)
    if hasattr(model, "predict"):
        return _estimator(model)
    if callable(model):
        return Predictor(model)
    raise ModelError(
        f"a {type(model).__name__} is no model: it has no predict(), and is no function"
    )


def _estimator(model: Any) -> Predictor:
    features = getattr(model, "feature_names_in_", None)

    def call(batch: pd.DataFrame) -> Any:
        # One that was fitted on an array warns of column names.
        fitted_on_array = features is None and hasattr(model, "n_features_in_")
        inputs = batch.to_numpy() if fitted_on_array else batch
        # Both are asked for, since a model may not predict its most probable class.
        predictions = model.predict(inputs)
        if not hasattr(model, "predict_proba"):
            return predictions
        scores = np.asarray(model.predict_proba(inputs))
        if scores.ndim == 1:
            return {PREDICTION: predictions, SCORE: scores}
        classes = list(getattr(model, "classes_", range(scores.shape[1])))
        return {PREDICTION: predictions, **class_scores(scores, classes)}

    return Predictor(call, None if features is None else [str(name) for name in features])


def _boosted_trees(model: Any, library: str) -> Predictor:
    is_bare = type(model).__name__ == "Booster"
    if library == "lightgbm":
        booster = model if is_bare else model.booster_
        features = booster.feature_name()
        if features == [f"Column_{i}" for i in range(len(features))]:
            features = None  # LightGBM's names for an array's columns
        predict, objective = booster.predict, str(booster.params.get("objective"))
    else:
        booster = model if is_bare else model.get_booster()
        features = booster.feature_names
        predict = booster.inplace_predict
        objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    gives_score = objective in ("binary", "cross_entropy", "binary:logistic", "reg:logistic")
    estimate = predict if is_bare else _estimator(model).call

    def call(batch: pd.DataFrame) -> Any:
        # These libraries take text only as categories, and match them to the fitted ones.
        text = batch.select_dtypes(include=["object", "string"]).columns
        answer = estimate(batch.astype(dict.fromkeys(text, "category")))
        return {SCORE: answer} if is_bare and gives_score else answer

    return Predictor(call, features)
