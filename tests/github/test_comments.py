import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mlci.errors import MlciError
from mlci.reporting import comments
from mlci.reporting.annotations import annotations
from mlci.reporting.comments import MARKER, MOST_BYTES, Comments
from mlci.reporting.markdown import Page, plain
from mlci.results import Result, Run


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(comments.time, "sleep", slept.append)
    return slept


def test_ours_is_found_beyond_the_first_page_and_nobody_elses_is_touched(api):
    api.add(1, f"{MARKER}pasted", "User")
    for number in range(230):
        api.add(1, f"Remark {number}", "User")
    for text in ("first", "second"):
        Comments(api.token, 1).keep(text)
    assert [body for body in api.bodies(1) if MARKER in body] == [
        f"{MARKER}pasted",
        f"{MARKER}second",
    ]


def test_each_project_keeps_its_own(api):
    for project in (".", "a", "b -->", "a"):
        Comments(api.token, 1, project).keep(project)
    assert [body.split("\n")[1] for body in api.bodies(1)] == [".", "a", "b -->"]


def test_twins_from_a_race_become_one(api):
    api.add(1, f"{MARKER}a"), api.add(1, f"{MARKER}b")
    Comments(api.token, 1).keep("c")
    assert api.bodies(1) == [f"{MARKER}c"]


def test_a_post_that_only_seemed_to_fail_is_not_repeated(api, waits):
    api.mishaps = [("POST", 502, {}, True)]
    Comments(api.token, 1).keep("once")
    assert api.bodies(1) == [f"{MARKER}once"]


def test_rate_limits_are_waited_out_if_they_are_short(api, waits):
    api.mishaps = [("GET", 403, {"Retry-After": "7"}, False), ("POST", 429, {}, False)]
    Comments(api.token, 1).keep("patient")
    assert (waits, len(api.bodies(1))) == ([7, 60], 1)

    used_up = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    api.mishaps, api.requests = [("GET", 403, used_up, False)], []
    with pytest.raises(MlciError, match="403"):
        Comments(api.token, 1).keep("not that patient")
    assert api.requests == ["GET"]


def test_a_huge_run_stays_within_githubs_limits(api):
    results = [
        Result(suite="s", name=f"é{n}", status="failed", message="é" * 900) for n in range(3000)
    ]
    run = Run(
        commit="a" * 40, subject="", baseline=None, passed=False, complete=True, results=results
    )
    Comments(api.token, 1).keep(Page(run, weakened=["Removed the gate"]).text(MOST_BYTES))
    assert api.bodies(1)[0].endswith("- Removed the gate\n")
    assert 50_000 < len(api.bodies(1)[0].encode()) < 60_000
    assert len(Page(run).text(1 << 20).encode()) <= 1 << 20
    assert list(annotations(run, {}, []))[9:] == [
        "::error title=mlci::2991 more are in the job summary"
    ]


@given(st.lists(st.sampled_from([*"\\&<>`*_[]()|~#!-+=.: a1", "&lt;", "1. ", "<b>"])).map("".join))
def test_a_markdown_parser_reads_back_the_same_text(text):
    tokens = MarkdownIt().enable("strikethrough").parse(plain(text))
    assert [token.type for token in tokens[:1]] in ([], ["paragraph_open"])
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} <= {"text"}
    assert "".join(part.content for part in parts).replace("\u200b", "") == " ".join(text.split())
