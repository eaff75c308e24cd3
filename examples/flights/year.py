"""A suite for the year's flights, with January and February as its reference."""

import polars as pl

import mlci
from examples.flights import data
from mlci import column

ROLES = {"id": "id", "label": "late", "time": "departure"}
CONDITIONS = ["carrier", "origin", "dest", "distance", "dep_delay", "wind_speed", "precip", "visib"]


def flights() -> pl.DataFrame:
    open_rows = pl.concat([data.train(), data.validation()]).sort("id")  # the holdout is sealed
    return open_rows.with_columns(departure=pl.datetime(2013, "month", "day", "hour"))


def after_winter() -> pl.DataFrame:
    return flights().filter(pl.col("month") > 2)


def suite() -> mlci.Suite:
    winter = mlci.Data(flights().filter(pl.col("month") <= 2), **ROLES)
    return mlci.Suite(
        winter,
        model=mlci.Model("examples.flights.model:predict"),
        checks=[
            column("wind_speed").presence() >= 0.98,
            # The month is sure to differ, so the calendar is left out.
            mlci.drift(winter, columns=[*CONDITIONS, "prediction", "late"]).named("drift"),
            mlci.concept_shift(winter),
        ],
    )
