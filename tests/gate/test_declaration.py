import pytest

import mlci
from mlci import metrics

GIVEN = {"data": mlci.Data("holdout.csv", label="y"), "model": mlci.Model("m.joblib")}
PAPER = """\
language: python
ml:
  - script     : ./test_model.py
  - condition  : n - o > 0.02 +/- 0.01 /\\ d < 0.1 +/- 0.01
  - reliability: 0.9999
  - mode       : fn-free
  - adaptivity : none -> team@example.org
  - steps      : 32
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_papers_yaml(tmp_path, encoding):
    (tmp_path / "ci.yml").write_text(PAPER, encoding, newline="\r\n")
    gate = mlci.Gate.from_yaml(tmp_path / "ci.yml", **GIVEN)
    assert str(gate.condition) == "n - o > 0.02 +/- 0.01 /\\ d < 0.1 +/- 0.01"
    options = (gate.reliability, gate.mode, gate.adaptivity, gate.steps)
    assert options == (0.9999, "fn-free", "none", 32)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("ml:", "other:", "needs an `ml:` block"),
        ("steps ", "stpes ", "'stpes' is repeated, or is not one of"),
        ("32", "many", "steps cannot be 'many'"),
        ("0.9999", "99", "between 0 and 1"),
        ("- reliability: 0.9999", "", "lacks 'reliability'"),
        ("language:", "[", "cannot read"),
    ],
)
def test_mistakes_in_the_yaml(tmp_path, old, new, complaint):
    (tmp_path / "ci.yml").write_text(PAPER.replace(old, new))
    with pytest.raises(mlci.MlciError, match=complaint):
        mlci.Gate.from_yaml(tmp_path / "ci.yml", **GIVEN)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"condition": "n > 0.99 +/- 0.01"}, "can never pass"),
        ({"method": "best"}, "method is one of"),
        ({"adaptivity": "some"}, "adaptivity is one of"),
        ({"metric": metrics.precision()}, "the same for every model"),
        ({"metric": metrics.accuracy().worst(by="town")}, "the same for every model"),
        ({"data": "holdout.csv"}, "mlci.Data"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused_as_it_is_declared(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        mlci.Gate(**{"condition": "n > 0.8 +/- 0.01", "reliability": 0.99} | GIVEN | options)


def test_the_plan_command(project):
    options = ["--reliability", "0.9999", "--steps", "32"]
    paired = project.json("plan", "n - o > 0.02 +/- 0.01", *options, "--disagreement", "0.1")
    assert paired["bennett"]["rows"] == 29_048
    alone = project.json("plan", "n > 0.9 +/- 0.01", *options, "--rows", "17115")
    assert (alone["bennett"], alone["hoeffding"]["labels"]) == (None, 63_381)
    assert (alone["exact"]["labels"], alone["capacity"]["tolerance"]) == (17_115, 0.01)
    assert project.mlci("plan", "n >> 1", *options).returncode == 2
