"""Assertions on boxes find in serving what they find in CI."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from streams import feed, suite_of

import mlci
from mlci import boxes

FRAMES = {"entity": "video", "time": "frame", "box": ["x", "y", "w", "h"]}
CHECKS = [boxes.flicker(within=3), boxes.appear(within=3), boxes.multibox()]


def street(video, frames):
    """Four objects that are often missed, ghosts that are sometimes piled, and empty frames."""
    random, rows = np.random.default_rng(frames), []
    for frame in range(frames):
        places = [200.0 * at + 2 * frame for at in range(4) if random.random() < 0.7]
        if random.random() < 0.2:
            places += [2_000.0 + 100 * frame + at for at in range(random.choice([1, 3]))]
        found = [{"x": x, "y": 0, "w": 50, "h": 90, "score": random.random()} for x in places]
        rows += [
            {"video": video, "frame": frame, **box} for box in found * (frame % 17 > 0) or [{}]
        ]
    return rows


@pytest.mark.parametrize("window", [11, 100])
def test_the_same_boxes_fire_wherever_windows_cut_the_frames(watching, window):
    rows = pl.DataFrame(street("a", 60) + street("b", 30)).sort("frame").with_row_index("id")
    suite = mlci.Suite(mlci.Data(rows, id="id", score="score", **FRAMES), checks=CHECKS)
    expected, monitor = suite.run(), watching(suite, window=window)
    for part in rows.iter_slices(70):
        feed(monitor, part)
    monitor.close()
    assert monitor.totals()["violations"] == {r.name: r.violations for r in expected.results}
    assert monitor.totals()["malformed"] == 0
    for name in (result.name for result in expected.results):
        flagged = monitor.kept_rows().filter(pl.col("flagged_by").str.contains(name))
        assert flagged["id"].to_list() == expected.failing_rows(name)["id"].to_list() != []


def test_an_object_that_may_yet_return_raises_no_alert(watching):
    monitor = watching(suite_of(boxes.appear(within=3), score="score", **FRAMES))
    box = {"x": 0, "y": 0, "w": 50, "h": 90, "score": 0.9}
    for frame in range(12):
        row = {"video": "a", "frame": frame} | ({} if frame in (0, 2, 3) else box)
        assert feed(monitor, [row]) == []


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_a_wrapped_detector_is_judged_as_its_model_is(watching, threshold):
    found = pd.DataFrame(street("a", 50)).dropna()

    def detect(batch):
        places = pd.DataFrame({"frame": batch["image"].to_numpy(), "row": range(len(batch))})
        return places.merge(found).drop(columns=["frame", "video"])

    frames = pd.DataFrame({"video": "a", "frame": range(50), "image": range(50)})
    model = mlci.Model(detect, threshold=threshold)
    suite = mlci.Suite(mlci.Data(frames, **FRAMES), model=model, checks=CHECKS)
    monitor = watching(suite, window=60)
    for start in range(0, 50, 8):
        monitor.wrap(detect)(frames[start : start + 8])
    monitor.close()
    assert monitor.totals()["violations"] == {r.name: r.violations for r in suite.run().results}
    assert monitor.totals()["malformed"] == 0
