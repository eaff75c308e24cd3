"""One input to time. Peers import this too, so it needs only the standard library."""

from typing import NamedTuple


class Case(NamedTuple):
    feature: str
    rows: int
    width: int
    failing: bool
    seed: int

    @property
    def shape(self) -> str:
        return f"{self.rows:,} × {self.width:,}"

    @property
    def sound(self) -> "Case":
        return self._replace(failing=False)
