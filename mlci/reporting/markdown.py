"""A run as Markdown, for a job summary, a comment or a file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from mlci.history.repository import short
from mlci.reporting.terminal import cells, counts, label
from mlci.results import Result, Run
from mlci.text import full_name, show

_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?i:(?<=www))\.|^[^\w\s&]")
_LONGEST_TEXT = 1500
_CUT = "\n*Cut short here; the job's log has the rest.*"
BLOCKED = "## ❌ mlci: blocked\n"
_TABLE = """
### New against baseline

| Status | Check | New | Baseline | Value | Bound | 95% interval |
|---|---|--:|--:|--:|---|---|"""
_MARKS = {"passed": "✅", "skipped": "➖", "warning": "⚠️"}


def plain(text: str) -> str:
    """Text that stays text: no markup, link, emoji, mention or reference to an issue."""
    line = " ".join(text[:_LONGEST_TEXT].split()) + "…" * (len(text) > _LONGEST_TEXT)
    line = _SPECIAL.sub(r"\\\g<0>", line.replace("&", "&amp;").replace("<", "&lt;"))
    line = re.sub(r"^(\d+)(?=[.)] )", r"\1\\", line)  # or it would start a list
    return re.sub(r"[@#](?=\w)|:(?=[\w+-]+:)", "\\g<0>\u200b", line)


@dataclass(frozen=True)
class Page:
    run: Run
    before: Run | None = None
    """The baseline's own run."""
    others: Sequence[Run] = ()
    """Earlier commits that were judged along with it."""
    alerts: Sequence[str] = ()
    weakened: Sequence[str] = ()
    caveats: Sequence[str] = ()

    def text(self, most_bytes: int) -> str:
        """Long sections are cut alike, so that none pushes out another."""
        sections = [lines for lines in map(list, self._sections()) if lines]
        for done, lines in enumerate(sorted(sections, key=_bytes)):
            share = most_bytes // (len(sections) - done)
            if _bytes(lines) > share:
                ends = accumulate(_bytes([line]) for line in lines)
                lines[sum(end <= share - _bytes([_CUT]) for end in ends) :] = [_CUT]
            most_bytes -= _bytes(lines)
        return "".join(f"{line}\n" for lines in sections for line in lines)

    def _sections(self) -> Iterator[Iterable[str]]:
        results = sorted(self.run.results, key=lambda r: (not r.blocks, r.holds))
        notable = [result for result in results if not result.holds]
        yield self._verdict()
        yield _section("What to look at", map(_finding, notable))
        recorded = {(r.suite, r.name): r.value for r in self.before.results} if self.before else {}
        yield [_TABLE, *(_row(r, recorded.get((r.suite, r.name))) for r in results)]
        slices = (one["text"] for r in notable for one in r.details.get("slices", [])[:3])
        yield _section("Worst slices", map(plain, dict.fromkeys(slices)))
        yield _section("Alerts", map(plain, self.alerts))
        yield _section("Test sets", dict.fromkeys(_budget(r) for r in results if _has_set(r)))
        yield _section("Checks that this change loosened or removed", map(plain, self.weakened))
        yield _section("Earlier commits", map(_earlier, self.others))

    def _verdict(self) -> Iterator[str]:
        run = self.run
        if not all(one.passed for one in (run, *self.others)):
            yield BLOCKED
        else:
            yield f"## ✅ mlci: passed{'' if run.complete else ' in part'}\n"
        judged = f"{short(run.commit)} " if run.commit else ""
        against = f"against {short(run.baseline)}" if run.baseline else "with no baseline"
        yield f"{counts(run.results)} ({judged}{against})."
        if run.passed and not run.complete:
            yield "Some checks were left out."
        if run.override:
            yield f"\n**Let through by an override:** {plain(run.override)}"
        if self.weakened:
            yield "\n⚠️ **This change alters what is checked:** see the list below."
        yield from (f"\n⚠️ {plain(caveat)}" for caveat in self.caveats)


def _row(result: Result, recorded: object) -> str:
    """`recorded` is the check's value in the baseline's own run."""
    word, _, value, bound, interval = cells(result)
    numbers = result.details.get("new", result.value), result.details.get("old", recorded)
    pair = ["" if number is None else show(number) for number in numbers]
    texts = map(plain, (full_name(result.suite, result.name), *pair, value, bound, interval))
    return f"| {_MARKS.get(word, '❌')} {word} | {' | '.join(texts)} |"


def _bytes(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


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
