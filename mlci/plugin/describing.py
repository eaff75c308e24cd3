"""Writes down what a project declares: python -m mlci.plugin.describing FILE"""

import ast
import hashlib
import inspect
import math
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from numbers import Number
from pathlib import Path
from types import FunctionType, MethodType

import polars as pl

from mlci.checks.bound import Bound
from mlci.checks.check import Check
from mlci.checks.expressions import describe
from mlci.data.source import Data
from mlci.errors import NothingDeclared
from mlci.gate.declaration import Gate
from mlci.plugin.discovery import declarations
from mlci.project import Site
from mlci.results import Record
from mlci.suite import Suite
from mlci.text import show

_IN_ROOM = ("bound", "warns", "level")


class Demand(Record):
    suite: str
    name: str
    text: str
    """All that it asks, in words."""
    rest: str = ""
    """That part of it which `room` does not measure."""
    room: tuple[float, ...] = ()
    """Each of these rises as the check gets easier."""
    options: tuple[str, ...] = ()
    """What it was declared with, as `name=value`."""


class Demands(Record):
    each: tuple[Demand, ...]


def demand_of(suite: Suite, name: str, check: Check) -> Demand:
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
        options=tuple(sorted(set(_options("", (check, suite.data.roles), set())))),
    )


def _options(name: str, value: object, seen: set[int]) -> Iterator[str]:
    """A check keeps its options in fields and closures, and its name shows only some of them."""
    if isinstance(value, Number | str | date | timedelta | Path | Data):
        text = show(value, 15) if isinstance(value, float) else str(value)
        yield f"{name}={text.replace(str(Path.cwd()), '.')}"
    elif isinstance(value, pl.Expr):
        yield f"{name}={describe(value)}"
    elif isinstance(value, list | tuple | set | frozenset | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _options(name, each, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        for inner, each in _parts(value).items():
            yield from _options(inner, each, seen)


def _parts(value: object) -> Mapping[str, object]:
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if isinstance(value, MethodType):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        parts: dict[str, object] = {}
        for name, cell in cells:
            with suppress(ValueError):  # one that has no value yet
                parts[name] = cell.cell_contents
        if not _is_ours(value):
            with suppress(OSError, SyntaxError):
                parts |= _code(value)
        return parts
    if isinstance(value, Check):  # its own bound has a direction, which `room` measures
        return {name: part for name, part in vars(value).items() if name not in _IN_ROOM}
    if isinstance(value, Site):
        return {}
    if isinstance(value, Bound):
        return {"limits": value.limits}
    return getattr(value, "__dict__", {}) if _is_ours(type(value)) else {}


def _code(function: FunctionType) -> dict[str, object]:
    """A user's own rule, whatever its comments and layout. A lambda has no lines of its own."""
    if function.__name__ == "<lambda>":
        return {}
    tree = ast.dump(ast.parse(textwrap.dedent(inspect.getsource(function))))
    return {f"code of {function.__name__}": hashlib.sha256(tree.encode()).hexdigest()[:7]}


def _is_ours(thing: type | FunctionType) -> bool:
    return str(thing.__module__).partition(".")[0] == "mlci"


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
            each += [demand_of(value, name, check) for check in value.checks]
    out.write_text(Demands(each=tuple(each)).model_dump_json(), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
