"""`concept_shift`: the same inputs no longer lead to the same labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlci.checks.bound import Bound
from mlci.checks.measure import Measure
from mlci.checks.plan import Estimate, Plan
from mlci.checks.shift.drift import MIN_EFFECT, ONE_LOOK
from mlci.checks.shift.errors import losses
from mlci.checks.shift.fitting import FEWEST_LABELS
from mlci.checks.shift.profile import Profile
from mlci.checks.shift.reference import Compared, Reference, declared, profile_of
from mlci.checks.shift.relation import Relation
from mlci.checks.shift.rows import Rows
from mlci.data.table import Table
from mlci.errors import DataError
from mlci.models.names import PREDICTION
from mlci.project import Site
from mlci.stats.watching import SURE, Floats
from mlci.text import plural, show

CHANGED = "the relation between inputs and labels has changed"
_FEWEST_JUDGED = 50


@dataclass(frozen=True, eq=False, repr=False)
class ConceptShift(Compared):
    pass


def concept_shift(reference: Reference) -> ConceptShift:
    """Fails where the labels depart from what the same inputs led to in `reference`.

    Inputs that have only moved do not fail it. It also estimates the model's error without labels.
    """
    declared(reference, "concept_shift()")
    site = Site.of_caller()

    def plan(table: Table) -> Plan:
        profile = profile_of(reference, site, table)
        return Plan((), lambda: _look(profile, Rows(table)))

    measure = Measure.of("concept_shift", plan, PREDICTION, has_interval=False)
    return ConceptShift(measure, Bound.of("<=", 0), measure.name, site, reference=reference)


def relation_of(profile: Profile) -> Relation:
    if profile.relation is None:
        raise DataError(
            f"concept_shift needs a reference with inputs and at least {FEWEST_LABELS} labels, "
            "whose column is named by Data(label=...)"
        )
    return profile.relation


def _look(profile: Profile, rows: Rows) -> Estimate:
    relation = relation_of(profile)
    inputs = relation.inputs_of(rows, profile.by_name)
    details, outlook = _performance(profile, relation, rows, inputs)
    if not rows.has(rows.table.roles.label):
        note = f"there are no labels{outlook}"
        return Estimate(None, rows.height, rows.height, note=note, details=details)
    found = relation.read(rows, profile.by_name, relation.margins(ONE_LOOK / 2), inputs)
    details |= {"judged": found.judged, "unfamiliar": found.labelled - found.judged, "where": []}
    value: int | None = 0
    if np.exp(np.minimum(found.evidence, SURE)).mean() >= 2 / ONE_LOOK:
        details["where"] = relation.where(found, profile.by_name)
        value, note = len(details["where"]), f"{CHANGED}: {details['where'][0]['message']}"
    elif found.judged < _FEWEST_JUDGED:
        value = None
        note = f"only {plural(found.judged, 'labelled row')} with inputs like the reference's"
    else:
        note = f"no change in how labels follow inputs, on {plural(found.judged, 'row')}"
        if details["unfamiliar"] > found.labelled / 10:
            note += f" ({details['unfamiliar']:,} more lie where the reference has few)"
    missing = rows.height - found.labelled
    return Estimate(value, rows.height, missing, note=note + outlook, details=details)


def _performance(
    profile: Profile, relation: Relation, rows: Rows, inputs: Floats
) -> tuple[dict[str, Any], str]:
    errors = profile.errors
    if not (errors and relation.forecast and PREDICTION in rows.table.outputs):
        return {}, ""
    expected, shares = relation.expect(rows, profile.by_name, errors, MIN_EFFECT, inputs)
    falls = bool(shares.excess(ONE_LOOK).any())
    found = {"measure": errors.name, "reference": errors.mean, "expected": expected, "falls": falls}
    outlook = shares.say(0) if falls else f"these inputs should give {_an(errors.name, expected)}"
    found["message"] = outlook
    if rows.has(rows.table.roles.label):
        found["observed"] = observed = float(
            np.nanmean(losses(rows, is_regression=errors.is_regression))
        )
        outlook += f", and it is {show(observed, 3)}"
    return {"performance": found}, f"; {outlook}"


def _an(measure: str, value: float) -> str:
    return f"{'an' if measure[0] == 'e' else 'a'} {measure} of {show(value, 3)}"
