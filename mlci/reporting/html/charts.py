"""The report's charts. Whatever colour says, a shape or a line's style says too."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from mlci.history.alerts import Alert
from mlci.reporting.html.canvas import ACCENT, BAD, INK, SOFT, chart, list_rows, shortened
from mlci.reporting.html.gauge import limits_of, number
from mlci.results import Result

Details = Mapping[str, Any]
MOST_GROUPS = 24
_CROSS: dict[str, Any] = {"color": BAD, "marker": "X", "markersize": 9, "linestyle": "", "mew": 0}
_DASHED: dict[str, Any] = {"color": SOFT, "linestyle": "--", "linewidth": 1}


@chart
def trend(axes: Axes, history: Sequence[tuple[str, Result]]) -> None:
    """A check's value at each commit, with its interval and its bound."""
    results = [result for _, result in history]
    at, values = np.arange(len(results)), np.array([number(r.value) for r in results])
    _intervals(axes.vlines, [r.interval for r in results])
    axes.plot(at, values, color=ACCENT, linewidth=1.2)
    holds = np.array([result.holds for result in results])
    axes.plot(at[holds], values[holds], "o", color=ACCENT)
    axes.plot(at[~holds], values[~holds], **_CROSS)
    for side in np.array([limits_of(r.bound) or (-math.inf, math.inf) for r in results]).T:
        if np.isfinite(side).any():
            steps = np.repeat(np.where(np.isfinite(side), side, np.nan), 2)
            axes.plot(np.column_stack([at - 0.5, at + 0.5]).ravel(), steps, **_DASHED)
    _name_some(axes, [name for name, _ in history], 4)
    axes.grid(axis="y")


@chart
def groups(axes: Axes, entries: Sequence[Details]) -> None:
    """Of too many groups, the lowest and the highest. A hollow point is a small group."""
    if len(entries) > MOST_GROUPS:
        ranked = sorted(
            entries, key=lambda entry: np.nan_to_num(number(entry["value"]), nan=-1e300)
        )
        entries = ranked[: MOST_GROUPS // 2] + ranked[-MOST_GROUPS // 2 :]
    _intervals(axes.hlines, [entry.get("interval") for entry in entries])
    for at, entry in enumerate(entries):
        fill = "none" if entry.get("small") else ACCENT
        axes.plot(number(entry["value"]), at, "o", color=ACCENT, markerfacecolor=fill)
    list_rows(axes, [f"{shortened(_group(e['group']), 14)} ({e['rows']:,})" for e in entries], 28)


@chart
def drift(axes: Axes, column: Details) -> None:
    bins = list(column.get("bins", []))
    if any(column["missing"].values()):
        bins.append({"bin": "missing", **column["missing"]})
    at = range(len(bins))
    axes.barh(at, [b["current"] for b in bins], 0.5, color=ACCENT, label="now")
    axes.barh(at, [b["reference"] for b in bins], 0.8, fill=False, ec=INK, label="reference")
    list_rows(axes, [b["bin"] for b in bins])
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98), borderpad=0)


@chart
def reliability(axes: Axes, bins: Sequence[Details]) -> None:
    scores = [one["score"] for one in bins]
    axes.plot([0, 1], [0, 1], **_DASHED)
    axes.vlines(scores, *np.array([one["interval"] for one in bins]).T, color=ACCENT)
    axes.plot(scores, [one["rate"] for one in bins], "o-", color=ACCENT, linewidth=1.2)
    axes.set(xlabel="score", ylabel="share that came true", xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.grid()


@chart
def residual_bands(axes: Axes, residuals: Details) -> None:
    low, middle, high = np.array(residuals["quantiles"]).T
    axes.axhline(0, **_DASHED)
    axes.fill_between(residuals["predictions"], low, high, color=ACCENT, alpha=0.2, linewidth=0)
    axes.plot(residuals["predictions"], middle, "o-", color=ACCENT, markersize=3)
    axes.set(xlabel="prediction", ylabel="label − prediction")


@chart
def residual_bars(axes: Axes, residuals: Details) -> None:
    axes.stairs(residuals["shares"], residuals["edges"], fill=True, color=ACCENT)
    axes.axvline(0, **_DASHED)
    axes.set(xlabel="label − prediction")
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))


@chart
def reliance(axes: Axes, features: Sequence[Details]) -> None:
    axes.barh(range(len(features)), [one["reliance"] for one in features], 0.6, color=ACCENT)
    list_rows(axes, [one["feature"] for one in features])
    axes.set_xlim(0, 1.02)


@chart
def timeline(axes: Axes, line: Details) -> None:
    values, fires = line["values"], np.array(line["fires"])
    if isinstance(values[0], str):
        classes = sorted(set(values), reverse=True)
        values = [classes.index(value) for value in values]
        list_rows(axes, classes, 14)
    at, heights = np.arange(len(values)), np.array(values, float)
    axes.step(at, heights, ".-", where="mid", color=ACCENT, linewidth=1, markersize=4)
    axes.plot(at[fires], heights[fires], **_CROSS)
    _name_some(axes, line["times"], 5 if max(map(len, line["times"])) < 8 else 2)


@chart
def episodes(axes: Axes, alerts: Sequence[Alert]) -> None:
    """A bar from first seen to resolved. An open one ends in an arrow, where it was last seen."""
    time: Any = dates  # which has no type annotations
    names = [alert.column or alert.check for alert in alerts]
    rows = list(dict.fromkeys(names))
    spans = np.array([time.date2num([a.first_seen, a.resolved or a.last_seen]) for a in alerts])
    for name, alert, span in zip(names, alerts, spans, strict=True):
        at, colour = rows.index(name), ACCENT if alert.resolved else BAD
        axes.plot(span, [at, at], "|-", color=colour, linewidth=4, markersize=9)
        if not alert.resolved:
            axes.plot(span[1], at, ">", color=colour, markersize=10)
    list_rows(axes, rows)
    margin = max(np.ptp(spans) / 12, 2 / 86_400)
    axes.set_xlim(spans.min() - margin, spans.max() + margin)
    locator = time.AutoDateLocator(UTC, minticks=2, maxticks=6)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(time.ConciseDateFormatter(locator, UTC))


def _intervals(draw: Any, intervals: Sequence[Sequence[float] | None]) -> None:
    if known := [(at, *ends) for at, ends in enumerate(intervals) if ends]:
        draw(*np.array(known).T, color=ACCENT, alpha=0.35, linewidth=4)


def _name_some(axes: Axes, names: Sequence[str], most: int) -> None:
    """Evenly, and always the last."""
    step = math.ceil(len(names) / most) if most > 2 else max(1, len(names) * 2 // 3)
    at = range(len(names) - 1 - (len(names) // 6 if most == 2 else 0), -1, -step)
    axes.set_xticks(at, [shortened(names[i], 19) for i in at])


def _group(value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return ", ".join("missing" if one is None else str(one) for one in values)
