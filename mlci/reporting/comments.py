"""Keeps one comment on a pull request up to date."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import requests

from mlci.errors import MlciError

MARKER = "<!-- mlci -->\n"
MOST_BYTES = 59_000
_ATTEMPTS = 3
_LONGEST_WAIT = 65
_MOST_PAGES = 100


class _Refused(MlciError):
    def __init__(self, cause: str, wait: float | None) -> None:
        super().__init__(f"the pull request's comment was not updated: {cause}")
        self.wait = wait
        """Seconds until another try makes sense, if one does."""


class Comments:
    def __init__(self, token: str, pull_request: int, project: str = ".") -> None:
        """Each project of a repository has its own comment, or one's pass would hide a block."""
        self.marker = MARKER if project == "." else f"<!-- mlci {project.encode().hex()} -->\n"
        self.api = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        self.issues = f"{self.api}/repos/{os.environ.get('GITHUB_REPOSITORY')}/issues"
        self.token, self.thread = token.strip(), f"{self.issues}/{pull_request}/comments"

    def keep(self, text: str) -> None:
        # Each try starts by looking, since a post that seemed to fail may have been taken.
        for tries_left in reversed(range(_ATTEMPTS)):
            try:
                return self._write({"body": self.marker + text})
            except _Refused as refusal:
                if not tries_left or refusal.wait is None or refusal.wait > _LONGEST_WAIT:
                    raise
                time.sleep(max(refusal.wait, 0))
        return None

    def _write(self, comment: dict[str, str]) -> None:
        ours = [f"{self.issues}/comments/{int(one['id'])}" for one in self._marked()]
        self._ask("PATCH" if ours else "POST", ours[0] if ours else self.thread, comment)
        for twin in ours[1:]:  # from jobs that began at the same moment
            with suppress(_Refused):
                self._ask("DELETE", twin)

    def _marked(self) -> Iterator[dict[str, Any]]:
        url = f"{self.thread}?per_page=100"
        for _ in range(_MOST_PAGES):
            page = self._ask("GET", url)
            for comment in page.json():
                if (comment.get("body") or "").startswith(self.marker) and self._is_ours(comment):
                    yield comment
            url = page.links.get("next", {}).get("url", "")
            if not url.startswith(f"{self.api}/"):  # the token goes nowhere else
                return

    def _is_ours(self, comment: dict[str, Any]) -> bool:
        """A person may have pasted the marker, and the token could overwrite their words."""
        author = comment.get("user") or {}
        if author.get("type") != "User":
            return True
        try:
            return bool(self._ask("GET", f"{self.api}/user").json()["login"] == author["login"])
        except _Refused:  # a job's own token is no user
            return False

    def _ask(self, method: str, url: str, body: object = None) -> requests.Response:
        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {self.token}"
            return request

        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        try:
            answer = requests.request(
                method, url, json=body, headers=headers, auth=sign, timeout=10
            )
        except (requests.RequestException, ValueError) as error:  # its text may hold the token
            raise _Refused(type(error).__name__, 1) from None
        if not answer.ok:
            hint = "; the job needs `pull-requests: write`" if _wait(answer) is None else ""
            raise _Refused(f"GitHub answered {answer.status_code}{hint}", _wait(answer))
        return answer


def _wait(answer: requests.Response) -> float | None:
    """As GitHub's guide to its rate limits asks."""
    headers = answer.headers
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return int(headers.get("x-ratelimit-reset", 0)) - time.time() + 1
    if answer.status_code == 429 or "rate limit" in answer.text.lower():
        return 60
    # A comment that was deleted since it was listed is posted anew.
    was_deleted = answer.status_code == 404 and answer.request.method == "PATCH"
    return 1 if answer.status_code >= 500 or was_deleted else None
