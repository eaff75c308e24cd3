"""Where a declaration stands, and which project it belongs to."""

import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlci.errors import DeclarationError

_PACKAGE = __name__.partition(".")[0]


@dataclass(frozen=True)
class Site:
    """The line of the user's code that declared something."""

    file: str
    line: int
    namespace: dict[str, Any] = field(repr=False, compare=False)

    @classmethod
    def of_caller(cls) -> "Site":
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
            frame = frame.f_back
        return cls(frame.f_code.co_filename, frame.f_lineno, frame.f_globals)

    def root(self) -> Path:
        """The folder at which this declaration's relative paths start."""
        # A notebook's cell has a made-up file name, and its namespace has no __file__.
        in_file = "__file__" in self.namespace and Path(self.file).is_file()
        return find_root(Path(self.file).parent if in_file else Path.cwd())

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets the root, and not the module's variables."""
        return _SentSite, (self.file, self.line, {}, self.root())


@dataclass(frozen=True)
class _SentSite(Site):
    found: Path

    def root(self) -> Path:
        return self.found


def find_root(start: Path) -> Path:
    """The nearest folder from `start` upward with pyproject.toml or .git, else the current one."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").exists() or (folder / ".git").exists():
            return folder
    return Path.cwd().resolve()


def settings(root: Path) -> dict[str, Any]:
    """The `[tool.mlci]` table of a project's pyproject.toml."""
    pyproject = root / "pyproject.toml"
    try:
        document = tomllib.loads(pyproject.read_text("utf-8-sig")) if pyproject.exists() else {}
        return dict(document.get("tool", {}).get("mlci", {}))
    except (ValueError, TypeError, AttributeError) as error:
        raise DeclarationError(f"cannot read [tool.mlci] in {pyproject}: {error}") from None


def suites_folder(root: Path) -> Path:
    """Where a project keeps the suites that judge its commits."""
    if folder := settings(root).get("suites"):
        return root / str(folder)
    return root / "assertions" if (root / "assertions").is_dir() else root
