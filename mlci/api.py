"""The public names. `mlci` imports this module when one of them is first used."""

from mlci.checks import metrics
from mlci.checks.assertion import Assertion, rule
from mlci.checks.between import no_shared_ids, no_shared_rows, train_test_gap
from mlci.checks.check import Check
from mlci.checks.column import column
from mlci.checks.leakage import label_leakage
from mlci.checks.measure import Measure
from mlci.checks.reliance import reliance, reliance_shift
from mlci.checks.shift.concept import concept_shift
from mlci.checks.shift.drift import drift
from mlci.checks.shift.profile import Profile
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
    "Profile",
    "Report",
    "Result",
    "Suite",
    "column",
    "concept_shift",
    "decide",
    "drift",
    "explanation_table",
    "find_slices",
    "has_columns",
    "label_leakage",
    "metrics",
    "no_duplicate_rows",
    "no_shared_ids",
    "no_shared_rows",
    "plan",
    "reliance",
    "reliance_shift",
    "row_count",
    "rule",
    "slice_gap",
    "slice_regression",
    "train_test_gap",
    "unique",
]
