"""Where commands write: results to standard output, and all else to standard error."""

from collections.abc import Sequence
from typing import TextIO

from rich.console import Console, RenderableType

from mlci.reporting.terminal import as_text
from mlci.results import Record
from mlci.text import inert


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
