"""Made-up tables. The seed draws their shapes too: distributions, categories and missing shares."""

from datetime import date

import numpy as np
import polars as pl

from benchmarks.speed.case import Case


def _random(case: Case, draw: int) -> tuple[np.random.Generator, np.random.Generator]:
    """One for what is the same at every size and in a reference, and one for the rows."""
    return np.random.default_rng(case.seed), np.random.default_rng([case.seed, case.rows, draw])


def _names(stem: str, codes: np.ndarray) -> pl.Series:
    return pl.Series([f"{stem} {n}" for n in range(codes.max() + 1)]).gather(codes)


def _skewed(random: np.random.Generator, rows: int, values: int, skew: float) -> np.ndarray:
    return (random.random(rows) ** skew * values).astype(np.int32)


def features(case: Case, draw: int = 0) -> pl.DataFrame:
    """Three fifths are numbers, the first three of them normal; the rest have 2 to 1,000 texts."""
    (shapes, random), rows, made = _random(case, draw), case.rows, {}
    kinds = [
        lambda: random.normal(shapes.uniform(-100, 100), shapes.uniform(1, 30), rows),
        lambda: random.lognormal(3, shapes.uniform(0.3, 1), rows).round(2),
        lambda: random.geometric(1 / shapes.uniform(2, 200), rows),
        lambda: random.random(rows, np.float32),
    ]
    numbers = round(case.width * 0.6)
    for i in range(numbers):
        made[f"number{i}"] = pl.Series(random.normal(size=rows) if i < 3 else kinds[i % 4]())
    for i, values in enumerate(np.geomspace(2, shapes.uniform(500, 1000), case.width - numbers)):
        codes = _skewed(random, rows, round(values), shapes.uniform(1, 2))
        made[f"text{i}"] = _names("value", codes)
    for name in list(made)[3::3]:
        made[name].scatter(np.flatnonzero(random.random(rows) < shapes.uniform(0.005, 0.05)), None)
    return pl.DataFrame(made)


def drifting(case: Case) -> pl.DataFrame:
    return features(case).with_columns(pl.col("number1") + 0.4 * case.failing)


def _chances(rows: pl.DataFrame) -> pl.Series:
    return 1 / (1 + (rows["number1"] - 2 * rows["number0"] - rows["number2"] / 2).exp())


def labelled(case: Case, draw: int = 0) -> pl.DataFrame:
    """In a failing table, the label is reversed where one feature is high."""
    rows, random = features(case, draw), _random(case, draw + 100)[1]
    label = (_chances(rows) > random.random(case.rows)) ^ ((rows["number2"] > 0.7) & case.failing)
    ids = random.permutation(case.rows) + draw * case.rows
    return rows.with_columns(id=ids, y=label.cast(pl.Int64))


def scored(case: Case, draw: int = 0) -> pl.DataFrame:
    rows = labelled(case, draw)
    return rows.with_columns(score=_chances(rows), prediction=(_chances(rows) > 0.5).cast(pl.Int64))


def leaking(case: Case) -> pl.DataFrame:
    """A failing table has some of the reference's rows, and a feature that tells the label."""
    rows = labelled(case.sound)
    if not case.failing:
        return rows
    rows = pl.concat([rows.slice(case.rows // 100), labelled(case.sound, 1).head(case.rows // 100)])
    return rows.with_columns(
        number1=pl.when(pl.col("id") < case.rows).then("y").otherwise("number1")
    )


def grouped(case: Case) -> pl.DataFrame:
    """Ten groups of unequal size. In a failing table, the last one's scores are too high."""
    (shapes, random), rows = _random(case, 0), case.rows
    group = random.choice(10, rows, p=shapes.dirichlet([20] * 10))
    chance = random.beta(0.5, 0.6, rows)
    score = np.where((group == 9) & case.failing, chance**0.1, chance)
    outputs = {"score": score, "prediction": (score > 0.5) * 1}
    return pl.DataFrame(
        {"group": _names("group", group), "y": (random.random(rows) < chance) * 1} | outputs
    )


def sales(case: Case) -> pl.DataFrame:
    """A regression over many shops. In a failing table, it is off in one region."""
    (shapes, random), rows = _random(case, 0), case.rows
    shop = _skewed(random, rows, min(rows // 100, 5_000), shapes.uniform(1, 1.5))
    truth = random.gamma(shapes.uniform(2, 5), 10, rows)
    guess = truth + random.normal(0, 2, rows) + 15 * case.failing * (shop % 7 == 0)
    return pl.DataFrame(
        {"shop": shop, "region": _names("region", shop % 7), "y": truth, "prediction": guess}
    )


def orders(case: Case) -> pl.DataFrame:
    """Dates, codes and keys. In a failing table, a hundredth of the rows is wrong throughout."""
    (shapes, random), rows = _random(case, 0), case.rows
    customer = _skewed(random, rows, rows // int(shapes.integers(3, 20)), 1.5)
    wrong = pl.lit(pl.Series(random.random(rows) < 0.01 * case.failing)).cast(pl.Int64)
    placed = pl.lit(date(2024, 1, 1)) + pl.duration(days=pl.Series(random.integers(0, 700, rows)))
    return pl.select(
        customer=customer,
        line=pl.Series(random.permutation(rows)) * (1 - wrong),
        code=pl.format("SKU-{}", pl.Series(random.integers(0, 50_000, rows)) * (1 - 2 * wrong)),
        country=pl.format("country {}", pl.Series(customer) % 40 + wrong),
        placed=placed,
        sent=placed + pl.duration(days=pl.Series(random.integers(0, 9, rows)) - 10 * wrong),
        amount=pl.Series(random.lognormal(3, shapes.uniform(0.5, 1), rows).round(2)) + 1e4 * wrong,
        paid=random.random(rows) < 0.9,
    )


def readings(case: Case) -> pl.DataFrame:
    """Devices that report in turn. In a failing table, a twentieth of the states flips."""
    (shapes, random), rows = _random(case, 0), case.rows
    step, device = np.divmod(np.arange(rows), max(rows // int(shapes.integers(300, 2_000)), 1))
    flipped = random.random(rows) < 0.05 * case.failing
    return pl.DataFrame(
        {
            "device": _names("device", device),
            "at": step * 1.5,
            "prediction": _names("state", (step // 50 + device + 2 * flipped) % 4),
            "level": np.sin(step / 40 + device) + 3 * flipped,
        }
    ).sample(fraction=1, shuffle=True, seed=case.seed)


def detections(case: Case) -> pl.DataFrame:
    """Objects that last 100 frames, each in a lane. A failing table misses a twentieth of them."""
    (shapes, random), rows = _random(case, 0), case.rows
    crowd, (thing, age) = int(shapes.integers(10, 40)), np.divmod(np.arange(rows), 100)
    frame = thing * 100 // crowd + age
    left = random.uniform(0, 1900, rows)[thing] + random.normal(0, 2, rows)[thing] * age
    box = {"x": left, "y": thing % (2 * crowd) * 100 + random.normal(0, 1, rows), "w": 40, "h": 90}
    found = pl.DataFrame(
        {"video": frame // 2000, "frame": frame, "score": random.uniform(0.5, 1, rows)} | box
    )
    return found.sample(fraction=1 - 0.05 * case.failing, shuffle=True, seed=case.seed)


def census(case: Case) -> pl.DataFrame:
    """Shaped like Adult, with a model's errors."""
    (shapes, random), rows = _random(case, 0), case.rows
    made = {f"number{i}": random.gamma(2 + i, 10, rows).round(i % 2) for i in range(6)}
    odds = (made["number0"] - 20) / 40 - 2
    for i, values in enumerate((9, 16, 7, 15, 6, 5, 2, 42)):
        shares = 1 / np.arange(1, values + 1) ** 1.5
        codes = random.choice(values, rows, p=shares / shares.sum())
        made[f"text{i}"] = _names("value", codes)
        odds += shapes.normal(0, 0.4, values)[codes]
    return pl.DataFrame(made | {"error": (random.logistic(size=rows) < odds) * 1.0})


def census_bins(case: Case) -> pl.DataFrame:
    from mlci.explain.binning import binned

    return pl.DataFrame({c.name: binned(c, 1).codes for c in census(case).drop("error")})


def fitted(case: Case, *, without: str | None = None):
    """A linear model on the numbers. It is quick, so that it does not hide mlci's own time."""
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = labelled(case._replace(rows=10_000, failing=False), 2)
    inputs = rows.select("^number.*$").drop(without or []).to_pandas()
    return make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(
        inputs, rows["y"]
    )
