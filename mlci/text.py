"""Numbers, values and lists as messages show them."""

import re
from collections.abc import Iterable
from datetime import date


def show(value: object, digits: int = 4) -> str:
    if value is None:
        return "missing"
    if isinstance(value, bool | str):
        text = repr(value)
        return text if len(text) <= 60 else text[:58] + "…" + text[-1]
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e15 else 0
        return f"{value + 0.0:,.{max(digits, whole_digits)}g}"
    return value.isoformat() if isinstance(value, date) else str(value)


def listing(values: Iterable[object], most: int = 10, *, total: int | None = None) -> str:
    """`total` is how many there are, where `values` are only the first."""
    given = list(values)
    shown = [str(value) if type(value) is int else show(value) for value in given[:most]]
    rest = (len(given) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def full_name(suite: str, check: str) -> str:
    """A gate is its own suite, and is named once."""
    return check if suite == check else f"{suite}: {check}"


def summary_of(error: BaseException) -> str:
    """Another library's exception on one line: its type and its first paragraph."""
    first = " ".join(str(error).strip().split("\n\n")[0].split())
    return f"{type(error).__name__}: {first[:500]}"


def inert(text: str) -> str:
    """For a log: a CI runner takes a line that starts with `::`, or has `##[`, for a command."""
    return re.sub(r"(?<![^\r\n])([^\S\r\n]*:)(?=:)|(#)(?=#(?:vso)?\[)", "\\g<0> ", text)
