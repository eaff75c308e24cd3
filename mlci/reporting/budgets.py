"""Test sets in a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from mlci.history.repository import short
from mlci.reporting.terminal import new_table, styled
from mlci.testsets.budget import Standing
from mlci.text import plural, show

if TYPE_CHECKING:
    from mlci.gate.keeping import Finding


def budget_view(standing: Standing) -> RenderableType:
    users = f" ({', '.join(standing.gates)})" if standing.gates else ""
    parts: list[RenderableType] = [
        Text(f"Test set {standing.test_set}{users} is {standing.state}", "bold"),
        Text(
            f"{standing.left} of {plural(standing.steps, 'step')} left; "
            f"{plural(standing.rows, 'row')}, reliability {standing.reliability}, "
            f"adaptivity {standing.adaptivity}"
        ),
    ]
    table = new_table("step", "day", "commit", "verdict", "condition")
    for use in standing.history:
        about = (str(use.step), f"{use.time:%F}", short(use.commit))
        table.add_row(*about, styled(use.status), Text(use.condition))
    parts += [table] if standing.history else []
    parts += [Text(standing.alarm, "yellow")] if standing.alarm else []
    return Group(*parts)


def findings_view(name: str, findings: Sequence["Finding"]) -> RenderableType:
    table = new_table("step", "commit", "baseline", "verdict", "n", "o", "d", "condition")
    for found in findings:
        means = ("" if mean is None else show(mean) for mean in (found.n, found.o, found.d))
        about = (str(found.step), short(found.commit), short(found.baseline or ""))
        table.add_row(*about, styled(found.status), *means, Text(found.condition))
    notes = dict.fromkeys(found.note for found in findings if found.note)
    if any(found.status == "pending" and not found.note for found in findings):
        notes["`mlci testset request` asks for the labels that the pending steps need."] = None
    headline = Text(f"Test set {name} is retired, and its rows are released.", "bold")
    return Group(headline, table, *map(Text, notes))
