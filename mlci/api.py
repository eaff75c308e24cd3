"""The public names. `mlci` imports this module when one of them is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

from mlci.checks import boxes, metrics
from mlci.checks.assertion import Assertion, rule
from mlci.checks.between import no_shared_ids, no_shared_rows, train_test_gap
from mlci.checks.check import Check
from mlci.checks.column import column
from mlci.checks.consistency import agree, consistent
from mlci.checks.flicker import flicker
from mlci.checks.functions import assertion
from mlci.checks.label_errors import label_errors
from mlci.checks.leakage import label_leakage
from mlci.checks.measure import Measure
from mlci.checks.reliance import reliance, reliance_shift
from mlci.checks.shift.concept import concept_shift
from mlci.checks.shift.drift import drift
from mlci.checks.shift.profile import Profile
from mlci.checks.slices import slice_gap, slice_regression
from mlci.checks.steps import max_jump, transitions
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

if TYPE_CHECKING:  # each is imported when it is first used
    from mlci import behaviour, conformal, fairness, remedies
if TYPE_CHECKING:
    from mlci.serving.monitor import Monitor
    from mlci.serving.replaying import replay
else:
    # Serving needs pandas and Arrow, which a suite alone should not have to wait for.
    def __getattr__(name: str) -> object:
        modules = {"Monitor": "monitor", "replay": "replaying"}
        if name not in modules:
            raise AttributeError(name)
        return getattr(import_module(f"mlci.serving.{modules[name]}"), name)


__all__ = [
    "Assertion",
    "Check",
    "Data",
    "Gate",
    "Measure",
    "MlciError",
    "Model",
    "Monitor",
    "Profile",
    "Report",
    "Result",
    "Suite",
    "agree",
    "assertion",
    "behaviour",
    "boxes",
    "column",
    "concept_shift",
    "conformal",
    "consistent",
    "decide",
    "drift",
    "explanation_table",
    "fairness",
    "find_slices",
    "flicker",
    "has_columns",
    "label_errors",
    "label_leakage",
    "max_jump",
    "metrics",
    "no_duplicate_rows",
    "no_shared_ids",
    "no_shared_rows",
    "plan",
    "reliance",
    "reliance_shift",
    "remedies",
    "replay",
    "row_count",
    "rule",
    "slice_gap",
    "slice_regression",
    "train_test_gap",
    "transitions",
    "unique",
]
