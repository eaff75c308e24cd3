"""The names of a model's outputs, and the forms of its source."""

import re

PREDICTION = "prediction"
SCORE = "score"
CLASS_SCORE = "score_"
OLD_PREDICTION = "__old_prediction"
SECONDS = "__seconds"


def is_output(name: str) -> bool:
    return name in (PREDICTION, SCORE) or name.startswith(CLASS_SCORE)


def is_function(source: str) -> bool:
    return re.fullmatch(r"[\w.]+:[\w.]+", source) is not None
