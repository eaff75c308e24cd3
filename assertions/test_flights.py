import polars as pl

import mlci
from examples.flights import data
from mlci import column, metrics

roles = {"id": "id", "label": "late"}
model = mlci.Model("examples.flights.model:predict")

flights = mlci.Suite(
    mlci.Data(data.validation, **roles),
    model=model,
    checks=[
        column("id").unique(),
        column("origin").one_of(["EWR", "JFK", "LGA"]),
        column("carrier").distinct() <= 20,
        column("distance").between(50, 5000),
        column("wind_speed").presence() >= 0.99,
        column("late").share(1).between(0.2, 0.3),
        mlci.rule(pl.col("wind_speed") < 100).violation_rate() <= 0.001,
        metrics.accuracy() >= 0.75,
        (metrics.recall() >= 0.6).warn(),
        metrics.auc().change() >= -0.005,
        metrics.accuracy().change().worst(by="origin") >= -0.003,
        mlci.slice_regression(loss="brier") <= 0.002,
    ],
)
