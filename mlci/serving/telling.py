"""Tells of alerts as they begin and end: through logging, a callback and a webhook."""

import html
import inspect
import json
import logging
import queue
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from mlci.errors import DeclarationError, MlciError
from mlci.history.alerts import Alert
from mlci.text import summary_of

log = logging.getLogger("mlci")
TIMEOUT, PAUSES = 5.0, (0.5, 2.0, 8.0)
_MOST_WAITING = 1_000


class Courier:
    """Has a thread of its own, so that a slow receiver holds up nothing else."""

    def __init__(self, name: str, deliver: Callable[[Alert], Any]) -> None:
        self.name, self.deliver, self.failures = name, deliver, 0
        self._waiting: queue.Queue[Alert | None] = queue.Queue(_MOST_WAITING)
        self._thread = threading.Thread(target=self._run, name=f"mlci-{name}", daemon=True)
        self._thread.start()

    def send(self, alert: Alert | None) -> None:
        """None ends its thread."""
        try:
            self._waiting.put_nowait(alert)
        except queue.Full:
            self._failed("too many alerts are waiting")

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds * (threading.current_thread() is not self._thread)
        while self._waiting.unfinished_tasks and time.monotonic() < end:
            time.sleep(0.002)

    def _run(self) -> None:
        while alert := self._waiting.get():
            try:
                self.deliver(alert)
            except (Exception, SystemExit) as error:
                self._failed(summary_of(error))
            self._waiting.task_done()
        self._waiting.task_done()

    def _failed(self, cause: str) -> None:
        self.failures += 1
        log.error("an alert did not reach the %s: %s", self.name, cause)


def receivers_of(on_alert: Any, webhook: Any) -> dict[str, Callable[[Alert], Any]]:
    if on_alert is not None and (not callable(on_alert) or inspect.iscoroutinefunction(on_alert)):
        raise DeclarationError("on_alert= takes a plain function of an alert")
    if webhook is not None and not re.fullmatch(r"https?://[^\s/]+(/\S*)?", str(webhook)):
        raise DeclarationError("webhook= takes an http or https address")
    receivers = {"callback": on_alert, "webhook": webhook and partial(post, webhook)}
    return {name: deliver for name, deliver in receivers.items() if deliver is not None}


def post(url: str, alert: Alert) -> None:
    import requests

    # `text` is what chat services show. They read <...> as a mention or a link, so it is escaped.
    body = {"text": html.escape(str(alert), quote=False), **json.loads(alert.model_dump_json())}
    # Not urllib3's retries, nor requests' messages: both show the address, which is often a secret.
    for pause in (0, *PAUSES):
        time.sleep(pause)
        try:
            # A redirect would be followed with a GET, which loses the alert in silence.
            status = requests.post(
                url, json=body, timeout=TIMEOUT, allow_redirects=False
            ).status_code
        except requests.RequestException as error:
            cause = f"no answer ({type(error).__name__})"
            continue
        if status < 300:
            return
        cause = f"it answered with status {status}"
        if status < 500 and status not in (408, 429):
            break
    raise OSError(cause)


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, MlciError) else summary_of(error)


def announce(alert: Alert) -> None:
    log.log(
        logging.INFO if alert.resolved else logging.WARNING, "%s", alert, extra={"alert": alert}
    )
