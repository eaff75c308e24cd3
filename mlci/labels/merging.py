"""One correction for each target, when several assertions speak."""

import polars as pl

from mlci.checks.boxes.detections import BOX, SIDES


def merged(target: str, corrections: pl.DataFrame) -> pl.DataFrame:
    """The value with the best odds, and the assertions that propose it. `tied` if there are two.

    Assertions that agree see the same evidence, so together they are only as sure as the surest.
    Those that disagree take from that.
    """
    if target == BOX:  # a row is removed, or a box is added to a frame on its way to that row
        keys, carried = ["position", "action", "time"], [*SIDES, "proposed"]
        choice = keys
    else:
        keys, carried, choice = ["position"], [], ["position", "proposed"]
    if corrections["assertion"].n_unique() <= 1:
        return corrections.with_columns(tied=False)
    sure = pl.col("confidence").clip(upper_bound=0.999)
    values = corrections.group_by(choice).agg(
        pl.col(*carried, "right").get(pl.col("confidence").arg_max()),
        pl.col("assertion").str.join("; "),
        pl.max("confidence", "severity"),
        odds=(sure / (1 - sure)).sum().round(9),
    )
    odds, rivals = pl.col("odds"), pl.len().over(keys) > 1
    share = (odds / (1 + odds.sum().over(keys))).round(4)
    return (
        values.with_columns(
            pl.when(rivals)
            .then(pl.min_horizontal("confidence", share))
            .otherwise("confidence")
            .alias("confidence")
        )
        .filter(odds == odds.max().over(keys))
        .with_columns(tied=rivals)
        .drop("odds")
    )


def accepted(target: str, corrections: pl.DataFrame, min_confidence: float) -> pl.DataFrame:
    # Merging never raises a confidence, so most rows need none.
    sure = pl.col("confidence") >= min_confidence
    hopeful = corrections.filter(
        pl.col("position").is_in(pl.col("position").filter(sure).implode())
    )
    return merged(target, hopeful).filter(~pl.col("tied"), sure)


def tied(target: str, corrections: pl.DataFrame) -> pl.Series:
    """The positions for which assertions propose different values, equally."""
    position, proposed = pl.col("position"), pl.col("proposed")
    differs = proposed.ne_missing(proposed.first().over(position))
    contested = corrections.filter(position.is_in(position.filter(differs).implode()))
    return merged(target, contested).filter("tied")["position"]
