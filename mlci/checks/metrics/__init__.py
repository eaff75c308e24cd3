"""Measures of a model. Rows without a label are counted as missing and left out."""

from mlci.checks.metrics.calibration import calibration_error
from mlci.checks.metrics.confusion import (
    accuracy,
    f1,
    false_discovery_rate,
    false_negative_rate,
    false_omission_rate,
    false_positive_rate,
    misclassification_rate,
    precision,
    recall,
    selection_rate,
)
from mlci.checks.metrics.custom import custom
from mlci.checks.metrics.disagreement import disagreement
from mlci.checks.metrics.regression import mae, mean_prediction, r2, rmse
from mlci.checks.metrics.scores import auc, average_precision, brier, log_loss

__all__ = [
    "accuracy",
    "auc",
    "average_precision",
    "brier",
    "calibration_error",
    "custom",
    "disagreement",
    "f1",
    "false_discovery_rate",
    "false_negative_rate",
    "false_omission_rate",
    "false_positive_rate",
    "log_loss",
    "mae",
    "mean_prediction",
    "misclassification_rate",
    "precision",
    "r2",
    "recall",
    "rmse",
    "selection_rate",
]
