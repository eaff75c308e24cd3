"""The model on the same rows again: whether it gives the same answers, and how quickly."""

from dataclasses import replace

import numpy as np

from mlci.behaviour.pairs import Findings, Pair, Watched, identify, paired, two_outputs
from mlci.checks.assertion import Assertion
from mlci.checks.bound import Bound
from mlci.checks.column import column
from mlci.checks.measure import Measure
from mlci.checks.plan import Plan
from mlci.data.table import Table
from mlci.errors import DeclarationError
from mlci.models.changing import predicted_again, rows_at
from mlci.models.names import PREDICTION, SECONDS
from mlci.options import fraction, whole_number
from mlci.text import listing, plural

_WARM_UP = 3
MOST_TIMED_ROWS = 5_000_000


def deterministic(*, tolerance: float = 0.0, seed: int = 0) -> Assertion:
    """Every output is the same on a second call, with the rows in another order."""
    watched, seed = Watched(None, tolerance), whole_number("seed", seed, 0)

    def find(table: Table) -> Findings:
        order = np.random.default_rng(seed).permutation(table.height)
        again = predicted_again(table, rows_at(table, order))
        first = table.frame.select(table.outputs).collect()
        second = again.frame.select(table.outputs).collect()[order.argsort()]

        def pair(table: Table, position: int) -> Pair:
            key, (row,) = identify(table, position)
            moved, found = two_outputs(first[position], second[position])
            note = f"at {key} {listing([row])}, a second call takes the {found['output']} {moved}"
            return note, {"key": key, "rows": [row, row], **found}

        return Findings(watched.moved(first, second), second.rename(lambda n: f"second_{n}"), pair)

    expectation = f"a second call must not change {watched}{watched.margin}"
    return paired("deterministic", expectation, find)


def latency(
    *, quantile: float = 0.95, batch_size: int = 1, calls: int = 100, seed: int = 0
) -> Measure:
    """The seconds that a call on `batch_size` random rows takes, once the model is warm."""
    quantile, seed = fraction("quantile", quantile), whole_number("seed", seed, 0)
    rows = whole_number("batch_size", batch_size) * (whole_number("calls", calls) + _WARM_UP)
    if rows > MOST_TIMED_ROWS:
        raise DeclarationError(f"at most {MOST_TIMED_ROWS:,} rows are timed: ask for fewer calls=")

    def plan(table: Table, bound: Bound | None) -> Plan:
        chosen = rows_at(table, np.random.default_rng(seed).integers(0, table.height, rows))
        timed = predicted_again(table, replace(chosen, timed_batch=batch_size))
        each_call = rows_at(timed, np.arange(_WARM_UP * batch_size, rows, batch_size))
        note = f"in seconds, over {plural(calls, 'call')} of {plural(batch_size, 'row')}"
        seconds = column(SECONDS).quantile(quantile).plan(each_call, bound)
        return seconds.then(
            lambda found: replace(found, note=found.note or note, limits=(0, np.inf))
        )

    name = f"latency(quantile={quantile:g}, batch_size={batch_size})"
    return Measure(name, plan, frozenset([PREDICTION]), calls_model=True)
