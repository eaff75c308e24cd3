import csv
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from mlci import MlciError
from mlci.data.spreadsheet import read_sheet, write_sheet

MOMENT = datetime(2024, 2, 1, 9, 30, 0, 250)
FRAME = pl.DataFrame(
    {
        "id": [1, -2, 2**62 + 1, None],
        "=text": ["=1+1", "007", " a\nb ", None],
        "word": ["NA", "", "Köln; 'x'", "MARCH1"],
        "kind": pl.Series(["a", "b", "a", None], dtype=pl.Enum(["a", "b"])),
        "number": [0.1, -1.5, float("-inf"), None],
        "small": pl.Series([0.1, 2, 3, None], dtype=pl.Float32),
        "truth": [True, False, None, True],
        "day": [date(2024, 2, 1), None, None, None],
        "local": pl.Series([1, 10**18 + 1, None, 0]).cast(pl.Datetime("ns")),
        "zoned": [MOMENT.replace(tzinfo=ZoneInfo("Asia/Tokyo"))] * 4,
        "clock": [time(9, 30), None, None, None],
        "span": [timedelta(days=400), None, None, None],
        "list": [[1, 2], [], None, [3]],
    }
)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_values_and_types_come_back(tmp_path):
    write_sheet(FRAME, tmp_path / "a.csv")
    assert_frame_equal(read_sheet(tmp_path / "a.csv", FRAME.schema), FRAME, check_exact=True)


@given(st.lists(st.text("=+-@' \t\n\",;a1.é", max_size=5), max_size=6))
def test_any_text_comes_back_and_none_is_a_formula(tmp_path_factory, texts):
    frame = pl.DataFrame({"n": range(len(texts)), "text": pl.Series(texts, dtype=pl.String)})
    path = tmp_path_factory.mktemp("sheet") / "a.csv"
    write_sheet(frame, path)
    assert read_sheet(path, frame.schema)["text"].to_list() == texts
    assert not [row for row in rows_of(path) if row[1].lstrip().startswith(tuple("=+-@"))]


def test_only_what_a_spreadsheet_would_change_is_marked(tmp_path):
    write_sheet(FRAME.select("id", "=text", "word", "number", "day"), tmp_path / "a.csv")
    assert rows_of(tmp_path / "a.csv") == [
        ["id", "'=text", "word", "number", "day"],
        ["1", "'=1+1", "NA", "0.1", "'2024-02-01"],
        ["-2", "'007", "'", "-1.5", ""],
        [f"'{2**62 + 1}", "' a\nb '", "Köln; 'x'", "'-inf", ""],
        ["", "", "'MARCH1", "", ""],
    ]


def test_a_sheet_saved_again_in_another_locale(tmp_path):
    text = "note;ok;id;share;code;at\r\nfine;TRUE;3,00;0,5;'1,5;2024-02-01 09:30\r\n;;;;;\r\n"
    (tmp_path / "a.csv").write_text(text + ";0;4;1.234,5;12;\r\n", "utf-8-sig")
    expected = pl.DataFrame(
        {
            "id": [3, 4],
            "ok": [True, False],
            "share": [0.5, 1234.5],
            "code": ["1,5", "12"],
            "at": [datetime(2024, 2, 1, 9, 30), None],
        }
    )
    assert_frame_equal(read_sheet(tmp_path / "a.csv", expected.schema), expected)


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [
        ("dog", pl.Float64()),
        ("1.5", pl.Int64()),
        ("1.23457E+11", pl.Int64()),
        ("300", pl.Int8()),
        ("maybe", pl.Boolean()),
        ("01/02/2024", pl.Date()),
        ("2024-02-01T09:30:00", pl.Datetime("us", "UTC")),
        ("c", pl.Enum(["a", "b"])),
        ("[1", pl.List(pl.Int64)),
    ],
)
def test_a_cell_that_does_not_fit_is_named(tmp_path, cell, dtype):
    (tmp_path / "a.csv").write_text(f"id,x\n1,\n2,{cell}\n")
    with pytest.raises(MlciError) as error:
        read_sheet(tmp_path / "a.csv", {"x": dtype})
    assert f"row 3, column 'x': '{cell}' is not" in str(error.value)


def test_a_file_is_never_replaced_and_a_lost_column_is_named(tmp_path):
    write_sheet(FRAME.select("id", "word"), tmp_path / "a.csv")
    with pytest.raises(MlciError, match="exists"):
        write_sheet(FRAME, tmp_path / "a.csv")
    with pytest.raises(MlciError, match="no column 'day'; its columns are 'id', 'word'"):
        read_sheet(tmp_path / "a.csv", {"day": pl.Date()})


def test_a_sheet_with_a_title_and_the_locales_dates(tmp_path):
    text = "Round 2\n\nDay;Seen At\n01/02/2024;31/01/2024 09:30\n\n02/02/2024;\n"
    (tmp_path / "a.csv").write_text(text)
    found = read_sheet(tmp_path / "a.csv", {"day": pl.Date(), "seen_at": pl.Datetime()})
    assert found.row(0) == (date(2024, 2, 1), datetime(2024, 1, 31, 9, 30))
    with pytest.raises(MlciError, match="row 4, column 'day'"):
        read_sheet(tmp_path / "a.csv", {"day": pl.Int64()})
