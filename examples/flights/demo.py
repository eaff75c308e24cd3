"""Builds a repository with a team's history of models, and lets mlci judge it.

From the project's root: python -m examples.flights.demo [FOLDER]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from examples.flights import data, train, year

SOURCE = Path(__file__).parents[2]
MINUTES_TO_HOURS = ".clip(upper=120) / 60"

SETTINGS = """\
[tool.pytest.ini_options]
pythonpath = ["."]

[tool.mlci.card]
purpose = "Tells, as a flight leaves New York, whether it will arrive 15 minutes late or more."
limits = "Fitted on 2013 alone; cancelled and diverted flights are left out."

[tool.mlci.datasheet]
collection = "nycflights13 (CC0): US Bureau of Transportation Statistics, Iowa Mesonet."
"""
GATE = """

better = mlci.Gate(
    "n - o > 0 +/- 0.005",
    data=mlci.Data(data.holdout, **roles),
    model=model,
    reliability=0.99,
    adaptivity="full",
    steps=8,
)
"""


class Team:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=demo", "-c", "user.email=demo@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        subprocess.run(command, cwd=self.folder, check=True)

    def commit(self, subject: str) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--no-verify", "--message", subject)

    def copy(self, *names: str) -> None:
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, self.folder / name)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def edit(self, name: str, old: str, new: str) -> None:
        self.write(name, (self.folder / name).read_text().replace(old, new))

    def fit(self, rows: pl.DataFrame, **options: tuple[str, ...]) -> None:
        train.fit(rows, path=self.folder / "examples/flights/weights.json", **options)

    def mlci(self, *arguments: str) -> None:
        print(f"\n$ mlci {' '.join(arguments)}", flush=True)
        done = subprocess.run([sys.executable, "-m", "mlci", *arguments], cwd=self.folder)
        if done.returncode not in (0, 1):
            raise SystemExit(done.returncode)


def write_history(team: Team) -> None:
    flights, code = data.train(), "examples/flights/model.py"
    team.copy("examples/flights/data.py")
    team.write(".gitignore", "__pycache__/\n.pytest_cache/\nmlci-report.html\nproposals.csv\n")
    team.write("pyproject.toml", SETTINGS)
    team.commit("Load the flights")
    team.git("tag", "start")

    team.copy(code, "examples/flights/train.py", "assertions/test_flights.py")
    suite = team.folder / "assertions/test_flights.py"
    suite.write_text(suite.read_text() + GATE)
    team.fit(flights, numbers=("hour", "rain", "fog", "wind"))
    team.commit("Predict from the hour and the weather")

    team.fit(flights)
    team.commit("Use the delay at the gate")

    team.write("README.md", "Predicts which flights from New York will arrive late.\n")
    team.commit("Describe the model")

    # The weights are for hours, and now get minutes.
    team.edit(code, MINUTES_TO_HOURS, ".clip(upper=120)")
    team.commit("Simplify the preprocessing")

    team.copy(code)
    team.commit("Measure the delay in hours again")

    # The same model on a quarter of the rows, which happens to score a little higher.
    team.fit(flights.filter(pl.col("id") // 10 % 4 == 0))
    team.commit("Train on a sample")

    # The new features help everywhere, but LaGuardia's punctual flights are partly lost on the way.
    punctual_at_lga = (pl.col("origin") == "LGA") & (pl.col("late") == 0)
    team.fit(
        flights.remove(punctual_at_lga & (pl.col("id") // 10 % 20 < 9)),
        numbers=(*train.NUMBERS, "schedule"),
        categories=(*train.CATEGORIES, "carrier", "dest", "month"),
    )
    team.commit("Add carriers and destinations")


def propose_labels(team: Team) -> None:
    """Another model, which says each hour whether an airport's day is windy, and flickers."""
    team.copy("examples/flights/weather.py")
    suite = "from examples.flights import weather\n\nairports = weather.suite()\n"
    team.write("assertions/test_weather.py", suite)
    team.mlci("labels", "propose", "--out", "proposals.csv", "--include", "wind_speed")
    (team.folder / "assertions/test_weather.py").unlink()


def replay_the_year(team: Team) -> None:
    """What a monitor with a winter reference would have said, week by week."""
    team.copy("examples/flights/year.py")
    team.write(
        "assertions/test_year.py", "from examples.flights import year\n\nserving = year.suite()\n"
    )
    year.after_winter().write_parquet(team.folder / "2013.parquet")
    team.mlci("alerts", "replay", "2013.parquet", "--suite=serving", "--window=7d", "--record")
    (team.folder / "assertions/test_year.py").unlink()


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise SystemExit(f"{folder} is not empty")
    print(f"Training the models, and committing them in {folder}", flush=True)
    team = Team(folder)
    write_history(team)
    team.mlci("run", "start..HEAD", "--gate-each")
    team.mlci("log")
    team.mlci("log", "--check", "accuracy >=")
    team.mlci("testset", "status")
    propose_labels(team)
    replay_the_year(team)
    team.mlci("report")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp(prefix="mlci-demo-")).resolve())
