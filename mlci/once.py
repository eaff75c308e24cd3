"""Work that one run does only once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from mlci.errors import MlciError

T = TypeVar("T")


class Once(dict[Hashable, Any]):
    """Keeps a failure too, so that a broken model is not tried again for every check."""

    def __call__(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self:
            try:
                self[key] = work()
            except MlciError as error:
                self[key] = error
        found: T = self[key]
        if isinstance(found, MlciError):
            raise found
        return found


class Same:
    """Stands for an object in a key, and keeps it alive so that no other takes its id."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value
