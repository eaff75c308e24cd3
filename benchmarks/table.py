"""The table that data checks are timed on, and its 61 checks."""

import numpy as np
import polars as pl

LOW, HIGH, PRESENT, MEAN = -1_000, 1_000, 0.9, (40, 60)
SIZES = [2, 3, 5, 10, 30, 100, 300, 1_000]


def columns(copies: int = 1) -> tuple[list[str], dict[str, list[str]]]:
    """The numeric columns, and the values of each text column. A copy has twenty in all."""
    texts = {
        f"text{i}": [f"value {n}" for n in range(size)] for i, size in enumerate(SIZES * copies)
    }
    return [f"number{i}" for i in range(12 * copies)], texts


def make_table(
    rows: int, *, broken: bool, copies: int = 1, seed: int | None = None
) -> pl.DataFrame:
    random, (numbers, texts) = (
        np.random.default_rng(rows if seed is None else seed),
        columns(copies),
    )
    made = {name: pl.Series(random.normal(50, 10, rows)) for name in numbers}
    for name, values in texts.items():
        made[name] = pl.Series(values).gather(random.integers(0, len(values), rows))
    for name in list(made)[::3]:
        made[name].scatter(np.flatnonzero(random.random(rows) < 0.02), None)
    if broken:
        made["number1"].scatter([5, rows - 1], 5_000)
        made["text3"] = made["text3"].replace("value 7", "renamed")
    return pl.DataFrame({**made, "id": random.permutation(rows)})


def checks(copies: int = 1) -> list:
    from mlci import column

    numbers, texts = columns(copies)
    return [
        *(column(name).between(LOW, HIGH) for name in numbers),
        *(column(name).presence() >= PRESENT for name in [*numbers, *texts]),
        *(column(name).one_of(values) for name, values in texts.items()),
        *(column(name).distinct() <= len(values) for name, values in texts.items()),
        *(column(name).mean().between(*MEAN) for name in numbers),
        column("id").unique(),
    ]
