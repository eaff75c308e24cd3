from datetime import date, datetime

import pytest
from openpyxl import Workbook
from support import result

import mlci
from mlci import column


def saved(path, **sheets):
    book = Workbook()  # its first sheet stays empty
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def test_values_come_back_whole(tmp_path):
    rows = [
        ("007", "NA", 1.234567890123e-12, date(2024, 2, 1), datetime(2024, 2, 1), True),
        ("010", "DE", None, None, datetime(2024, 2, 1, 9, 30), False),
    ]
    names = ["id", "land", "x", "day", "at", "ok"]
    path = saved(tmp_path, data=[["Weights"], [], *([None, *row] for row in (names, *rows))])
    frame = mlci.Data(path).read().frame.collect()
    assert (frame.columns, frame.rows()) == (names, rows)


@pytest.mark.parametrize("cell", ["#DIV/0!", "=A2+1", "about 3"])
def test_an_error_or_a_formula_without_a_result_is_a_finding(tmp_path, cell):
    path = saved(tmp_path, data=[["x"], [1], [2], [cell], [3]])
    found = result(path, column("x").between(0, 9))
    assert (found.violations, found.missing) == (1, 0)
    assert f"position 2 holds {cell!r}" in found.message


def test_the_sheet_is_the_one_with_the_checks_columns_or_is_asked_for(tmp_path):
    path = saved(tmp_path, notes=[["Read me"]], old=[["x"], [1]], new=[["x", "y"], [2, 3]])
    assert result(path, column("y").max() < 9).value == 3
    assert "sheet=" in result(path, column("x").max() < 9).message
    assert result(path, column("x").max() < 9, sheet="old").value == 1
    assert "'notes', 'old', 'new'" in result(path, column("x").max() < 9, sheet="odl").message
