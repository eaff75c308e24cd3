"""Writes down what a project declares: python -m mlci.plugin.describing FILE"""

import math
import sys
from pathlib import Path

from mlci.checks.check import Check
from mlci.errors import NothingDeclared
from mlci.gate.declaration import Gate
from mlci.plugin.discovery import declarations
from mlci.results import Record
from mlci.suite import Suite


class Demand(Record):
    suite: str
    name: str
    text: str
    """All that it asks, in words."""
    rest: str = ""
    """That part of it which `room` does not measure."""
    room: tuple[float, ...] = ()
    """Each of these rises as the check gets easier."""


class Demands(Record):
    each: tuple[Demand, ...]


def _of_check(suite: Suite, name: str, check: Check) -> Demand:
    bound = check.bound
    numeric = bound.direction != "one_of" and all(isinstance(n, int | float) for n in bound.limits)
    ends = {sign[0]: limit for sign, limit in bound.sides} if numeric else {}
    asked = check.expectation or f"{check.measure.name} {bound}"
    manner = f" with confidence {check.level}" * bool(check.level) + ", as a warning" * check.warns
    return Demand(
        suite=name,
        name=check.name,
        text=f"{asked}{manner}, on {suite.data}",
        rest=f"{check.expectation} {check.measure.name} {'' if numeric else bound} {suite.data}",
        room=(-ends.get(">", -math.inf), ends.get("<", math.inf), -(check.level or 0), check.warns),
    )


def _of_gate(gate: Gate, name: str) -> Demand:
    clauses = gate.condition.clauses
    options = f"{gate.metric.name}, {gate.method}, {gate.terms}, on {gate.data}"
    return Demand(
        suite=name,
        name=name,
        text=f"{gate.condition} ({gate.mode}, {options})",
        rest=f"{[(clause.expression, clause.sign) for clause in clauses]} {options}",
        room=tuple(-float(edge) for clause in clauses for edge in clause.window(gate.mode)),
    )


def main(out: Path) -> None:
    each = []
    try:
        declared = declarations(Path.cwd()).by_name
    except NothingDeclared:
        declared = {}
    for name, value in declared.items():
        if isinstance(value, Gate):
            each.append(_of_gate(value, name))
        else:
            each += [_of_check(value, name, check) for check in value.checks]
    out.write_text(Demands(each=tuple(each)).model_dump_json(), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
