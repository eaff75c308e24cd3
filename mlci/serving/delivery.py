"""What callers hand over, on its way from the queue to a turn at the folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Row = dict[Any, Any]
Complain = Callable[[str, int], None]
"""Is told a cause, and how many rows or values it concerns."""


@dataclass(frozen=True)
class Batch:
    """Rows handed over together, perhaps with a wrapped function's answer to them."""

    rows: Any
    count: int
    answer: Any = None
    is_answered: bool = False


@dataclass(frozen=True)
class Malformed:
    cause: str
    count: int = 1


Item = Row | Batch | Malformed


@dataclass
class Delivery:
    """Tables of rows and of labels, in the order in which they came."""

    rows: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    """Tables, or paths to them."""
    malformed: int = 0
    cause: str = ""
    count: int = 0
    dropped: int = 0
    """The rows that found no room since the last delivery."""

    def extend(self, later: "Delivery") -> None:
        self.rows += later.rows
        self.labels += later.labels
        self.count += later.count
        self.dropped += later.dropped
        self.complain(later.cause, later.malformed)

    def complain(self, cause: str, count: int = 1) -> None:
        self.malformed += count
        self.cause = self.cause or cause
