"""The checks that a change has loosened or removed, since a green run says little without them."""

import sys
from pathlib import Path

from mlci.errors import MlciError
from mlci.history.actions import without_tokens
from mlci.history.repository import Repository
from mlci.models.process import call
from mlci.plugin.describing import Demand, Demands
from mlci.scratch import scratch_folder
from mlci.text import full_name

_COULD_DECLARE = ("*.py", "*.toml", "*.ini", "*.cfg", "*.yml", "*.yaml", "*.json")


def weakened(repository: Repository, root: Path, baseline: str) -> list[str]:
    """In words. Both trees' suites are collected, so that no recorded run is needed."""
    if not repository.names("diff", "--name-only", baseline, "--", *_COULD_DECLARE):
        return []
    try:
        with scratch_folder() as scratch:
            top, out = Path(scratch, "tree"), Path(scratch, "demands.json")
            top.mkdir()
            repository.export(baseline, top)
            old_root = top / root.relative_to(repository.top)
            before = _demands(old_root, out) if old_root.is_dir() else {}
            now = _demands(root, out) if before else {}
    except MlciError as error:
        return [f"The checks could not be compared with the baseline's: {error}"]
    found = []
    for key, old in before.items():
        new, title = now.get(key), full_name(*key)
        if new is None:
            found.append(f"Removed {title}, which was {old.text}")
        elif any(a > b for a, b in zip(new.room, old.room, strict=False)):
            found.append(f"Loosened {title} from {old.text} to {new.text}")
        elif new.rest != old.rest:
            found.append(f"Changed {title} from {old.text} to {new.text}")
        elif new.options != old.options:
            found.append(f"Changed {title} from {_only_in(old, new)} to {_only_in(new, old)}")
    return found


def _only_in(one: Demand, other: Demand) -> str:
    shared = set(other.options)
    return ", ".join([option for option in one.options if option not in shared][:5]) or "without it"


def _demands(root: Path, out: Path) -> dict[tuple[str, str], Demand]:
    with without_tokens():
        call(
            [sys.executable, "-m", "mlci.plugin.describing", str(out)], root, "collecting them", 120
        )
    return {
        (one.suite, one.name): one for one in Demands.model_validate_json(out.read_bytes()).each
    }
