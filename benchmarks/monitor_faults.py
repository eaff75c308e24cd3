"""Whether a monitor's folder keeps all that `flush` acknowledged. From the project's root:

python -m benchmarks.monitor_faults kills [COUNT]      # at random moments, some after a fork
python -m benchmarks.monitor_faults writers [SECONDS]  # eight processes at one folder
python -m benchmarks.monitor_faults disk [SECONDS]     # writes fail now and then, for two writers

This process never runs polars, so that those it forks can.
"""

import itertools
import logging
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

import mlci
from mlci import Monitor

FORK = multiprocessing.get_context("fork")
# Every row violates the first check, so every row is kept.
SUITE = mlci.Suite(
    mlci.Data("unread.csv", id="id", label="y", prediction="prediction"),
    checks=[mlci.column("x").between(0, 1), mlci.metrics.accuracy() >= 0.5],
)


def monitor(home: Path) -> Monitor:
    return Monitor(SUITE, directory=home / "monitoring", window=100, max_rows=10**7)


def write(home: Path, name: int, watching: Monitor, seconds: float, *, fill: bool = False) -> None:
    """Notes each acknowledged batch. The first row of each gets its label with the next."""
    chance, end, waiting = random.Random(name), time.monotonic() + seconds, []
    with (home / f"{name}.acknowledged").open("a", buffering=1) as notes:
        for batch in itertools.count():
            ids = [f"{name}-{batch}-{row}" for row in range(chance.randint(1, 60))]
            for id in ids:
                watching.observe(
                    {"id": id, "x": 2, "prediction": 1, "text": chance.randbytes(500).hex()}
                )
            watching.label(f"{name}-{batch - 1}-0", 1) if batch else None
            waiting += ids
            is_last = time.monotonic() > end
            if fill and not is_last and chance.random() < 0.6:
                _limit_files(chance.choice([0, 2_000, 50_000]))
            is_saved = watching.flush()
            _limit_files(resource.RLIM_INFINITY)
            if is_saved:
                notes.write(" ".join(waiting) + "\n")
                waiting = []
            if is_last:
                return


def _limit_files(size: int) -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def verify(home: Path) -> None:
    """Each acknowledged row is there once, and still joins its label."""
    lines = [line for f in home.glob("*.acknowledged") for line in f.read_text().split("\n")[:-1]]
    ids = {id for line in lines for id in line.split()}
    with monitor(home) as watching:
        watching.flush()
        early = watching.totals()["labelled"]
        watching.label_many([{"id": id, "y": 1} for id in ids])
    kept, totals = watching.kept_rows()["id"], watching.totals()
    assert ids, "nothing was acknowledged"
    assert ids <= set(kept), f"{len(ids - set(kept))} of {len(ids)} rows are lost"
    assert totals["rows"] == len(kept) == kept.n_unique(), "a row counts twice"
    assert totals["labelled"] >= len(ids), "a row waits for its label no more"
    assert early >= len(lines) - len(list(home.glob("*.acknowledged"))), "a label is lost"
    assert totals["expired"] == totals["dropped"] == totals["malformed"] == 0, totals
    named = {*watching._turns.state().files.values(), *dict(watching._turns.state().waiting)}
    assert {file.name for file in watching.directory.glob("data/*.arrow")} == named
    print(f"{len(ids):,} rows in {len(lines):,} flushes were acknowledged, and none is lost")


def _finish(*processes) -> None:
    for process in processes:
        process.join()
    assert not any(process.exitcode for process in processes)


def _started(work, *arguments):
    process = FORK.Process(target=work, args=arguments)
    process.start()
    return process


def kills(home: Path, count: str = "200") -> None:
    def victim(name: int, ready) -> None:
        os.setpgid(0, 0)
        watching = monitor(home)
        if name % 4 == 3 and os.fork():
            time.sleep(60)
        watching.observe({"id": f"{name}-first", "x": 2, "prediction": 1})
        watching.flush()
        ready.set()
        write(home, name, watching, 60)

    for name in range(int(count)):
        process = _started(victim, name, ready := FORK.Event())
        is_open = ready.wait(60)
        time.sleep(random.Random(name).uniform(0, 1.3 if name % 4 == 3 else 0.3))
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
        assert is_open, "the folder does not open"


def writers(home: Path, seconds: str = "30", count: int = 8, *, fill: bool = False) -> None:
    def writer(name: int) -> None:
        write(home, name, monitor(home), float(seconds), fill=fill)

    _finish(*[_started(writer, name) for name in range(count)])


def disk(home: Path, seconds: str = "30") -> None:
    writers(home, seconds, 2, fill=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (kills, writers, disk)}
    if not sys.argv[1:]:
        sys.exit(__doc__)
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        jobs[sys.argv[1]](Path(folder), *sys.argv[2:])
        _finish(_started(verify, Path(folder)))
