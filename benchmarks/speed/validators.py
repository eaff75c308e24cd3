"""The data checks in other validators. Each answers with the columns that fail."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.speed.case import Case
from benchmarks.speed.worker import read
from benchmarks.table import HIGH, LOW, MEAN, PRESENT, columns


def _summaries_hold(numbers: list[str], texts: dict[str, list[str]]) -> pl.Expr:
    holds = [pl.col(name).count() / pl.len() >= PRESENT for name in [*numbers, *texts]]
    holds += [pl.col(name).mean().is_between(*MEAN) for name in numbers]
    holds += [pl.col(n).drop_nulls().n_unique() <= len(values) for n, values in texts.items()]
    return pl.all_horizontal(holds)


def pandera(case: Case, interface: str, folder: Path) -> Callable:
    """Its built-in checks where it has them. The rest share one check, which is faster."""
    table, (numbers, texts) = read(folder, interface), columns(case.width // 20)

    def on_polars(data):
        return data.lazyframe.select(_summaries_hold(numbers, texts))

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
            return sorted(set(errors.failure_cases["column"]))
        return []

    return validate


def cuallee(case: Case, interface: str, folder: Path) -> Callable:
    """It has no bounds on a mean or a cardinality, only equality, so its values are compared here.

    It also counts a missing value against a range, so the expected violations are allowed for.
    """
    from cuallee import Check

    table, (numbers, texts) = read(folder, interface), columns(case.width // 20)
    missing = pl.scan_parquet(folder / "table.parquet").null_count().collect().row(0, named=True)
    check = Check()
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
        return sorted({name for name, rule, n in rows if rule in counted and n > missing[name]})

    return validate


def dataframely(case: Case, interface: str, folder: Path) -> Callable:
    """Its column rules where it has them, and one rule for the rest. `filter` says what failed."""
    import dataframely as dy

    table, (numbers, texts) = read(folder, interface), columns(case.width // 20)
    declared = {name: dy.Float64(nullable=True, min=LOW, max=HIGH) for name in numbers}
    for name, values in texts.items():
        declared[name] = dy.String(nullable=True, check=lambda text, of=values: text.is_in(of))
    declared["id"] = dy.Int64(primary_key=True)
    declared["summaries"] = dy.rule()(lambda _: _summaries_hold(numbers, texts))
    schema = type("Table", (dy.Schema,), declared)
    return lambda: sorted({rule.partition("|")[0] for rule in schema.filter(table)[1].counts()})
