"""Times one case through one interface, in mlci and in its peers."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from benchmarks.speed.case import Case
from benchmarks.speed.environments import VARIABLES, python_of
from benchmarks.speed.features import FEATURES
from benchmarks.speed.worker import Lap

COMMANDS = {
    "pytest": ("parquet", "pytest", "-q"),
    "parquet": ("parquet", "mlci", "run", "HEAD"),
    "csv": ("csv", "mlci", "run", "HEAD"),
}
SUITE = """
import mlci
from benchmarks.speed.case import Case
from benchmarks.speed.features import FEATURES

case = {case!r}
feature = FEATURES[case.feature]

def data(name):
    return mlci.Data(f"{{name}}.{ending}", **feature.roles)

model = mlci.Model("models/model.joblib") if feature.models else None
suite = mlci.Suite(data("table"), model=model, checks=feature.checks(case, data))
"""
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
LONG, MOST_ROUNDS = 2.0, 15
ENOUGH, ENOUGH_FOR_A_RATIO = 0.3, 1.0


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class MeasureError(Exception):
    """A tool failed, gave an unexpected verdict, or disagreed with mlci."""


def write_files(case: Case, folder: Path, with_csv: bool) -> None:
    import joblib

    feature = FEATURES[case.feature]
    for name, make in {"table": feature.table, **feature.others}.items():
        table = make(case)
        table.write_parquet(folder / f"{name}.parquet")
        if with_csv:
            table.write_csv(folder / f"{name}.csv")
    for name, fit in feature.models.items():
        joblib.dump(fit(case), folder / f"{name}.joblib")


def in_python(case: Case, interface: str, folder: Path, peers: tuple[str, ...]) -> dict[str, Cost]:
    """The tools take turns, so that a busy machine slows all alike."""
    with ExitStack() as running:
        workers = [
            running.enter_context(_Worker(tool, case, interface, folder))
            for tool in ("mlci", *peers)
        ]
        seconds = ENOUGH_FOR_A_RATIO if peers else ENOUGH
        while waiting := [worker for worker in workers if not worker.has_run_for(seconds)]:
            for worker in waiting:
                worker.run()
    for peer in workers[1:]:
        if not _same(ours := workers[0].laps[0].answer, theirs := peer.laps[0].answer):
            raise MeasureError(f"mlci finds {ours}, and {peer.tool} finds {theirs}")
    return {worker.tool: Cost(worker.seconds(), worker.megabytes) for worker in workers}


def as_command(case: Case, interface: str, folder: Path) -> Cost:
    """One whole process, in a new repository, so that nothing is remembered."""
    ending, *command = COMMANDS[interface]
    (folder / "test_suite.py").write_text(SUITE.format(case=case, ending=ending))
    _commit_models(folder)
    if interface == "pytest" and "baseline" in FEATURES[case.feature].models:
        command += ["--mlci-baseline", "HEAD~"]
    with (folder / "output").open("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", *command],
            cwd=folder,
            env=VARIABLES,
            stdout=output,
            stderr=output,
        )
        megabytes = _peak_at_end(process)
        seconds = time.perf_counter() - began
    if process.returncode != case.failing:
        raise MeasureError(
            f"status {process.returncode}:\n{(folder / 'output').read_text()[-2000:]}"
        )
    return Cost(seconds, megabytes)


def _commit_models(folder: Path) -> None:
    def git(*arguments: str) -> None:
        subprocess.run([*GIT, *arguments], cwd=folder, check=True, capture_output=True)

    shutil.rmtree(folder / ".git", ignore_errors=True)
    (folder / "models").mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("/*\n!/models\n!/test_suite.py\n")
    git("init")
    for name in ("baseline", "model"):
        if (path := folder / f"{name}.joblib").exists():
            shutil.copy(path, folder / "models/model.joblib")
        elif name == "baseline":
            continue
        git("add", "--all")
        git("commit", "--message", name)


def _peak_at_end(process: subprocess.Popen) -> float:
    """Of the process, or of its largest child."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _same(ours: Any, theirs: Any) -> bool:
    if np.shape(ours) == np.shape(theirs) and np.asarray(ours).dtype.kind == "f":
        return np.allclose(ours, theirs, rtol=1e-7, atol=1e-9)
    return ours == theirs


class _Worker:
    def __init__(self, tool: str, case: Case, interface: str, folder: Path) -> None:
        self.tool, self.laps, self.megabytes = tool, [], 0.0
        module = [python_of(tool), "-m", "benchmarks.speed.worker"]
        self.process = subprocess.Popen(
            [*module, tool, interface, folder, json.dumps(case)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=VARIABLES,
        )

    def run(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.laps.append(Lap(*json.loads(self._line())))

    def _line(self) -> str:
        if not (line := self.process.stdout.readline()):
            raise MeasureError(f"{self.tool} stopped")
        return line

    def has_run_for(self, seconds: float) -> bool:
        """The first run only warms up, unless it is so long that this does not matter."""
        first, *rest = [lap.seconds for lap in self.laps] or [0]
        return first > LONG or sum(rest) > seconds or len(rest) == MOST_ROUNDS

    def seconds(self) -> float:
        return statistics.median(lap.seconds for lap in self.laps[1:] or self.laps)

    def __enter__(self) -> Self:
        self._line()  # it has loaded its table, and will not slow another's turn
        return self

    def __exit__(self, *exception: object) -> None:
        with self.process:
            self.process.stdin.close()
            self.megabytes = _peak_at_end(self.process)
