"""Makes sure that a model imports the code of its own tree."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_OWN = Path(__file__).resolve().parents[1]
_last_root: Path | None = None


def is_project_code(path: Path, root: Path) -> bool:
    """Within the project, but neither mlci nor in an environment that is kept there."""
    environments = [Path(sys.prefix), Path(sys.base_prefix)]
    return (
        path.is_relative_to(root)
        and not path.is_relative_to(_OWN)
        and "site-packages" not in path.relative_to(root).parts
        and not any(
            root in folder.parents and path.is_relative_to(folder) for folder in environments
        )
    )


def project_modules(root: Path) -> list[str]:
    files = {
        name: vars(m).get("__file__")
        for name, m in sys.modules.copy().items()
        if hasattr(m, "__dict__")
    }
    inside = {name: file for name, file in files.items() if str(file).startswith(str(root))}
    return [name for name, file in inside.items() if is_project_code(Path(str(file)), root)]


@contextmanager
def importing_from(root: Path) -> Iterator[None]:
    global _last_root
    folders = [root, root / "src"]
    if _last_root not in (None, root):
        # Two projects in one process may each have a module of the same name.
        for name in project_modules(_last_root):
            top = name.partition(".")[0]
            if any((f / top).is_dir() or (f / f"{top}.py").is_file() for f in folders):
                del sys.modules[name]
    _last_root = root
    sys.path[:0] = map(str, folders)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for folder in folders:
            if str(folder) in sys.path:
                sys.path.remove(str(folder))
