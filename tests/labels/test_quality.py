"""Proposals on real data, judged by labels that mlci does not see."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from support import public_data
from threadpoolctl import threadpool_limits

from benchmarks import proposals
from examples import detections
from examples.flights import weather


def test_the_videos():
    folders = sorted(public_data("mot").iterdir())
    total = pd.DataFrame(proposals.video(folder, 5)[1] for folder in folders).sum()
    assert total["right"] >= 0.88 * total["proposals"] >= 0.88 * total["boxes before"] / 500
    before, after = (
        total[f"hits {when}"] / (total[f"boxes {when}"] + total["true"])
        for when in ("before", "after")
    )
    assert after > before


def test_eeg():
    public_data("eeg_eye_state")
    inputs, labels = proposals.eeg()
    times = np.flatnonzero(np.arange(len(labels)) % 4)
    with threadpool_limits(1):
        model = HistGradientBoostingClassifier(random_state=1).fit(inputs[::4], labels[::4])
        scores = model.predict_proba(inputs[times])[:, 1]
    found = proposals.flickering(times, scores).propose_labels()
    right = found["proposed"].to_numpy() == labels[found["time"]]
    assert right.mean() >= 0.95
    assert (2 * right - 1).sum() >= 0.45 * ((scores >= 0.5) != labels[times]).sum()


def test_the_weather_example_is_right_on_the_weeks_without_labels():
    found = weather.suite().propose_labels(include=["windy"])
    unlabelled = found.filter(found["windy"].is_null()).drop("windy")
    judged = unlabelled.join(
        weather.observed(), left_on=["entity", "time"], right_on=["origin", "time_hour"]
    )
    assert judged.height > 20
    assert (judged["proposed"] == judged["windy"]).mean() > 0.8


def test_the_detections_example(tmp_path, capsys):
    detections.main(tmp_path)
    assert "boxes.flicker" in capsys.readouterr().out
