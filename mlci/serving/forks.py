"""polars' threads do not survive a fork, and a query in the child then waits for ever.

So a forked worker leaves its rows in the folder's spool, for the process that it came from.
"""

import os
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow as pa

from mlci.serving.delivery import Delivery

NO_JUDGE = (
    "polars does not work in this forked process, so a monitor in another must judge its rows. "
    "Make the monitor before the fork, and keep that process running"
)
_DRAFT_SECONDS = 600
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
    if sum(status.st_size for _, status in _files(spool)) > most_bytes:
        raise OSError(f"{spool} is full: {NO_JUDGE}")
    if any(isinstance(labels, Path) for labels in delivery.labels):
        delivery.complain("a forked worker cannot read a file of labels")
    notes = {name: [getattr(delivery, name)] for name in ("malformed", "cause", "dropped")}
    parts = [("rows", table) for table in delivery.rows] + [("notes", pa.table(notes))]
    parts += [("labels", table) for table in delivery.labels if not isinstance(table, Path)]
    written: list[Path] = []
    for kind, table in parts:
        table = table if isinstance(table, pa.Table) else table.to_arrow()
        draft = spool / f"{time.time_ns()}-{len(written):06}-{uuid.uuid4().hex[:8]}.draft"
        try:
            with pa.ipc.new_file(str(draft), table.schema) as writer:
                writer.write_table(table)
            written.append(draft.replace(draft.with_suffix(f".{kind}")))
        finally:
            draft.unlink(missing_ok=True)
    return written


def spooled(spool: Path) -> list[Path]:
    return sorted(f for f in spool.glob("*-*") if f.suffix in (".rows", ".labels", ".notes"))


def is_neglected(spool: Path, seconds: float) -> bool:
    """Whether rows have lain in the spool for this long."""
    return any(
        time.time() - status.st_mtime > seconds
        for file, status in _files(spool)
        if file.suffix != ".draft"
    )


def take_over(spool: Path, delivery: Delivery, taken: Collection[str]) -> list[str]:
    """Adds the files that are not yet `taken`, and names all. They stay until `remove`."""
    files, known = spooled(spool), set(taken)
    for file in (file for file in files if file.name not in known):
        try:
            table = pa.ipc.open_file(file.read_bytes()).read_all()
            table.validate(full=True)
        except (pa.ArrowException, OSError):
            delivery.complain(f"{file} is damaged")
            continue
        if file.suffix == ".notes":
            delivery.extend(Delivery(**table.to_pylist()[0]))
        else:
            (delivery.rows if file.suffix == ".rows" else delivery.labels).append(table)
    return [file.name for file in files]


def remove(spool: Path, taken: Collection[str]) -> None:
    """Also what a killed worker left half written."""
    known = set(taken)
    for file, status in _files(spool):
        is_stale = file.suffix == ".draft" and time.time() - status.st_mtime > _DRAFT_SECONDS
        if is_stale or file.name in known:
            file.unlink(missing_ok=True)


def _files(spool: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for file in spool.glob("*-*"):
        with suppress(FileNotFoundError):  # another process has just taken or renamed it
            yield file, file.stat()


def _query() -> None:
    query = pl.LazyFrame({"a": [1, 1]}).group_by("a").len()
    query.collect(engine="in-memory")
    query.collect(engine="streaming")


def _note_fork() -> None:
    global _probe, _is_forked
    _probe, _is_forked = None, True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
