"""A monitor's totals, for Prometheus' client library."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import get_args

from mlci.errors import MlciError
from mlci.history.alerts import Kind
from mlci.serving.state import State

try:
    from prometheus_client import registry
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
except ImportError:
    raise MlciError('Prometheus needs its client: pip install "mlci[prometheus]"') from None

_TOTALS = {
    "rows": "Rows that were taken into windows",
    "labelled": "Rows that got a label",
    "dropped": "Rows that were dropped because the queue was full",
    "malformed": "Rows or values that could not be taken as given",
    "expired": "Rows that were removed before their label came",
    "alerts": "Alerts that have begun",
}


class Collector(registry.Collector):
    def __init__(self, state: Callable[[], State]) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        state = self._state()
        totals = {name: (about, state.totals[name]) for name, about in _TOTALS.items()}
        totals["windows"] = "Closed windows", state.windows
        for name, (about, value) in totals.items():
            counter = CounterMetricFamily(f"mlci_{name}", about, labels=["suite"])
            counter.add_metric([state.suite], value)
            yield counter
        fired = CounterMetricFamily("mlci_violations", "Rows that fired", labels=["suite", "check"])
        for check, count in state.violations.items():
            fired.add_metric([state.suite, check], count)
        values = GaugeMetricFamily("mlci_value", "In the latest window", labels=["suite", "check"])
        for check, result in state.results.items():
            if isinstance(result.value, int | float):
                values.add_metric([state.suite, check], result.value)
        lasting = GaugeMetricFamily("mlci_open_alerts", "Open alerts", labels=["suite", "kind"])
        kinds = Counter(alert.kind for alert in state.alerts if not alert.resolved)
        for kind in get_args(Kind):
            lasting.add_metric([state.suite, kind], kinds[kind])
        expected = GaugeMetricFamily("mlci_expected_error", "Without labels", labels=["suite"])
        if state.expected is not None:
            expected.add_metric([state.suite], state.expected)
        yield from (fired, values, lasting, expected)
