"""The data checks through each interface, and in the fastest peers, with their answers compared.

python benchmarks/data_checks.py [ROWS[xCOLUMNS] ...]

Each validator has a process of its own. They take turns, so that a busy machine slows all alike.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

from peers import python_of
from table import make_table

HERE = Path(__file__).parent
SUITE = """
import sys
sys.path.append({here!r})
import mlci
from table import checks

data = mlci.Suite(mlci.Data({file!r}), checks=checks({copies}))
"""
GIT = "git init -q && git -c user.name=b -c user.email=b@example.invalid commit -qm b --allow-empty"


def in_python(path: Path, kind: str, copies: int, rounds: int) -> dict[str, tuple[float, float]]:
    """Each validator's median seconds, and its process's peak MB, table included."""
    pythons = {"mlci": sys.executable} | {peer: python_of(peer) for peer in ("pandera", "cuallee")}
    answers = {name: [] for name in pythons}
    with ExitStack() as running:
        processes = {}
        for name, python in pythons.items():
            command = [python, HERE / "validators.py", name, kind, path, str(copies)]
            piped = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            processes[name] = running.enter_context(subprocess.Popen(command, **piped))
        for _ in range(rounds + 1):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                answers[name].append(json.loads(process.stdout.readline()))
    failing = {name: found[0][2] for name, found in answers.items()}
    assert all(found == failing["mlci"] for found in failing.values()), failing
    return {
        n: (statistics.median(a[0] for a in found[1:]), found[-1][1])
        for n, found in answers.items()
    }


def as_command(folder: Path, file: str, copies: int, *command: str) -> tuple[float, float]:
    """The least seconds and the peak MB of the whole process, start and reading included."""
    (folder / "test_data.py").write_text(SUITE.format(here=str(HERE), file=file, copies=copies))
    times = []
    for _ in range(2):
        began = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, "-m", *command], cwd=folder, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - began)
        assert os.waitstatus_to_exitcode(status) in (0, 1)
    return min(times), usage.ru_maxrss / 1024


def cell(seconds: float, peak: float) -> str:
    return f"{seconds * 1e3:,.{int(seconds < 0.1)}f} ms, {peak:,.0f} MB"


def main(folder: Path) -> None:
    subprocess.run(GIT, shell=True, cwd=folder, check=True)
    print("| Table | Through | mlci | pandera | cuallee | Against the best |")
    print("|---|---|--:|--:|--:|--:|")
    for shape in sys.argv[1:] or ["10000", "1000000", "10000000", "10000x1000"]:
        rows, width = map(int, f"{shape}x20".split("x")[:2])
        for broken in (False, True):
            copies, about = (
                width // 20,
                f"{rows:,} × {width:,}, {'failing' if broken else 'passing'}",
            )
            # Made in a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(write_table, folder, rows, broken, copies).result()
            for kind in ("polars", "pandas"):
                rounds = 15 if rows * width < 1e6 else 3
                found = in_python(folder / "table.parquet", kind, copies, rounds)
                ratio = min(found["pandera"], found["cuallee"])[0] / found["mlci"][0]
                cells = " | ".join(cell(*pair) for pair in found.values())
                print(f"| {about} | {kind} | {cells} | {ratio:.1f}× |", flush=True)
            for name, file, *command in [
                ("pytest, Parquet", "table.parquet", "pytest"),
                ("`mlci run`, Parquet", "table.parquet", "mlci", "run", "HEAD"),
                ("`mlci run`, CSV", "table.csv", "mlci", "run", "HEAD"),
            ]:
                taken = as_command(folder, file, copies, *command)
                print(f"| {about} | {name} | {cell(*taken)} | | | |", flush=True)


def write_table(folder: Path, rows: int, broken: bool, copies: int) -> None:
    table = make_table(rows, broken=broken, copies=copies)
    table.write_parquet(folder / "table.parquet")
    table.write_csv(folder / "table.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
