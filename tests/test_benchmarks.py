import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.speed import interfaces, markdown, timing
from benchmarks.speed.case import Case
from benchmarks.speed.features import FEATURES


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_passes_and_fails_as_it_is_meant_to(name, tmp_path):
    feature = FEATURES[name]
    for failing in feature.failing:
        case = Case(name, 5_000, feature.width, failing, seed=1)
        timing.write_files(case, tmp_path, with_csv=False)
        interfaces.prepare(case, feature.interfaces[0], tmp_path)()


def test_another_verdict_is_not_timed(tmp_path):
    case = Case("data", 100, 20, failing=True, seed=1)
    timing.write_files(case, tmp_path, with_csv=False)
    with pytest.raises(timing.MeasureError, match="status 1"):
        timing.as_command(case._replace(failing=False), "parquet", tmp_path)


def test_the_harness_prints_a_cell_for_each_interface():
    options = "groups --size 2000 --only failing --through polars pytest csv monitor --seed 1"
    command = [sys.executable, "-m", "benchmarks.speed", *options.split(), "--no-peers"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    (row,) = [line for line in printed.splitlines() if line.startswith("| groups | 2,000 × 4 |")]
    assert [cell.endswith("MB ") for cell in row.split("|")[3:-1]] == [1, 0, 1, 0, 1, 1]


def test_growth_and_ratios_are_those_of_the_costs():
    small, large = (Case("drift", rows, 20, False, 0) for rows in (100, 1_000))
    costs = {
        (small, "polars"): {"mlci": timing.Cost(0.002, 100)},
        (large, "polars"): {"mlci": timing.Cost(0.018, 150), "SciPy": timing.Cost(0.09, 2_048)},
    }
    page = markdown.page(costs)
    assert "| drift | 100 rows | 9.0×, 1.5× |" in page
    assert "| polars | SciPy | 18 ms, 150 MB | 90 ms, 2.0 GB | 5.0× |" in page
