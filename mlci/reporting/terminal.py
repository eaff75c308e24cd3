"""Results in a terminal. Users' words go in as `Text`, which rich never reads as markup."""

import io
import shutil
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from mlci.results import Result
from mlci.text import inert, show

HEADINGS = ("status", "check", "value", "bound", "95% interval")
_STYLES = {"passed": "green", "skipped": "dim", "hidden": "dim"}
_STYLES |= dict.fromkeys(("warning", "alarm", "pending", "overridden"), "yellow")


def label(result: Result) -> str:
    return "warning" if result.warn and not result.holds else result.status


def styled(word: str) -> Text:
    return Text(word, _STYLES.get(word, "bold red"))


def cells(result: Result) -> tuple[str, ...]:
    value = "" if result.value is None else show(result.value)
    interval = " to ".join(show(end) for end in result.interval or ())
    return label(result), result.name, value, result.bound, interval


def counts(results: Sequence[Result]) -> str:
    found = Counter(label(result) for result in results)
    order = ("failed", "error", "inconclusive", "warning", "skipped", "passed")
    return ", ".join(f"{found[word]} {word}" for word in order if found[word])


def verdict(results: Sequence[Result]) -> str:
    return f"{'blocked' if any(r.blocks for r in results) else 'passed'} ({counts(results)})"


def new_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def results_view(
    results: Sequence[Result], *, messages: bool = False, hide_passed: bool = False
) -> RenderableType:
    parts: list[RenderableType] = []
    for suite, group in groupby(results, lambda result: result.suite):
        of_suite = list(group)
        parts += [Text()] if parts else []
        if of_suite[0].is_gate:
            parts.append(reasons(of_suite))
            continue
        parts.append(Text(f"{suite}: {verdict(of_suite)}", "bold"))
        table = new_table(*HEADINGS)
        for result in of_suite:
            if not (hide_passed and result.status == "passed"):
                word, *rest = cells(result)
                table.add_row(styled(word), *map(Text, rest))
        parts += [table] if table.rows else []
        if messages and (notable := [r for r in of_suite if r.status != "passed"]):
            parts += [Text(), reasons(notable)]
    return Group(*parts)


def reasons(results: Sequence[Result]) -> RenderableType:
    """Each message once, since one broken model gives all its checks the same one."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    alike: dict[tuple[str, str], list[str]] = {}
    for result in results:
        alike.setdefault((label(result), result.message), []).append(result.name)
    for (word, message), names in alike.items():
        # These messages name a cause, and not the check.
        subject = names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")
        needs_subject = word in ("error", "skipped") or len(names) > 1
        text = f"{subject}: {message.removeprefix(f'{subject}: ')}" if needs_subject else message
        grid.add_row(styled(word), Text(text))
    for alarm in dict.fromkeys(r.details.get("alarm") for r in results if r.is_gate):
        if alarm:
            grid.add_row(styled("alarm"), Text(alarm))
    return grid


def as_text(view: RenderableType, *, colour: bool = False) -> str:
    out = io.StringIO()
    width = shutil.get_terminal_size((110, 24)).columns
    Console(file=out, width=width, force_terminal=colour, force_jupyter=False).print(view)
    return inert("\n".join(line.rstrip() for line in out.getvalue().rstrip().splitlines()))
