"""A service whose traffic is watched by the suite that let its model through.

python -m examples.serving.release
uvicorn examples.serving.app:app --workers 2

MONITOR=off runs it unwatched, for comparison.
"""

import os
from contextlib import asynccontextmanager

import joblib
import pandas as pd
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from pydantic import BaseModel

import mlci
from examples.serving.release import HOME, suite

model = joblib.load(HOME / "models/income.joblib")
monitor = mlci.Monitor(
    suite, reference=HOME / "reference.json", directory=HOME / "monitoring", window=200
)
REGISTRY.register(monitor.collector())


class Person(BaseModel):
    id: int
    age: int
    hours: int
    schooling: int
    sex: str
    country: str | None = None


class Label(BaseModel):
    id: int
    high_income: int


@asynccontextmanager
async def lifespan(app: FastAPI):
    yield
    monitor.close()


app = FastAPI(lifespan=lifespan)
is_watched = os.environ.get("MONITOR") != "off"


@app.post("/predict")
async def predict(person: Person) -> dict:
    row = person.model_dump()
    score = float(model.predict_proba(pd.DataFrame([row]))[0, 1])
    answer = {"prediction": int(score >= 0.5), "score": score}
    if is_watched:
        monitor.observe(row | answer)
    return answer


@app.post("/labels", status_code=202)
async def labels(given: list[Label]) -> None:
    monitor.label_many([label.model_dump() for label in given])


@app.get("/alerts")
def alerts() -> list[dict]:
    return [alert.model_dump(mode="json") for alert in monitor.alerts()]


@app.get("/metrics")
def prometheus() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
