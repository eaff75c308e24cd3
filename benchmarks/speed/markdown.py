"""The costs as Markdown tables."""

from collections.abc import Iterable, Iterator
from itertools import groupby, permutations

from benchmarks.speed.case import Case
from benchmarks.speed.features import FEATURES
from benchmarks.speed.timing import Cost

Costs = dict[tuple[Case, str], dict[str, Cost]]
"""By case and interface, then by tool. It is empty where the measurement went wrong."""

COLUMNS = {
    "polars": "polars",
    "pandas": "pandas",
    "pytest": "pytest",
    "parquet": "`mlci run`, Parquet",
    "csv": "`mlci run`, CSV",
    "monitor": "Monitor",
}
HEADINGS = COLUMNS | {"objects": "pandas, text as `object`", "observe": "`observe`, in the caller"}


def page(costs: Costs) -> str:
    shapes = list(dict.fromkeys(case.sound for case, _ in costs))
    names = dict.fromkeys(shape.feature for shape in shapes)
    columns = list(COLUMNS.values())
    parts = [
        _table(
            "Features", ["Feature", "What is timed"], 2, ([n, FEATURES[n].about] for n in names)
        ),
        _table("Time and memory", ["Feature", "Table", *columns], 2, _times(costs, shapes)),
        _table("At ten times the size", ["Feature", "From", *columns], 2, _growth(costs, shapes)),
        _table(
            "Beside peers",
            ["Feature", "Table", "Through", "Fastest peer", "mlci", "That peer", "Ratio", "Others"],
            4,
            _peers(costs, shapes),
        ),
    ]
    return "\n\n".join(filter(None, parts))


def cell(costs: list[Cost | None]) -> str:
    """Passing / failing, and the higher peak."""
    if not all(costs):
        return "went wrong"
    if not costs:
        return ""
    scale, unit = (1e3, "ms") if max(cost.seconds for cost in costs) < 1 else (1, "s")
    times = " / ".join(_number(cost.seconds * scale) for cost in costs)
    peak = max(cost.megabytes for cost in costs)
    return f"{times} {unit}, " + (f"{peak:.0f} MB" if peak < 1000 else f"{peak / 1024:.1f} GB")


def _number(value: float) -> str:
    return f"{value:,.{int(value < 9.95)}f}"


def _of(costs: Costs, shape: Case, interface: str, tool: str = "mlci") -> list[Cost | None]:
    keys = [(shape._replace(failing=failing), interface) for failing in (False, True)]
    return [costs[key].get(tool) for key in keys if key in costs]


def _times(costs: Costs, shapes: list[Case]) -> Iterator[list[str]]:
    for shape in shapes:
        cells = [cell(_of(costs, shape, interface)) for interface in COLUMNS]
        if in_caller := cell(_of(costs, shape, "observe")):
            cells[-1] += f"; in the caller {in_caller.partition(', ')[0]}"
        yield [shape.feature, shape.shape, *cells]


def _growth(costs: Costs, shapes: list[Case]) -> Iterator[list[str]]:
    """Time, then memory, each for the outcome in which it grows more."""

    def grown(before: list[Cost | None], after: list[Cost | None]) -> str:
        pairs = [(old, new) for old, new in zip(before, after, strict=False) if old and new]
        ratios = [max(new[i] / old[i] for old, new in pairs) for i in (0, 1) if pairs]
        return ", ".join(f"{_number(ratio)}×" for ratio in ratios)

    for small, large in permutations(shapes, 2):
        longer = large == small._replace(rows=small.rows * 10)
        is_last = large._replace(rows=large.rows * 10) not in shapes
        if (longer and is_last) or large == small._replace(width=small.width * 10):
            start = f"{small.rows:,} rows" if longer else f"{small.width:,} columns"
            cells = [grown(_of(costs, small, i), _of(costs, large, i)) for i in COLUMNS]
            yield [small.feature, start, *cells]


def _peers(costs: Costs, shapes: list[Case]) -> Iterator[list[str]]:
    """The ratio is to the fastest peer for that outcome, whichever is named."""
    for shape in shapes:
        for interface, peers in FEATURES[shape.feature].peers.items():
            ours, theirs = _of(costs, shape, interface), {}
            for peer in peers:
                if (found := _of(costs, shape, interface, peer)) and all(found):
                    theirs[peer] = found
            if not theirs:
                continue
            best, *others = sorted(theirs, key=lambda p: sum(cost.seconds for cost in theirs[p]))
            ratios = [
                min(rest).seconds / mine.seconds
                for mine, *rest in zip(ours, *theirs.values(), strict=True)
            ]
            yield [
                *(shape.feature, shape.shape, HEADINGS[interface], best),
                *(cell(ours), cell(theirs[best]), " / ".join(map(_number, ratios)) + "×"),
                "; ".join(f"{peer} {cell(theirs[peer]).partition(', ')[0]}" for peer in others),
            ]


def _table(title: str, headings: list[str], texts: int, rows: Iterable[list[str]]) -> str:
    lines = [
        "| " + " | ".join([name if at == 0 else "", *row[1:]]) + " |"
        for name, group in groupby(rows, lambda row: row[0])
        for at, row in enumerate(group)
    ]
    rule = "|" + "---|" * texts + "--:|" * (len(headings) - texts)
    return (
        "\n".join([f"## {title}\n", f"| {' | '.join(headings)} |", rule, *lines]) if lines else ""
    )
