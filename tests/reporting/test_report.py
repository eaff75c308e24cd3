import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from support import Project

from mlci.history import alerts
from mlci.reporting.html.gauge import gauge, limits_of
from mlci.results import Result
from mlci.workspace import Workspace

MARKUP = '<b id="x">$\\frac{東京</b></svg>'
SUITES = f"""
import mlci
import polars as pl
from mlci import column, metrics

model = mlci.Model("model:predict")
roles = dict(id="id", label="y")

shop = mlci.Suite(mlci.Data("open.parquet", **roles), model=model, checks=[
    column("size").between(0, 0.9).named({MARKUP!r}),
    metrics.accuracy() >= 0.9,
    metrics.recall().gap(by="place") <= 0.9,
    mlci.slice_regression() <= 0.02,
    mlci.drift(mlci.Data("reference.parquet", **roles), columns=["place", "size"]).warn(),
])
sensors = mlci.Suite(
    mlci.Data("sensors.parquet", entity="sensor", time="second", prediction="state"),
    checks=[mlci.flicker(within=3).warn()],
)
prices = mlci.Suite(
    mlci.Data("prices.parquet", label="price", prediction="guess"), checks=[metrics.mae() <= 9]
)
sealed = mlci.Gate(
    "n > 0.7 +/- 0.05", data=mlci.Data("sealed.parquet", **roles), model=model,
    reliability=0.9, adaptivity="full", steps=3,
)
"""
MODEL = """
def predict(rows):
    wrong = rows["place"].str.startswith("<") & (rows["size"] < {})
    return {{"score": (rows["signal"] - wrong).abs()}}
"""


def shoppers(rows, first_id, places):
    random = np.random.default_rng(first_id)
    size, signal = random.random(rows), random.beta(0.1, 0.1, rows)
    columns = {"id": np.arange(rows) + first_id, "place": random.choice(places, rows)}
    return pl.DataFrame(
        columns | {"size": size, "signal": signal, "y": random.random(rows) < signal}
    )


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """Three commits, of which the last two hurt one place."""
    project = Project(tmp_path_factory.mktemp("team"))
    places = [MARKUP, "north", "south"]
    table = shoppers(3_000, 0, places)
    size = pl.col("size") * pl.when(pl.col("place") == "north").then(1.3).otherwise(0.89)
    table.with_columns(size).write_parquet(project.path / "open.parquet")
    shoppers(3_000, 10_000, [*places, "east"]).write_parquet(project.path / "reference.parquet")
    shoppers(3_000, 20_000, ["secret place"]).write_parquet(project.path / "sealed.parquet")
    second = np.tile(np.arange(200), 2)
    state = np.where((second > 90) ^ (np.arange(400) > 200) * (second % 17 == 0), "on", "off")
    sensors = {"sensor": np.repeat(["calm", "shaky"], 200), "second": second, "state": state}
    pl.DataFrame(sensors).write_parquet(project.path / "sensors.parquet")
    prices = table.select(
        guess=100 * pl.col("size"), price=pl.col("size") * (95 + 10 * pl.col("signal"))
    )
    prices.write_parquet(project.path / "prices.parquet")
    project.write(".gitignore", ".pytest_cache\n*.html\n").write("test_shop.py", SUITES)
    project.write(
        "pyproject.toml",
        f"""
        [tool.mlci.card]
        purpose = '{MARKUP} Ranks shoppers.'
        [tool.mlci.card.prices]
        purpose = "Guesses prices."
        [tool.mlci.datasheet]
        collection = "From the tills."
        """,
    )
    project.write("model.py", "def predict(rows):\n    return {'score': rows['signal']}\n")
    project.commit("Start")
    project.git("tag", "first")
    project.mlci("run")
    for share, subject in ((0.5, "Break one place"), (0.9, f"Go on {MARKUP}")):
        project.write("model.py", MODEL.format(share)).commit(subject)
    assert project.mlci("run").returncode == 1
    served = {"source": "serving", "suite": "shop", "kind": "drift", "check": "drift"}
    times = {"first_seen": "2024-03-01T00:00Z", "last_seen": "2024-05-01T00:00Z"}
    ended = alerts.Alert(id="1", message=MARKUP, resolved="2024-06-01T00:00Z", **served, **times)
    with Workspace() as workspace:
        alerts.record(workspace.ledger(project.path), [ended])
    return project


@pytest.fixture(scope="module")
def written(team):
    ledger = team.git("rev-parse", "mlci-ledger")
    found = team.json("report", "--out", "out/report.html")
    assert (found["passed"], found["commit"]) == (False, team.git("rev-parse", "HEAD"))
    assert (team.git("rev-parse", "mlci-ledger"), team.git("status", "-s")) == (ledger, "")
    return team.path / "out/report.html"


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if program is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


def sections(file):
    return re.findall(r'<section id="(\w+)"', file.read_text())


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_it_opens_without_an_error_or_a_request_and_fits_the_screen(
    browser, written, width, scheme
):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    heard = []
    for event in ("console", "pageerror", "request"):
        page.on(event, lambda what: heard.append(getattr(what, "url", what)))
    page.goto(written.as_uri())
    assert heard == [written.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    ink = page.evaluate("getComputedStyle(document.body).color")
    assert (
        page.locator("#drift text", has_text="reference").first.evaluate(
            "e => getComputedStyle(e).fill"
        )
        == ink
    )
    assert (int(re.findall(r"\d+", ink)[0]) > 128) == (scheme == "dark")
    assert not re.search(r"(fill|stroke): #", written.read_text())


def test_it_says_what_blocked_where_and_since_when(browser, team, written):
    page = browser.new_page()
    page.goto(written.as_uri())
    assert page.inner_text("h1") == "✗ Blocked"
    problem = page.locator(".problem", has_text="slice_regression").inner_text()
    assert (
        f"Failing since {team.git('rev-parse', '--short=7', 'HEAD~')} (Break one place)" in problem
    )
    assert 'place = "<b id' in problem
    assert "test_shop.py:12" in problem
    assert 'place = "north"' in page.inner_text("#violations")
    assert "sensor = 'shaky'" in page.inner_text("#violations")
    assert "2 of 3 steps left" in page.inner_text("#budget")
    assert re.findall(r"(Ranks|Guesses) \w+", page.inner_text("#card")) == ["Ranks", "Guesses"]
    assert "serving: 0 open, 1 resolved" in page.inner_text("#alerts")
    assert "Apr" in page.locator("#alerts svg").last.text_content()
    assert "From the tills." in page.inner_text("#datasheet")
    assert "residuals by prediction" in page.inner_text("#model")
    assert "could not be drawn" not in page.inner_text("footer")
    assert {"changed", "slices", "drift", "groups", "trends"} < set(sections(written))

    # Users' words are text everywhere, and the sealed set's are nowhere.
    assert page.locator("#x").count() == 0
    assert MARKUP in page.title()
    assert "<b id=" in page.locator("#groups svg").text_content()
    assert "place = &#34;&lt;b" in written.read_text()
    assert "secret place" not in written.read_text()

    cells = page.locator(".matrix tr").nth(1).locator("td")
    counts = [int(text.replace(",", "")) for text in cells.all_inner_texts()]
    page.get_by_label("% of label").check()
    assert cells.all_inner_texts() == [f"{100 * count / sum(counts):.3g}%" for count in counts]


def test_an_earlier_commit_is_drawn_with_its_own_model(team):
    done = team.mlci("report", "first", "--suite", "shop", "--out", "first.html")
    assert done.stderr == ""
    assert done.stdout.strip().endswith(str(team.path / "first.html"))
    assert not {"changed", "trends"} & set(sections(team.path / "first.html"))
    drawn = (team.path / "first.html").read_text()
    assert "place = &#34;&lt;b" not in re.sub(r'(?s)<section id="alerts".*?</section>', "", drawn)
    assert "Some checks were left out" in (team.path / "first.html").read_text()


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_pytest_writes_it_too(team, written, options):
    done = team.pytest("--mlci-report=pytest.html", *options)
    assert done.returncode == 1
    assert f"The report is at {team.path / 'pytest.html'}" in done.stdout
    assert sections(team.path / "pytest.html") == sections(written)


def test_an_old_report_never_stands_for_a_run_that_did_not_happen(project):
    project.write("test_broken.py", "import absent").write("report.html", "Passed")
    project.pytest("--mlci-report=report.html")
    assert "No check ran" in (project.path / "report.html").read_text()


def test_changed_checks_are_judged_afresh_and_mistakes_are_named(project):
    suite = "import mlci\nx = mlci.Suite(mlci.Data('x.csv'), checks=[mlci.column('x').max() < {}])"
    project.write("x.csv", "x\n1\n5\n").commit("Add the data")
    project.write("test_x.py", suite.format(9))
    assert "has not been judged" in project.mlci("report", "HEAD").stderr
    project.mlci("run")
    assert project.write("test_x.py", suite.format(2)).json("report")["passed"] is False
    assert sections(project.path / "mlci-report.html") == ["checks", "datasheet"]
    project.mlci("run", "HEAD")
    project.mlci("ledger", "override", "HEAD", "--reason", "known")
    assert project.mlci("report").stdout.startswith("Let through by an override (1 failed)")
    done = project.pytest("--mlci-report", "test_x.py")
    assert "is not an HTML file, and the report would replace it" in done.stderr
    assert (project.path / "test_x.py").read_text() == suite.format(2)


def test_it_stays_under_2_mb_for_200_000_rows_by_80_columns(project):
    """Outside git, with a failing check on each column, drift in all, and a thousand classes."""
    project.write(
        "test_wide.py",
        """
        import mlci, numpy as np, polars as pl

        random = np.random.default_rng(0)
        rows = pl.DataFrame(random.random((200_000, 78), "f"))
        a, b, c = ((pl.nth(i) * 32).cast(int) for i in range(3))
        table = rows.with_columns(y=pl.format("{}/{}", a, b), guess=pl.format("{}/{}", a, c))
        wide = mlci.Suite(mlci.Data(table, label="y", prediction="guess"), checks=[
            *(mlci.column(name).between(0, 0.999) for name in rows.columns),
            *(mlci.column(name).mean().gap(by="y") < 1 for name in rows.columns[:13]),
            mlci.drift(mlci.Data(rows[:5_000] * 2), columns=rows.columns[:20]),
            mlci.metrics.accuracy() > 0.9,
        ])
        """,
    )
    project.pytest("--mlci-report=report.html")
    report = project.path / "report.html"
    assert {"drift", "groups", "model"} < set(sections(report))
    assert "could not be drawn" not in report.read_text()
    assert report.stat().st_size < 1_000_000


@pytest.mark.parametrize(
    ("bound", "limits"),
    [
        (">= 1,200.5", (1200.5, np.inf)),
        ("< -1e-07", (-np.inf, -1e-7)),
        ("between -1 and 2", (-1, 2)),
        (">= 2020-01-01", None),
        ("one of 1, 2", None),
    ],
)
def test_bounds_are_read_back(bound, limits):
    assert limits_of(bound) == limits


def test_a_gauge_puts_the_value_on_the_right_side_of_its_bound():
    found = {"suite": "s", "name": "n", "status": "failed", "message": "", "bound": ">= 0.9"}
    track = gauge(Result(value=0.89, interval=(0.87, 0.91), **found))
    assert track.interval[0] < track.value < track.allowed[0] < track.interval[1] < 100
    assert gauge(Result(value="Infinity", **found)) is None
