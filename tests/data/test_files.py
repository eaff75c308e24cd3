"""Files as people save them."""

import bz2
import gzip
import json
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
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
        b"Weights, by land\n\nid;land;kg;n\n007;NA;1,5;1\n010;DE;;2\n",
        b"sep=|\nid|land|kg|n|\n007|NA|1.5|1|\n010|DE||2|\n",
        b"id,land,kg,n\n007,NA,1.5,1,\n010,DE,,2,\n",
        b"id,land,kg,n,\n007,NA,1.5,1\n010,DE,,2\n",
        b'id, land, kg, n\n"007", "NA", 1.5, 1\r\r\n"010", "DE", , 2\n',
        "id\tland\tkg\tn\r\n007\tNA\t1.5\t1\r\n010\tDE\t\t2\r\n".encode("utf-16"),
    ],
)
def test_dialects(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    assert read(tmp_path / "t.csv").to_dict(as_series=False) == CLEAN


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("title", ["", 'The "best" one, by land; 2024\n', "\n" * 40])
def test_other_separators_within_cells(tmp_path, separator, title):
    frame = pl.DataFrame({"who": ["Li, Bo; Ann"] * 9, "what": ["[1, 2]|x"] * 9, "n": range(9)})
    (tmp_path / "t.csv").write_text(title + frame.write_csv(separator=separator))
    assert read(tmp_path / "t.csv", id="n" if title.strip() else None).equals(frame)


def test_a_byte_order_mark_outweighs_the_option(tmp_path):
    (tmp_path / "a.csv").write_text("x,n\nKöln,1\n", "cp1252")
    (tmp_path / "b.csv").write_text("x,n\nKöln,2\n", "utf-8-sig")
    assert read(tmp_path / "*.csv", encoding="cp1252").rows() == [("Köln", 1), ("Köln", 2)]


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.zst"])
def test_a_compressed_file_in_two_members_or_cut_short(tmp_path, name):
    members = []
    for text in (b"a,b\n1,2\n", b"3,4\n"):
        with pa.output_stream(tmp_path / name) as stream:
            stream.write(text)
        members.append((tmp_path / name).read_bytes())
    (tmp_path / name).write_bytes(b"".join(members))
    assert read(tmp_path / name).rows() == [(1, 2), (3, 4)]
    (tmp_path / name).write_bytes(b"".join(members)[:-3])
    with pytest.raises(mlci.MlciError, match="Truncated"):
        read(tmp_path / name)


def saved(folder, suffix, *contents):
    for at, content in enumerate(contents):
        if isinstance(content, str):
            (folder / f"{at}.{suffix}").write_text(content)
        else:
            getattr(pl.DataFrame(content), f"write_{suffix}")(folder / f"{at}.{suffix}")
    return folder / "*"


@pytest.mark.parametrize(
    ("suffix", "first", "second"),
    [
        ("csv", "x,y\n1,a\n", "Y;X;\nb;2;\n"),
        ("csv", "x,y,\n1,a,\n", "x,y\n2,b\n"),
        ("jsonl", '{"x": 1, "y": "a"}', '{"Y": "b", "X": "2"}'),
        ("ipc", {"x": [1], "y": ["a"]}, {"y": ["b"], "x": [2]}),
        ("parquet", {"x": [1], "y": ["a"]}, {"y": ["b"], "x": [2]}),
    ],
)
def test_a_glob_of_files_saved_in_different_ways(tmp_path, suffix, first, second):
    assert read(saved(tmp_path, suffix, first, second)).rows() == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("suffix", "first", "second", "complaint"),
    [
        ("csv", "x,y\n1.125,a\n", "x;y\n2,5;b\n", "'2,5', whose comma may mark"),
        ("csv", "x,y\n1.5,a\n", "x;y\n2,125;b\n", "'2,125', whose comma may mark"),
        ("csv", "x,y\n1,a\n", "x,z\n2,b\n", "differ in columns 'y', 'z'"),
        ("parquet", {"x": [date(2024, 1, 1)]}, {"x": [5]}, "and numbers in 1.parquet"),
        ("ipc", {"x": [5]}, {"x": [date(2024, 1, 1)]}, "holds numbers in 0.ipc"),
    ],
)
def test_a_glob_of_files_that_disagree(tmp_path, suffix, first, second, complaint):
    found = result(saved(tmp_path, suffix, first, second), column("x").not_missing())
    assert (found.status, complaint in found.message) == ("error", True), found.message
    (tmp_path / "2.jsonl").write_text('{"x": 1}')
    assert "differ in format" in result(tmp_path / "*", column("x").not_missing()).message


@pytest.mark.parametrize("size", [1, 4, 9, 1_000])
def test_the_edge_of_a_block_changes_nothing(tmp_path, monkeypatch, size):
    monkeypatch.setattr("mlci.data.delimited.BLOCK_BYTES", size)
    path = tmp_path / "t.csv"
    path.write_text("a\n1\n\n\n2\n" + "\n" * 12)
    assert read(path)["a"].to_list() == [1, None, None, 2]
    path.write_text('a,b\n"x\n\n1,y",1\nTotal,2\n5" z,3\n"u\nv",4\nSum,10\n' + ",\n" * 9)
    assert read(path, totals=True)["a"].to_list() == ["x\n\n1,y", "Total", '5" z', "u\nv"]
    with pytest.raises(mlci.MlciError, match="ends with 'Sum' on row 6"):
        read(path)


def test_a_row_of_text_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "t.csv").write_text(",a\nu,v\nx,y\n")  # pandas' index
    assert read(tmp_path / "t.csv").rows() == [("u", "v"), ("x", "y")]
    (tmp_path / "t.csv").write_text("text\nHello, you\nBye, you\n")
    with pytest.raises(mlci.MlciError, match="no header follows"):
        read(tmp_path / "t.csv")


def test_formats(tmp_path):
    frame = pl.DataFrame(CLEAN)
    frame.write_ipc(tmp_path / "t.arrow")
    frame.write_ndjson(tmp_path / "t.jsonl")
    frame.write_parquet(tmp_path / "t[1].parquet")
    (tmp_path / "t[1].csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    (tmp_path / "T.TSV.BZ2").write_bytes(bz2.compress(frame.write_csv(separator="\t").encode()))
    (tmp_path / "t.jsonl.gz").write_bytes(gzip.compress(frame.write_ndjson().encode()))
    with pa.output_stream(tmp_path / "t.csv.zst") as stream:
        stream.write(frame.write_csv().encode())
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


@pytest.mark.parametrize("at", [0, 1, 3, 30_000])
@pytest.mark.parametrize("row", ["1,2,3", "1", "1,2,", '1,"2', '"1,2"'])
def test_a_ragged_row_never_costs_rows_in_silence(tmp_path, at, row):
    rows = ["1,2"] * 30_001
    rows[at] = row
    (tmp_path / "t.csv").write_text("\n".join(["a,b", *rows]))
    found = result(tmp_path / "t.csv", mlci.row_count() > 0)
    assert found.status == "error"
    assert f"t.csv, row {at + 2}" in found.message


@pytest.mark.parametrize(
    ("content", "complaint", "options", "rows"),
    [
        ("a,b\nKöln,1\n".encode("cp1252"), "encoding=", {"encoding": "cp1252"}, [("Köln", 1)]),
        (b'a\tb\n"So" it is\t1\n', "quoted=False", {"quoted": False}, [('"So" it is', 1)]),
        (b"a,b\nx,1\nTotal,1\n", "totals=True", {"totals": True}, [("x", 1)]),
        (b"a,b\nTotal,1\n", "totals=False", {"totals": False}, [("Total", 1)]),
        (
            b"a,b\n1,5,2\n2,5,3\n",
            "skip_rows=",
            {"skip_rows": 1, "columns": [*"xyz"]},
            [(1, 5, 2), (2, 5, 3)],
        ),
        (b"a\n1,5\n2,5\n", "skip_rows=", {"separator": ";"}, [(1.5,), (2.5,)]),
    ],
)
def test_the_message_names_the_option_that_settles_it(tmp_path, content, complaint, options, rows):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(mlci.MlciError, match=complaint):
        read(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv", **options).rows() == rows


@pytest.mark.parametrize(
    "options",
    [{"encoding": "klingon"}, {"separator": "::"}, {"text": "zip"}, {"skip_rows": -1}],
)
def test_a_wrong_option_is_refused_when_declared(options):
    with pytest.raises(mlci.MlciError, match=next(iter(options))):
        mlci.Data("t.csv", **options)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a\n1\n\n2\n\n", [1, None, 2]),
        ("Title\n\nA\n1\n", [1]),
        ('a\n1\n""\n', [1, None]),
        ("a\nx;y\nz\nu;v\n", ["x;y", "z", "u;v"]),
        ("a\nx^2\n", ["x^2"]),  # the start of a zlib stream
    ],
)
def test_a_single_column(tmp_path, content, values):
    (tmp_path / "t.csv").write_text(content)
    assert read(tmp_path / "t.csv", id="a")["a"].to_list() == values


def test_names_that_polars_takes_for_patterns(tmp_path):
    (tmp_path / "t.csv").write_text("*,^x$,z\n1,a ,2024-01-31\n")
    assert read(tmp_path / "t.csv").to_dicts() == [{"*": 1, "^x$": "a", "z": date(2024, 1, 31)}]


def test_a_sparse_first_row_is_no_title(tmp_path):
    (tmp_path / "t.csv").write_text("two words,,\n1,2,3\n")
    assert read(tmp_path / "t.csv", columns=[*"abc"]).height == 2
    (tmp_path / "t.csv").write_text(",a\n0,x\n1,y\n")  # pandas' index
    assert read(tmp_path / "t.csv", label="a").to_dict(as_series=False) == {
        "unnamed_0": [0, 1],
        "a": ["x", "y"],
    }


def test_json_lines_as_python_writes_them(tmp_path):
    rows = [
        {"x": x, "day": "2024-01-31", "zip": "12"} for x in (1, float("nan"), 2.5, "n/a", 3, "?!")
    ]
    (tmp_path / "t.jsonl").write_text("\r\n".join(map(json.dumps, rows)), "utf-8-sig")
    found = result(tmp_path / "t.jsonl", column("x").between(0, 9))
    assert (found.violations, found.missing) == (1, 2)
    assert read(tmp_path / "t.jsonl").select("day", "zip").row(0) == (date(2024, 1, 31), "12")
    (tmp_path / "t.jsonl").write_text('{"x": 1}\n{"x": 2\n')
    assert "line 2 is not one JSON" in result(tmp_path / "t.jsonl", column("x").max() < 9).message


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
@pytest.mark.parametrize("part_rows", [2, 99])
def test_a_model_gets_the_saved_categories(tmp_path, monkeypatch, suffix, part_rows):
    monkeypatch.setattr("mlci.parts.frames.PART_ROWS", part_rows)
    kinds = pd.Categorical(["a", "z", "a"], ["z", "unused", "a"], ordered=True)
    for at, kind in enumerate([kinds, [None]]):
        frame = pd.DataFrame({"kind": kind, "y": kinds.codes if kind is kinds else -1})
        getattr(frame, f"to_{suffix}")(tmp_path / f"{at}.{suffix}")
    check = mlci.metrics.mae() <= 0
    found = result(tmp_path / "*", check, model=lambda rows: rows["kind"].cat.codes, label="y")
    assert found.status == "passed", found.message


def test_a_partitioned_folder(tmp_path):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["z", "a", "z"], ["z", "a"]),
            "year": [2023, 2024, 2024],
            "land": ["NA", "a/b c", None],
        }
    )
    frame.to_parquet(tmp_path / "k=v", partition_cols=["year", "land"])
    (tmp_path / "k=v" / "_SUCCESS").touch()
    expected = {("z", 2023, "NA"), ("a", 2024, "a/b c"), ("z", 2024, None)}
    assert {*read(tmp_path / "k=v").rows()} == expected
    assert {*read(tmp_path / "k=v/**/*.parquet").rows()} == expected
    inputs = mlci.Data(tmp_path / "k=v").read().to_pandas(["year", "kind"])
    assert (inputs["year"].tolist(), [*inputs["kind"].cat.categories]) == (
        [2023, 2024, 2024],
        ["z", "a"],
    )
    (tmp_path / "k=v" / "_delta_log").mkdir()
    with pytest.raises(mlci.MlciError, match="Delta"):
        read(tmp_path / "k=v")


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


def test_public_tables_read_as_pandas_reads_them_when_told_how():
    folder = public_data("")
    adult = {"header": None, "names": [*"abcdefghijklmno"], "skipinitialspace": True}
    told = {
        "adult/adult.data.gz": adult,
        "adult/adult.test.gz": {**adult, "skiprows": 1},
        "bank_marketing/*.csv": {"sep": ";"},
        "wine_quality/*.csv": {"sep": ";"},
        "bike_sharing/*.gz": {"parse_dates": ["dteday"]},
        "occupancy/*.txt": {"parse_dates": ["date"]},
        "mot/*/[dg]*.txt": {"header": None},
        "e*/*.csv*": {},
        "label_errors/*.csv*": {},
        "sliceline_cases/*.csv": {},
    }
    for pattern, options in told.items():
        paths = sorted(folder.glob(pattern))
        assert paths
        for path in paths:
            expected = pd.read_csv(path, **options).rename(columns=str)
            if "occupancy" in pattern:
                expected = expected.reset_index(names="unnamed_0").astype({"unnamed_0": int})
            found = read(path, columns=[*expected] if "header" in options else None)
            pd.testing.assert_frame_equal(
                found.to_pandas(), expected, check_dtype=False, rtol=1e-13, atol=0, obj=str(path)
            )
