"""Assertions on a detector's boxes, with `Data(entity=video, time=frame, box=...)`."""

from mlci.checks.boxes.comparing import agree
from mlci.checks.boxes.over_time import appear, flicker
from mlci.checks.boxes.piles import multibox

__all__ = ["agree", "appear", "flicker", "multibox"]
