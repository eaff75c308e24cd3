"""The whole table: every rate in every group, with its interval and its ratio to a reference."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from mlci.checks import groups as comparing
from mlci.checks.conflicts import unequal_base_rates
from mlci.checks.grouping import MIN_ROWS, By, Group, Grouping, attributes, missing_last
from mlci.checks.metrics.classes import all_classes, is_class, positive_class
from mlci.checks.metrics.confusion import RATES, Confusion
from mlci.checks.plan import Estimate, rate, tidy
from mlci.data.source import Data
from mlci.data.table import FEW_ROWS, Table
from mlci.engine.scan import scan
from mlci.engine.tally import Tally
from mlci.errors import DataError
from mlci.models.model import Model
from mlci.models.names import PREDICTION
from mlci.options import whole_number
from mlci.standalone import Printed, opened
from mlci.text import listing, show

_HEADINGS = {
    "base_rate": "base",
    "selection_rate": "chosen",
    "recall": "TPR",
    "false_positive_rate": "FPR",
    "false_negative_rate": "FNR",
    "precision": "PPV",
    "false_discovery_rate": "FDR",
    "false_omission_rate": "FOR",
    "misclassification_rate": "wrong",
}
_MARKS = {"outside": "*", "unsure": "?", "small": "~"}
_MOST_SHOWN = 40
Rates = Mapping[str, Estimate]


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Printed):
    by: tuple[str, ...]
    reference: Any
    groups: pl.DataFrame
    """A row for each group: its counts, and each rate with `_low`, `_high`, `_ratio`, `_parity`."""
    gaps: pl.DataFrame
    """A row for each rate: its largest gap with an interval, its least ratio, and their groups."""
    notes: tuple[str, ...]

    def to_json(self) -> str:
        tables = {"groups": self.groups.to_dicts(), "gaps": self.gaps.to_dicts()}
        about = {"by": self.by, "reference": self.reference, "notes": self.notes}
        return json.dumps(about | tables, indent=2, default=str)

    def parts(self) -> list[str | list[list[str]]]:
        rates = self.gaps["rate"].to_list()
        shown = self.groups.with_row_index("__order").top_k(_MOST_SHOWN, by="rows").sort("__order")
        by_group = [
            [
                _label(list(row.values())[1 : 1 + len(self.by)]),
                show(row["rows"]),
                *(_short(row[name]) + _MARKS.get(row[f"{name}_parity"], "") for name in rates),
            ]
            for row in shown.iter_rows(named=True)
        ]
        by_rate = [
            [name, _short(gap), f"{_short(low)} to {_short(high)}", _short(ratio), *ends]
            for name, gap, low, high, ratio, *ends in self.gaps.fill_null("").rows()
        ]
        hidden = self.groups.height - shown.height
        return [
            [[", ".join(self.by), "rows", *(_HEADINGS[name] for name in rates)], *by_group],
            *([f"{hidden:,} smaller groups are in .groups."] if hidden else []),
            f"* is under 4/5 or over 5/4 of the rate for {_label(self.reference)}; so is ?, which "
            "may be chance; ~ has too few rows",
            [["rate", "gap", "95% interval", "ratio", "highest", "lowest"], *by_rate],
            *self.notes,
        ]


def audit(
    data: Data,
    by: By,
    *,
    model: Model | None = None,
    reference: Any = None,
    positive: Any = None,
    min_rows: int = MIN_ROWS,
) -> Audit:
    """Every rate by group. The reference is the largest group unless one is named."""
    min_rows, table = whole_number("min_rows", min_rows, 0), opened(data, model)
    grouping = Grouping.of(attributes(by), table)
    counts = _counts(table, grouping, positive)
    rates = {group: _rates(found, table) for group, found in counts.items()}
    chosen = max(counts, key=lambda group: counts[group].rows)
    chosen = chosen if reference is None else grouping.find(reference, list(counts))

    def row(group: Group, found: Confusion) -> dict[str, Any]:
        columns = {"rows": found.rows}
        if table.roles.label is not None:
            columns |= {"missing": found.missing, **vars(found.cells(True))}
        for name, estimate in rates[group].items():
            columns |= _columns(name, estimate, rates[chosen][name], min_rows)
        return columns

    rows = [row(group, found) for group, found in counts.items()]
    return Audit(
        grouping.names,
        grouping.value(chosen),
        grouping.table(list(counts), rows[0]).hstack(pl.DataFrame(rows, infer_schema_length=None)),
        pl.DataFrame([_gap(name, grouping, rates) for name in rates[chosen]]),
        tuple(_notes(grouping, counts, rates, min_rows)),
    )


def _counts(table: Table, grouping: Grouping, positive: Any) -> dict[Group, Confusion]:
    """Each group's rows, by whether the label and the prediction are positive."""
    chosen = positive_class(table, all_classes(table), positive)
    label = table.roles.label
    outcome = {
        "label": pl.lit(None, pl.Boolean) if label is None else is_class(table, label, chosen),
        "prediction": is_class(table, PREDICTION, chosen),
    }
    keys = grouping.named("group")
    small = table.height <= FEW_ROWS
    (tallied,) = scan([Tally(table.frame, keys | outcome)], in_memory=table.in_memory, small=small)
    grouping.refuse_many_in(tallied, keys)
    counts = defaultdict(list)
    for row in tallied.rows():
        counts[row[: len(keys)]].append(row[len(keys) :])
    if len(counts) < 2:
        raise DataError(f"there is only one group, {grouping.describe(next(iter(counts)))}")
    return {group: Confusion(counts[group]) for group in sorted(counts, key=missing_last)}


def _rates(found: Confusion, table: Table) -> Rates:
    cells, rows, missing = found.cells(True), found.rows, found.missing
    selected = {"selection_rate": rate(found.selected[True], rows, rows, 0)}
    if table.roles.label is None:
        return selected
    fractions = {"base_rate": (cells.tp + cells.fn, rows - missing)}
    fractions |= {name: fraction(cells) for name, fraction in RATES.items()}
    return {name: rate(*pair, rows, missing) for name, pair in fractions.items()} | selected


def _columns(name: str, own: Estimate, reference: Estimate, min_rows: int) -> dict[str, Any]:
    low, high = _bounds(own, 0.025)
    ratio = None if own.value is None or not reference.value else own.value / reference.value
    if own is reference:
        parity = "reference"
    elif min(own.judged, reference.judged) < max(min_rows, 1):
        parity = "small"
    elif own.value == reference.value or 0.8 <= tidy(ratio or math.inf, 1) <= 1.25:
        parity = "within"
    else:
        (least, most), (its_least, its_most) = _bounds(own, 0.0125), _bounds(reference, 0.0125)
        parity = "outside" if most < 0.8 * its_least or least > 1.25 * its_most else "unsure"
    found = {"": own.value, "_low": low, "_high": high, "_ratio": ratio, "_parity": parity}
    return {name + suffix: value for suffix, value in found.items()}


def _bounds(estimate: Estimate, level: float) -> tuple[float, float]:
    return (0.0, 1.0) if estimate.value is None else estimate.interval(level)


def _gap(name: str, grouping: Grouping, groups: Mapping[Group, Rates]) -> dict[str, Any]:
    """Among the groups that have the rate. One that has none could lie anywhere."""
    having = [group for group, rates in groups.items() if rates[name].value is not None]
    known = {grouping.describe(group): groups[group][name] for group in having}
    if len(known) < 2:
        nothing = dict.fromkeys(("ratio", "highest", "lowest"))
        return {"rate": name, "gap": None, "low": 0.0, "high": 1.0, **nothing}
    gap = comparing.gap(known, None)
    low, high = gap.interval(0.025)
    if len(known) < len(groups):
        ends = [estimate.interval(0.025) for estimate in known.values()]
        high = 1.0 if len(known) < len(groups) - 1 else max(high, *(max(1 - a, b) for a, b in ends))
    first, *_, last = sorted(having, key=lambda group: groups[group][name].value)
    lowest, highest = (_label(grouping.values(group)) for group in (first, last))
    ends_named = {"ratio": comparing.ratio(known, None).value, "highest": highest, "lowest": lowest}
    return {"rate": name, "gap": gap.value, "low": low, "high": high, **ends_named}


def _notes(
    grouping: Grouping,
    counts: Mapping[Group, Confusion],
    rates: Mapping[Group, Rates],
    min_rows: int,
) -> list[str]:
    notes = []
    if small := [g for g in counts if min(e.judged for e in rates[g].values()) < min_rows]:
        named = listing(_label(grouping.values(group)) for group in small)
        notes.append(f"Too small to judge on some rates, under min_rows={min_rows}: {named}.")
    if unequal := unequal_base_rates(
        {grouping.describe(g): c.cells(True) for g, c in counts.items()}
    ):
        *pair, differ = unequal
        tp, fp, fn, tn = (sum(vars(c)[cell] for c in pair) for cell in ("tp", "fp", "fn", "tn"))
        hits = [(c.tp + c.fn) * tp / (tp + fn) for c in pair]
        false = [(c.fp + c.tn) * fp / (fp + tn) for c in pair]
        if tp and fp:
            precisions = (show(h / (h + f), 3) for h, f in zip(hits, false, strict=True))
            notes.append(
                f"{differ}, so equalized odds and predictive parity cannot both hold exactly for "
                "a model that makes mistakes (Chouldechova, 2017). With the same recall and false "
                f"positive rate in both groups, precision would be {' against '.join(precisions)}."
            )
    return notes


def _label(group: Any) -> str:
    values = group if isinstance(group, list) else [group]
    return ", ".join("(missing)" if value is None else str(value) for value in values)


def _short(value: Any) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "none"
