"""A run as Markdown, for a job summary, a comment or a file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mlci.history.repository import short
from mlci.reporting.terminal import cells, counts, label
from mlci.results import Result, Run
from mlci.text import show

_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[^\w\s]")
_LONGEST_TEXT = 1500
_MARKS = {"passed": "✅", "skipped": "➖", "warning": "⚠️"}


def plain(text: str) -> str:
    """Text that stays text: no markup, link, mention or reference to an issue."""
    line = " ".join(text[:_LONGEST_TEXT].split()) + "…" * (len(text) > _LONGEST_TEXT)
    line = _SPECIAL.sub(lambda found: f"\\{found[0]}", line.replace("&", "&amp;"))
    return re.sub(r"[@#](?=\w)", "\\g<0>\u200b", line).replace("<", "&lt;").replace("\\&", "&")


@dataclass(frozen=True)
class Page:
    run: Run
    before: Run | None = None
    """The baseline's own run."""
    others: Sequence[Run] = ()
    """Earlier commits that were judged along with it."""
    alerts: Sequence[str] = ()
    weakened: Sequence[str] = ()

    def text(self, most_bytes: int) -> str:
        """Cut at a line's end. The long table comes last, so that it is what gets cut."""
        kept: list[str] = []
        closing = "\n\n*Cut short here; the job's log has the rest.*\n"
        room = most_bytes - len(closing)
        for line in self._lines():
            if (room := room - len(line.encode()) - 1) < 0:
                return "\n".join(kept) + closing
            kept.append(line)
        return "\n".join(kept) + "\n"

    def _lines(self) -> Iterator[str]:
        run, results = self.run, self.run.results
        passed = all(one.passed for one in (run, *self.others))
        yield f"## {'✅ mlci: passed' if passed else '❌ mlci: blocked'}\n"
        judged = f"{short(run.commit)} " if run.commit else ""
        against = f"against {short(run.baseline)}" if run.baseline else "with no baseline"
        yield f"{counts(results)} ({judged}{against})."
        if run.override:
            yield f"\n**Let through by an override:** {plain(run.override)}"
        notable = sorted((r for r in results if not r.holds), key=lambda r: not r.blocks)
        yield from _section("What to look at", (_finding(result) for result in notable))
        yield from _section(
            "Checks that this change loosened or removed", map(plain, self.weakened)
        )
        slices = (one["text"] for r in notable for one in r.details.get("slices", [])[:3])
        yield from _section("Worst slices", map(plain, dict.fromkeys(slices)))
        yield from _section("Alerts", map(plain, self.alerts))
        yield from _section("Test sets", dict.fromkeys(_budget(r) for r in results if _has_set(r)))
        yield from _section("Earlier commits", map(_earlier, self.others))
        yield "\n### New against baseline\n"
        yield "| Status | Check | New | Baseline | Value | Bound | 95% interval |"
        yield "|---|---|--:|--:|--:|---|---|"
        yield from map(self._row, sorted(results, key=lambda r: (not r.blocks, r.holds)))

    def _row(self, result: Result) -> str:
        word, _, value, bound, interval = cells(result)
        key = (result.suite, result.name)
        recorded = (
            [r for r in self.before.results if (r.suite, r.name) == key] if self.before else []
        )
        new = result.details.get("new", result.value)
        old = result.details.get("old", recorded[0].value if recorded else None)
        pair = ["" if number is None else show(number) for number in (new, old)]
        texts = map(plain, (": ".join(dict.fromkeys(key)), *pair, value, bound, interval))
        return f"| {_MARKS.get(word, '❌')} {word} | {' | '.join(texts)} |"


def _section(title: str, items: Iterable[str]) -> Iterator[str]:
    for count, item in enumerate(items):
        yield f"- {item}" if count else f"\n### {title}\n\n- {item}"


def _finding(result: Result) -> str:
    subject = f"{result.name}: " if result.status == "error" and not result.is_gate else ""
    return f"**{label(result)}** {plain(subject + result.message)}"


def _has_set(result: Result) -> bool:
    return result.is_gate and "test_set" in result.details


def _budget(result: Result) -> str:
    about = result.details
    alarm = f" **{plain(about['alarm'])}**" if "alarm" in about else ""
    return f"Test set {about['test_set']}: {about['left']} of {about['steps']} steps left.{alarm}"


def _earlier(run: Run) -> str:
    blocking = ", ".join(result.name for result in run.results if result.blocks)
    verdict = "passed" if run.passed else f"**blocked** by {plain(blocking)}"
    return f"{short(run.commit)} {plain(run.subject)}: {verdict}"
