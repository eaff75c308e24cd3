"""The top slices in mlci, sliceline and SystemDS, side by side, with their answers compared.

python -m venv PEERS && PEERS/bin/pip install sliceline numba systemds   # SystemDS needs Java
python benchmarks/slices.py PEERS/bin/python [small|real|large ...]

Each tool runs in a process of its own, on the same bins. mlci's time includes making them.
"""

import json
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

CASES = {  # rows, whether the errors are real, depth, peer
    "small": (32_561, False, 3, "sliceline"),
    "real": (32_561, True, 3, "sliceline"),
    "large": (1_000_000, False, 2, "systemds"),
}
K, ALPHA, ROWS_PER_SUPPORT = 10, 0.95, 100  # a slice needs 1% of the rows, as in the paper
MOST_BYTES = 10 * 2**30
CATEGORIES = (9, 16, 7, 15, 6, 5, 2, 42)  # as in Adult, which also has six columns of numbers


def make_table(rows: int, real: bool):
    import polars as pl

    random = np.random.default_rng(rows)
    columns = {f"number{i}": random.gamma(2 + i, 10, rows).round(i % 2) for i in range(6)}
    odds = (columns["number0"] - 20) / 40 - 2
    for i, count in enumerate(CATEGORIES):
        shares = 1 / np.arange(1, count + 1) ** 1.5
        codes = random.choice(count, rows, p=shares / shares.sum())
        columns[f"text{i}"] = pl.Series([f"value {n}" for n in range(count)]).gather(codes)
        odds += random.normal(0, 0.4, count)[codes]
    errors = random.exponential(np.exp(odds)) if real else random.logistic(size=rows) < odds
    return pl.DataFrame(columns), errors.astype(float)


def median_time(work, rounds: int):
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        scores = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), [float(score) for score in scores]


def run_mlci(folder: Path, depth: int, support: int):
    import polars as pl

    from mlci import find_slices

    table, errors = pl.read_parquet(folder / "table.parquet"), np.load(folder / "errors.npy")
    options = {"k": K, "alpha": ALPHA, "min_support": support, "max_depth": depth}
    return median_time(lambda: [s.score for s in find_slices(table, errors, **options)], 7)


def run_sliceline(folder: Path, depth: int, support: int):
    from sliceline.slicefinder import Slicefinder

    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))  # it may fill the machine
    codes, errors = np.load(folder / "codes.npy"), np.load(folder / "errors.npy")

    def work(rows=None):
        finder = Slicefinder(alpha=ALPHA, k=K, max_l=depth, min_sup=support, verbose=False)
        finder.fit(codes[:rows], errors[:rows])
        return [found["slice_score"] for found in finder.top_slices_statistics_]

    work(1_000)  # lets numba compile
    return median_time(work, 1)


def run_systemds(folder: Path, depth: int, support: int):
    from systemds.context import SystemDSContext
    from systemds.operator.algorithm import slicefinder

    codes, errors = np.load(folder / "codes.npy") + 1.0, np.load(folder / "errors.npy")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with SystemDSContext(port=port) as context:

        def work(rows=None):
            inputs = context.from_numpy(codes[:rows]), context.from_numpy(errors[:rows, None])
            found = slicefinder(*inputs, k=K, alpha=ALPHA, minSup=support, maxL=depth)
            return found.compute()[1][:, 0]

        work(30_000)  # warms up the Java machine
        return median_time(work, 1)


def measure(python: str, tool: str, folder: str, depth: int, support: int) -> dict:
    command = [python, __file__, "--one", tool, folder, str(depth), str(support)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return json.loads(Path(folder, "outcome.json").read_text())


def peak_megabytes() -> float:
    # getrusage would count the parent's memory too.
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3


def main(peers: str, *names: str) -> None:
    from mlci.explain.binning import binned

    print("| Rows | Errors | Depth | mlci | Its memory | Peer | Ratio |\n" + "|---" * 7 + "|")
    for rows, real, depth, peer in (CASES[name] for name in names or CASES):
        table, errors = make_table(rows, real)
        with tempfile.TemporaryDirectory() as folder:
            table.write_parquet(Path(folder, "table.parquet"))
            np.save(Path(folder, "errors.npy"), errors)
            codes = np.column_stack([binned(column, 1).codes for column in table])
            np.save(Path(folder, "codes.npy"), codes.astype(int))
            ours = measure(sys.executable, "mlci", folder, depth, rows // ROWS_PER_SUPPORT)
            theirs = measure(peers, peer, folder, depth, rows // ROWS_PER_SUPPORT)
        assert np.allclose(ours["scores"], theirs["scores"][:K]), (ours, theirs)
        print(
            f"| {rows:,} | {'real' if real else '0/1'} | {depth} | {ours['seconds'] * 1e3:,.0f} ms "
            f"| {ours['megabytes']:,.0f} MB | {peer} {theirs['seconds']:.1f} s "
            f"| {theirs['seconds'] / ours['seconds']:,.0f}× |"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        run = {"mlci": run_mlci, "sliceline": run_sliceline, "systemds": run_systemds}[sys.argv[2]]
        seconds, scores = run(Path(sys.argv[3]), *map(int, sys.argv[4:]))
        outcome = {"seconds": seconds, "scores": scores, "megabytes": peak_megabytes()}
        Path(sys.argv[3], "outcome.json").write_text(json.dumps(outcome))
    else:
        sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
