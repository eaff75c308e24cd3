"""Where commands write: results to standard output, and all else to standard error."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TextIO

from rich.console import Console, RenderableType

from mlci.project import find_root
from mlci.reporting.terminal import as_text
from mlci.results import Record
from mlci.text import inert


@contextmanager
def in_project() -> Iterator[Path]:
    """Gives the project's root. What its code prints meanwhile must not end up in the JSON."""
    with redirect_stdout(sys.stderr):
        yield find_root(Path.cwd())


def write(view: RenderableType, stream: TextIO) -> None:
    text = (
        inert(view)
        if isinstance(view, str)
        else as_text(view, colour=Console(file=stream).is_terminal)
    )
    print(text, file=stream, flush=True)


def print_json(records: Sequence[Record]) -> None:
    text = ",\n".join(record.model_dump_json(indent=2, ensure_ascii=True) for record in records)
    print(f"[{text}]")
