"""Times every feature through every interface, beside its peers, and prints Markdown.

python -m benchmarks.speed [FEATURE ...] [--size 10000 10000x1000] [--through polars csv]

Progress goes to standard error. The status is 1 if a verdict or a peer's answer was unexpected.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.speed import markdown, timing
from benchmarks.speed.case import Case
from benchmarks.speed.features import FEATURES, FRAMES

WIDE = [(10_000, 100), (10_000, 1_000)]
METHOD = """\
Seed {seed}, in {minutes:.0f} min. A cell gives the time when the suite passes, after a slash
that when it fails, and the higher peak of memory: the largest process's, with the table's loading.

- In Python, each tool has a process of its own. They take turns, and their answers must agree. A
  time is the median of up to 15 runs after a warm-up, or one run if that takes over 2 s.
- pytest and `mlci run` are one whole process in a new repository, with starting and reading.
- The monitor is timed until all rows are judged and saved. Up to 50,000 come one by one, in windows
  of 1,000. More come as tables of 50,000, each a window.
- Left out: pytest on 10M rows, as it adds a constant to `mlci run`, and the monitor, as each window
  costs the same. A failure adds the same work in every interface, so large failing tables go only
  through polars. Sizes that only show growth stay in Python."""


def is_worth_timing(case: Case, interface: str) -> bool:
    feature = FEATURES[case.feature]
    is_second = case.failing and len(feature.failing) > 1
    if case.width == 100 or case.rows == 100_000:  # these only show growth
        return interface in FRAMES and not is_second
    if is_second and case.rows * case.width > 500_000:
        return interface == "polars" or (case.feature, interface) == ("data", "pandas")
    return case.rows < 10_000_000 or interface not in ("pytest", "monitor", "objects")


def cases(options: argparse.Namespace) -> Iterator[tuple[Case, list[str]]]:
    for name in options.features or FEATURES:
        feature = FEATURES[name]
        usual = [(rows, None) for rows in feature.rows] + WIDE
        for rows, width in options.size or usual:
            too_long = rows > max(feature.rows) and not options.features
            if too_long or (width and not feature.can_be_wide):
                continue
            for failing in feature.failing:
                case = Case(name, rows, width or feature.width, failing, options.seed)
                asked = options.through or [
                    i for i in markdown.HEADINGS if is_worth_timing(case, i)
                ]
                interfaces = [interface for interface in asked if interface in feature.interfaces]
                if interfaces and options.only in (None, "failing" if failing else "passing"):
                    yield case, interfaces


def measure(case: Case, interface: str, folder: Path, with_peers: bool) -> dict[str, timing.Cost]:
    about = f"{case.feature}, {case.shape}, {'failing' if case.failing else 'passing'}, {interface}"
    peers = FEATURES[case.feature].peers.get(interface, ()) if with_peers else ()
    try:
        if interface in timing.COMMANDS:
            found = {"mlci": timing.as_command(case, interface, folder)}
        else:
            found = timing.in_python(case, interface, folder, peers)
    except (timing.MeasureError, BrokenPipeError) as error:
        print(f"{about} went wrong: {error}", file=sys.stderr)
        return {}
    costs = "; ".join(f"{tool} {markdown.cell([cost])}" for tool, cost in found.items())
    print(f"{about}: {costs}", file=sys.stderr)
    return found


def measure_case(case: Case, interfaces: list[str], with_peers: bool) -> markdown.Costs:
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, since a child's peak of memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as writer:
            writer.submit(timing.write_files, case, Path(scratch), "csv" in interfaces).result()
        return {(case, i): measure(case, i, Path(scratch), with_peers) for i in interfaces}


def size(text: str) -> tuple[int, int | None]:
    rows, _, width = text.partition("x")
    return int(rows), int(width) if width else None


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed")
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--size", nargs="+", type=size, metavar="ROWS[xCOLUMNS]")
    parser.add_argument("--through", nargs="+", choices=markdown.HEADINGS)
    parser.add_argument("--only", choices=("passing", "failing"))
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="new each time")
    options, began, costs = parser.parse_args(), time.monotonic(), {}
    if unknown := set(options.features) - set(FEATURES):
        parser.error(f"there is no feature {min(unknown)}; there are {', '.join(FEATURES)}")
    print(f"seed {options.seed}", file=sys.stderr)
    try:
        for case, interfaces in cases(options):
            costs |= measure_case(case, interfaces, not options.no_peers)
    finally:  # also what was measured before an interruption
        print(METHOD.format(seed=options.seed, minutes=(time.monotonic() - began) / 60), end="\n\n")
        print(markdown.page(costs))
    return not all(costs.values())


if __name__ == "__main__":
    sys.exit(main())
