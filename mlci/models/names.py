"""The names of a model's outputs, and the forms of its source."""

import re

PREDICTION = "prediction"
SCORE = "score"
CLASS_SCORE = "score_"
OLD_PREDICTION = "__old_prediction"
SECONDS = "__seconds"
TRACK = "track"
ROW = "row"
"""In a detector's answer: the position of a box's frame in the batch."""
FRAME = "__frame"
"""The same in the whole table of frames."""


def is_output(name: str) -> bool:
    return name in (PREDICTION, SCORE) or name.startswith(CLASS_SCORE)


def is_function(source: str) -> bool:
    return re.fullmatch(r"[\w.]+:[\w.]+", source) is not None
