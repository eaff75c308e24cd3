"""Where a model goes wrong, at a bounded cost: for a check that has failed, and for the report."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from mlci.checks.check import Check
from mlci.checks.losses import GivenLoss, describing_columns, is_regression, loss_of, with_old_loss
from mlci.checks.measure import Measure
from mlci.checks.metrics.classes import differs, is_class
from mlci.checks.plan import Plan
from mlci.data.table import Table
from mlci.errors import MlciError
from mlci.explain.patterns import patterns_of
from mlci.explain.search import SearchTooLarge
from mlci.explain.worse import least_support, worse_slices
from mlci.models.names import OLD_PREDICTION, PREDICTION, SCORE
from mlci.parts.frames import Parts
from mlci.results import Result
from mlci.text import plural, show

MOST_ROWS, MOST_COLUMNS = 100_000, 100
_MOST_WORK = 200_000_000
_LISTED = 3
_MOST_FLIPS = 10

Details = dict[str, Any]
Scope = Sequence[pl.Expr]
Fires = Callable[[], pl.Expr]


class Diagnosis:
    """Explains one suite's failures, and looks only once for checks that share their rows."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}

    def explained(
        self, result: Result, check: Check, table: Table, plan: Plan, fires: Fires
    ) -> Result:
        if result.status != "failed" or PREDICTION not in table.outputs or not plan.tallies:
            return result
        found: Details = {}
        # An explanation that cannot be had must not cost the verdict.
        with suppress(MlciError, pl.exceptions.PolarsError):
            found = self._look(result, check.measure, table, plan, fires)
        remarks = [found["flips"]["text"]] if "flips" in found else []
        remarks += [f"worst slice: {one['text']}" for one in found.get("slices", [])[:1]]
        gathered = [one for one in found.get("patterns", []) if one["gathers"]]
        remarks += [f"they gather where {one['text']}" for one in gathered[:1]]
        details = result.details | {name: value for name, value in found.items() if value}
        message = "; ".join([result.message, *remarks])
        return result.model_copy(update={"message": message, "details": details})

    def _look(
        self, result: Result, measure: Measure, table: Table, plan: Plan, fires: Fires
    ) -> Details:
        scope = plan.tallies[0].filters
        tallied = [e for t in plan.tallies for e in (*t.keys.values(), t.value) if e is not None]
        reads_labels = any(table.roles.label in e.meta.root_names() for e in tallied)
        found: Details = {}
        if table.baseline is not None and not measure.calls_model:
            found["flips"] = self._once(flips, table, scope)
        if result.violations and measure.fires is not None:
            found["patterns"] = patterns(table, fires(), scope, measure.columns)
        # A measure by group or by slice has already said where.
        elif reads_labels and not {"by", "slices"} & result.details.keys():
            if measure.per_row and not measure.per_row.every_row_counts:
                scope = (*scope, measure.per_row.value(table).is_not_null())
            look = _score_slices if SCORE in measure.columns else slices
            among = f" among the rows that {measure.name} counts" if scope else ""
            found["slices"] = _remarking(self._once(look, table, scope), among)
        return found

    def _once(self, look: Callable[[Table, Scope], Any], table: Table, scope: Scope) -> Any:
        key = (look, table, tuple(condition.meta for condition in scope))
        if key not in self._known:
            self._known[key] = look(table, scope)
        return self._known[key]


def slices(
    table: Table, scope: Scope = (), *, better: bool = False, of_scores: bool = False
) -> list[Details]:
    """Those worse than under the table's baseline if it has one, else than the whole.

    `of_scores` judges the probabilities of two classes, where there are such, not the predictions.
    """
    compares = table.baseline is not None
    given: GivenLoss = "brier" if of_scores and _has_probabilities(table) else None
    if compares:
        table, loss, old = with_old_loss(table, given)
        losses = [loss.values, old]
    else:
        loss = loss_of(table, given)
        losses = [loss.values]
    features, values, sample = _sample(table, losses, scope)
    arrays = [column.to_numpy() * (-1 if better else 1) for column in values]
    support = least_support(len(features))
    for depth in (2, 1) if len(features) >= 2 * support else ():
        with suppress(SearchTooLarge):
            search = worse_slices(
                features,
                *arrays,
                min_support=support,
                max_depth=depth,
                most_work=_MOST_WORK,
                exact_first=False,
            )
            found = [one.mirrored() if better else one for one in islice(search, _LISTED)]
            return _sampled([s.as_details(loss.name, compares=compares) for s in found], sample)
    return []


def _score_slices(table: Table, scope: Scope) -> list[Details]:
    return slices(table, scope, of_scores=True)


def _has_probabilities(table: Table) -> bool:
    try:
        return all(loss_of(one, "brier") for one in (table, table.baseline) if one)
    except MlciError:
        return False


def patterns(
    table: Table, fires: pl.Expr, scope: Scope = (), ignored: Collection[str] = ()
) -> list[Details]:
    """An explanation table. The columns that a rule reads would only restate it."""
    features, values, sample = _sample(table, [fires.cast(pl.Float64)], scope, ignored)
    outcomes = values.to_series().to_numpy()
    found = patterns_of(features, outcomes, _LISTED, 2)
    marked = [one.as_details() | {"gathers": bool(one.rate > outcomes.mean())} for one in found]
    return _sampled(marked, sample)


def _sampled(found: list[Details], rows: int | None) -> list[Details]:
    if rows is None:
        return found
    remark = f", in a sample of {plural(rows, 'row')}"
    return _remarking([one | {"sample": rows} for one in found], remark)


def _remarking(found: Sequence[Details], remark: str) -> list[Details]:
    return [one | {"text": one["text"] + remark} for one in found]


def flips(table: Table, scope: Scope = ()) -> Details:
    """How many predictions differ from the baseline's, and which way."""
    assert table.baseline is not None
    table.require([OLD_PREDICTION])
    changed, is_numeric = (
        differs(table, PREDICTION, OLD_PREDICTION),
        is_regression(table, table.baseline),
    )
    counts = {"rows": pl.len(), "changed": changed.sum()}
    if table.roles.label in table.schema:
        table, loss, old = with_old_loss(table)
        counts |= {"worse": (loss.values > old).sum(), "better": (loss.values < old).sum()}
    frame = table.frame.filter(*scope) if scope else table.frame
    found = frame.select(**counts).collect().row(0, named=True)
    text = f"{found['changed']:,} of {plural(found['rows'], 'prediction')} changed"
    if found.get("worse") or found.get("better"):
        text += f", {found['worse']:,} for the worse and {found['better']:,} for the better"
    if not is_numeric:
        ways = frame.filter(changed).group_by(old=OLD_PREDICTION, new=PREDICTION).len("rows")
        ways = ways.sort(-pl.col("rows").cast(pl.Int64), "old", "new").head(_MOST_FLIPS)
        found["ways"] = [
            {"text": f"{show(old)} to {show(new)}: {rows:,}", "from": old, "to": new, "rows": rows}
            for old, new, rows in ways.collect().rows()
        ]
    return {"text": text, **found}


def where_flips_gather(table: Table, found: Details) -> dict[str, list[Details]]:
    """For the two commonest ways to flip, among the rows that could have flipped so."""
    if "ways" not in found:
        return {}
    tables = {}
    for way in found["ways"][:2]:
        before = is_class(table, OLD_PREDICTION, way["from"])
        now = is_class(table, PREDICTION, way["to"]).cast(pl.Boolean)
        title = f"From {show(way['from'])} to {show(way['to'])}"
        tables[title] = [one for one in patterns(table, now, [before]) if one["gathers"]]
    return {title: listed for title, listed in tables.items() if listed}


def _sample(
    table: Table, values: Sequence[pl.Expr], scope: Scope, ignored: Collection[str] = ()
) -> tuple[pl.DataFrame, pl.DataFrame, int | None]:
    """Features and values on the rows that have the values, and their number if they were drawn."""
    names = [name for name in describing_columns(table) if name not in ignored][:MOST_COLUMNS]
    keys = {f"__value{i}": value for i, value in enumerate(values)}
    counted = pl.all_horizontal(*scope, *(value.is_finite() for value in values))

    def draw(frame: pl.LazyFrame, start: int) -> pl.DataFrame:
        if rows > MOST_ROWS:
            frame = frame.with_row_index("__at", start)
            frame = frame.filter(pl.col("__at").hash(seed=0) % rows < MOST_ROWS)
        return frame.select(*names, *keys).collect()

    parts = Parts.of(table.frame)
    if parts and parts.can_split([counted]) and (parts := parts.where(counted)).each:
        rows = parts.height  # each part draws its own, so that no whole part is fetched
        drawn = pl.concat(parts.map(lambda part, at: draw(part.with_columns(**keys), at.start)))
    else:
        frame = table.frame.with_columns(**keys)
        frame = frame.filter(*scope, pl.all_horizontal(pl.col(*keys).is_finite()))
        rows = frame.select(pl.len()).collect().item() if table.height > MOST_ROWS else 0
        drawn = draw(frame, 0)
    return drawn.select(names), drawn.select(*keys), len(drawn) if rows > MOST_ROWS else None
