"""What would fix a failure, and at what cost. Nothing is applied unless asked for."""

from mlci.remedies.deciding import thresholds
from mlci.remedies.remedy import Remedy
from mlci.remedies.scaling import temperature
from mlci.remedies.weighing import weights

__all__ = ["Remedy", "temperature", "thresholds", "weights"]
