"""One round of active learning: which rows, or which frames, people should label next."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from mlci.labels import bandit
from mlci.labels.findings import Findings
from mlci.labels.pool import Pool
from mlci.labels.served import Traffic
from mlci.labels.sheets import KEYS, Export, box_names, described
from mlci.models.names import PREDICTION
from mlci.results import Event

Fallback = Literal["uncertainty", "random"]


class Round(Event):
    seed: int
    firing: dict[str, float]
    """The share of rows on which each assertion fired."""
    picked: tuple[str, ...]
    """Ids, or else entities with times."""
    traffic: Traffic | None = None
    """Where the rows came from serving."""


def select(
    findings: Findings,
    budget: int,
    earlier: Sequence[Round],
    export: Export,
    seed: int,
    by_uncertainty: bool,
    traffic: Traffic | None = None,
) -> tuple[pl.DataFrame, Round]:
    """What the assertions leave of the budget goes by uncertainty, or else at random."""
    table, random = findings.table, np.random.default_rng([seed, len(earlier)])
    found = {name: each.severity(table) for name, each in findings.inspectors.items()}
    firing = {name: int((s > 0).sum()) / max(s.count(), 1) for name, s in found.items()}
    # Firing in serving and firing on the suite's own data are not comparable.
    last = next((r for r in reversed(earlier) if (r.traffic is None) == (traffic is None)), None)
    if traffic:  # kept rows are chosen for firing, and tell nothing of how often that is
        firing = traffic.firing(last.traffic if last else None)
    pool = Pool(findings, export.sealed, [key for done in earlier for key in done.picked])

    severities = {name: pool.severity(name, severity) for name, severity in found.items()}
    disputed = random.permutation(pool.disputed())[: (budget + 1) // 2]
    picked = dict.fromkeys(disputed.tolist(), "disputed")
    for severity in severities.values():
        severity[disputed] = 0
    shares = bandit.weights(firing, last.firing if last else {})
    picked |= bandit.pick(severities, shares, budget - len(picked), random)

    is_left = pool.open & ~pool.labelled
    is_left[list(picked)] = False
    rest = random.permutation(np.flatnonzero(is_left))
    sure = pool.certainty() if by_uncertainty else None
    if sure is not None:
        rest = rest[np.argsort(np.abs(sure[rest] - 0.5), kind="stable")]
    reason = "random" if sure is None else "uncertainty"
    picked |= dict.fromkeys(rest[: budget - len(picked)].tolist(), reason)

    rows = pool.units[list(picked)]
    about = pl.DataFrame(
        {
            "severity": [severities[n][u] if n in severities else None for u, n in picked.items()],
            "assertion": list(picked.values()),
        },
        schema={"severity": pl.Float64, "assertion": pl.String},
    ).with_columns(model=pl.lit(export.model, pl.String))
    done = Round(seed=seed, firing=firing, picked=tuple(rows["key"]), traffic=traffic)
    return _sheet(findings, rows, about, export.include), done


def answer_type(findings: Findings) -> pl.DataType:
    """Of what people write for a row."""
    schema = findings.table.schema
    types = (schema.get(name or "") for name in (findings.table.roles.label, PREDICTION))
    return next((dtype for dtype in types if dtype not in (None, pl.Null)), None) or pl.String()


def _sheet(
    findings: Findings, rows: pl.DataFrame, about: pl.DataFrame, include: Sequence[str]
) -> pl.DataFrame:
    table = findings.table
    named = described(table, rows, include)
    shows = PREDICTION in table.schema and not table.roles.box
    asked = rows.select("action").with_columns(
        current=findings.column(PREDICTION).gather(rows["position"]) if shows else None,
        proposed=pl.lit(None, answer_type(findings)),
        **dict.fromkeys(box_names(table), pl.lit(None, pl.Float64)),
    )
    return pl.DataFrame([*named.select(KEYS), *asked, *about, *named.drop(KEYS)])
