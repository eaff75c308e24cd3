from datetime import date

import numpy as np
import polars as pl
import pytest

import mlci
from mlci.testsets.imprint import Rows

KINDS = {
    "continuous": lambda r, n: {"a": r.normal(size=n), "b": r.normal(size=n)},
    "coarse": lambda r, n: {"a": r.integers(300, size=n), "b": r.integers(300, size=n)},
    "skewed": lambda r, n: {"a": r.zipf(1.2, n) % 10**9, "b": r.integers(2, size=n)},
    "few values": lambda r, n: {"a": r.integers(10, size=n), "b": r.choice(["u", "v"], n)},
    "text": lambda r, n: {"a": [f"photo-{i}.png" for i in r.integers(10**12, size=n)]},
}


def rows(frame):
    return Rows(mlci.Data(frame, id="id").read())


def sample(kind, size, seed):
    return pl.DataFrame(kind(np.random.default_rng(seed), size)).with_row_index("id")


def standardised(values):
    return (values - values.mean()) / values.std()


ALIKE_BY_DESIGN = {
    "quotas": lambda r, n: {"a": np.arange(n) % 3, "b": np.arange(n) % 50, "c": r.random(n)},
    "standardised": lambda r, n: {name: standardised(r.normal(size=n)) for name in "ab"},
    "sorted": lambda r, n: {"a": np.sort(r.integers(10, size=n)), "b": r.integers(2, size=n)},
    "outlier": lambda r, n: {"a": np.append(r.random(n - 1), 1e9), "b": r.random(n)},
    "a later period": lambda r, n: {"a": 60 * np.arange(n) + r.integers(10**9), "b": r.random(n)},
}


def test_a_grid_is_known_by_its_ids():
    grid = pl.DataFrame({"store": np.arange(2400) // 24, "hour": np.arange(2400) % 24})
    imprint = rows(grid.with_row_index("id")).imprint
    assert rows(grid.with_row_index("id", 2400)).overlap(imprint) is None
    assert rows(grid.with_row_index("id").reverse()).overlap(imprint).of_table == 1


@pytest.mark.parametrize("kind", (KINDS | ALIKE_BY_DESIGN).values(), ids=KINDS | ALIKE_BY_DESIGN)
def test_another_sample_with_the_same_ids_is_not_taken_for_the_set(kind):
    for seed in range(1, 25):
        imprint = rows(sample(kind, 2000, 100 + seed)).imprint.stored()
        other = sample(kind, (200, 2000, 20_000)[seed % 3], seed)
        assert rows(other).overlap(imprint, renamed=True) is None


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_shared_part_is_measured(kind):
    used = sample(kind, 5000, 0)
    mixture = pl.concat([used.head(1500), sample(kind, 6000, 1).slice(1500)])
    overlap = rows(mixture).overlap(rows(used).imprint.stored())
    assert overlap.of_table == pytest.approx(0.25, abs=0.04)


def test_the_order_is_random_also_among_equal_rows():
    frame = pl.DataFrame({"id": range(4000), "a": [0] * 2000 + [1] * 2000}).drop("id")
    table = Rows(mlci.Data(frame).read())
    order, coins = table.order(table.imprint)
    assert order[:1000].mean() == pytest.approx(2000, abs=150)
    assert coins.mean() == pytest.approx(0.5, abs=0.03)


def test_every_container_gives_the_digest_that_ledgers_hold(contain):
    columns = {
        "id": [1, 2, 3],
        "text": ["a", None, "é"],
        "number": [0.1, -0.0, None],
        "day": [date(2024, 2, 29), None, date(1969, 1, 1)],
        "truth": [True, False, True],
    }
    assert rows(contain(columns)).imprint.digest == "bbc24308d736829d9fe9a2bb"
