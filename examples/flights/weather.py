"""Is this a windy day at an airport? Told each hour, from that hour's readings alone.

A gust or a lull fools the model for an hour or two. Its prediction then flickers, and the hours
around it say what it should have been.
"""

from datetime import timedelta
from functools import cache

import pandas as pd
import polars as pl
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import mlci
from examples.flights import data

INSTRUMENTS = ["temp", "humid", "wind_speed", "pressure"]
WEEK = pl.col("time_hour").dt.week()


@cache
def observed() -> pl.DataFrame:
    return data.read("weather").select(
        "origin",
        pl.col("time_hour").str.to_datetime(time_zone="UTC"),
        *INSTRUMENTS,
        windy=(pl.median("wind_speed").over("origin", "month", "day") >= 12).cast(pl.Int8),
    )


@cache
def fitted() -> Pipeline:
    rows = observed().filter(WEEK % 4 == 0).to_pandas()
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    return model.fit(rows[INSTRUMENTS], rows["windy"])


def predict(hours: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"score": fitted().predict_proba(hours[INSTRUMENTS])[:, 1]})


def hours() -> pl.DataFrame:
    """The weeks that the model has not seen. One in three has labels."""
    rows = observed().filter(WEEK % 4 != 0)
    return rows.with_columns(pl.when(WEEK % 4 == 2).then("windy"))


def suite() -> mlci.Suite:
    return mlci.Suite(
        mlci.Data(hours, entity="origin", time="time_hour", label="windy"),
        model=mlci.Model("examples.flights.weather:predict"),
        checks=[mlci.flicker(within=timedelta(hours=4)).violation_rate() <= 0.15],
    )
