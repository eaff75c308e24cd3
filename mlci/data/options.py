"""What a user may say about a file, where the file itself leaves room for doubt."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from mlci.errors import DeclarationError
from mlci.text import show


@dataclass(frozen=True)
class FileOptions:
    columns: Sequence[str] | None = None
    """For a file with no header. If it is empty, the columns are numbered."""
    encoding: str | None = None
    separator: str | None = None
    quoted: bool = True
    skip_rows: int | None = None
    totals: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    text: Sequence[str] = ()
    declared: frozenset[str] = frozenset()
    """The columns that roles and checks name, which a header may spell in another way."""
    are_fixed: bool = False
    """The file is not a Data's, so its user has nowhere to give options."""
    is_sealed: bool = False

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise DeclarationError(f"there is no encoding {self.encoding!r}") from None
        separator, skip = self.separator or ",", self.skip_rows or 0
        for holds, complaint in (
            (
                self.columns is None or _is_list(self.columns),
                "columns= takes a list of names, for a file that has no header",
            ),
            (_is_list(self.text), "text= takes a list of columns"),
            (
                isinstance(separator, str) and re.fullmatch(r"[\x01-\t\x1c-!#-~]", separator),
                'separator= takes one ASCII character, such as ";" or "\\t"',
            ),
            (isinstance(skip, int) and skip >= 0, "skip_rows= takes a whole number from 0"),
            (isinstance(self.sheet, str | None), "sheet= takes a sheet's name"),
            (self.decimal in (None, ".", ","), 'decimal= takes "." or ","'),
            (self.day_first in (None, True, False), "day_first= takes True or False"),
            (self.totals in (None, True, False), "totals= takes True or False"),
        ):
            if not holds:
                raise DeclarationError(complaint)

    def quote(self, cells: str) -> str:
        """For a message, which must not give away a sealed test set."""
        return "'…'" if self.is_sealed else show(cells)

    def offer(self, options: str) -> str:
        """Ends a message that has said how to mend the file."""
        return "" if self.are_fixed else f", or give {options}"

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return {name: value for name, value, default in values if not _same(value, default)}


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)


def _same(value: object, default: object) -> bool:
    return value is default or (default is not None and not default and not value)


def folded(name: str) -> str:
    """The same for `unit_price`, `UNIT_PRICE` and `Unit Price`."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def respelled(names: Sequence[str], declared: Collection[str]) -> list[str]:
    """A header's names as they were declared, wherever only one name can be meant."""
    absent = _alone(set(declared) - set(names))
    found = _alone(names)
    return [
        absent.get(folded(name), name) if folded(name) in found and name not in declared else name
        for name in names
    ]


def _alone(names: Iterable[str]) -> dict[str, str]:
    pairs = [(folded(name), name) for name in names]
    counts = Counter(key for key, _ in pairs)
    return {key: name for key, name in pairs if counts[key] == 1}
