"""Will a flight arrive late? A logistic regression, whose weights `train.py` saves as JSON."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

WEIGHTS = Path(__file__).with_name("weights.json")


def numbers(flights: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "hour": flights["hour"] / 24,
            "rain": flights["precip"].fillna(0) > 0,
            "fog": 1 - flights["visib"].fillna(10) / 10,
            "wind": flights["wind_speed"].fillna(10).clip(upper=50) / 50,
            "delay": flights["dep_delay"].clip(upper=120) / 60,
            "schedule": flights["scheduled_minutes"] / 60,
        }
    ).astype(float)


def predict(flights: pd.DataFrame) -> pd.DataFrame:
    weights = json.loads(WEIGHTS.read_text())
    terms = numbers(flights)
    odds = weights["intercept"] + sum(terms[name] * w for name, w in weights["numbers"].items())
    for name, effects in weights["categories"].items():
        odds += flights[name].astype(str).map(effects).fillna(0)
    return pd.DataFrame({"score": 1 / (1 + np.exp(-odds))})
