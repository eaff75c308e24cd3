r"""Reads the text of a condition.

condition   = clause { ("/\" | "and") clause }
clause      = "(" condition ")" | sum (">" | "<") sum ("+/-" | "±") product
sum         = product { ("+" | "-") product }
product     = factor { ("*" | "/") factor }
factor      = { "+" | "-" } (number | "n" | "o" | "d" | "(" sum ")")
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

from mlci.errors import DeclarationError

MAX_LENGTH = 1000
MAX_NESTING = 16
VARIABLES = ("n", "o", "d")

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<word>[A-Za-z_][A-Za-z_0-9]*)"
    r"|\+\s*/\s*[-−]|/\\{1,2}|\\/|&&|\|\||[<>=!]=|\S"
)
# A continuous quantity equals its threshold only inside the tolerance, so >= is >.
_SPELLINGS = {
    **dict.fromkeys(["/\\", "/\\\\", "∧", "&&", "AND"], "and"),
    **dict.fromkeys([">=", "≥"], ">"),
    **dict.fromkeys(["<=", "≤"], "<"),
    **dict.fromkeys(["\\/", "∨", "||", "OR"], "or"),
    "±": "+/-",
    "−": "-",
    "×": "*",
}

# The coefficients of n, o and d, then the constant.
Linear = tuple[Fraction, ...]


class Comparison(NamedTuple):
    """A clause as it was typed, rearranged to `excess > 0`."""

    excess: Linear
    tolerance: Fraction
    start: int
    tolerance_start: int


class _Token(NamedTuple):
    kind: str  # "number", "word", "end", or the symbol itself
    text: str
    start: int


def read_comparisons(text: str) -> list[Comparison]:
    if len(text) > MAX_LENGTH:
        raise mistake(text, MAX_LENGTH, f"a condition has at most {MAX_LENGTH:,} characters")
    parser = _Parser(text)
    comparisons = parser.condition()
    parser.expect("end", "/\\ and another clause, or the end")
    return comparisons


def mistake(text: str, position: int, problem: str) -> DeclarationError:
    """An error that shows the text around `position`, with a caret under it."""
    start, end = max(0, position - 60), position + 30
    before = ("..." if start else "") + text[start:position]
    after = text[position:end] + ("..." if end < len(text) else "")
    line = "".join(char if char.isprintable() else " " for char in before + after)
    return DeclarationError(f"In the condition: {problem}.\n    {line}\n    {' ' * len(before)}^")


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        spelling = "".join(match.group().split()).replace("−", "-")
        kind = _SPELLINGS.get(spelling, spelling)
        if kind not in ("and", "or"):
            kind = match.lastgroup or kind
        yield _Token(kind, match.group(), match.start())
    yield _Token("end", "", len(text.rstrip()))


def _scaled(linear: Linear, factor: Fraction | int) -> Linear:
    return tuple(factor * term for term in linear)


def _added(left: Linear, right: Linear, sign: int) -> Linear:
    return tuple(a + sign * b for a, b in zip(left, right, strict=True))


def _is_constant(linear: Linear) -> bool:
    return not any(linear[:-1])


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_tokens(text))
        self.position = 0
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def accept(self, *kinds: str) -> _Token | None:
        token = self.next
        if token.kind not in kinds:
            return None
        self.position += 1
        return token

    def expect(self, kind: str, description: str) -> None:
        if not self.accept(kind):
            raise self.unexpected(description)

    def unexpected(self, description: str) -> DeclarationError:
        if self.next.kind == "or":
            return self.mistake(self.next, "clauses can only be joined by /\\ (and)")
        found = "the end" if self.next.kind == "end" else repr(self.next.text)
        return self.mistake(self.next, f"expected {description}, but found {found}")

    def mistake(self, token: _Token, problem: str) -> DeclarationError:
        return mistake(self.text, token.start, problem)

    @contextmanager
    def brackets(self) -> Iterator[None]:
        if self.depth == MAX_NESTING:
            raise self.mistake(self.next, f"brackets nest at most {MAX_NESTING} deep")
        self.position += 1
        self.depth += 1
        yield
        self.depth -= 1
        self.expect(")", "a closing bracket")

    def condition(self) -> list[Comparison]:
        comparisons = self.clause()
        while self.accept("and"):
            comparisons += self.clause()
        return comparisons

    def clause(self) -> list[Comparison]:
        if self.bracket_holds_a_clause():
            with self.brackets():
                return self.condition()
        first, left = self.next, self.sum()
        relation = self.accept(">", "<")
        if relation is None:
            raise self.unexpected("> or <")
        right = self.sum()
        self.expect("+/-", "a tolerance, such as +/- 0.01")
        at_tolerance, tolerance = self.next, self.product()
        if not _is_constant(tolerance) or tolerance[-1] <= 0:
            raise self.mistake(at_tolerance, "the tolerance must be a number above 0")
        excess = _scaled(_added(left, right, -1), 1 if relation.kind == ">" else -1)
        if _is_constant(excess):
            raise self.mistake(first, "this clause does not depend on n, o or d")
        return [Comparison(excess, tolerance[-1], first.start, at_tolerance.start)]

    def bracket_holds_a_clause(self) -> bool:
        depth = 0
        for token in self.tokens[self.position :]:
            depth += (token.kind == "(") - (token.kind == ")")
            if depth <= 0:
                return False
            if token.kind in (">", "<"):
                return True
        return False

    def sum(self) -> Linear:
        total = self.product()
        while operator := self.accept("+", "-"):
            total = _added(total, self.product(), 1 if operator.kind == "+" else -1)
        return total

    def product(self) -> Linear:
        left = self.factor()
        while operator := self.accept("*", "/"):
            right = self.factor()
            if operator.kind == "*" and _is_constant(left):
                left = _scaled(right, left[-1])
            elif not _is_constant(right):
                raise self.mistake(operator, "a clause is linear: multiply or divide by a number")
            elif operator.kind == "*":
                left = _scaled(left, right[-1])
            elif right[-1] == 0:
                raise self.mistake(operator, "this divides by zero")
            else:
                left = _scaled(left, 1 / right[-1])
        return left

    def factor(self) -> Linear:
        sign = 1
        while operator := self.accept("+", "-"):
            sign *= 1 if operator.kind == "+" else -1
        if self.next.kind == "(":
            with self.brackets():
                return _scaled(self.sum(), sign)
        if token := self.accept("number"):
            # Fractions are exact, so 1e999999999 would be written out in full.
            if abs(int(token.text.lower().partition("e")[2] or 0)) > 30:
                raise self.mistake(token, "this number's exponent is out of range")
            return (Fraction(0), Fraction(0), Fraction(0), sign * Fraction(token.text))
        if token := self.accept("word"):
            if token.text not in VARIABLES:
                raise self.mistake(
                    token,
                    f"{token.text!r} is unknown; use n (the new model's accuracy), o (the old "
                    "model's) or d (the share of predictions that differ)",
                )
            return (*(Fraction(sign * (token.text == name)) for name in VARIABLES), Fraction(0))
        raise self.unexpected("a number, n, o or d")
