"""An assertion as a check may take a shortcut, and must find what its rate counts row by row."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import measured, result

import mlci
from mlci import column
from mlci.data.table import FEW_ROWS

FLOATS = st.sampled_from([None, np.nan, -np.inf, np.inf, -0.0, 0.0, 0.1, 0.3, 1.0, 2.0**53])
WHOLE = st.sampled_from([None, -1, 0, 1, 2, 2**53, 2**53 + 1])
TEXTS = st.sampled_from([None, "", "a", "b", "caf\u00e9", "cafe\u0301"])
LIMITS = st.sampled_from([-1, 0, 0.1, 0.3, 1, 1.0, True, 2**53, 2.0**53, Decimal("0.5")])


def series(values, *dtypes):
    return st.builds(
        pl.Series,
        st.just("x"),
        st.lists(values, min_size=1, max_size=5),
        dtype=st.sampled_from(dtypes),
    )


NUMBERS = series(FLOATS, pl.Float32, pl.Float64) | series(WHOLE, pl.Int64)
WORDS = series(TEXTS, pl.String, pl.Categorical)


def assert_alike(values, assertion):
    quick, slow = (
        result(values.to_frame(), assertion),
        measured(values.to_frame(), assertion.violation_rate()),
    )
    assert (quick.rows, quick.missing, quick.violations) == (
        slow.rows,
        slow.missing,
        slow.violations,
    )
    assert quick.status == ("failed" if slow.violations else slow.status)


@settings(max_examples=150, deadline=None)
@given(NUMBERS, LIMITS, st.booleans())
def test_a_range(values, limit, is_low):
    assert_alike(values, column("x").between(*((limit, None) if is_low else (None, limit))))


@settings(max_examples=150, deadline=None)
@given(
    st.tuples(NUMBERS, st.lists(LIMITS, min_size=1))
    | st.tuples(WORDS, st.lists(TEXTS.filter(bool), min_size=1))
)
def test_allowed_values(case):
    assert_alike(case[0], column("x").one_of(case[1]))


@settings(max_examples=100, deadline=None)
@given(NUMBERS | WORDS, st.sampled_from([column("x").unique(), mlci.no_duplicate_rows()]))
def test_repeats(values, assertion):
    assert_alike(values, assertion)


@pytest.mark.parametrize("dtype", ["string", object])
def test_pandas_text_that_no_check_names(dtype, monkeypatch):
    n = np.arange(FEW_ROWS + 10)
    table = pd.DataFrame({"word": pd.Series(n % 7).map("w{}".format).astype(dtype), "n": n})
    table.loc[n[-2], "word"] = None
    converted = []
    convert = mlci.data.frames._array
    monkeypatch.setattr(
        "mlci.data.frames._array", lambda n, c: converted.append(n) or convert(n, c)
    )

    report = mlci.Suite(mlci.Data(table), checks=[column("n").between(0, n[-3])]).run()
    assert report.results[0].violations == 2
    assert converted == ["n"]
    assert report.failing_rows("n.between").rows() == [
        (n[-2], None, n[-2]),
        (n[-1], f"w{n[-1] % 7}", n[-1]),
    ]
    assert result(table, mlci.no_duplicate_rows(ignore="n")).violations == len(n) - 1
    narrowed = mlci.no_duplicate_rows(ignore="n").where(pl.col("n") >= n[-9])
    assert result(table, narrowed).violations == 2
