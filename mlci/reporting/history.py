"""Runs in a terminal: one as it ends, all by commit, and one check's trend."""

import math
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from mlci.history.repository import short
from mlci.reporting.terminal import cells, counts, new_table, reasons, styled
from mlci.results import Result, Run
from mlci.text import full_name

_BAR_WIDTH = 20
Key = tuple[str, str]
"""A suite's name and a check's."""
History = Sequence[tuple[Run, Result]]
"""One check's results, oldest first."""


def histories(runs: Sequence[Run]) -> dict[Key, list[tuple[Run, Result]]]:
    found: dict[Key, list[tuple[Run, Result]]] = {}
    for run in runs:
        for result in run.results:
            found.setdefault((result.suite, result.name), []).append((run, result))
    return found


def run_view(run: Run) -> RenderableType:
    against = f", against {short(run.baseline)}" if run.baseline else ""
    headline = Text.assemble(
        (short(run.commit), "cyan"),
        " ",
        _verdict(run),
        f"  {run.subject}  ",
        (f"({counts(run.results)}{against})", "dim"),
    )
    notable = [result for result in run.results if result.is_gate or not result.holds]
    below = [reasons(notable)] if notable else []
    below += [Text(f"override: {run.override}")] if run.override else []
    return Group(headline, *(Padding.indent(part, 8) for part in below))


def log_view(runs: Sequence[Run]) -> RenderableType:
    table = new_table("commit", "verdict", "subject", "baseline", "blocked by")
    for run in runs:
        blocking = "\n".join(result.name for result in run.results if result.blocks)
        blocking += f"\noverride: {run.override}" if run.override else ""
        baseline = short(run.baseline or "")
        table.add_row(short(run.commit), _verdict(run), Text(run.subject), baseline, Text(blocking))
    failing = [(result.suite, result.name) for result in runs[-1].results if not result.holds]
    by_check = histories(runs) if failing else {}
    streaks = [_since(runs, key, by_check[key]) for key in failing]
    return Group(table, *([Text()] if failing else []), *streaks)


def trends_view(runs: Sequence[Run]) -> RenderableType:
    trends = (_trend(runs, key, history) for key, history in histories(runs).items())
    return Group(*(Padding(trend, (0, 0, 1, 0)) for trend in trends))


def _trend(runs: Sequence[Run], key: Key, history: History) -> RenderableType:
    numbers = [result.value for _, result in history if _is_number(result.value)]
    low, high = min(numbers, default=0), max(numbers, default=0)
    table = new_table("commit", "status", "value", "", "bound", "subject")
    for run, result in history:
        word, _, value, bound, _ = cells(result)
        bar = ""
        if _is_number(result.value):
            share = (result.value - low) / (high - low) if high > low else 1
            bar = "■" * (1 + round(share * (_BAR_WIDTH - 1)))
        row = (Text(value), Text(bar, "cyan"), Text(bound), Text(run.subject))
        table.add_row(short(run.commit), styled(word), *row)
    closing = [] if history[-1][1].holds else [_since(runs, key, history)]
    return Group(Text(full_name(*key), "bold"), table, *closing)


def failing_since(history: History) -> Run | None:
    """Where the check's present streak of not passing began."""
    began = None
    for run, result in reversed(history):
        if result.status == "passed" or (result.holds and run.passed):
            break
        began = began if result.holds else run
    return began


def _since(runs: Sequence[Run], key: Key, history: History) -> Text:
    began = failing_since(history) or runs[-1]
    since = "at least since" if began is runs[0] and began.baseline else "since"
    return Text(
        f"{full_name(*key)} has been failing {since} {short(began.commit)} ({began.subject})"
    )


def _verdict(run: Run) -> Text:
    word = styled("overridden" if run.override else "passed" if run.passed else "blocked")
    word.pad_right(len("blocked") - len(word))
    caveat = " in part" if not run.complete else "" if run.gated else " ungated"
    return word + Text(caveat, "yellow")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
