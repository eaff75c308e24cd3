"""61 data checks in mlci and in pandera, side by side, with their answers compared.

python benchmarks/data_checks.py [ROWS ...]
"""

import statistics
import sys
import time

import numpy as np
import pandera.pandas
import pandera.polars
import polars as pl

import mlci
from mlci import column

NUMBERS = [f"number{i}" for i in range(12)]
TEXTS = {
    f"text{i}": [f"value {n}" for n in range(size)]
    for i, size in enumerate([2, 3, 5, 10, 30, 100, 300, 1_000])
}
LOW, HIGH, PRESENT, MEAN = -1_000, 1_000, 0.9, (40, 60)
ROUNDS = 7


def make_table(rows: int, *, broken: bool) -> pl.DataFrame:
    random = np.random.default_rng(rows)
    columns = {name: pl.Series(random.normal(50, 10, rows)) for name in NUMBERS}
    for name, values in TEXTS.items():
        columns[name] = pl.Series(values).gather(random.integers(0, len(values), rows))
    for name in list(columns)[::3]:
        columns[name].scatter(np.flatnonzero(random.random(rows) < 0.02), None)
    if broken:
        columns["number1"].scatter([5, rows - 1], 5_000)
        columns["text3"] = columns["text3"].replace("value 7", "renamed")
    return pl.DataFrame({**columns, "id": random.permutation(rows)})


def mlci_checks() -> list:
    return [
        *(column(name).between(LOW, HIGH) for name in NUMBERS),
        *(column(name).presence() >= PRESENT for name in [*NUMBERS, *TEXTS]),
        *(column(name).one_of(values) for name, values in TEXTS.items()),
        *(column(name).distinct() <= len(values) for name, values in TEXTS.items()),
        *(column(name).mean().between(*MEAN) for name in NUMBERS),
        column("id").unique(),
    ]


def pandera_schema(pa):
    """Its built-in checks where it has them. The rest share one check, which is faster."""

    def on_polars(data):
        holds = [pl.col(name).count() / pl.len() >= PRESENT for name in [*NUMBERS, *TEXTS]]
        holds += [pl.col(name).mean().is_between(*MEAN) for name in NUMBERS]
        holds += [pl.col(n).drop_nulls().n_unique() <= len(values) for n, values in TEXTS.items()]
        return data.lazyframe.select(pl.all_horizontal(holds))

    def on_pandas(table):
        holds = [table[name].count() / len(table) >= PRESENT for name in [*NUMBERS, *TEXTS]]
        holds += [MEAN[0] <= table[name].mean() <= MEAN[1] for name in NUMBERS]
        return all(holds + [table[n].nunique() <= len(values) for n, values in TEXTS.items()])

    checks = dict.fromkeys(NUMBERS, pa.Check.in_range(LOW, HIGH))
    checks |= {name: pa.Check.isin(values) for name, values in TEXTS.items()}
    columns = {name: pa.Column(checks=check, nullable=True) for name, check in checks.items()}
    summaries = pa.Check(on_pandas if pa is pandera.pandas else on_polars)
    return pa.DataFrameSchema({**columns, "id": pa.Column(unique=True)}, checks=summaries)


def compare(table, pa) -> tuple[float, float]:
    """The median seconds of each, taking turns so that a busy machine slows both alike."""
    suite, schema = mlci.Suite(mlci.Data(table), checks=mlci_checks()), pandera_schema(pa)

    def ours() -> set[str]:
        return {result.name.partition(".")[0] for result in suite.run().results if result.blocks}

    def theirs() -> set[str]:
        try:
            schema.validate(table, lazy=True)
        except pa.errors.SchemaErrors as errors:
            return set(errors.failure_cases["column"])
        return set()

    assert len(suite.checks) == 61
    assert ours() == theirs(), "the two disagree on which columns fail"
    seconds = {ours: [], theirs: []}
    for _ in range(ROUNDS):
        for validate, taken in seconds.items():
            start = time.perf_counter()
            validate()
            taken.append(time.perf_counter() - start)
    return statistics.median(seconds[ours]), statistics.median(seconds[theirs])


def main() -> None:
    print("| Rows | Table | Data | mlci | pandera | Ratio |\n|---|---|---|---|---|---|")
    for rows in [int(rows) for rows in sys.argv[1:]] or [10_000, 1_000_000, 10_000_000]:
        for broken in (False, True):
            table = make_table(rows, broken=broken)
            for kind, pa in (("polars", pandera.polars), ("pandas", pandera.pandas)):
                ours, theirs = compare(table if kind == "polars" else table.to_pandas(), pa)
                print(
                    f"| {rows:,} | {kind} | {'failing' if broken else 'passing'} "
                    f"| {ours * 1e3:,.1f} ms | {theirs * 1e3:,.1f} ms | {theirs / ours:.1f}× |"
                )


if __name__ == "__main__":
    main()
