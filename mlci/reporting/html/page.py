"""Chooses what the page shows, and writes it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mlci.history.alerts import Alert
from mlci.history.repository import short
from mlci.reporting import terminal
from mlci.reporting.history import failing_since
from mlci.reporting.html import charts
from mlci.reporting.html.gauge import gauge, number
from mlci.reporting.html.story import Story
from mlci.results import Result
from mlci.text import plural, show

MOST_TRENDS, MOST_OF_A_KIND, MOST_ALERTS = 36, 12, 40


@dataclass(frozen=True)
class Picture:
    title: str
    svg: str
    caption: str = ""


def write_report(story: Story, path: Path) -> None:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (show, short, plural, gauge, terminal.counts, terminal.label)
    environment.filters |= {function.__name__: function for function in filters}
    moving = _moving(story)
    page = environment.get_template("page.html").render(
        story=story,
        version=version("mlci"),
        problems=_problems(story),
        trends=[_trend(history) for history in moving[:MOST_TRENDS]],
        more_trends=max(0, len(moving) - MOST_TRENDS),
        drifted=list(islice(_drifted(story.results), MOST_OF_A_KIND)),
        groups=list(islice(_groups(story.results), MOST_OF_A_KIND)),
        alerts=_latest_alerts(story),
        charts=charts,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8", "backslashreplace")


def _problems(story: Story) -> list[dict[str, Any]]:
    """What blocks, then the warnings. Checks that share one message are told together."""
    sites = {(p.suite, name): site for p in story.portraits for name, site in p.sites.items()}
    alike: dict[tuple[bool, str, str], list[Result]] = {}
    for result in sorted(story.results, key=lambda result: not result.blocks):
        if not result.holds:
            alike.setdefault((result.blocks, result.suite, result.message), []).append(result)
    problems = []
    for result, *others in alike.values():
        began = failing_since(story.before(result))
        since = began and f"{short(began.commit)} ({began.subject})"
        site = sites.get((result.suite, result.name))
        problems.append(
            {"result": result, "others": others, "since": since, "site": site}
            | {"advice": _advice(result)}
        )
    return problems


def _advice(result: Result) -> str:
    if result.status == "error":
        return "The check could not run. Put right what the message names, and run it again."
    if result.is_gate:
        if result.status == "inconclusive":
            return "The gate has given no verdict. Do what the message asks, and run it again."
        return "Work on the open data until the gain is clear: each new model spends a step."
    if result.status == "inconclusive":
        return "These rows cannot settle it. Add rows or labels, or narrow the check."
    if result.details.get("drifted"):
        return "Find what changed upstream. If the change is real, retrain and renew the reference."
    if result.violations:
        return f"See the rows with {result.suite}.run().failing_rows({result.name!r})."
    if result.details.get("slices") or result.details.get("groups"):
        return "Start with the rows that are named here: their training data and their features."
    return "Find what moved the value. If that was meant, change the bound in the same commit."


def _moving(story: Story) -> list[list[tuple[str, Result]]]:
    """The histories in which a value has changed, those of failing checks first."""
    histories = [story.history(r) for r in sorted(story.results, key=lambda r: r.holds)]
    return [
        history
        for history in histories
        if len({value for _, r in history if not math.isnan(value := number(r.value))}) > 1
    ]


def _trend(history: Sequence[tuple[str, Result]]) -> Picture:
    (first, oldest), *_, (last, newest) = [(c, r) for c, r in history if r.value is not None]
    caption = f"{newest.suite}: {show(oldest.value)} at {first}, {show(newest.value)} at {last}"
    return Picture(newest.name, charts.trend(history), caption.replace("at now", "now"))


def _latest_alerts(story: Story) -> list[Alert]:
    """The open ones first."""
    ranked = sorted(story.alerts, key=lambda a: (not a.resolved, a.last_seen), reverse=True)
    return ranked[:MOST_ALERTS]


def _drifted(results: Sequence[Result]) -> Iterator[Picture]:
    for result in results:
        for column in result.details.get("columns", []) if result.details.get("drifted") else []:
            if column["column"] in result.details["drifted"]:
                title = f"{result.suite}: {column['column']}"
                yield Picture(title, charts.drift(column), column["message"])


def _groups(results: Sequence[Result]) -> Iterator[Picture]:
    for result in sorted(results, key=lambda result: result.holds):
        for part in result.details.get("parts") or [result.details]:
            if any(not math.isnan(number(one["value"])) for one in part.get("groups", [])):
                title = f"{part.get('name') or part['measure']} by {', '.join(part['by'])}"
                caption = f"{result.suite}: {result.name}, {terminal.label(result)}"
                if part["group_count"] > charts.MOST_GROUPS:
                    caption += f". The lowest and the highest of {part['group_count']:,} groups."
                yield Picture(title, charts.groups(part["groups"]), caption)
