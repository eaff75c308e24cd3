"""Confusion matrices, nested and conditioned where the classes have levels or several outputs.

A class such as `animal/cat|indoor` has two outputs, of which the first has two levels.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, permutations
from typing import Any

from mlci.results import Record

MOST_CLASSES, MOST_MATRICES = 12, 16
OTHERS, ELSEWHERE = "(others)", "(elsewhere)"

Counts = Sequence[tuple[Any, Any, int]]
"""A label, a prediction and their rows."""
Path = tuple[str, ...]


class Matrix(Record):
    title: str
    labels: list[str]
    predictions: list[str]
    """The labels, and perhaps more."""
    counts: list[list[int]]


def matrices(counts: Counts) -> list[Matrix]:
    classes = {name for label, prediction, _ in counts for name in (label, prediction)}
    if not all(isinstance(name, str) for name in classes):
        return [_matrix("All classes", counts)]
    widths = {name.count("|") + 1 for name in classes}
    if len(widths) > 1 or widths == {1}:
        return list(islice(_nested("All classes", counts), MOST_MATRICES))
    return list(islice(_of_outputs(counts, widths.pop()), MOST_MATRICES))


def _of_outputs(counts: Counts, width: int) -> Iterator[Matrix]:
    split = [(label.split("|"), predicted.split("|"), rows) for label, predicted, rows in counts]

    yield _matrix("All outputs together", counts)
    for i in range(width):
        yield from _nested(f"Output {i + 1}", [(a[i], b[i], rows) for a, b, rows in split])
    for i, j in permutations(range(width), 2):
        for value in sorted({_levels(label[j])[0] for label, _, _ in split}):
            given = [(a[i], b[i], rows) for a, b, rows in split if _levels(a[j])[0] == value]
            yield next(_nested(f"Output {i + 1}, where output {j + 1} is {value}", given))


def _nested(title: str, counts: Counts) -> Iterator[Matrix]:
    """The top level, then each branch on the rows that are labelled within it."""
    paths = [(_levels(label), _levels(prediction), rows) for label, prediction, rows in counts]
    known = {path for label, prediction, _ in paths for path in (label, prediction)}
    nodes = {path[:depth] for path in known for depth in range(2, len(path) + 1)}
    children = Counter(node[:-1] for node in nodes)
    branches = sorted((b for b, count in children.items() if count > 1), key=lambda b: (len(b), b))
    if not branches:
        yield _matrix(title, counts)
        return

    def child(path: Path, branch: Path) -> str:
        if path[: len(branch)] != branch:
            return ELSEWHERE
        return path[len(branch)] if len(path) > len(branch) else f"({branch[-1]} itself)"

    for branch in [(), *branches]:
        cells = [(child(a, branch), child(b, branch), rows) for a, b, rows in paths]
        if within := [cell for cell in cells if cell[0] != ELSEWHERE]:
            yield _matrix(f"{title}: {'/'.join(branch) or 'top level'}", within)


def _levels(name: str) -> Path:
    return tuple(re.split(r"\s*[/:]\s*", name))


def _matrix(title: str, counts: Iterable[tuple[Any, Any, int]]) -> Matrix:
    """Of too many classes, those most often mistaken are kept."""
    cells: Counter[tuple[Any, Any]] = Counter()
    mistakes: Counter[Any] = Counter()
    for label, prediction, rows in counts:
        cells[label, prediction] += rows
        for name in (label, prediction):
            mistakes[name] += rows * (label != prediction)
    classes = sorted(name for name in mistakes if name != ELSEWHERE)
    kept = sorted(sorted(classes, key=lambda name: -mistakes[name])[:MOST_CLASSES])
    labels = [*kept, *([OTHERS] if len(kept) < len(classes) else [])]
    predictions = [*labels, *([ELSEWHERE] if ELSEWHERE in mistakes else [])]
    places = {name: at for at, name in enumerate(predictions)}
    table = [[0] * len(predictions) for _ in labels]
    for (label, prediction), rows in cells.items():
        table[places.get(label, len(kept))][places.get(prediction, len(kept))] += rows
    return Matrix(
        title=title,
        labels=list(map(str, labels)),
        predictions=list(map(str, predictions)),
        counts=table,
    )
