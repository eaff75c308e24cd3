"""Conditions in the language of ease.ml/ci (Renggli et al., SysML 2019), and what they mean."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Literal, get_args

from mlci.errors import DeclarationError
from mlci.gate.syntax import VARIABLES, Comparison, Linear, mistake, read_comparisons
from mlci.options import choice

Mode = Literal["fp-free", "fn-free"]

MAX_CLAUSES = 8
MIN_TOLERANCE = Fraction(1, 100_000)
MAX_NUMBER = 1000
_DECIMALS = 12


@dataclass(frozen=True, order=True)
class Clause:
    """`n·n + o·o + d·d > threshold +/- tolerance`, or `<` where `sign` is −1.

    The first coefficient that is not 0 is 1, so each clause has one form.
    """

    n: Fraction
    o: Fraction
    d: Fraction
    sign: int
    threshold: Fraction
    tolerance: Fraction

    def __str__(self) -> str:
        relation = ">" if self.sign > 0 else "<"
        threshold, tolerance = _decimal(self.threshold), _decimal(self.tolerance)
        return f"{self.expression} {relation} {threshold} +/- {tolerance}"

    @property
    def expression(self) -> str:
        terms = []
        for name, factor in zip(VARIABLES, (self.n, self.o, self.d), strict=True):
            if factor:
                term = name if abs(factor) == 1 else f"{_decimal(abs(factor))} * {name}"
                terms.append(f"{'+' if factor > 0 else '-'} {term}")
        return " ".join(terms).removeprefix("+ ")

    @property
    def weights(self) -> tuple[Fraction, Fraction, Fraction]:
        """The coefficients of n, o and d, mirrored for `<` so that more is always better."""
        return self.sign * self.n, self.sign * self.o, self.sign * self.d

    @property
    def compares(self) -> bool:
        """Whether it needs an old model."""
        return bool(self.o or self.d)

    @property
    def is_difference(self) -> bool:
        return self.n == 1 and self.o == -1 and self.d == 0

    @property
    def is_disagreement(self) -> bool:
        return not (self.n or self.o)

    @property
    def bounds(self) -> tuple[Fraction, Fraction]:
        """The least and the most that the mirrored expression can be."""
        zero = Fraction(0)
        return (
            sum((min(weight, zero) for weight in self.weights), zero),
            sum((max(weight, zero) for weight in self.weights), zero),
        )

    def window(self, mode: Mode) -> tuple[Fraction, Fraction]:
        """The mirrored expression fails at or below the first, passes at or above the second."""
        edge, width = self.sign * self.threshold, 2 * self.tolerance
        return (edge, edge + width) if mode == "fp-free" else (edge - width, edge)

    def always_holds(self, mode: Mode) -> bool:
        """Whether the failing edge lies beyond every possible model."""
        return self.window(mode)[0] < self.bounds[0]

    def describe_window(self, mode: Mode) -> str:
        fails, passes = (_decimal(self.sign * edge) for edge in self.window(mode))
        worse, better = ("below", "above") if self.sign > 0 else ("above", "below")
        return f"{self.expression} fails at or {worse} {fails}, passes at or {better} {passes}"


@dataclass(frozen=True)
class Condition:
    """Clauses that must all hold. `str()` is the same for every spelling, and parses back."""

    clauses: tuple[Clause, ...]

    @staticmethod
    def of(clauses: Iterable[Clause]) -> "Condition":
        return Condition(tuple(sorted(set(clauses), reverse=True)))

    def __str__(self) -> str:
        return " /\\ ".join(map(str, self.clauses))

    @property
    def compares(self) -> bool:
        return any(clause.compares for clause in self.clauses)

    def without_comparisons(self) -> "Condition | None":
        """What can be asked of a first or an unchanged model; None if nothing."""
        kept = tuple(clause for clause in self.clauses if not clause.compares)
        return Condition(kept) if kept else None

    def describe_window(self, mode: Mode) -> str:
        return "; ".join(clause.describe_window(mode) for clause in self.clauses)

    def disagreement_limit(self, mode: Mode) -> float | None:
        """The disagreement from which a `d < ...` clause fails a model, if there is one."""
        limits = [-c.window(mode)[0] for c in self.clauses if c.is_disagreement and c.sign < 0]
        return min(1.0, float(min(limits))) if limits else None

    def obstacle(self, mode: Mode, *, accuracy: bool = True) -> str | None:
        """Why no model can pass, if none can. With `accuracy`, n and o differ by at most d."""
        one, zero = Fraction(1), Fraction(0)
        possible: list[Linear] = []
        for axis in ((one, zero, zero), (zero, one, zero), (zero, zero, one)):
            possible += [(*axis, zero), (*(-term for term in axis), one)]
        if accuracy:
            possible += [(one, -one, one, zero), (-one, one, one, zero)]
        for clause in self.clauses:
            if not _solvable([*possible, (*clause.weights, -clause.window(mode)[1])]):
                return (
                    f"in {mode} mode {clause.describe_window(mode)}, which no model can reach. "
                    "Move the threshold or narrow the tolerance"
                )
        # From the middle of its window a clause passes half the time, so only that is required.
        middles = [(*c.weights, -sum(c.window(mode), zero) / 2) for c in self.clauses]
        if not _solvable(possible + middles):
            return f"no model meets all its clauses at once ({self.describe_window(mode)})"
        return None


def parse(text: str) -> Condition:
    """Any text gives a condition or a DeclarationError that points at the mistake."""
    if not isinstance(text, str):
        raise DeclarationError(f"A condition is text, such as 'n > 0.8 +/- 0.01', not {text!r}.")
    comparisons = read_comparisons(text)
    if len(comparisons) > MAX_CLAUSES:
        raise mistake(
            text, comparisons[MAX_CLAUSES].start, f"there can be at most {MAX_CLAUSES} clauses"
        )
    return Condition.of(_clause(text, comparison) for comparison in comparisons)


def passable(condition: str | Condition, mode: Mode, *, accuracy: bool = True) -> Condition:
    """The condition, parsed if need be. Refuses one that can never pass in this mode."""
    choice("mode", mode, get_args(Mode))
    parsed = condition if isinstance(condition, Condition) else parse(condition)
    _refuse_obstacle(parsed, mode, accuracy)
    return parsed


@lru_cache(maxsize=256)
def _refuse_obstacle(condition: Condition, mode: Mode, accuracy: bool) -> None:
    if obstacle := condition.obstacle(mode, accuracy=accuracy):
        raise DeclarationError(f"The condition '{condition}' can never pass: {obstacle}.")


def _clause(text: str, comparison: Comparison) -> Clause:
    leading = next(term for term in comparison.excess if term)
    n, o, d, constant = (round(term / leading, _DECIMALS) for term in comparison.excess)
    tolerance = round(comparison.tolerance / abs(leading), _DECIMALS)
    if max(abs(o), abs(d), abs(constant), tolerance) > MAX_NUMBER:
        problem = f"numbers can be at most {MAX_NUMBER:,} times the first variable's coefficient"
        raise mistake(text, comparison.start, problem)
    if tolerance < MIN_TOLERANCE * max(n, abs(o), abs(d)):
        problem = f"the tolerance must be at least {_decimal(MIN_TOLERANCE)} times each coefficient"
        raise mistake(text, comparison.tolerance_start, problem)
    return Clause(n, o, d, 1 if leading > 0 else -1, -constant, tolerance)


def _decimal(number: Fraction) -> str:
    whole, part = divmod(round(abs(number) * 10**_DECIMALS), 10**_DECIMALS)
    digits = f"{whole}.{part:0{_DECIMALS}}".rstrip("0").rstrip(".")
    return f"-{digits}" if number < 0 else digits


def _solvable(inequalities: list[Linear]) -> bool:
    """Whether some n, o and d make every expression at least 0 (Fourier-Motzkin elimination)."""
    remaining = set(inequalities)
    for _ in VARIABLES:
        floors = [row for row in remaining if row[0] > 0]
        ceilings = [row for row in remaining if row[0] < 0]
        remaining = {row[1:] for row in remaining if row[0] == 0} | {
            tuple(a / floor[0] - b / ceiling[0] for a, b in zip(floor, ceiling, strict=True))[1:]
            for floor in floors
            for ceiling in ceilings
        }
    return all(constant >= 0 for (constant,) in remaining)
