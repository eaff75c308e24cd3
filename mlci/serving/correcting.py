"""Replaces a wrapped function's outputs in line, where a row assertion fires and knows better."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from mlci.checks.assertion import Assertion, inspector_of
from mlci.checks.check import Check
from mlci.checks.inspector import Inspector
from mlci.errors import DataError, DeclarationError
from mlci.models.names import PREDICTION, is_output
from mlci.serving.delivery import Batch
from mlci.serving.forks import polars_works
from mlci.serving.frames import tidied
from mlci.serving.intake import Intake
from mlci.serving.layout import Layout


@dataclass(frozen=True)
class Corrector:
    inspectors: Sequence[Inspector]
    layout: Layout
    intake: Intake

    @classmethod
    def of(
        cls, correct: object, own: Sequence[Check], layout: Layout, intake: Intake
    ) -> "Corrector | None":
        """From a monitor's `correct=`, where True stands for those of the suite's that can."""
        if correct is True:
            correct = [check for check in own if _in_line(check, layout)]
            if not correct:
                raise DeclarationError("correct=True needs an assertion with .correct_with(...)")
        if correct is None or correct is False:
            return None
        if not isinstance(correct, Iterable):
            raise DeclarationError("correct= takes True, or a list of assertions")
        inspectors = []
        for check in correct:
            if not (inspector := _in_line(check, layout)):
                raise DeclarationError(
                    f"{check!r} cannot correct in line: that takes an assertion on single rows "
                    "that corrects an output, as with .correct_with(...)"
                )
            inspectors.append(inspector)
        return cls(inspectors, layout, intake) if inspectors else None

    def corrected(self, batch: Batch) -> tuple[Any, int]:
        """The answer in the shape that it had, and how many of its values were replaced."""
        if not polars_works():
            raise DataError("polars does not work in this forked process")
        table = self.intake.table(batch)
        frame, answer, count = self.layout.named(tidied(pl.DataFrame(table))), batch.answer, 0
        for inspector in self.inspectors:
            for target in filter(is_output, inspector.targets):
                outputs = tuple(name for name in frame.columns if is_output(name))
                whole = replace(self.layout.table(frame, labelled=False), outputs=outputs)
                if not inspector.fired(whole).any():
                    break
                values = inspector.corrected(whole, target)
                if changed := int(values.ne_missing(frame[target]).sum()):
                    frame, count = frame.with_columns(values), count + changed
                    answer = _replaced(answer, target, values)
        return answer, count


def _in_line(check: Check | Assertion, layout: Layout) -> Inspector | None:
    inspector = inspector_of(check) if isinstance(check, Check | Assertion) else None
    if inspector is None or not any(map(is_output, inspector.targets)):
        return None
    measure = check.rate if isinstance(check, Assertion) else check.measure
    sample = pl.DataFrame(schema=dict.fromkeys(measure.columns, pl.Null))
    return inspector if inspector.reach(layout.table(sample, labelled=True)).over == "row" else None


def _replaced(answer: Any, target: str, values: pl.Series) -> Any:
    if isinstance(answer, pl.DataFrame):
        return answer.with_columns(values)
    if isinstance(answer, Mapping | pd.DataFrame):
        whole: Any = dict(answer) if isinstance(answer, Mapping) else copy.copy(answer)
        whole[target] = _like(answer[target], values)
        return whole
    if target != PREDICTION or np.size(answer) != len(values):
        raise DataError(f"the function's answer has no column {target} to replace")
    return _like(answer, values)


def _like(old: Any, values: pl.Series) -> Any:
    if isinstance(old, pd.Series):
        # The values stand in the batch's order, which a reordered index gives.
        is_own = len(old.index.intersection(pd.RangeIndex(len(old)))) == len(old)
        ordered = values.to_numpy()[old.index] if is_own else values.to_numpy()
        return pd.Series(ordered, old.index, name=old.name)
    if isinstance(old, np.ndarray):
        return values.to_numpy(writable=True).reshape(old.shape)
    if isinstance(old, pl.Series):
        return values.alias(old.name)
    return values[0] if np.isscalar(old) else values.to_list()
