"""What mlci's commands cost beyond the work itself, in whole processes.

python benchmarks/commands.py
"""

import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from table import make_table

from mlci.history.ledger import Ledger
from mlci.history.repository import Repository

MLCI = str(Path(sys.executable).with_name("mlci"))
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
SUITE = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
import mlci
from table import checks

data = mlci.Suite(mlci.Data("table.parquet", id="id"), checks=checks())
"""
MODEL_SUITE = """
import mlci

model = mlci.Suite(
    mlci.Data("table.parquet", id="id", label="y"),
    model=mlci.Model("model:predict"),
    checks=[mlci.metrics.accuracy() >= 0.5, mlci.metrics.accuracy().change() >= -0.1],
)
"""
MODEL = "def predict(rows):\n    return rows['number0'] > {}\n"


def seconds(command: list[str], folder: Path, rounds: int = 5, before=lambda: None) -> float:
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(rounds + 1):
        before()
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def git(folder: Path, *arguments: str, given: bytes | None = None) -> str:
    done = subprocess.run(
        [*GIT, *arguments], cwd=folder, input=given, check=True, capture_output=True
    )
    return done.stdout.decode()


def lengthen_history(folder: Path, count: int) -> None:
    """Adds commits, each with a copy of HEAD's recorded run."""

    def commit(branch: str, first: bool) -> str:
        start = f"from {git(folder, 'rev-parse', branch)}" if first else ""
        return f"commit refs/heads/{branch}\ncommitter b <> 0 +0000\ndata 4\nMore\n{start}"

    run = Ledger(Repository(folder)).verdict(git(folder, "rev-parse", "HEAD").strip())
    git(folder, "fast-import", given="".join(commit("main", not n) for n in range(count)).encode())
    stream = [commit("mlci-ledger", True).encode()]
    for name in git(folder, "rev-list", f"-{count}", "main").split():
        content = run.model_copy(update={"commit": name}).model_dump_json().encode()
        path = f"runs/{name[:2]}/{name}/0-{hashlib.sha256(content).hexdigest()[:12]}.json"
        stream.append(f"M 100644 inline {path}\ndata {len(content)}\n".encode() + content)
    git(folder, "fast-import", given=b"".join(stream))


def main(folder: Path) -> None:
    def show(what: str, taken: float, target: str = "") -> None:
        print(f"| {what} | {taken:.2f} s | {target} |", flush=True)

    cuts = iter(range(1000))

    def new_models(count: int = 1) -> None:
        for _ in range(count):
            (folder / "model.py").write_text(MODEL.format(50 + next(cuts) / 100))
            git(folder, "add", "-A")
            git(folder, "commit", "-qm", "Move the cut")

    print("| Command | Time | Target |\n|---|--:|---|")
    show("`mlci --help`", seconds([MLCI, "--help"], folder), "0.2 s")
    table = make_table(10_000, broken=False)
    table.with_columns(y=table["number0"] > 50).write_parquet(folder / "table.parquet")
    (folder / "assertions").mkdir()
    (folder / "assertions/test_data.py").write_text(SUITE)
    (folder / "test_bare.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    (folder / ".gitignore").write_text("__pycache__\n")
    git(folder, "init", "-q", "-b", "main")
    bare = seconds([*PYTEST, "test_bare.py", "-p", "no:mlci"], folder, 15)
    added = seconds([*PYTEST, "test_bare.py"], folder, 15) - bare
    show("Added to an unrelated pytest run", added, "0.02 s")
    show(
        "Added by 61 checks on 10,000 rows", seconds([*PYTEST, "assertions"], folder) - bare, "1 s"
    )

    (folder / "assertions/test_data.py").unlink()
    (folder / "assertions/test_model.py").write_text(MODEL_SUITE)
    alone = "import pandas, model; model.predict(pandas.read_parquet('table.parquet'))"
    one = seconds([MLCI, "run"], folder, before=new_models)
    model = seconds([sys.executable, "-c", alone], folder)
    show("A script that only runs the model", model)
    show("`mlci run` on one commit, beyond that", one - model, "1 s")
    six = seconds([MLCI, "run"], folder, 2, lambda: new_models(6))
    show("Each further commit, with its model", (six - one) / 5)
    lengthen_history(folder, 10_000)
    show("`mlci log` on 10,000 runs", seconds([MLCI, "log"], folder), "1 s")
    show("`mlci log --json` on them", seconds([MLCI, "log", "--json"], folder), "1 s")
    show(
        "`mlci run` after them, beyond the model",
        seconds([MLCI, "run"], folder, 3, new_models) - model,
        "1 s",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
