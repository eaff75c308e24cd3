"""Public data as the fairness tests and benchmarks use it."""

import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier

ADULT_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "income"),
]
# ProPublica's 2016 analysis (Larson, Mattu, Kirchner and Angwin): TN, FP, FN and TP.
COMPAS = {"African-American": (990, 805, 532, 1_369), "Caucasian": (1_139, 349, 461, 505)}


def from_counts(counts):
    """Rows with `race`, `y` and `p`, from each group's TN, FP, FN and TP."""
    cells = [(group, y, p) for group in counts for y in (0, 1) for p in (0, 1)]
    table = pl.DataFrame(cells, ["race", "y", "p"], orient="row")
    return table[np.repeat(np.arange(len(cells)), np.ravel(list(counts.values())))]


def adult(folder):
    """The training and test rows of Becker and Kohavi (1996), with `income` as 0 or 1."""
    options = {"names": ADULT_COLUMNS, "skipinitialspace": True, "na_values": "?", "comment": "|"}
    parts = [pd.read_csv(folder / f"adult.{part}.gz", **options) for part in ("data", "test")]
    whole = pd.concat(parts, ignore_index=True)
    whole["income"] = whole["income"].str.startswith(">").astype(int)
    whole = whole.astype(dict.fromkeys(whole.select_dtypes(exclude="number"), "category"))
    return whole[: len(parts[0])], whole[len(parts[0]) :]


def income_model(train):
    trees = HistGradientBoostingClassifier(max_iter=60, random_state=0)
    return trees.fit(train.drop(columns="income"), train["income"])
