"""The public names. `mlci` imports this module when one of them is first used."""

from mlci.checks import metrics
from mlci.checks.assertion import Assertion, rule
from mlci.checks.check import Check
from mlci.checks.column import column
from mlci.checks.measure import Measure
from mlci.checks.tables import has_columns, no_duplicate_rows, row_count, unique
from mlci.data.source import Data
from mlci.errors import MlciError
from mlci.gate.deciding import decide
from mlci.gate.declaration import Gate
from mlci.gate.planning import plan
from mlci.models.model import Model
from mlci.report import Report
from mlci.results import Result
from mlci.suite import Suite

__all__ = [
    "Assertion",
    "Check",
    "Data",
    "Gate",
    "Measure",
    "MlciError",
    "Model",
    "Report",
    "Result",
    "Suite",
    "column",
    "decide",
    "has_columns",
    "metrics",
    "no_duplicate_rows",
    "plan",
    "row_count",
    "rule",
    "unique",
]
