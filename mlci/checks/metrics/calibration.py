"""Whether a score of 0.8 comes true eight times in ten."""

from typing import Any

import polars as pl

from mlci.checks.measure import Measure
from mlci.checks.metrics.classes import is_class, named
from mlci.checks.metrics.scores import probabilities, score_of
from mlci.checks.plan import Estimate, Plan, tidy, undefined
from mlci.data.table import Table
from mlci.engine.tally import Tally
from mlci.models.names import SCORE
from mlci.options import whole_number
from mlci.stats.intervals import calibration_interval, rate_interval
from mlci.text import plural, show

MOST_BINS = 100


def calibration_error(*, bins: int = 10, positive: Any = None) -> Measure:
    """The distance between score and outcome rate, averaged over the rows of equally wide bins.

    With more than two classes and no `positive`, the score is that of each row's best class.
    `details["reliability"]` holds the table by bin.
    """
    bins = whole_number("bins", bins, 1, MOST_BINS)

    def finish(outcomes: pl.DataFrame, scores: pl.DataFrame, squares: pl.DataFrame) -> Estimate:
        rows, count = int(outcomes["rows"].sum()), int(outcomes["count"].sum())
        if not count:
            return undefined(rows, rows)
        totals, squared = dict(scores.select("bin", "sum").rows()), float(squares["sum"].sum())
        table = [
            {
                "low": index / bins,
                "high": (index + 1) / bins,
                "rows": labelled,
                "score": totals[index] / labelled,
                "rate": hits / labelled,
                "interval": list(rate_interval(hits, labelled, 0.025)),
            }
            for index, labelled, hits in sorted(outcomes.select("bin", "count", "sum").rows())
            if labelled
        ]
        errors = [row["rows"] * abs(row["rate"] - row["score"]) for row in table]
        value, worst = tidy(sum(errors) / count, 1), table[errors.index(max(errors))]
        return Estimate(
            value,
            rows,
            rows - count,
            note=f"{plural(worst['rows'], 'row')} scored {show(worst['score'], 3)} on average, "
            f"and {show(worst['rate'], 3)} of them came true",
            details={"reliability": table},
            bounds=lambda level: calibration_interval(value, squared, count, bins, level),
            method="empirical Bernstein (conservative)",
            limits=(0.0, 1.0),
            step=1 / count,
        )

    def plan(table: Table) -> Plan:
        came_true, score = _forecast(table, positive)
        # A bin holds its upper edge, even where rounding makes 0.07 * 100 exceed 7.
        keys = {"bin": (score * bins - 1e-9).clip(0, bins - 1).cast(pl.UInt8)}
        labelled_score = pl.when(came_true.is_not_null()).then(score)
        tallies = (
            Tally(table.frame, keys, came_true, ("count", "sum")),
            Tally(table.frame, keys, labelled_score, ("sum",)),
            Tally(table.frame, keys, (score - came_true.cast(pl.Float64)) ** 2, ("sum",)),
        )
        return Plan(tallies, finish)

    name = named("calibration_error", positive)
    if bins != 10:
        name = f"{name[:-1]}, bins={bins})" if name.endswith(")") else f"{name}(bins={bins})"
    return Measure.of(name, plan, SCORE)


def _forecast(table: Table, positive: Any) -> tuple[pl.Expr, pl.Expr]:
    """Whether the class that a row's score speaks for is its label, and that score."""
    label, scores = table.label(), probabilities(table, positive)
    if len(scores) <= 2:
        chosen, score = score_of(table, positive)
        return is_class(table, label, chosen), score
    best = pl.max_horizontal(scores.values())
    firsts = (pl.when(score == best).then(is_class(table, label, c)) for c, score in scores.items())
    return pl.coalesce(firsts), best
