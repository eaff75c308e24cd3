"""Trains the service's model and saves its reference: python -m examples.serving.release"""

import os
from pathlib import Path

import mlci
from examples import income
from mlci import column, metrics

HOME = Path(os.environ.get("SERVICE_HOME", "service")).resolve()
ROLES = {"id": "id", "label": "high_income"}
train = mlci.Data(HOME / "data/train.parquet", **ROLES)

suite = mlci.Suite(
    mlci.Data(HOME / "data/holdout.parquet", **ROLES),
    model=mlci.Model(HOME / "models/income.joblib"),
    checks=[
        column("age").between(17, 100),
        column("country").presence() >= 0.9,
        metrics.accuracy() >= 0.8,
        mlci.drift(train),
        mlci.concept_shift(train),
    ],
)

if __name__ == "__main__":
    income.write(HOME)
    report = suite.run()
    print(report)
    report.raise_if_blocked()
    suite.profile().save(HOME / "reference.json")
