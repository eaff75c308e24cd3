"""Six rates by ten groups in mlci and in Aequitas, side by side, with their answers compared.

python -m venv PEER && PEER/bin/pip install aequitas pyarrow
python benchmarks/fairness.py PEER/bin/python [ROWS ...]

mlci gives intervals too. Aequitas runs in a process of its own, and the two take turns.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROUNDS = 9
RATES = {
    "pprev": ("selection_rate", "demographic_parity"),
    "tpr": ("recall", "equal_opportunity"),
    "fpr": ("false_positive_rate", "false_positive_parity"),
    "precision": ("precision", "predictive_parity"),
    "for": ("false_omission_rate", "false_omission_parity"),
    "fdr": ("false_discovery_rate", "false_discovery_parity"),
}
"""By Aequitas's name: mlci's rate, and the criterion that compares it."""


def timed(work) -> tuple[float, list]:
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def serve_peer(path: str) -> None:
    """Answers each line of input with Aequitas's seconds and rates."""
    import pandas as pd
    from aequitas.group import Group

    table = pd.read_parquet(path).astype({"group": object})
    for _ in sys.stdin:
        seconds, (found, _) = timed(lambda: Group().get_crosstabs(table, attr_cols=["group"]))
        rates = found.sort_values("attribute_value")[list(RATES)].T.to_numpy().tolist()
        print(json.dumps([seconds, rates]), flush=True)


def make_table(rows: int):
    import polars as pl

    random = np.random.default_rng(rows)
    group = random.choice(10, rows, p=random.dirichlet([5] * 10))
    label = random.random(rows) < 0.2 + group / 30
    chosen = random.random(rows) < np.where(label, 0.8, 0.1 + group / 60)
    names = pl.Series([f"group {i}" for i in range(10)]).gather(group)
    return pl.DataFrame({"group": names, "label_value": label * 1, "score": chosen * 1})


def interfaces(table) -> dict:
    import mlci

    data = mlci.Data(table, label="label_value", prediction="score")
    checks = [getattr(mlci.fairness, name)("group") <= 0.05 for _, name in RATES.values()]

    def audit() -> list:
        groups = mlci.fairness.audit(data, "group").groups
        return [groups[rate].to_list() for rate, _ in RATES.values()]

    def suite() -> list:
        results = mlci.Suite(data, checks=checks).run().results
        return [[group["value"] for group in result.details["groups"]] for result in results]

    return {"audit": audit, "six checks": suite}


def compare(peer: subprocess.Popen, ours) -> tuple[float, float]:
    seconds = []
    for _ in range(ROUNDS + 1):
        print(file=peer.stdin, flush=True)
        theirs, expected = json.loads(peer.stdout.readline())
        mine, found = timed(ours)
        assert np.allclose(found, expected, rtol=0, atol=1e-9), "the two disagree"
        seconds.append((mine, theirs))
    return tuple(map(statistics.median, zip(*seconds[1:], strict=True)))


def main(python: str, *sizes: str) -> None:
    print("| Rows | Table | Interface | mlci | Aequitas | Ratio |\n|---|---|---|---|---|---|")
    for rows in map(int, sizes or [10_000, 1_000_000]):
        table = make_table(rows)
        kinds = {"polars": table, "pandas": table.to_pandas()}
        kinds["pandas, `object`"] = kinds["pandas"].astype({"group": object})
        with tempfile.TemporaryDirectory() as folder:
            table.write_parquet(path := Path(folder, "table.parquet"))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen([python, __file__, "--peer", path], **pipes) as peer:
                for kind, source in kinds.items():
                    for name, work in interfaces(source).items():
                        ours, theirs = compare(peer, work)
                        print(
                            f"| {rows:,} | {kind} | {name} | {ours * 1e3:,.1f} ms "
                            f"| {theirs * 1e3:,.1f} ms | {theirs / ours:.1f}× |"
                        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    serve_peer(sys.argv[2]) if sys.argv[1] == "--peer" else main(*sys.argv[1:])
