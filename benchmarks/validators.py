"""One validator on one table, timed once for each line that comes in. See data_checks.py."""

import json
import resource
import sys
import time

import polars as pl
from table import HIGH, LOW, MEAN, PRESENT, checks, columns


def mlci(table, copies):
    import mlci

    suite = mlci.Suite(mlci.Data(table), checks=checks(copies))
    return lambda: {
        result.name.partition(".")[0] for result in suite.run().results if result.blocks
    }


def pandera(table, copies):
    """Its built-in checks where it has them. The rest share one check, which is faster."""
    numbers, texts = columns(copies)

    def on_polars(data):
        holds = [pl.col(name).count() / pl.len() >= PRESENT for name in [*numbers, *texts]]
        holds += [pl.col(name).mean().is_between(*MEAN) for name in numbers]
        holds += [pl.col(n).drop_nulls().n_unique() <= len(values) for n, values in texts.items()]
        return data.lazyframe.select(pl.all_horizontal(holds))

    def on_pandas(table):
        holds = [table[name].count() / len(table) >= PRESENT for name in [*numbers, *texts]]
        holds += [MEAN[0] <= table[name].mean() <= MEAN[1] for name in numbers]
        return all(holds + [table[n].nunique() <= len(values) for n, values in texts.items()])

    if isinstance(table, pl.DataFrame):
        import pandera.polars as pa
    else:
        import pandera.pandas as pa
    rules = dict.fromkeys(numbers, pa.Check.in_range(LOW, HIGH))
    rules |= {name: pa.Check.isin(values) for name, values in texts.items()}
    declared = {name: pa.Column(checks=rule, nullable=True) for name, rule in rules.items()}
    summaries = pa.Check(on_polars if isinstance(table, pl.DataFrame) else on_pandas)
    schema = pa.DataFrameSchema({**declared, "id": pa.Column(unique=True)}, checks=summaries)

    def validate():
        try:
            schema.validate(table, lazy=True)
        except pa.errors.SchemaErrors as errors:
            return set(errors.failure_cases["column"])
        return set()

    return validate


def cuallee(table, copies):
    """It has no bounds on a mean or a cardinality, only equality, so its values are compared here.

    It also counts a missing value against a range, so the expected violations are allowed for.
    """
    from cuallee import Check

    (numbers, texts), check = columns(copies), Check()
    frame = table if isinstance(table, pl.DataFrame) else pl.from_pandas(table)
    missing = frame.null_count().row(0, named=True)
    for name in numbers:
        check.is_between(name, (LOW, HIGH)).has_mean(name, 50).is_complete(name, PRESENT)
    for name, values in texts.items():
        check.is_contained_in(name, tuple(values)).has_cardinality(name, len(values))
        check.is_complete(name, PRESENT)
    check.is_unique("id")

    def validate():
        found = check.validate(table)
        rows = zip(found["column"], found["rule"], found["violations"], strict=True)
        counted = ("is_between", "is_contained_in", "is_unique")
        return {name for name, rule, count in rows if rule in counted and count > missing[name]}

    return validate


if __name__ == "__main__":
    validator, kind, path, copies = sys.argv[1:]
    frame = pl.read_parquet(path)
    validate = globals()[validator](frame if kind == "polars" else frame.to_pandas(), int(copies))
    del frame
    for _ in sys.stdin:
        began = time.perf_counter()
        failing = sorted(validate())
        seconds = time.perf_counter() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps([seconds, peak, failing]), flush=True)
