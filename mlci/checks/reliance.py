"""Measures of what the model relies on. They need no labels."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from mlci.checks.folds import with_fold_interval
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan, difference, tidy, undefined
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.errors import DataError, DeclarationError
from mlci.explain.permuting import Shuffle, input_columns, sampled, share
from mlci.models.names import PREDICTION
from mlci.options import whole_number
from mlci.text import listing, show

_LISTED = 30
_TOO_FEW = "shuffling needs two rows or more"


def reliance(*columns: str, sample: int | None = None) -> Measure:
    """How far the outputs move when these columns are shuffled, over how far when all are.

    It is 0 for columns that the model ignores, and 1 for those that decide alone. `sample` judges
    that many rows in place of all.
    """
    if not columns or not all(isinstance(name, str | int) for name in columns):
        raise DeclarationError('reliance() takes names of columns, as in reliance("id")')
    names = list(dict.fromkeys(map(str, columns)))
    _check_sample(sample)

    def plan(table: Table) -> Plan:
        table.require(names)
        if withheld := [name for name in names if name not in input_columns(table)]:
            raise DataError(f"a model is never given {listing(withheld)}")
        table = sampled(table, sample)
        tallies = _tallies(table, [names])

        def finish(spread: pl.DataFrame, moved: pl.DataFrame) -> Estimate:
            rows = spread["rows"].item()
            if not rows or table.height < 2:
                return undefined(rows, 0, _TOO_FEW)
            value = tidy(share(moved["sum"].item(), spread["sum"].item()), 1)
            return Estimate(value, rows, limits=(0.0, 1.0))

        return with_fold_interval(Plan(tallies, finish))

    measure = Measure.of(f"reliance({', '.join(names)})", plan, PREDICTION, *names)
    return replace(measure, calls_model=True)


def reliance_shift(*, sample: int | None = None) -> Measure:
    """The largest change, up or down, in any one column's `reliance` since the baseline."""
    _check_sample(sample)

    def plan(table: Table) -> Plan:
        assert table.baseline is not None
        names = input_columns(table)
        sides = [
            _tallies(sampled(t, sample), [[n] for n in names]) for t in (table, table.baseline)
        ]

        def finish(*outcomes: pl.DataFrame) -> Estimate:
            rows, sums = outcomes[0]["rows"].item(), [outcome["sum"].item() for outcome in outcomes]
            if not rows or table.height < 2:
                return undefined(rows, 0, _TOO_FEW)
            new, old = (
                [tidy(share(moved, side[0]), 1) for moved in side[1:]]
                for side in (sums[: len(names) + 1], sums[len(names) + 1 :])
            )
            moves = sorted(zip(names, new, old, strict=True), key=lambda m: -abs(m[1] - m[2]))
            name, now, before = moves[0]
            note = f"reliance on {name} is {show(now, 3)}, and was {show(before, 3)}"
            listed = [{"feature": f, "new": n, "old": o} for f, n, o in moves[:_LISTED] if n or o]
            return Estimate(
                abs(difference(now, before)),
                rows,
                note=note if now != before else "",
                details={"reliance": listed},
                limits=(0.0, 1.0),
            )

        return Plan(sides[0] + sides[1], finish)

    measure = Measure.of("reliance_shift", plan, PREDICTION, has_interval=False)
    return replace(measure, compares=True, calls_model=True)


def _check_sample(sample: int | None) -> None:
    if sample is not None:
        whole_number("sample, a number of rows,", sample, 2)


def _tallies(table: Table, groups: Sequence[Sequence[str]]) -> tuple[Tally, ...]:
    """The sums of how far the outputs move: with every column shuffled, then with each group."""
    if table.predict is None:
        raise DataError("this check calls the model, and there are only stored predictions")
    shuffle = Shuffle(table)
    moves = [shuffle.spread(), *map(shuffle.moved, shuffle.tables(groups))]
    columns = pl.DataFrame({f"__moved{i}": moved for i, moved in enumerate(moves)})
    frame = table.with_columns(columns).frame
    return tuple(Tally(frame, value=pl.col(name), statistics=("sum",)) for name in columns.columns)
