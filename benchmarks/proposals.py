"""How often exported proposals are right, with default settings and no label shown to mlci.

MLCI_TEST_DATA=FOLDER python benchmarks/proposals.py [--within 5]
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.optimize import linear_sum_assignment
from sklearn.ensemble import HistGradientBoostingClassifier

import mlci
from mlci import boxes

BOX = ["left", "top", "width", "height"]
BANDS = [0, 0.3, 0.5, 0.7, 0.85, 0.92, 1.01]
NO_BOXES = np.zeros((0, 4))


def public(name: str) -> Path:
    return Path(os.environ["MLCI_TEST_DATA"], name)


def hits(found: np.ndarray, true: np.ndarray) -> int:
    """The most boxes that can each have a true one of their own, at an overlap of 0.5."""
    a, b = found[:, None], true[None]
    low, high = (
        np.maximum(a[..., :2], b[..., :2]),
        np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]),
    )
    shared = (high - low).clip(0).prod(-1)
    matches = shared / (a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared) >= 0.5
    return int(matches[linear_sum_assignment(matches, maximize=True)].sum())


def by_frame(path: Path, least: float) -> dict[int, np.ndarray]:
    rows = np.loadtxt(path, delimiter=",", usecols=range(7))
    rows = rows[rows[:, 6] >= least]
    return {int(frame): rows[rows[:, 0] == frame, 2:6] for frame in np.unique(rows[:, 0])}


def applied(present: np.ndarray, action: str, box: np.ndarray) -> np.ndarray:
    if action == "add":
        return np.vstack([present, box])
    return np.delete(present, np.abs(present - box).sum(1).argmin(), 0)


def video(
    folder: Path, within: int, file: str = "det_frcnn.txt"
) -> tuple[pd.DataFrame, dict[str, int]]:
    """A proposal is right if adding it gains a hit, or removing it loses none."""
    checks = [boxes.flicker(within=within), boxes.appear(within=within), boxes.multibox()]
    suite = mlci.Suite(mlci.Data.mot(folder / file, min_score=0.5), checks=checks)
    proposals, exported = suite.propose_labels(min_confidence=0), suite.propose_labels().height
    before, true = by_frame(folder / file, 0.5), by_frame(folder / "gt.txt", 1)
    after, right = dict(before), []
    for at, (frame, action, *box) in enumerate(proposals.select("time", "action", *BOX).rows()):
        present, truth = before.get(frame, NO_BOXES), true.get(frame, NO_BOXES)
        gain = hits(applied(present, action, np.array(box)), truth) - hits(present, truth)
        right.append(gain == (action == "add"))
        if at < exported:
            after[frame] = applied(after.get(frame, NO_BOXES), action, np.array(box))
    counts = {
        "true": sum(map(len, true.values())),
        "proposals": exported,
        "right": sum(right[:exported]),
    }
    for name, frames in (("before", before), ("after", after)):
        counts[f"boxes {name}"] = sum(map(len, frames.values()))
        counts[f"hits {name}"] = sum(hits(b, true.get(f, NO_BOXES)) for f, b in frames.items())
    return proposals.select("action", "confidence").to_pandas().assign(right=right), counts


def by_confidence(judged: pd.DataFrame, *keys: str) -> str:
    band = pd.cut(judged["confidence"], BANDS, right=False)
    found = judged.groupby([*keys, band], observed=True)["right"].agg(
        proposals="size", right="mean"
    )
    return found.round(3).to_string()


def videos(within: int, file: str) -> None:
    folders = sorted(path.parent for path in public("mot").glob(f"*/{file}"))
    found = {folder.name: video(folder, within, file) for folder in folders}
    counts = pd.DataFrame({name: each[1] for name, each in found.items()}).T
    counts.loc["pooled"] = counts.sum()
    table = counts[["boxes before", "proposals"]].assign(
        per_1000=(1000 * counts["proposals"] / counts["boxes before"]).round(1),
        right=(counts["right"] / counts["proposals"]).round(3),
    )
    for name in ("before", "after"):
        table[f"F1 {name}"] = (
            2 * counts[f"hits {name}"] / (counts[f"boxes {name}"] + counts["true"])
        )
    print(f"MOT, {file}, within={within}\n{table.round(4).to_string()}\n")
    print(by_confidence(pd.concat(each[0] for each in found.values()), "action"), "\n")


def eeg() -> tuple[np.ndarray, np.ndarray]:
    rows = pd.read_csv(public("eeg_eye_state/eeg-eye-state.csv.gz")).to_numpy()
    return rows[:, :-1], rows[:, -1].astype(int)


def occupancy() -> tuple[np.ndarray, np.ndarray]:
    names = ("datatest", "datatraining", "datatest2")  # in time order
    rows = pd.concat(pd.read_csv(public(f"occupancy/{name}.txt")) for name in names)
    return rows.iloc[:, 1:-1].to_numpy(), rows["Occupancy"].to_numpy()


def flickering(times: np.ndarray, scores: np.ndarray) -> mlci.Suite:
    rows = pl.DataFrame({"t": times, "score": scores, "prediction": (scores >= 0.5) * 1})
    data = mlci.Data(rows, time="t", score="score", prediction="prediction")
    return mlci.Suite(data, checks=[mlci.flicker(within=10)])


def series(name: str, inputs: np.ndarray, labels: np.ndarray) -> None:
    times = np.flatnonzero(np.arange(len(labels)) % 4)
    model = HistGradientBoostingClassifier(random_state=0).fit(inputs[::4], labels[::4])
    scores = model.predict_proba(inputs[times])[:, 1]
    suite, errors = flickering(times, scores), ((scores >= 0.5) != labels[times]).sum()
    every, exported = (
        suite.propose_labels(min_confidence=0).to_pandas(),
        suite.propose_labels().height,
    )
    every["right"] = every["proposed"] == labels[every["time"]]
    right, left = every["right"][:exported], (suite.correct()["prediction"] != labels[times]).sum()
    print(
        f"{name}: {errors} errors; {exported} proposals, {right.mean():.1%} right, which remove "
        f"{(2 * right - 1).sum() / errors:.1%} of them; correct() removes {1 - left / errors:.1%}"
    )
    print(by_confidence(every), "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--within", type=int, nargs="+", default=[5], help="for the videos")
    for frames in parser.parse_args().within:
        videos(frames, "det_frcnn.txt")
        videos(frames, "det_public.txt")
    series("EEG Eye State", *eeg())
    series("Occupancy", *occupancy())
