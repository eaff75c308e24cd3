"""Outputs that must agree: those of one identity, or those of two models or sensors."""

import polars as pl

from mlci.checks.apart import Apart
from mlci.checks.assertion import Assertion
from mlci.checks.certainty import certainty, values_of
from mlci.checks.inspector import WHOLE_ENTITY, Inspector, Reach, per_table
from mlci.checks.others import described, predicted_by
from mlci.data.table import Table
from mlci.data.values import NOTHING, NUMBER, kind_of_type
from mlci.errors import DataError, DeclarationError
from mlci.models.model import Model
from mlci.models.names import PREDICTION
from mlci.options import number


def consistent(*columns: str, by: str | None = None) -> Assertion:
    """Fires on a value that is not the most common one of its entity, or of its `by` within that.

    The severity is the share of the identity's rows that differ, summed over the columns. The
    correction is the most common value. Where values tie for that, all fire and none is proposed.
    """
    listed = (name for c in columns for name in (c if isinstance(c, list | tuple) else [c]))
    names = tuple(dict.fromkeys(map(str, listed))) or (PREDICTION,)

    @per_table
    def polls(table: Table) -> dict[str, pl.DataFrame]:
        keys = [table.column(key) for key in dict.fromkeys((table.roles.entity, by)) if key]
        if not keys:
            raise DataError("consistent() needs an identity: give Data(entity=...), or by=")
        identity = table.frame.select(key.alias(f"key{i}") for i, key in enumerate(keys)).collect()
        return {name: _poll(identity, values_of(table, name)) for name in names}

    def severity(table: Table) -> pl.Series:
        each = pl.DataFrame({name: poll["severity"] for name, poll in polls(table).items()})
        judged = pl.any_horizontal(pl.all().is_not_null())
        return each.select(pl.when(judged).then(pl.sum_horizontal(pl.all()))).to_series()

    def corrections(table: Table, target: str) -> pl.DataFrame:
        poll, sure = polls(table)[target], certainty(table, target)
        keys = [name for name in poll.columns if name.startswith("key")]
        # A vote counts by how far its score is from a coin's toss.
        weight = pl.lit(1) if sure is None else pl.lit(pl.Series(((2 * sure - 1) * 1000).clip(1)))
        votes = poll.with_row_index("position").with_columns(weight=weight.cast(pl.Int64))
        leads = pl.col("severity") == 0
        lead, rest = (
            pl.col("weight").filter(side).sum().over(keys)
            for side in (leads, pl.col("severity") > 0)
        )
        return (
            votes.select(
                "position",
                "severity",
                proposed=pl.col("value").filter(leads).first().over(keys),
                confidence=1 / (1 + (rest / lead) ** 2),
            )
            .filter(pl.col("severity") > 0, pl.col("proposed").is_not_null())
            .drop("severity")
        )

    def reach(table: Table) -> Reach:
        return WHOLE_ENTITY if table.roles.entity else Reach("table")

    def apart(table: Table) -> Apart | None:
        keys = [key for key in dict.fromkeys((table.roles.entity, by)) if key]
        return Apart(keys, names) if keys else None

    shown = ", ".join(names) + (f", by={by}" if by else "")
    return Assertion.inspecting(
        f"consistent({shown})",
        f"rows of one {by or 'entity'} must agree on {' and '.join(names)}",
        Inspector(severity, reach, names, corrections, apart=apart),
        *names,
        *([by] if by else []),
    )


def _poll(identity: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    keys, rows = identity.columns, identity.with_columns(value=values)
    count, most = pl.col("len"), pl.max("len").over(keys)
    wins = (count == most) & ((count == count.max()).sum().over(keys) == 1)
    severity = pl.when(wins).then(0.0).otherwise(1 - count / count.sum().over(keys))
    counts = rows.lazy().drop_nulls().group_by(*keys, "value").len()
    counts = counts.select(*keys, "value", severity=severity)
    return (
        rows.lazy().join(counts, on=[*keys, "value"], how="left", maintain_order="left").collect()
    )


def agree(other: str | Model, *, column: str = PREDICTION, tolerance: float = 0) -> Assertion:
    """Fires where `column` differs from another column, or from another model's same output.

    With a tolerance, numbers may differ by that much, and the severity is their difference.
    """
    if not isinstance(other, str | Model):
        raise DeclarationError("agree() takes a column's name or an mlci.Model(...)")
    number("tolerance", tolerance)
    name = described(other)

    def severity(table: Table) -> pl.Series:
        ours = values_of(table, column)
        is_column = isinstance(other, str)
        source = table if isinstance(other, str) else predicted_by(other, table)
        theirs = values_of(source, name if is_column else column)
        kinds = [kind_of_type(side.dtype) for side in (ours, theirs)]
        if NOTHING in kinds:
            return pl.Series([None] * table.height, dtype=pl.Float64)
        if kinds[0] != kinds[1] or (tolerance and kinds[0] != NUMBER):
            wanted = "; a tolerance is for numbers" if tolerance else ""
            raise DataError(f"{column} holds {kinds[0]}, and {name} holds {kinds[1]}{wanted}")
        if tolerance or ours.dtype.is_float():
            return beyond(ours.cast(pl.Float64), theirs.cast(pl.Float64), tolerance)
        if ours.dtype != theirs.dtype and kind_of_type(ours.dtype) != NUMBER:
            ours, theirs = ours.cast(pl.String), theirs.cast(pl.String)
        return (ours != theirs).cast(pl.Float64)

    apart = Apart([], [column, other]) if isinstance(other, str) else None
    within = f" within {tolerance}" if tolerance else ""
    return Assertion.inspecting(
        f"agree({name})" if column == PREDICTION else f"agree({column}, {name})",
        f"{column} must agree with {name}{within}",
        Inspector(severity, lambda _: Reach(), apart=lambda _: apart),
        column,
        *([other] if isinstance(other, str) else []),
        alone=True,
    )


def beyond(a: pl.Series, b: pl.Series, limit: float | pl.Series) -> pl.Series:
    """The distance between numbers where it is over the limit by more than rounding, else 0."""
    distance = (pl.lit(a) - pl.lit(b)).abs().fill_nan(0)
    rounding = (pl.lit(a).abs() * 1e-15).clip(upper_bound=pl.lit(limit) / 1000)
    return pl.select(
        pl.when(distance <= pl.lit(limit) + rounding).then(0.0).otherwise(distance)
    ).to_series()
