"""The public names. `mlci` imports this module when one of them is first used."""

from mlci.checks import metrics
from mlci.checks.assertion import Assertion, rule
from mlci.checks.check import Check
from mlci.checks.column import column
from mlci.checks.measure import Measure
from mlci.checks.reliance import reliance, reliance_shift
from mlci.checks.slices import slice_gap, slice_regression
from mlci.checks.tables import has_columns, no_duplicate_rows, row_count, unique
from mlci.data.source import Data
from mlci.errors import MlciError
from mlci.explain.patterns import explanation_table
from mlci.explain.slices import find_slices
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
    "explanation_table",
    "find_slices",
    "has_columns",
    "metrics",
    "no_duplicate_rows",
    "plan",
    "reliance",
    "reliance_shift",
    "row_count",
    "rule",
    "slice_gap",
    "slice_regression",
    "unique",
]
