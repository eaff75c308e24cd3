"""A pool on a Dask cluster. Dask places the jobs, moves and spills their frames, and retries."""

import math
import operator
import os
import pickle
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from inspect import ismodule
from itertools import cycle, islice
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from mlci.errors import DeclarationError, MlciError
from mlci.parts.pool import Held, Job, Pool, Work
from mlci.text import summary_of

T = TypeVar("T")

CONNECT_SECONDS, WORKER_SECONDS = 10, 300
MOST_PIECES = 5_000


class ClusterError(MlciError):
    """A cluster that cannot be reached, or cannot do the work."""


@contextmanager
def connected(client: Any) -> Iterator["Cluster"]:
    """`client` is a Dask client, which stays open, or a scheduler's address."""
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError("a cluster needs Dask: pip install 'mlci[dask]'") from None
    with ExitStack() as held:
        if isinstance(client, str):
            try:
                opened = Client(client, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                raise ClusterError(
                    f"no Dask scheduler answers at {client}: {summary_of(error)}"
                ) from None
            held.callback(opened.close)
            client = opened
        elif not isinstance(client, Client):
            raise DeclarationError("client= takes a distributed.Client or a scheduler's address")
        cluster = Cluster(client)
        cluster.least_parts  # noqa: B018  (a cluster without workers is no check's error)
        yield cluster


class Cluster(Pool):
    def __init__(self, client: Any) -> None:
        self.client = client

    @cached_property
    def least_parts(self) -> int:  # type: ignore[override]
        # A task, unlike waiting for a worker, makes a cluster that scales by itself start one.
        probe = self.client.submit(int, pure=False, priority=1)
        try:
            probe.result(timeout=WORKER_SECONDS)
        except TimeoutError:
            raise ClusterError(f"no worker of the cluster was free in {WORKER_SECONDS} s") from None
        return 2 * max(1, sum(self.client.nthreads().values()))

    def local(self) -> Pool:
        return Pool()

    def map(self, work: Work[T], jobs: Iterable[Job]) -> Iterator[T]:
        futures = self._submitted(work, jobs, keep=False)
        ahead = deque(islice(futures, 4 * self.least_parts))  # no more answers wait than these
        while ahead:
            answer: T = _result(ahead.popleft())
            ahead.extend(islice(futures, 1))
            yield answer

    def keep(self, work: Work[Any], jobs: Iterable[Job]) -> list[Held]:
        return list(self._submitted(work, jobs, keep=True))

    def shuffle(
        self, work: Work[list[pl.DataFrame]], jobs: Iterable[Job], count: int
    ) -> list[Sequence[Held]]:
        made = list(self._submitted(work, jobs, keep=True))
        if len(made) * count <= MOST_PIECES:
            return list(zip(*(self._items(frames, count) for frames in made), strict=True))
        # A task for every piece would swamp the scheduler, so neighbours' pieces are joined first.
        width = math.isqrt(len(made)) + 1
        each = (self._joined(made[at : at + width], count) for at in range(0, len(made), width))
        return list(zip(*each, strict=True))

    def _items(self, frames: Any, count: int) -> list[Held]:
        return list(self.client.map(operator.getitem, [frames] * count, range(count), pure=False))

    def _joined(self, made: Sequence[Any], count: int) -> list[Held]:
        """As one job's frames. No task holds much more than one job has made."""
        joined, step = [], -(-count // len(made))
        for start in range(0, count, step):
            wanted = [slice(start, start + step)] * len(made)
            blocks = self.client.map(operator.getitem, made, wanted, pure=False)
            block = self.client.submit(_stacked, *blocks, pure=False)
            joined += self._items(block, min(step, count - start))
        return joined

    def _submitted(self, work: Work[Any], jobs: Iterable[Job], *, keep: bool) -> Iterator[Any]:
        own = _own_modules()
        # Made by a task and not scattered, so that it is not lost with a worker.
        shared = self.client.submit(_Shared, _pickled(work, own), pl.__version__, pure=False)
        # Dask would start them all beside `shared`. It may still move one that it is handed.
        workers = cycle(self.client.nthreads())
        for about, held in jobs:
            place = [] if held else list(islice(workers, 1))
            yield self.client.submit(
                _run,
                *(shared, _pickled(about, own), keep, *held),
                pure=False,
                workers=place or None,
                allow_other_workers=bool(place),
            )


def _result(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        raise ClusterError(
            "one part's task ended every worker that tried it: give the workers more memory, "
            "and see their logs"
        ) from None


class _Shared:
    """What all jobs do. Each worker unpacks it once, so a model's process lasts between jobs."""

    def __init__(self, packed: bytes, version: str) -> None:
        self.packed, self.version = packed, version

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, (self.packed, self.version)

    @cached_property
    def work(self) -> Any:
        if pl.__version__ != self.version:  # it would hash the keys otherwise
            raise ClusterError(f"a worker has polars {pl.__version__}, and this is {self.version}")
        return pickle.loads(self.packed)


@dataclass(frozen=True)
class _Sized:
    """Tells Dask how large a frame is, so that it spills it when memory is short."""

    frame: pl.DataFrame

    def __sizeof__(self) -> int:
        return int(self.frame.estimated_size())


def _run(shared: _Shared, about: bytes, keep: bool, *held: Any) -> Any:
    work = shared.work
    made = work(
        pickle.loads(about), [one.frame if isinstance(one, _Sized) else one for one in held]
    )
    if not keep:
        return made
    return [_Sized(frame) for frame in made] if isinstance(made, list) else _Sized(made)


def _stacked(*blocks: Sequence[_Sized]) -> list[_Sized]:
    return [_Sized(pl.concat(one.frame for one in same)) for same in zip(*blocks, strict=True)]


def _own_modules() -> list[str]:
    """The user's Python files, such as test modules, which a worker could not import by name."""
    installed = (
        *map(sysconfig.get_path, ("stdlib", "purelib")),
        str(Path(__file__).parents[1]) + os.sep,
    )
    files = {n: vars(m).get("__file__") for n, m in sys.modules.copy().items() if ismodule(m)}
    return [
        name
        for name, file in files.items()
        if str(file).endswith(".py") and sys.modules[name].__name__ == name
        if "site-packages" not in str(file) and not str(file).startswith(installed)
    ]


def _pickled(value: Any, own: Sequence[str]) -> bytes:
    """With the code that it needs of the modules `own`."""
    import cloudpickle

    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in own if name in sys.modules and name not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        packed: bytes = cloudpickle.dumps(value)
    except Exception as error:
        raise ClusterError(f"it cannot be sent to the workers: {summary_of(error)}") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return packed
