"""Labels that are likely wrong, because a model confidently says another class."""

import polars as pl

from mlci.checks.assertion import Assertion
from mlci.checks.inspector import Inspector, Reach, fitted, per_table
from mlci.data.table import Table
from mlci.data.values import TEXT
from mlci.errors import DataError
from mlci.models.names import SCORE
from mlci.models.outputs import class_scores
from mlci.text import listing

LABEL = "__label"
"""The target of corrections to whichever column holds the labels."""
_BANDS = 5
_OVERCONFIDENCE = 0.02
"""How much more often than it says a confident model is taken to be wrong."""


def label_errors() -> Assertion:
    """Fires where the best class is not the label, and scores as high as it does on its own rows.

    That threshold for each class is confident learning's (Northcutt, Jiang and Chuang, 2021). The
    scores must come from a model that was not trained on these rows. The severity is the lead
    over the label's score, and the correction is the best class.
    """
    judged = per_table(_judged)

    def corrections(table: Table, _: str) -> pl.DataFrame:
        # Among scores like this one, the disagreement that the model's own errors do not explain.
        sure = judged(table).with_row_index("position").filter("is_sure")
        band = (pl.col("best").rank("min") - 1) * _BANDS // pl.len()
        expected = ((1 - pl.col("best")).sum() + _OVERCONFIDENCE * pl.len() + 1).over("band")
        seen = ((pl.col("severity") > 0).sum() + 1).over("band")
        made = (
            sure.with_columns(band=band)
            .with_columns(confidence=(1 - expected / seen).clip(0).round(6))
            .filter(pl.col("severity") > 0)
        )
        proposed = fitted(made["class"], table.schema[table.label()])
        return made.select("position", proposed=proposed, confidence="confidence")

    inspector = Inspector(
        lambda table: judged(table)["severity"], lambda _: Reach("table"), (LABEL,), corrections
    )
    expectation = "the model must not confidently contradict a label"
    return Assertion.inspecting("label_errors", expectation, inspector, SCORE, alone=True)


def _judged(table: Table) -> pl.DataFrame:
    name, classes = table.label(), table.distinct(table.label())
    scores = {c: pl.col(column) for c, column in class_scores(table).items()}
    if len(scores) < 2:
        positive = 1 if table.roles.positive is None else table.roles.positive
        others = ({0, 1} if {*classes, positive} <= {0, 1} else {*classes}) - {positive}
        if SCORE not in table.outputs or len(others) != 1:
            raise DataError(
                "label_errors() needs a score for each class, or for two classes the score of "
                f"Data(positive=...); the labels are {listing(classes)}"
            )
        scores = {others.pop(): 1 - pl.col(SCORE), positive: pl.col(SCORE)}
    if unscored := [c for c in classes if c not in scores]:
        raise DataError(f"there is no score for the label {listing(unscored)}")
    label = pl.col(name).cast(pl.String if table.kind(name) == TEXT else pl.Float64)
    own = pl.coalesce(pl.when(label == c).then(score) for c, score in scores.items())
    best = pl.max_horizontal(scores.values())
    means = table.frame.select(
        score.filter(label == c).mean().round(9).alias(str(c)) for c, score in scores.items()
    ).collect()
    rows = table.frame.select(
        own=own,
        best=best,
        least=pl.min_horizontal(scores.values()),
        usual=pl.coalesce(pl.when(s == best).then(means[str(c)][0]) for c, s in scores.items()),
        **{"class": pl.coalesce(pl.when(s == best).then(pl.lit(c)) for c, s in scores.items())},
    ).collect()
    if not (rows["least"].ge(0).all() and rows["best"].le(1).all()):
        raise DataError("label_errors() needs scores that are probabilities, from 0 to 1")
    is_sure = (pl.col("best") >= pl.col("usual")).fill_null(False) & pl.col("own").is_not_null()
    return rows.with_columns(is_sure=is_sure, severity=(pl.col("best") - pl.col("own")) * is_sure)
