"""The type that a column of text gets, and what becomes of a cell that does not fit it."""

from datetime import UTC, date, datetime

import polars as pl
import pytest
from support import result

import mlci
from mlci import column, metrics

DAY, MOMENT = date(2024, 1, 31), datetime(2024, 1, 31, 21, 5)


@pytest.fixture
def saved(tmp_path):
    def save(cells, separator=","):
        rows = [f'"{cell}"{separator}{at}' for at, cell in enumerate(cells)]
        (tmp_path / "t.csv").write_text("\n".join([f"x{separator}n", *rows]), "utf-8")
        return tmp_path / "t.csv"

    return save


def values(path, **options):
    table = mlci.Data(path, **options).read()
    return table.frame.select(table.column("x")).collect().to_series().to_list()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *((cell, DAY) for cell in ("2024/1/31", "31.01.2024", "31/01/2024", "1/31/2024")),
        *((cell, DAY) for cell in ("31 Jan 2024", "31-Jan-24", "January 31, 2024", "31-01-2024")),
        *((cell, MOMENT) for cell in ("2024-01-31 21:05", "1/31/2024 9:05 PM", "31.1.2024 21:05")),
        ("2024-01-31 22:05:00 +0100", MOMENT.replace(tzinfo=UTC)),
        ("2024-01-31 21:05:00 UTC", MOMENT.replace(tzinfo=UTC)),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("−1.5", -1.5),
        ("TRUE", True),
        *((cell, cell) for cell in ("+49301234567", "555 123 456")),
        ("9223372036854775807", 2**63 - 1),
        *((cell, cell) for cell in ("007", "9223372036854775808", "1.2.3", "31/31/2024", "3 May")),
    ],
)
def test_spellings(saved, cell, value):
    assert values(saved([cell, f" {cell} ", ""])) == [value, value, None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234,5", "1 234", "NA"], [1.5, 1234.5, 1234, None]),
        (["10.100.100.100"], ["10.100.100.100"]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.234", "2,500"], [1234, 2.5]),
        (["0"] * 500 + ["0,5"], [0] * 500 + [0.5]),
    ],
)
def test_numbers_between_semicolons(saved, cells, expected):
    assert values(saved(cells, ";")) == expected


@pytest.mark.parametrize(
    ("cell", "option", "settings"),
    [
        ("01/02/2024", "day_first", {True: date(2024, 2, 1), False: date(2024, 1, 2)}),
        ("24/01/31", "day_first", {True: date(2031, 1, 24)}),
        ("1,234", "decimal", {",": 1.234, ".": 1234}),
        ("8,20", "decimal", {",": 8.2}),
    ],
)
def test_a_doubt_stops_only_the_checks_on_its_column(saved, cell, option, settings):
    path = saved([cell])
    checks = [column("x").not_missing(), column("n").not_missing()]
    doubtful, other = mlci.Suite(mlci.Data(path), checks=checks).run().results
    assert (doubtful.status, other.status) == ("error", "passed")
    assert f"{option}=" in doubtful.message
    assert repr(cell) in doubtful.message
    for setting, value in settings.items():
        assert values(path, **{option: setting}) == [value]
    assert values(path, text=["x"]) == [cell]


@pytest.mark.parametrize(
    ("usual", "late", "option"),
    [
        ("1", "1,234", "decimal"),
        ("0", "1,5", "decimal"),
        ("31/01/2024", "24/01/31", "day_first"),
        ("2024-01-31", "01/02/2024", "day_first"),
    ],
)
def test_a_doubt_far_down_the_file(saved, usual, late, option):
    found = result(saved([usual] * 300 + [late] * 9), column("x").not_missing())
    assert found.status == "error"
    assert f"such as {late!r}" in found.message
    assert f"{option}=" in found.message


def test_another_spelling_far_down_the_file(saved):
    assert values(saved(["2024-01-31"] * 300 + ["31/01/2024"] * 9)) == [DAY] * 309
    assert values(saved(["1"] * 300 + ["1.234"] * 9))[-1] == 1.234
    assert values(saved(["999", "1.000", "2,0"], ";"), id="x") == [999, 1000, 2]


@pytest.mark.parametrize("cell", ["3,5", "1 234", "1.234.567"])
def test_one_number_as_another_land_writes_it_is_a_bad_cell(saved, cell):
    found = result(saved(["1"] * 300 + [cell]), column("x").between(0, 9))
    assert (found.status, found.violations) == ("failed", 1)


def test_one_late_date_or_another_column_tells_the_order(saved, tmp_path):
    assert values(saved(["01/02/2024"] * 500 + ["01/13/2024"]))[0] == date(2024, 1, 2)
    (tmp_path / "u.csv").write_text("x,y\n01/02/2024,13/02/2024\n")
    assert values(tmp_path / "u.csv") == [date(2024, 2, 1)]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "2", "3+"] * 9, {}, ["1", "2", "3+"] * 9),
        (["1", "2", "3", "4", "A5"], {"id": "x"}, ["1", "2", "3", "4", "A5"]),
        (["9007199254740993.0", "2"], {"id": "x"}, [2**53 + 1, 2]),
        (["9007199254740993", "2.5"], {}, ["9007199254740993", "2.5"]),
        (["NA"] * 300 + ["DE"], {}, ["NA"] * 300 + ["DE"]),
        (["12E3", "1234"], {"id": "x"}, ["12E3", "1234"]),
        (["NA", "NA"], {}, [None, None]),
        (["NA", "NA"], {"text": ["x"]}, ["NA", "NA"]),
    ],
)
def test_codes_survive(saved, cells, options, expected):
    assert values(saved(cells), **options) == expected


@pytest.fixture
def one_bad_cell(saved):
    return saved(["30", "NA"] * 25_000 + ["3O", "31"])


@pytest.mark.parametrize(
    "check", [column("x").between(0, 99), column("x").one_of([30, 31]), column("x").has_type(int)]
)
def test_a_bad_cell_is_a_violation_and_not_missing(one_bad_cell, check):
    report = mlci.Suite(mlci.Data(one_bad_cell), checks=[check]).run()
    (found,) = report.results
    assert (found.status, found.violations, found.missing) == ("failed", 1, 25_000)
    assert "position 50000 holds '3O'" in found.message
    assert report.failing_rows(found.name)["position"].to_list() == [50_000]
    assert result(one_bad_cell, check.where(pl.col("n") != 50_000)).status == "passed"


def test_a_pattern_judges_the_bad_cell_as_written(one_bad_cell):
    assert result(one_bad_cell, column("x").matches(r"\d+")).violations == 1
    assert result(one_bad_cell, column("x").matches(r"3\w")).status == "passed"


def test_nothing_else_reads_past_a_bad_cell(one_bad_cell):
    assert mlci.Data(one_bad_cell).read().schema == {"x": pl.Int64, "n": pl.Int64}
    reference = mlci.Data(pl.DataFrame({"x": [30, None] * 50}))
    for check in (
        column("x").mean() < 99,
        column("x").presence() >= 0,
        column("x").unique(),
        column("n").mean().gap(by="x") < 1e9,
        mlci.rule(pl.col("x") < 99),
        mlci.no_duplicate_rows(),
        mlci.drift(reference),
        metrics.mae() < 1e9,
    ):
        found = result(one_bad_cell, check, model=lambda rows: rows["x"].fillna(0), label="n")
        assert found.status == "error", check
        assert "position 50000 holds '3O' (row 50002 of t.csv)" in found.message
    assert result(one_bad_cell, column("n").between(0, 9)).status == "failed"


def test_whole_numbers_with_a_point_and_accents_stored_apart(saved):
    assert result(saved(["12.0", "34.0"]), column("x").matches(r"\d\d")).status == "passed"
    assert result(saved(["Ko\u0308ln"]), column("x").one_of(["K\u00f6ln"])).status == "passed"
