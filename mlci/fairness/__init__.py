"""Group fairness: criteria to put a bound on, and an audit to choose them by."""

from mlci.checks.grouping import binned
from mlci.fairness.auditing import Audit, audit
from mlci.fairness.criteria import (
    demographic_parity,
    equal_opportunity,
    equalized_odds,
    error_parity,
    false_discovery_parity,
    false_negative_parity,
    false_omission_parity,
    false_positive_parity,
    four_fifths,
    independence,
    mean_prediction_parity,
    misclassification_parity,
    predictive_parity,
    separation,
    sufficiency,
)

__all__ = [
    "Audit",
    "audit",
    "binned",
    "demographic_parity",
    "equal_opportunity",
    "equalized_odds",
    "error_parity",
    "false_discovery_parity",
    "false_negative_parity",
    "false_omission_parity",
    "false_positive_parity",
    "four_fifths",
    "independence",
    "mean_prediction_parity",
    "misclassification_parity",
    "predictive_parity",
    "separation",
    "sufficiency",
]
