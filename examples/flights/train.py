"""Fits the model. Run it from the project's root: python -m examples.flights.train"""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from examples.flights import data, model

NUMBERS = ("hour", "rain", "fog", "wind", "delay")
CATEGORIES = ("origin",)


def fit(
    rows: pl.DataFrame,
    numbers: Sequence[str] = NUMBERS,
    categories: Sequence[str] = CATEGORIES,
    path: Path = model.WEIGHTS,
) -> None:
    flights: pd.DataFrame = rows.to_pandas()
    encoder = OneHotEncoder()
    indicators = encoder.fit_transform(flights[list(categories)].astype(str))
    inputs = sparse.hstack([model.numbers(flights)[list(numbers)].to_numpy(), indicators])
    fitted = LogisticRegression(solver="newton-cholesky").fit(inputs.tocsr(), flights["late"])
    found = iter(fitted.coef_[0].round(4).tolist())
    weights = {
        "intercept": round(float(fitted.intercept_[0]), 4),
        "numbers": {name: next(found) for name in numbers},
        "categories": {
            name: {value: next(found) for value in values}
            for name, values in zip(categories, encoder.categories_, strict=True)
        },
    }
    path.write_text(json.dumps(weights, indent=1) + "\n")


if __name__ == "__main__":
    fit(data.train())
