"""Is visibility poor at an airport this hour? Told from its other instruments, hour by hour.

Haze and fog last for hours, so a prediction that flickers is likely wrong, and the hours around
it say what it should have been.
"""

from datetime import timedelta
from functools import cache

import pandas as pd
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier

import mlci
from examples.flights import data

INSTRUMENTS = ["temp", "humid", "wind_dir", "wind_speed", "precip", "pressure"]
WEEK = pl.col("time_hour").dt.week()


@cache
def observed() -> pl.DataFrame:
    return data.read("weather").select(
        "origin",
        pl.col("time_hour").str.to_datetime(time_zone="UTC"),
        *INSTRUMENTS,
        hazy=(pl.col("visib") < 10).cast(pl.Int8),
    )


@cache
def fitted() -> HistGradientBoostingClassifier:
    rows = observed().filter(WEEK % 4 == 0).to_pandas()
    return HistGradientBoostingClassifier(random_state=0).fit(rows[INSTRUMENTS], rows["hazy"])


def predict(hours: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"score": fitted().predict_proba(hours[INSTRUMENTS])[:, 1]})


def hours() -> pl.DataFrame:
    """The weeks that the model has not seen. One in three has labels."""
    rows = observed().filter(WEEK % 4 != 0)
    return rows.with_columns(pl.when(WEEK % 4 == 2).then("hazy"))


def suite() -> mlci.Suite:
    return mlci.Suite(
        mlci.Data(hours, entity="origin", time="time_hour", label="hazy"),
        model=mlci.Model("examples.flights.weather:predict"),
        checks=[mlci.flicker(within=timedelta(hours=4)).violation_rate() <= 0.1],
    )
