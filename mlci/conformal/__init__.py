"""Split-conformal prediction: sets and intervals that hold the label as often as promised."""

from mlci.conformal.predictor import Conformal, intervals, sets

__all__ = ["Conformal", "intervals", "sets"]
