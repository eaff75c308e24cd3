"""Alerts in a terminal."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from mlci.history.alerts import Alert
from mlci.history.repository import short
from mlci.text import plural


def alerts_view(alerts: Sequence[Alert]) -> RenderableType:
    lines: list[RenderableType] = []
    for alert in alerts:
        status = ("resolved", "green") if alert.resolved else ("open    ", "bold red")
        place = (f"  ({alert.suite}, {alert.source})", "dim")
        lines.append(Text.assemble(status, "  ", (alert.kind, "bold"), " ", _subject(alert), place))
        lines.append(Padding.indent(Group(Text(alert.message), Text(_times(alert), "dim")), 10))
    lasting = sum(alert.resolved is None for alert in alerts)
    return Group(*lines, Text(f"{plural(len(alerts), 'alert')}, {lasting:,} open"))


def _subject(alert: Alert) -> str:
    return alert.check if alert.kind == "check" else alert.column or ""


def _times(alert: Alert) -> str:
    def when(moment: datetime, commit: str | None) -> str:
        return f"at {short(commit)}" if commit else f"{moment:%Y-%m-%d %H:%M}"

    began, last = when(alert.first_seen, alert.commit), when(alert.last_seen, alert.last_commit)
    ended = f", resolved {when(alert.resolved, alert.resolved_by)}" if alert.resolved else ""
    return f"first seen {began}, last seen {last}{ended}"
