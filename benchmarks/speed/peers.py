"""The peers, each used as its makers advise. Each prepares a case, and returns the work to time."""

import atexit
import resource
import socket
from collections.abc import Callable
from pathlib import Path

from benchmarks.speed.case import Case
from benchmarks.speed.worker import read


def scikit_learn(case: Case, interface: str, folder: Path) -> Callable:
    """The values alone, without intervals or a search for what went wrong."""
    import joblib
    from sklearn import metrics as m

    table = read(folder, "pandas")

    def work() -> list[float]:
        model = joblib.load(folder / "model.joblib")
        inputs, label = table[model.feature_names_in_], table["y"]
        prediction, score = model.predict(inputs), model.predict_proba(inputs)[:, 1]
        of_scores = m.roc_auc_score, m.average_precision_score, m.log_loss, m.brier_score_loss
        return [
            m.accuracy_score(label, prediction),
            *m.precision_recall_fscore_support(label, prediction, average="binary")[:3],
            *(measure(label, score) for measure in of_scores),
        ]

    return work


def scipy(case: Case, interface: str, folder: Path) -> Callable:
    """Kolmogorov-Smirnov for numbers and chi-squared for text, always on pandas."""
    import numpy as np
    from scipy import stats

    old, new = read(folder, "pandas", "reference"), read(folder, "pandas")

    def p_value(name: str) -> float:
        if name.startswith("number"):
            return stats.ks_2samp(old[name].dropna(), new[name].dropna(), method="asymp").pvalue
        counts = old[name].value_counts().align(new[name].value_counts(), fill_value=0)
        return stats.chi2_contingency(np.array(counts)).pvalue

    return lambda: [name for name in old if p_value(name) < 0.001 / case.width]


def aequitas(case: Case, interface: str, folder: Path) -> Callable:
    """It takes only pandas with text in objects, and gives no intervals."""
    from aequitas.group import Group

    table = read(folder, "objects")[["group", "y", "prediction"]]
    table.columns = ["group", "label_value", "score"]

    def work() -> list:
        found, _ = Group().get_crosstabs(table, attr_cols=["group"])
        rates = ["pprev", "tpr", "fpr", "precision", "for", "fdr"]
        return found.sort_values("attribute_value")[rates].T.to_numpy().tolist()

    return work


def whylogs(case: Case, interface: str, folder: Path) -> Callable:
    """It only keeps a profile of the rows, and judges nothing."""
    import pyarrow.parquet
    from whylogs.core import DatasetProfile

    rows = pyarrow.parquet.read_table(folder / "table.parquet").to_pylist()

    def work() -> int:
        profile = DatasetProfile()
        for row in rows:
            profile.track(row=row)
        return profile.view().get_column("id").get_metric("counts").n.value

    return work


def _search(find: Callable, folder: Path, warm_up: int) -> Callable:
    """On the bins that mlci's time includes making, once a few rows have had it compiled."""
    bins = read(folder, "pandas", "bins").to_numpy().astype(int)
    errors = read(folder, "pandas")["error"].to_numpy().copy()
    find(bins[:warm_up], errors[:warm_up])
    return lambda: [float(score) for score in find(bins, errors)][:10]


def sliceline(case: Case, interface: str, folder: Path) -> Callable:
    from sliceline.slicefinder import Slicefinder

    resource.setrlimit(resource.RLIMIT_AS, (12 * 2**30,) * 2)  # it may fill the machine

    def find(bins, errors) -> list[float]:
        finder = Slicefinder(alpha=0.95, k=10, max_l=3, min_sup=case.rows // 100, verbose=False)
        return [found["slice_score"] for found in finder.fit(bins, errors).top_slices_statistics_]

    return _search(find, folder, 1_000)


def systemds(case: Case, interface: str, folder: Path) -> Callable:
    from systemds.context import SystemDSContext
    from systemds.operator.algorithm import slicefinder

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    context = SystemDSContext(port=port)
    atexit.register(context.close)

    def find(bins, errors) -> list[float]:
        inputs = context.from_py(bins + 1.0), context.from_py(errors[:, None])
        found = slicefinder(*inputs, k=10, alpha=0.95, minSup=case.rows // 100, maxL=2)
        return found.compute()[1][:, 0]

    return _search(find, folder, 30_000)
