import shutil
import sys

from support import ROOT, Project, by_name


def test_the_demo_blocks_exactly_the_bad_commits(tmp_path):
    done = Project(ROOT).call(sys.executable, "-m", "examples.flights.demo", str(tmp_path))
    assert done.returncode == 0, done.stderr
    runs = {run["subject"]: run for run in Project(tmp_path).json("log")}
    assert {subject: run["passed"] for subject, run in runs.items()} == {
        "Predict from the hour and the weather": True,
        "Use the delay at the gate": True,
        "Describe the model": True,
        "Simplify the preprocessing": False,
        "Measure the delay in hours again": True,
        "Train on a sample": False,
        "Add carriers and destinations": False,
    }
    lucky, before = (by_name(runs[name]) for name in ("Train on a sample", "Describe the model"))
    assert lucky["accuracy >="]["value"] > before["accuracy >="]["value"]
    assert [name for name, found in lucky.items() if found["status"] != "passed"] == ["better"]
    assert (tmp_path / "proposals.csv").read_text().count("flicker") > 50
    uneven = by_name(runs["Add carriers and destinations"])
    assert uneven["auc.change >="]["value"] > 0
    assert "origin = 'LGA'" in uneven["accuracy.change.worst(origin) >="]["message"]
    assert 'origin = "LGA"' in uneven["slice_regression(loss=brier) <="]["message"]
    served = [alert for alert in Project(tmp_path).json("alerts") if alert["suite"] == "serving"]
    assert {"dest", "wind_speed"} <= {alert["column"] for alert in served}
    assert done.stdout.strip().endswith("mlci-report.html")


def test_the_projects_own_suite_passes_in_a_fresh_repository(project):
    for name in ("examples", "assertions"):
        shutil.copytree(ROOT / name, project.path / name)
    shutil.copy(ROOT / "pyproject.toml", project.path)
    project.commit("Add the example")
    project.commit("Change nothing")
    done = project.pytest("assertions")
    assert done.returncode == 0, done.stdout
    assert "skipped" not in done.stdout
