"""Corrections, as labels to train on and as a corrected table."""

import polars as pl

from mlci.checks.boxes.detections import BOX, SIDES, class_column
from mlci.checks.inspector import replaced
from mlci.data.values import NOTHING, kind_of_type
from mlci.labels.findings import Findings
from mlci.labels.merging import accepted
from mlci.labels.sheets import KEYS, RESERVED, Export, box_names, boxes_at, described, of_frames
from mlci.models.names import PREDICTION, SCORE, TRACK

LIKELY_RIGHT = 0.85
"""The least confidence that is exported by default."""


def proposals(findings: Findings, min_confidence: float, export: Export) -> pl.DataFrame:
    """Most confident first."""
    table, parts = findings.table, []
    for target, corrections in (findings.corrections or {PREDICTION: _NONE}).items():
        made = accepted(target, corrections, min_confidence)
        made = made.filter(~export.bars(table, made))
        column = class_column(table) or "" if target == BOX else target
        current = (
            findings.column(column).gather(made["position"]) if column in table.schema else None
        )
        if target == BOX:
            made = made.with_columns(current=pl.when(pl.col("action") == "remove").then(current))
        else:
            made = made.with_columns(
                action=pl.lit("modify"), column=pl.lit(target), current=current
            )
        own = made.select(pl.selectors.by_name(RESERVED[len(KEYS) :], require_all=False))
        parts.append(
            pl.DataFrame([*described(table, made, export.include), *own, *boxes_at(table, made)])
        )

    values = {kind_of_type(part[name].dtype) for part in parts for name in ("current", "proposed")}
    if len(values - {NOTHING}) > 1:  # columns of several kinds share `proposed`
        parts = [part.cast({"current": pl.String, "proposed": pl.String}) for part in parts]
    found = pl.concat(parts, how="diagonal_relaxed").with_columns(
        model=pl.lit(export.model, pl.String)
    )
    if found["proposed"].dtype == pl.Null:
        found = found.cast({"proposed": found["current"].dtype})
    named = ["column"] if findings.corrections.keys() - {PREDICTION, BOX} else []
    front = [*KEYS, "action", *named, "current", "proposed", *box_names(table)]
    front += ["confidence", "severity", "assertion", "model"]
    found = found.select(*front, pl.exclude(*front, "column"))
    ties = [c for c in front[: front.index("confidence")] if not found[c].dtype.is_nested()]
    return found.sort(-pl.col("confidence"), -pl.col("severity"), *ties, maintain_order=True)


_NONE = pl.DataFrame(
    schema={
        "position": pl.UInt32,
        "proposed": pl.Null,
        "confidence": pl.Float64,
        "severity": pl.Float64,
        "assertion": pl.String,
    }
)


def corrected(findings: Findings, min_confidence: float) -> pl.DataFrame:
    """The table in its order, with `corrected` true where it changed. Added boxes come last."""
    table = findings.table
    rows = table.frame.drop(pl.selectors.starts_with("__")).collect()
    changed = pl.repeat(False, rows.height, eager=True)
    flag = "corrected_" if "corrected" in rows.columns else "corrected"
    made = {t: accepted(t, found, min_confidence) for t, found in findings.corrections.items()}
    for target in made.keys() - {BOX}:
        new = replaced(rows[target], made[target]["position"], made[target]["proposed"])
        copies = [target, table.roles.prediction if target == PREDICTION else None]
        rows = rows.with_columns(new.alias(name) for name in {*copies} if name in rows.columns)
        changed.scatter(made[target]["position"], True)
    rows = rows.with_columns(changed.alias(flag))
    if BOX not in made:
        return rows
    adds, removes = (made[BOX].filter(action=action) for action in ("add", "remove"))
    kept = pl.repeat(True, rows.height, eager=True).scatter(removes["position"], False)
    if adds.is_empty():
        return rows.filter(kept)
    roles, sources = table.roles, rows[adds["position"]]
    places = sources.select(roles.entity or []).with_columns(adds["time"].alias(str(roles.time)))
    of_object = {class_column(table), roles.prediction, TRACK} & {*rows.columns}
    added = of_frames(table, rows, places).with_columns(
        *sources.select(of_object),
        *(adds[side].alias(name) for side, name in zip(SIDES, roles.box, strict=True)),
        *(adds["confidence"].alias(name) for name in rows.columns if name in (SCORE, roles.score)),
        pl.lit(True).alias(flag),
    )
    added = added.sort(*places.columns, *roles.box)
    return pl.concat([rows.filter(kept), added], how="vertical_relaxed")


def precision(findings: Findings, min_confidence: float) -> pl.DataFrame:
    """For each assertion, how often it fires and proposes, and how often labels bear that out."""
    wrong, rows = findings.wrong_predictions(), []
    judged = [
        found.select("assertion", "position", "confidence", "right", is_box=pl.lit(target == BOX))
        for target, found in findings.corrections.items()
    ]
    for name, inspector in findings.inspectors.items():
        fired = inspector.severity(findings.table) > 0
        borne_out = right = pl.Series(dtype=pl.Boolean)
        if wrong is not None and not findings.table.roles.box and name not in findings.of_labels:
            borne_out = wrong.filter(fired)
        if inspector.targets:
            own = pl.concat(found.filter(assertion=name) for found in judged)
            right = own.filter(pl.col("confidence") >= min_confidence)["right"]
            if own["is_box"].any():
                known = own.drop_nulls("right")
                borne_out = known.group_by("position").agg(pl.any("right"))["right"]
        firing = fired.sum(), borne_out.count(), borne_out.mean()
        rows.append((name, *firing, len(right), right.count(), right.mean()))
    schema = {
        "assertion": pl.String,
        "fired": pl.Int64,
        "labelled": pl.Int64,
        "precision": pl.Float64,
        "proposals": pl.Int64,
        "proposals_labelled": pl.Int64,
        "proposals_precision": pl.Float64,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")
