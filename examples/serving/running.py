"""Starts the service on loopback and calls it, for its test and its benchmark."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).parents[2]


def release(home: Path) -> None:
    command = [sys.executable, "-m", "examples.serving.release"]
    subprocess.run(command, cwd=ROOT, env=_environment(home), check=True, capture_output=True)


@contextmanager
def service(home: Path, *, workers: int = 2, **variables: str) -> Iterator[int]:
    """Gives its port, once every worker has started."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", "examples.serving.app:app", "--no-access-log"]
    command += ["--host=127.0.0.1", f"--port={port}", f"--workers={workers}"]
    command += ["--timeout-worker-healthcheck=60", "--timeout-keep-alive=60"]
    log = home / "service.log"
    with log.open("w") as errors:
        server = subprocess.Popen(
            command, cwd=ROOT, env=_environment(home) | variables, stderr=errors
        )
    try:
        deadline = time.monotonic() + 120
        while log.read_text().count("startup complete") < workers:
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(log.read_text())
            time.sleep(0.1)
        time.sleep(0.2)  # it listens just after it says so
        yield port
    finally:
        server.terminate()
        server.wait(60)


def connection(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port, timeout=60))


def call(line: HTTPConnection, path: str, body: object = None) -> bytes:
    content = None if body is None else json.dumps(body).encode()
    line.request("POST" if content else "GET", path, content, {"Content-Type": "application/json"})
    answer = line.getresponse()
    if answer.status >= 300:
        raise RuntimeError(f"{path} answered with status {answer.status}")
    return answer.read()


def _environment(home: Path) -> dict[str, str]:
    return os.environ | {"SERVICE_HOME": str(home)}
