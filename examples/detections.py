"""Writes a made-up street in MOTChallenge's format: python examples/detections.py FOLDER

The detector misses a walker now and then, and sometimes sees one who is not there.
"""

import sys
from pathlib import Path

import numpy as np

FRAMES, WALKERS, STRAYS = 300, 12, 30


def write(folder: Path) -> None:
    random = np.random.default_rng(0)
    true, seen = [], []
    for walker in range(1, WALKERS + 1):
        start, speed = random.integers(1, FRAMES - 100), random.choice([-4, 4])
        left, top = random.uniform([400, 100], [1400, 800])
        for step in range(100):
            box = np.array([left + speed * step, top, 50, 120])
            true.append([start + step, walker, *box, 1])
            if random.random() > 0.04:
                score = random.uniform(0.85, 1)
                seen.append([start + step, -1, *(box + random.normal(0, 1.5, 4)), score])
    for _ in range(STRAYS):
        place, score = random.uniform(0, [1800, 900]), random.uniform(0.3, 0.7)
        seen.append([random.integers(1, FRAMES), -1, *place, 50, 120, score])
    for name, rows in (("gt", true), ("det", seen)):
        path = folder / "street" / name / f"{name}.txt"
        path.parent.mkdir(parents=True)
        np.savetxt(path, sorted(rows), fmt="%d,%d" + ",%.2f" * 5)


def main(folder: Path) -> None:
    import mlci
    from mlci import boxes

    write(folder)
    street = mlci.Suite(
        mlci.Data.mot(folder / "*/det/det.txt"),
        checks=[boxes.flicker(within=5), boxes.appear(within=3), boxes.multibox()],
    )
    print(street.run())
    print(street.assertion_precision(truth=mlci.Data.mot(folder / "*/gt/gt.txt", truth=True)))
    print(street.propose_labels().select("time", "action", "left", "top", "confidence"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
