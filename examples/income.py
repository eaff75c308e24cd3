"""Writes the made-up project that the manual's examples use: python examples/income.py FOLDER"""

import sys
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["age", "hours", "schooling"]
CATEGORIES = ["sex", "country"]


def people(count: int, first_id: int) -> pl.DataFrame:
    random = np.random.default_rng(first_id)
    age = random.integers(17, 80, count)
    sex = random.choice(["f", "m"], count)
    hours = random.normal(np.where(sex == "m", 42, 38), 8).clip(1, 99).round().astype(int)
    schooling = random.integers(6, 21, count)
    odds = 0.06 * (age - 48) + 0.15 * (hours - 40) + 0.6 * (schooling - 15)
    return pl.DataFrame(
        {
            "id": np.arange(first_id, first_id + count),
            "age": age,
            "hours": hours,
            "schooling": schooling,
            "sex": sex,
            "country": random.choice(["DE", "FR", "US", ""], count, p=[0.3, 0.2, 0.45, 0.05]),
            "high_income": (odds > random.logistic(size=count)).astype(int),
        }
    ).with_columns(pl.col("country").replace("", None))


def write(folder: Path) -> None:
    for name in ("data", "models"):
        (folder / name).mkdir(parents=True)
    train = people(10_000, 0)
    train.write_parquet(folder / "data/train.parquet")
    people(5_000, 10_000).write_parquet(folder / "data/validation.parquet")
    people(20_000, 15_000).write_parquet(folder / "data/holdout.parquet")
    inputs = make_column_transformer(
        (StandardScaler(), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), CATEGORIES)
    )
    model = make_pipeline(inputs, LogisticRegression())
    model.fit(train.select(*NUMBERS, *CATEGORIES).to_pandas(), train["high_income"])
    joblib.dump(model, folder / "models/income.joblib")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
