"""Inputs on which validators have been silently wrong, in the formats that have few types."""

import csv
import gzip
import json
import math
from datetime import UTC, datetime

import polars as pl
import pytest
from openpyxl import Workbook
from support import measured, result

import mlci
from mlci import column


@pytest.fixture(params=["csv", "tsv.gz", "xlsx", "jsonl"])
def saved(request, tmp_path):
    path = tmp_path / f"t.{request.param}"

    def save(names, *rows):
        if request.param == "jsonl":
            pairs = (zip(names, map(json.dumps, row), strict=True) for row in rows)
            lines = (", ".join(f'"{name}": {cell}' for name, cell in row) for row in pairs)
            path.write_text("".join(f"{{{line}}}\n" for line in lines))
        elif request.param == "xlsx":
            book = Workbook()
            for row in (names, *rows):
                book.active.append(
                    [str(c) if c != c or c in (math.inf, -math.inf) else c for c in row]
                )
            book.save(path)
        else:
            opener, dialect = (
                (open, "excel") if request.param == "csv" else (gzip.open, "excel-tab")
            )
            with opener(path, "wt", newline="") as file:
                csv.writer(file, dialect).writerows([names, *rows])
        return path

    return save


def counts(found):
    return found.status, found.violations, found.missing


def test_missing_values_and_infinities(saved):
    rule = mlci.rule(pl.col("start") <= pl.col("end"))
    assert counts(result(saved(["start", "end", "memo"], [9, 4, None]), rule)) == ("failed", 1, 0)
    path = saved(["kg"], [2.5], [math.nan])
    assert counts(result(path, column("kg").between(0, None))) == ("passed", 0, 1)
    assert result(path, column("kg").not_missing()).status == "failed"
    found = result(saved(["n"], [4], [None], [90]), column("n").between(None, 50))
    assert (counts(found), found.details["examples"]) == (("failed", 1, 1), {"position": [2]})
    path = saved(["p"], [0.5], [math.inf], [-math.inf], [math.nan])
    assert counts(result(path, column("p").between(0, 1))) == ("failed", 2, 1)


def test_no_values_and_no_rows(saved):
    path = saved(["n", "zip"], *([n, None] for n in range(6)))
    assert measured(path, column("zip").presence()).value == 0
    assert result(path, column("zip").between(0, 9)).status == "inconclusive"
    path = saved(["n"])
    found = result(path, column("n").between(0, 9))
    assert found.status == ("error" if path.suffix == ".jsonl" else "inconclusive")


def test_two_zones_are_one_instant(saved):
    path = saved(["at"], ["2024-03-01T09:00+09:00"], ["2024-03-01T01:00+01:00"])
    midnight = datetime(2024, 3, 1, tzinfo=UTC)
    assert result(path, column("at").between(midnight, midnight)).status == "passed"
    assert "no time zone" in result(path, column("at").between(datetime(2024, 3, 1), None)).message


def test_names(saved):
    assert measured(saved([0, 1], [1, 0], [0, 1]), column(1).mean()).value == 0.5
    found = result(saved(["amt", "amt"], [1, 2]), column("amt").between(0, 9))
    assert found.message == "more than one column is named 'amt'"
