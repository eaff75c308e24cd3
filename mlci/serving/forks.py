"""polars' threads do not survive a fork, and a query in the child then waits for ever.

So a forked worker leaves its rows in the folder's spool, for the process that it came from.
"""

import os
import threading
import time
import uuid
from pathlib import Path

import polars as pl
import pyarrow as pa

from mlci.serving.intake import Delivery

_probe: threading.Thread | None = None
_is_forked = False


def polars_works() -> bool:
    """The first call finds out. A fork before this module was imported leaves no other sign."""
    global _probe
    if _probe is None:
        probe = threading.Thread(target=_query, name="mlci-probe", daemon=True)
        probe.start()
        probe.join(1 if _is_forked else 10)
        _probe = probe
    return not _probe.is_alive()


def hand_over(delivery: Delivery, spool: Path, most_bytes: int) -> list[Path]:
    if sum(entry.stat().st_size for entry in os.scandir(spool)) > most_bytes:
        raise OSError(f"{spool} is full: the process that created the monitor must keep running")
    if any(isinstance(labels, Path) for labels in delivery.labels):
        delivery.complain("a forked worker cannot read a file of labels")
    notes = pa.table({"malformed": [delivery.malformed], "cause": [delivery.cause]})
    parts = [("rows", table) for table in delivery.rows] + [("notes", notes)]
    parts += [("labels", table) for table in delivery.labels if not isinstance(table, Path)]
    written: list[Path] = []
    for kind, table in parts:
        table = table if isinstance(table, pa.Table) else table.to_arrow()
        draft = spool / f"{time.time_ns()}-{len(written):06}-{uuid.uuid4().hex[:8]}.draft"
        with pa.ipc.new_file(str(draft), table.schema) as writer:
            writer.write_table(table)
        written.append(draft.replace(draft.with_suffix(f".{kind}")))
    return written


def spooled(spool: Path) -> list[Path]:
    return sorted(f for f in spool.glob("*-*") if f.suffix in (".rows", ".labels", ".notes"))


def take_over(spool: Path, delivery: Delivery) -> None:
    for file in spooled(spool):
        content = file.read_bytes()
        file.unlink()
        try:
            table = pa.ipc.open_file(content).read_all()
        except pa.ArrowException:
            delivery.complain(f"{file} is damaged")
            continue
        if file.suffix != ".notes":
            (delivery.rows if file.suffix == ".rows" else delivery.labels).append(table)
        elif (note := table.to_pylist()[0])["malformed"]:
            delivery.complain(note["cause"], note["malformed"])


def _query() -> None:
    query = pl.LazyFrame({"a": [1, 1]}).group_by("a").len()
    query.collect(engine="in-memory")
    query.collect(engine="streaming")


def _note_fork() -> None:
    global _probe, _is_forked
    _probe, _is_forked = None, True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
