"""Generated tables: what a CSV gives back, and measures against plain Python."""

import csv
import io
import math
import statistics
import subprocess
import sys
from collections import Counter
from datetime import date, datetime
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import mlci
from mlci import column
from mlci.data import delimited, store
from mlci.data.options import FileOptions

# Each holds a letter that no number has, and so cannot be taken for one.
WORDS = st.text("a1,;\t|\"' \r\né語", max_size=5).map(lambda text: f"{text}z".strip())
CELLS = st.sampled_from(
    [
        st.integers(-(2**63), 2**63 - 1),
        st.floats(allow_nan=False),
        st.booleans(),
        st.dates(date(1000, 1, 1)),
        st.datetimes(datetime(1000, 1, 1)),
        st.integers(0, 999).map("0{}".format),
        WORDS,
    ]
)


@st.composite
def tables(draw):
    height = draw(st.integers(1, 8))
    kinds = draw(st.lists(CELLS, min_size=1, max_size=4))
    columns = [draw(st.lists(st.none() | k, min_size=height, max_size=height)) for k in kinds]
    return {"n": list(range(height))} | {f"c{at}": cells for at, cells in enumerate(columns)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("generated")


def in_pieces(path, size):
    """As a file larger than memory is read."""
    with (
        patch.object(delimited, "BLOCK_BYTES", size),
        patch.object(store, "MOST_BYTES_IN_MEMORY", 0),
    ):
        return mlci.Data(path).read()


@settings(max_examples=200)
@given(
    tables(),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "Exported table"]),
)
def test_the_csv_round_trip(folder, table, separator, end, quoting, encoding, title):
    def line(row):
        if separator == ";":
            row = [str(cell).replace(".", ",") if type(cell) is float else cell for cell in row]
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerow(row)
        return text.getvalue().removesuffix("\r\n")

    lines = [title, *map(line, [table, *zip(*table.values(), strict=True)])]
    (folder / "t.csv").write_bytes(end.join(lines).encode(encoding))
    assert (
        mlci.Data(folder / "t.csv", id="n").read().frame.collect().to_dict(as_series=False) == table
    )


@settings(max_examples=400)
@given(st.text('a,,""\n\n\r ', max_size=14), st.integers(1, 3), st.sampled_from([1, 5, 99]))
def test_any_text_gives_the_csv_modules_rows_or_an_error(folder, text, width, size):
    (folder / "t.csv").write_bytes(text.encode() + b"\n" + b",".join([b"z"] * width))
    try:
        with (folder / "t.csv").open(newline="") as file:
            rows = list(csv.reader(file, skipinitialspace=True, strict=True))
    except csv.Error:
        rows = None
    source = delimited.Delimited(folder / "t.csv", FileOptions(separator=","))
    with patch.object(delimited, "BLOCK_BYTES", size):
        if rows is None or any(len(row) != width and "".join(row).strip() for row in rows):
            with pytest.raises(mlci.MlciError, match=r"t\.csv, row \d"):
                list(source.blocks(0, width))
            return
        found = pl.concat(source.blocks(0, width)).fill_null("").rows()
    expected = [
        [cell.strip() for cell in row] if len(row) == width else [""] * width for row in rows
    ]
    assert [[cell.strip() for cell in row] for row in found] == expected


AWKWARD = ["1", "2", " 3", "2.5", "1,5", "1.234", "NA", "", "x", "007", str(2**60), "true"]
AWKWARD += ["2024-01-31", "2024-01-31 09:30", "01/02/2024", "13/02/2024"]


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(AWKWARD), st.sampled_from([1, 1, 4, 120])), min_size=1, max_size=3
    ),
    st.sampled_from([20, 300]),
)
def test_a_file_larger_than_memory_is_read_as_a_small_one(folder, runs, size):
    rows = [f"{cell};1" for cell, count in runs for _ in range(count)]
    (folder / "t.csv").write_text("\n".join(["x;n", *rows]))
    small, large = mlci.Data(folder / "t.csv").read(), in_pieces(folder / "t.csv", size)
    assert (small.in_memory, large.in_memory) == (True, False)
    assert (large.schema, large.height, large.flaws) == (small.schema, len(rows), small.flaws)
    assert_frame_equal(large.frame.collect(), small.frame.collect())


def test_a_killed_process_leaves_no_temporary_file(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    code = (
        "import os, tempfile, mlci, mlci.data.store as t; t.MOST_BYTES_IN_MEMORY = 0;"
        "tempfile.tempdir = '.'; table = mlci.Data(os.path.abspath('t.csv')).read();"
        "print(table.in_memory, table.frame.collect().rows(), flush=True); os._exit(9)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"False [(1, 2)]"
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


NUMBERS = st.one_of(
    st.lists(st.none() | st.integers(-2, 2) | st.integers(-(2**52), 2**52), min_size=1, max_size=9),
    st.lists(
        st.sampled_from([None, math.nan, 0.0, -0.0, 1.0, 1e9, 1e9 + 1, math.inf, -math.inf])
        | st.floats(-1e12, 1e12),
        min_size=1,
        max_size=9,
    ),
)


def naive(cells, q):
    """Each measure's value, which is None where it is undefined."""
    values = sorted(cell for cell in cells if cell is not None and not math.isnan(cell))
    x, count, finite = column("x"), len(values), all(map(math.isfinite, values))
    yield x.presence(), count / len(cells)
    yield x.not_missing().violation_rate(), 1 - count / len(cells)
    by_value = {
        x.distinct(): lambda: len(set(values)),
        x.min(): lambda: values[0],
        x.max(): lambda: values[-1],
        x.share(0): lambda: values.count(0) / count,
        x.between(-1, 1).violation_rate(): lambda: sum(abs(v) > 1 for v in values) / count,
        x.one_of([0, 1]).violation_rate(): lambda: sum(v not in (0, 1) for v in values) / count,
        x.unique().violation_rate(): lambda: (
            sum(n for n in Counter(values).values() if n > 1) / count
        ),
    }
    yield from ((measure, value() if count else None) for measure, value in by_value.items())
    if finite and count:
        low, part = divmod(q * (count - 1), 1)
        below, above = values[int(low)], values[min(int(low) + 1, count - 1)]
        yield x.quantile(q), below + part * (above - below)
        yield x.mean(), statistics.fmean(values)
        yield x.std(), statistics.stdev(values) if count > 1 else None


@pytest.mark.parametrize("container", ["polars", "pandas", "csv", "parquet"])
@settings(max_examples=50)
@given(cells=NUMBERS, q=st.sampled_from([0, 0.1, 0.5, 1]))
def test_measures_on_awkward_columns(folder, container, cells, q):
    source = frame = pl.DataFrame({"x": cells, "n": range(len(cells))})
    if container == "pandas":
        source = frame.to_pandas()
    elif container != "polars":
        getattr(frame, f"write_{container}")(source := folder / f"t.{container}")
    measures, expected = zip(*naive(cells, q), strict=True)
    report = mlci.Suite(mlci.Data(source), checks=[m >= -1e300 for m in measures]).run()
    scale = max((abs(cell) for cell in cells if cell and math.isfinite(cell)), default=0)
    for found, value in zip(report.results, expected, strict=True):
        is_summary = any(word in found.name for word in ("mean", "std", "quantile"))
        close = pytest.approx(value or 0, rel=1e-12, abs=1e-12 * (1 + scale * is_summary))
        assert found.value == (None if value is None else close), found.message
        assert (found.status == "inconclusive") == (value is None), found.message
