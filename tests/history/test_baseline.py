"""The old model is the old model: with its own code, and under its own name."""

import sys

import pytest
from support import Project, by_name

CHANGE = "accuracy.change >="
PICKLED = """
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
import joblib, pandas, prepare

data = pandas.read_csv("data.csv")
model = make_pipeline(FunctionTransformer(prepare.years), DecisionTreeClassifier())
joblib.dump(model.fit(data[["age"]], data["y"]), "model.joblib")
"""


def change(project, *arguments, **variables):
    return by_name(project.json("run", *arguments, **variables)[-1])[CHANGE]


@pytest.mark.parametrize("folder", [".", "src", "lib"])
def test_a_change_to_preprocessing_alone_is_compared_with_the_old_code(team, project, folder):
    on_path = {"PYTHONPATH": str(project.path / folder)}  # as an editable install would have it
    project.write(f"{folder}/prepare.py", "def years(table): return table")
    project.write(".gitattributes", "*.py export-ignore")
    assert project.call(sys.executable, "-c", PICKLED, **on_path).returncode == 0
    team.declare('"model.joblib"')
    project.commit("Train")
    project.write(f"{folder}/prepare.py", "def years(table): return table * 2")
    uncommitted = project.pytest(**on_path).stdout
    assert "accuracy.change is -0.25, and must be >= -0.01: 0.75 now, 1 for" in uncommitted
    project.commit("Count half years")
    assert project.git("diff", "--name-only", "HEAD^") == f"{folder}/prepare.py".removeprefix("./")
    assert change(project, **on_path)["details"]["old"] == 1


def test_old_code_that_reaches_into_the_working_tree_is_an_error(team, project):
    project.write("lib/cut.py", "AGE = 60")
    project.write(
        "model.py",
        f"""
        import sys
        sys.path.insert(0, {str(project.path / "lib")!r})
        import cut
        def predict(batch): return batch["age"] >= cut.AGE
        """,
    )
    project.commit("First")
    project.write("lib/cut.py", "AGE = 90")
    output = project.pytest().stdout
    assert "imported cut from the working tree" in output, output


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("keep_old", [True, False])
def test_renaming_the_model_keeps_the_comparison(team, project, recorded, keep_old):
    team.predictions_at(55, "v1.csv")
    if recorded:
        project.mlci("run")
    if not keep_old:
        project.git("rm", "v1.csv")
    team.predictions_at(99, "v2.csv")
    found = change(project)
    assert (found["status"], found["value"]) == ("failed", -0.44)


def test_a_rename_is_followed_where_the_suite_does_not_spell_the_name(team, project):
    team.cut_at(55, "old.py")
    team.declare('"OLD:predict".lower()')
    start = project.commit("Declare")
    project.git("mv", "old.py", "new.py")
    team.declare('"NEW:predict".lower()')
    project.commit("Rename")
    team.cut_at(70, "new.py")
    assert change(project, "--baseline", start)["value"] == -0.15


def test_a_model_that_cannot_be_traced_is_no_first_model(team, project):
    project.write("weights.pkl", "x").commit("A model that no suite names")
    project.git("rm", "weights.pkl")
    team.predictions_at(60)
    found = change(project)
    assert found["status"] == "error"
    assert "weights.pkl" in found["message"]


def test_deleting_a_model_does_not_make_the_next_a_first(team, project):
    team.predictions_at(55)
    project.git("rm", "predictions.csv")
    project.commit("Delete")
    team.predictions_at(90)
    assert change(project)["status"] == "error"


def test_a_model_that_git_ignores_has_no_history(team, project):
    project.write(".gitignore", "predictions.csv")
    team.predictions_at(60)
    results = by_name(project.json("run")[0])
    assert results["accuracy >="]["status"] == "passed"
    assert results[CHANGE]["status"] == "error"
    assert "git does not track predictions.csv" in results[CHANGE]["message"]


def test_an_old_model_that_fails_is_an_error(team, project):
    project.write("model.py", "def predict(batch):\n    return batch['height']").commit("Broken")
    team.cut_at(60)
    found = change(project)
    assert found["status"] == "error"
    assert "raised at model.py:2: KeyError" in found["message"]


def test_a_shallow_clone_has_no_first_model(team, project, tmp_path):
    team.predictions_at(60)
    team.predictions_at(90)
    found = change(project.clone(tmp_path / "shallow", "--depth=1"))
    assert found["status"] == "error"
    assert "shallow" in found["message"]


def test_setup_runs_once_in_each_export(team, project, tmp_path):
    project.write(".gitignore", "built.csv").write("fetch.sh", "")
    (project.path / "assertions/test_ages.py").unlink()
    project.commit("Before any model")
    script = f'echo "$MLCI_COMMIT $MLCI_ROOT" >> {tmp_path}/setups; cp stored.csv built.csv'
    project.write("fetch.sh", script)
    commits = []
    for age in (70, 60):
        team.predictions_at(age, "stored.csv")
        team.declare('"built.csv", setup="sh fetch.sh"')
        project.git("commit", "-qa", "--amend", "--no-edit")
        commits.append(project.git("rev-parse", "HEAD"))
    runs = project.json("run", "HEAD~2..")
    assert [by_name(run)[CHANGE]["status"] for run in runs] == ["skipped", "passed"]
    assert by_name(runs[1])[CHANGE]["value"] == 0.1
    assert (tmp_path / "setups").read_text().splitlines() == [
        f"{c} {project.path}" for c in commits
    ]


def test_a_project_within_a_larger_repository(team, project):
    project.write("pyproject.toml", "")
    Project(project.path.parent).write(".gitignore", "calls").commit("Everything")
    project.commit = Project(project.path.parent).commit
    team.cut_at(70)
    team.cut_at(60)
    assert change(project)["value"] == 0.1


def test_a_change_to_the_docs_clears_no_block_where_nothing_has_passed_yet(team):
    good, _ = team.predictions_at(50), team.predictions_at(60)
    team.project.mlci("run")
    team.project.commit("Describe the model")
    assert [(run["baseline"], run["passed"]) for run in team.project.json("run")] == [(good, False)]


def test_renaming_a_suite_does_not_hide_a_new_threshold(team):
    scores = "".join(f"{row},{row / 100}\n" for row in range(100))
    team.project.write("scores.csv", f"id,score\n{scores}")
    team.declare('"scores.csv"')
    team.project.commit("Score")
    team.project.mlci("run")
    team.declare('"scores.csv", threshold=0.8')
    suite = team.project.path / "assertions/test_ages.py"
    suite.write_text(suite.read_text().replace("ages = ", "years = "))
    team.project.commit("Rename the suite, and raise the threshold")
    assert by_name(team.project.json("run")[0])["accuracy.change >="]["status"] == "failed"
