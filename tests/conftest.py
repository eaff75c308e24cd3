import itertools

import pandas as pd
import polars as pl
import pytest
from hypothesis import settings
from support import Project

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """These tests may themselves run in CI, which mlci would notice."""
    for name in ("CI", "GITHUB_ACTIONS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project").write(".gitignore", ".pytest_cache\n")


@pytest.fixture(params=["polars", "lazy", "pandas", "arrow", "parquet", "csv"])
def contain(request, tmp_path):
    """Puts columns into each kind of source in turn."""
    numbers = itertools.count()

    def contained(columns):
        frame = pl.DataFrame(columns)
        path = tmp_path / f"table{next(numbers)}.{request.param}"
        match request.param:
            case "parquet":
                frame.write_parquet(path)
            case "csv":
                frame.write_csv(path)
            case "pandas":
                return pd.DataFrame(frame.to_pandas())
            case "arrow":
                return frame.to_arrow()
            case _:
                return frame.lazy() if request.param == "lazy" else frame
        return path

    return contained
