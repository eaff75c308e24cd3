"""Files that reach mlci through a suite, a model or a command."""

import pandas as pd
import polars as pl
from support import measured, result

import mlci
from mlci import column


def test_names_in_another_letter_case(tmp_path):
    from sklearn.tree import DecisionTreeClassifier

    (tmp_path / "t.csv").write_text("ID,Unit Price,AGE,Y,Town\n1,2.5,30,0,a\n2,4,40,1,b\n")
    model = DecisionTreeClassifier().fit(pd.DataFrame({"age": [30, 40]}), [0, 1])
    checks = [
        mlci.has_columns("town"),
        mlci.rule(pl.col("unit_price") > 0),
        mlci.metrics.accuracy() >= 1,
    ]
    data = mlci.Data(tmp_path / "t.csv", id="id", label="y")
    mlci.Suite(data, model=mlci.Model(model), checks=checks).run().raise_if_blocked()
    (tmp_path / "t.csv").write_text("Age,AGE\n1,2\n")
    assert "no column 'age'" in result(tmp_path / "t.csv", column("age").max() < 9).message


def test_a_file_of_predictions(tmp_path):
    table, path = pl.DataFrame({"id": [1, 2, 3, 4], "y": ["1", "2", "2", "3+"]}), tmp_path / "p.csv"

    def judged(measure):
        return measured(table, measure, model=str(path), id="id", label="y")

    path.write_text("Run 7\nID;Prediction\n4,0;3+\n3,0;1\n2,0;2\n1,0;1\n")
    assert judged(mlci.metrics.accuracy()).value == 0.75
    path.write_text("id,SCORE_1,SCORE_2,SCORE_3+\n1,1,0,0\n2,0,1,0\n3,1,0,0\n4,0,0,1\n")
    assert judged(mlci.metrics.accuracy()).value == 0.75
    path.write_text(path.read_text().replace("4,0", "4,O"))
    assert judged(mlci.metrics.accuracy()).message.endswith(
        "holds 'O' (row 5 of p.csv), which is not a number: mend the file"
    )


def test_init_takes_the_option_that_it_asks_for(project):
    rows = "".join(f"0{day}/02/2024,{day}\n" for day in range(1, 10))
    project.write("pyproject.toml", "").write("t.csv", f"day,n\n{rows}01/02/2024,x\n")
    assert "--day-first or --month-first" in project.mlci("init", "t.csv").stderr
    assert "holds 'x' (row 11 of t.csv)" in project.mlci("init", "t.csv", "--month-first").stdout
    assert "day_first=False" in (project.path / "assertions/test_t.py").read_text()
