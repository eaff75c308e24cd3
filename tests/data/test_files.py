"""Files as people save them."""

import gzip
import json
from datetime import date

import polars as pl
import pytest
from support import public_data, result

import mlci
from mlci import column

CLEAN = {"id": ["007", "010"], "land": ["NA", "DE"], "kg": [1.5, None], "n": [1, 2]}


def read(path, **options):
    return mlci.Data(path, **options).read().frame.collect()


@pytest.mark.parametrize(
    "content",
    [
        b"id,land,kg,n\n007,NA,1.5,1\n010,DE,,2\n",
        b"\xef\xbb\xbfid,land,kg,n\r\n007,NA,1.5,1\r\n010,DE,NA,2",
        b"id;land;kg;n\r007;NA;1.5;1\r010;DE;n/a;2\r",
        b"id\tland\tkg\tn\n007\tNA\t1.5\t1\n010\tDE\tNaN\t2\n",
        b"id, land, kg, n\n007, NA, 1.5, 1\n\n010, DE, ?, 2\n,,,\n",
        b'"id","land","kg","n"\n"007","NA","1.5","1"\n"010","DE","","2"\n',
        b"id;land;kg;n\n007;NA;1,5;1\n010;DE;;2\r\n  \n",
        b"Weights,,,\n,,,\nid,land,kg,n\n007,NA,1.5,1\n010,DE,,2\n",
        b"Weights\nid,land,kg,n\n007,NA,1.5,1\n010,DE,,2\n",
    ],
)
def test_dialects(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    assert read(tmp_path / "t.csv").to_dict(as_series=False) == CLEAN


def test_formats(tmp_path):
    frame = pl.DataFrame(CLEAN)
    frame.write_ipc(tmp_path / "t.arrow")
    frame.write_ndjson(tmp_path / "t.jsonl")
    frame.write_parquet(tmp_path / "t[1].parquet")
    (tmp_path / "t[1].csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    for path in tmp_path.iterdir():
        assert read(path).equals(frame), path


def test_a_file_without_a_header(tmp_path):
    (tmp_path / "t.data").write_text("1,2024-01-31\n2,2024-02-01\n")
    assert read(tmp_path / "t.data", columns=["n", "day"]).row(0) == (1, date(2024, 1, 31))
    with pytest.raises(mlci.MlciError, match="has 2 columns, and columns= names 1"):
        read(tmp_path / "t.data", columns=["n"])


def test_long_ids_keep_every_digit(tmp_path):
    (tmp_path / "t.csv").write_text("id\n123456789012345678901\n123456789012345678902\n")
    assert result(tmp_path / "t.csv", column("id").unique()).status == "passed"


def test_a_bad_cell_far_down_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("age,n\n" + "30,1\n" * 50_000 + "3O,1\n")
    for check in (column("age").between(0, 99), column("age").mean() < 99):
        found = result(tmp_path / "t.csv", check)
        assert found.status == "error"
        assert "position 50000 holds '3O'" in found.message


@pytest.mark.parametrize("at", [1, 3, 30_000])
def test_a_ragged_row_never_costs_rows_in_silence(tmp_path, at):
    rows = ["1,2"] * 30_001
    rows[at] = "1,2,3"
    (tmp_path / "t.csv").write_text("\n".join(["a,b", *rows]))
    assert result(tmp_path / "t.csv", mlci.row_count() > 0).status == "error"


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("absent.csv", "there is no file"), ("", "is a folder"), ("empty.csv", "is empty")],
)
def test_unreadable_sources(tmp_path, name, complaint):
    (tmp_path / "empty.csv").touch()
    assert complaint in result(tmp_path / name, mlci.row_count() > 0).message


def test_csv_spectrum():
    paths = sorted(public_data("csv_spectrum/csvs").iterdir())
    assert paths
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text("utf-8"))
        assert read(path).select(pl.all().cast(pl.String).fill_null("")).to_dicts() == expected, (
            path
        )
