"""What GitHub Actions says about the job that is running."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlci.errors import HistoryError
from mlci.text import summary_of

TOKENS = ("GITHUB_TOKEN", "GH_TOKEN")
_SECRETS = (*TOKENS, "ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")


@dataclass(frozen=True)
class Job:
    event: str
    payload: dict[str, Any]

    @classmethod
    def current(cls, folder: Path) -> "Job | None":
        """None outside Actions, and for a folder that is not in the job's checkout."""
        workspace = Path(os.environ.get("GITHUB_WORKSPACE") or folder).resolve()
        if os.environ.get("GITHUB_ACTIONS") != "true" or not folder.is_relative_to(workspace):
            return None
        path = os.environ.get("GITHUB_EVENT_PATH")
        try:
            payload = json.loads(Path(path).read_bytes()) if path else {}
        except (OSError, ValueError) as error:
            raise HistoryError(f"cannot read GITHUB_EVENT_PATH: {summary_of(error)}") from None
        return cls(os.environ.get("GITHUB_EVENT_NAME", ""), payload)

    def field(self, path: str) -> Any:
        """Such as "pull_request.base.sha"; None where the event lacks it."""
        found: Any = self.payload
        for key in path.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found

    @property
    def pull_request(self) -> int | None:
        number = self.field("pull_request.number") or self.field("number")
        return int(number) if number and self.field("pull_request") else None

    @property
    def proposes(self) -> bool:
        """Whether the job judges a change before it is merged."""
        return self.event in ("pull_request", "pull_request_target", "merge_group")

    @property
    def is_read_only(self) -> bool:
        """Forks and Dependabot get a token that cannot push."""
        head, base = (
            self.field(f"pull_request.{side}.repo.full_name") for side in ("head", "base")
        )
        is_fork = head != (base or os.environ.get("GITHUB_REPOSITORY"))
        by_bot = os.environ.get("GITHUB_ACTOR") == "dependabot[bot]"
        return by_bot or (self.event == "pull_request" and is_fork)


@contextmanager
def without_tokens() -> Iterator[None]:
    """For while a model runs, here or in a process of its own."""
    tokens = {os.environ[name] for name in _SECRETS if os.environ.get(name)}
    hidden = {name: os.environ.pop(name) for name, v in list(os.environ.items()) if v in tokens}
    try:
        yield
    finally:
        os.environ.update(hidden)
