"""The record at the top of a monitor's folder. Reading it needs nothing heavy."""

import os
import uuid
from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mlci.errors import DataError
from mlci.history.alerts import Alert
from mlci.results import Result

FILE = "state.json"
AFRESH = "restore the folder, or move it away to start afresh"


class State(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings", ser_json_bytes="hex", defer_build=True)

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    version: str = ""
    """Changes with each save, so that a worker knows when another has had a turn."""
    suite: str = ""
    source: str = ""
    setup: str = ""
    """A digest of the checks and references. The detectors start afresh when it changes."""
    windows: int = 0
    opened: dict[str, float] = {}
    """When each open window got its first row."""
    expected: float | None = None
    """The model's error on the latest window, as estimated without labels."""
    totals: Counter[str] = Field(default_factory=Counter)
    violations: Counter[str] = Field(default_factory=Counter)
    results: dict[str, Result] = {}
    """Of each check's latest window."""
    columns: list[str] = []
    predicted: str | None = None
    """The kind of value that the predictions hold, which a late label must hold too."""
    alerts: list[Alert] = []
    lasting: dict[str, str] = {}
    """The id of each open alert, by what it is about."""
    calm: dict[str, int] = {}
    scored: int = 0
    """How many of the held labelled rows have already counted towards performance."""
    files: dict[str, str] = {}
    waiting: list[tuple[str, int]] = []
    """The files of rows without a label, oldest first, and how many each holds."""
    taken: list[str] = []
    """The files of the spool that have been judged. They are removed once that is saved."""


def saved_state(directory: Path) -> State | None:
    file = directory / FILE
    try:
        state = State.model_validate_json(file.read_bytes())
        if state.version and set(state.lasting.values()) <= {alert.id for alert in state.alerts}:
            return state
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DataError(f"cannot read {file}: {error.strerror}") from None
    except ValidationError as error:
        if any(problem["loc"] == ("format",) for problem in error.errors()):
            raise DataError(f"{file} has a newer format: upgrade mlci") from None
    raise DataError(f"{file} is damaged: {AFRESH}")


def read_state(directory: str | os.PathLike[str]) -> State:
    state = saved_state(Path(directory)) if Path(directory).is_dir() else None
    if state is None:
        raise DataError(f"{os.fspath(directory)} is no monitor's folder: it has no {FILE}")
    return state
