"""How a model answers changed inputs. None of these checks needs labels."""

from mlci.behaviour.changes import (
    counterfactual,
    invariance,
    monotonic,
    robust_to_missing,
    robust_to_noise,
)
from mlci.behaviour.neighbours import individual_fairness
from mlci.behaviour.proxy import proxies
from mlci.behaviour.repeating import deterministic, latency

__all__ = [
    "counterfactual",
    "deterministic",
    "individual_fairness",
    "invariance",
    "latency",
    "monotonic",
    "proxies",
    "robust_to_missing",
    "robust_to_noise",
]
