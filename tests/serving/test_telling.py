import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client import CollectorRegistry
from streams import feed, suite_of

from mlci import column
from mlci.serving import telling

CHECKS = (column("x").one_of(["a"]),)


@pytest.fixture
def receiver(monkeypatch):
    """A server on loopback that gives these answers in turn. None is no answer at all."""
    monkeypatch.setattr(telling, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(telling, "TIMEOUT", 0.5)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    answers, bodies, ended = [], [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if (status := answers.pop(0)) is None:
                ended.wait()
                return
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/secret", answers, bodies
    ended.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("statuses", "lost"), [([503, None, 200], 0), ([404], 1), ([302], 1), ([500] * 4, 1)]
)
def test_a_webhook_is_tried_again_while_that_may_help(watching, receiver, caplog, statuses, lost):
    url, answers, bodies = receiver
    answers += statuses
    monitor = watching(suite_of(*CHECKS), webhook=url)
    (alert,) = feed(monitor, [{"x": "<!channel>"}])
    assert (len(bodies), monitor.counts()["undelivered"]) == (len(statuses), lost)
    assert (bodies[0]["id"], bodies[0]["kind"]) == (alert.id, "check")
    assert "&lt;!channel&gt;" in bodies[0]["text"]
    assert "secret" not in caplog.text


def test_prometheus_reads_the_totals_of_all_workers(watching):
    one, other = (watching(suite_of(*CHECKS), "shared", window=2) for _ in range(2))
    registry = CollectorRegistry()
    registry.register(one.collector())
    feed(one, [{"x": "a"}])
    feed(other, [{"x": "b"}])
    suite = {"suite": "suite"}
    assert registry.get_sample_value("mlci_rows_total", suite) == 2
    assert registry.get_sample_value("mlci_violations_total", suite | {"check": "x.one_of"}) == 1
    assert registry.get_sample_value("mlci_open_alerts", suite | {"kind": "check"}) == 1
