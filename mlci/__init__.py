"""Continuous integration for machine-learning models."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlci.api import *  # noqa: F403
else:
    # pytest imports this package in every project that has it installed, so it must stay light.
    def __getattr__(name: str) -> object:
        # A module such as `mlci.fairness` is imported alone, and only by those who use it.
        if name[0] != "_" and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        if name[0] != "_" or name == "__all__":
            api = import_module(f"{__name__}.api")
            if name in (*api.__all__, "__all__"):
                return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
