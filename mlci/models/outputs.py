"""Adds a model's outputs to a table, as `prediction`, `score` and `score_<class>`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from mlci.data.table import Table, collected
from mlci.data.values import NOTHING, NUMBER, TEXT, as_class, kind_of_type
from mlci.errors import DataError, ModelError
from mlci.models.detecting import with_detections
from mlci.models.names import CLASS_SCORE, FRAME, OLD_PREDICTION, PREDICTION, SCORE, TRACK
from mlci.parts.frames import Columns, extended, selected
from mlci.text import listing


def stored_outputs(table: Table) -> Columns:
    """The outputs that the table itself holds, by its roles."""
    roles = table.roles
    scores = roles.score if isinstance(roles.score, Mapping) else {}
    names = {PREDICTION: roles.prediction, SCORE: None if scores else roles.score}
    names |= {f"{CLASS_SCORE}{label}": name for label, name in scores.items()}
    given = {output: table.column(name) for output, name in names.items() if isinstance(name, str)}
    return selected(table.frame, **given)


def with_outputs(table: Table, outputs: Columns, threshold: float | None = None) -> Table:
    outputs = extended(outputs, pl.selectors.float().fill_nan(None))
    _refuse_unusable(table, outputs)
    if table.roles.box:
        _refuse_taken(table, outputs)
        names = tuple(name for name in _names(outputs) if name != FRAME)
        if FRAME in _names(outputs):
            boxes = outputs.lazy().collect()
            return replace(with_detections(table, boxes, threshold), outputs=names)
        if threshold is None and table.roles.label is None:  # a box's score decides no class
            return replace(table.with_columns(outputs), outputs=names)

    by_class = class_scores(replace(table, outputs=_names(outputs)))
    positive = table.roles.positive
    if positive is None and set(by_class) <= {0, 1}:
        positive = 1
    if SCORE not in _names(outputs) and positive in by_class:
        outputs = extended(outputs, pl.col(by_class[positive]).alias(SCORE))
    if threshold is not None or PREDICTION not in _names(outputs):
        decided = _decided(table, outputs, by_class, positive, threshold)
        if decided is not None:
            outputs = extended(outputs, decided.alias(PREDICTION))
        elif threshold is not None:
            raise ModelError(
                "threshold= needs two classes and the positive one's score; "
                "if the classes are not 0 and 1, give Data(positive=...)"
            )

    _refuse_taken(table, outputs)
    return replace(table.with_columns(outputs), outputs=_names(outputs))


def _names(outputs: Columns) -> tuple[str, ...]:
    return tuple(outputs.collect_schema())


def _refuse_unusable(table: Table, outputs: Columns) -> None:
    gaps = collected(outputs.null_count()).row(0, named=True)
    for name, dtype in outputs.collect_schema().items():
        if name == TRACK:
            continue
        is_empty = isinstance(outputs, pl.DataFrame) and outputs.is_empty()
        if gaps[name]:
            missing = outputs.lazy().select(pl.col(name).is_null()).collect().to_series()
            is_empty = missing.all()
            for side in () if FRAME in gaps else table.roles.box:  # it marks an empty frame
                has_box = table.frame.select(table.column(side).is_not_null()).collect()
                missing &= has_box.to_series()
            if missing.any():
                raise ModelError(
                    f"{name} is missing on {missing.sum():,} of {len(missing):,} rows, "
                    f"first at position {missing.arg_max()}"
                )
        if name != PREDICTION and kind_of_type(dtype) != NUMBER and not is_empty:
            raise ModelError(f"{name} holds {kind_of_type(dtype)}, not numbers")


def _refuse_taken(table: Table, outputs: Columns) -> None:
    if taken := [n for n in _names(outputs) if n in table.schema and n not in table.roles.outputs]:
        raise DataError(
            f"the data has a column {listing(taken)}, which is the name of an output: rename it, "
            "or give it that role in Data"
        )


def with_baseline(new: Table, old: Table) -> Table:
    if PREDICTION in old.outputs and FRAME not in old.schema:
        new = new.with_columns(selected(old.frame, **{OLD_PREDICTION: pl.col(PREDICTION)}))
    return replace(new, baseline=old)


def same_outputs(new: Table, old: Table) -> bool:
    if new.outputs != old.outputs or new.height != old.height:
        return False
    kinds = ([kind_of_type(table.schema[name]) for name in new.outputs] for table in (new, old))
    if next(kinds) != next(kinds):
        return False
    before = {f"__before{i}": pl.col(name) for i, name in enumerate(old.outputs)}
    both = new.with_columns(selected(old.frame, **before)).frame
    same = both.select(now.eq_missing(pl.col(name)).all() for name, now in before.items())
    return all(same.collect().row(0)) if before else True


def class_scores(table: Table) -> dict[Any, str]:
    """The column of each class's score, with the class spelled as the labels spell it."""
    names = [name for name in table.outputs if name.startswith(CLASS_SCORE)]
    label = table.roles.label
    as_text = bool(names) and label in table.schema and table.kind(str(label)) == TEXT
    suffixes = {name.removeprefix(CLASS_SCORE): name for name in names}
    return {suffix if as_text else _parsed(suffix): name for suffix, name in suffixes.items()}


def _parsed(text: str) -> Any:
    try:
        return as_class(float({"true": "1", "false": "0"}.get(text.lower(), text)))
    except ValueError:
        return text


def _decided(
    table: Table,
    outputs: Columns,
    by_class: Mapping[Any, str],
    positive: Any,
    threshold: float | None,
) -> pl.Expr | None:
    """The prediction that the scores imply, if the classes are known."""
    label = table.roles.label
    labelled = label in table.schema and table.kind(str(label)) != NOTHING
    classes = (
        set(by_class) if len(by_class) > 1 else {*(table.distinct(str(label)) if labelled else ())}
    )
    others = classes - {positive} if positive not in (0, 1) or classes - {0, 1} else {1 - positive}
    if SCORE in _names(outputs) and len(others) == 1 and (positive in classes or len(classes) < 2):
        above = pl.col(SCORE) >= (0.5 if threshold is None else threshold)
        return pl.when(above).then(pl.lit(positive)).otherwise(pl.lit(others.pop()))
    if len(by_class) > 1 and threshold is None:
        best = pl.max_horizontal(by_class.values())
        return pl.coalesce(pl.when(pl.col(n) == best).then(pl.lit(c)) for c, n in by_class.items())
    return None
