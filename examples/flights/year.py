"""Replays the year's flights, week by week, against a reference from January and February.

From the project's root: python -m examples.flights.year
"""

import sys
from datetime import timedelta

import polars as pl

import mlci
from examples.flights import data
from mlci import column
from mlci.cli.output import write
from mlci.history.alerts import Alert
from mlci.reporting.alerts import alerts_view

ROLES = {"id": "id", "label": "late", "time": "departure"}
CONDITIONS = ["carrier", "origin", "dest", "distance", "dep_delay", "wind_speed", "precip", "visib"]


def flights() -> pl.DataFrame:
    return data.flights().with_columns(departure=pl.datetime(2013, "month", "day", "hour"))


def alerts() -> list[Alert]:
    winter = mlci.Data(flights().filter(pl.col("month") <= 2), **ROLES)
    year = mlci.Suite(
        winter,
        model=mlci.Model("examples.flights.model:predict"),
        checks=[
            column("wind_speed").presence() >= 0.98,
            # The month is sure to differ, so the calendar is left out.
            mlci.drift(winter, columns=[*CONDITIONS, "prediction", "late"]).named("drift"),
            mlci.concept_shift(winter),
        ],
    )
    log = mlci.Data(flights().filter(pl.col("month") > 2))
    return mlci.replay(year, log, window=timedelta(weeks=1), name="2013")


if __name__ == "__main__":
    write(alerts_view(alerts()), sys.stdout)
