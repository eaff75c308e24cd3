"""How often flicker's proposals are right, without labels, on series that it suits less well.

MLCI_TEST_DATA=FOLDER python -m benchmarks.series
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mlci
from benchmarks.proposals import public
from examples.flights import data

Series = tuple[pl.DataFrame, list[str], int]
"""Rows with `entity`, `t`, `y` and `train`; the model's features; `within`."""
col = pl.col


def weather() -> Iterator[Series]:
    time, day = col("time_hour").str.to_datetime(time_zone="UTC"), ("origin", "month", "day")
    rows = data.read("weather").with_columns(
        entity="origin", t=time.dt.epoch("s") // 3600, train=time.dt.week() % 4 == 0
    )
    usual = ["temp", "humid", "wind_speed", "pressure"]
    for target, features in [
        (col("wind_speed").median().over(day) >= 12, usual),
        (col("precip") > 0, [*usual, "visib"]),
        (col("visib") < 5, usual),
        (col("precip").sum().over(day) > 0, [*usual, "visib"]),
        (col("temp") <= 32, ["dewp", "wind_speed", "pressure"]),
        (col("month").is_in([6, 7, 8]), usual),
        (col("hour").is_between(8, 19), usual),
        (col("wind_gust").is_not_null(), usual),
        (col("pressure").forward_fill() < 1015, ["temp", "humid", "wind_speed", "wind_dir"]),
        (col("wind_dir") > 200, usual),
    ]:
        yield rows.with_columns(y=target.fill_null(False)), features, 4


def elec2() -> Iterator[Series]:
    rows = pd.read_csv(next(public("elec2").glob("*.csv*")))
    features, t = list(rows.iloc[:, :-1].select_dtypes("number")), np.arange(len(rows))
    y = pd.factorize(rows.iloc[:, -1])[0]
    yield pl.from_pandas(rows[features].assign(entity=0, t=t, y=y, train=t % 4 == 0)), features, 6


def bikes() -> Iterator[Series]:
    rows = pl.from_pandas(pd.read_csv(next(public("bike_sharing").glob("*hour*"))))
    rows = rows.with_columns(entity=0, t="instant", train=col("instant") // 168 % 4 == 0)
    air = ["temp", "hum", "windspeed"]
    for target, features in [
        (col("workingday") == 1, ["hr", "casual", "registered"]),
        (col("yr") == 1, ["hr", "workingday", "cnt", *air]),
        (col("season") == 3, ["hr", "cnt", *air]),
        (col("weathersit") > 1, ["hr", "cnt", *air]),
        (col("cnt") > 200, ["hr", "workingday", *air]),
    ]:
        yield rows.with_columns(y=target), features, 4


def judged(rows: pl.DataFrame, features: list[str], within: int) -> Iterator[pl.DataFrame]:
    """For each of two models, the exported proposals and whether they are `right`."""
    rows = rows.cast({"y": pl.Int64})
    train, rest = rows.filter("train"), rows.filter(~col("train"))
    linear = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    for model in (HistGradientBoostingClassifier(random_state=0, max_iter=40), linear):
        model.fit(train[features].to_numpy(), train["y"].to_numpy())
        scores = model.predict_proba(rest[features].to_numpy())[:, 1]
        served = rest.select("entity", "t", score=scores, prediction=(scores >= 0.5) * 1)
        roles = {"entity": "entity", "time": "t", "score": "score", "prediction": "prediction"}
        suite = mlci.Suite(mlci.Data(served, **roles), checks=[mlci.flicker(within=within)])
        found = suite.propose_labels().join(rest.rename({"t": "time"}), on=["entity", "time"])
        yield found.select(right=col("proposed") == col("y"))


if __name__ == "__main__":
    for source in (weather, elec2, bikes):
        each = [found["right"] for series in source() for found in judged(*series)]
        right = pl.concat(each)
        counts = ", ".join(f"{found.sum()} of {len(found)}" for found in each)
        print(
            f"{source.__name__}: {len(right):,} proposals, {right.mean() or 0:.1%} right ({counts})"
        )
