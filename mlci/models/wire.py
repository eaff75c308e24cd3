"""What passes between mlci and a model's process: a JSON header, and perhaps a table."""

from __future__ import annotations

import io
import json
import pickle
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def send(stream: IO[bytes], header: dict[str, Any], body: bytes = b"") -> None:
    stream.write(json.dumps([header, len(body)]).encode() + b"\n")
    stream.write(body)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """Raises EOFError if the other side has gone."""
    line = stream.readline()
    header, size = json.loads(line) if line.endswith(b"\n") else ({}, -1)
    if size < 0 or len(body := stream.read(size)) < size:
        raise EOFError
    return header, body


def packed(frame: pd.DataFrame, portable: bool) -> bytes:
    """A pickle keeps every value as it is, but only Arrow can be read by another pandas."""
    if not portable:
        return pickle.dumps(frame, pickle.HIGHEST_PROTOCOL)
    import pyarrow as pa
    from pyarrow import feather

    feather.write_feather(pa.Table.from_pandas(frame), out := io.BytesIO(), "uncompressed")
    return out.getvalue()


def unpacked(body: bytes, portable: bool) -> pd.DataFrame:
    import pandas as pd

    frame: pd.DataFrame = pd.read_feather(io.BytesIO(body)) if portable else pickle.loads(body)
    return frame
