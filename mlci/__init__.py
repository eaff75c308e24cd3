"""Continuous integration for machine-learning models."""

# pytest imports this package in every project that has it installed, so it must stay light.
import ast
from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def _homes() -> dict[str, str]:
    """The module of each public name."""
    stub = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
    imports = (line for line in stub.body if isinstance(line, ast.ImportFrom))
    return {alias.name: str(line.module) for line in imports for alias in line.names}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name not in _homes():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = import_module(_homes()[name])
    is_module = hasattr(home, "__path__")
    return import_module(f"{home.__name__}.{name}") if is_module else getattr(home, name)


def __dir__() -> list[str]:
    return sorted(_homes())
