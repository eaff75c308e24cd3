"""What the columns of served rows mean, which makes them a table to plan checks against."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NoReturn

import polars as pl

from mlci.data.source import Data
from mlci.data.table import Roles, Table
from mlci.data.values import kind_of_type
from mlci.errors import MlciError
from mlci.models.names import CLASS_SCORE, PREDICTION, SCORE, is_output
from mlci.models.outputs import with_outputs


class NeedsLabels(MlciError):
    """The check waits for the rows that have labels."""


class LeftOut(MlciError):
    """The check needs what serving does not have."""


class Unlabelled(Table):
    def label(self) -> NoReturn:
        raise NeedsLabels


@dataclass(frozen=True)
class Layout:
    roles: Roles
    threshold: float | None
    features: frozenset[str]
    """Known to be no outputs, whatever they are called."""
    has_outputs: bool

    def named(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With each output under its own name, and under its role's."""
        score = self.roles.score
        given = {PREDICTION: self.roles.prediction}
        if isinstance(score, Mapping):
            given |= {f"{CLASS_SCORE}{label}": name for label, name in score.items()}
        else:
            given[SCORE] = score
        for output, name in given.items():
            if name and name != output and (there := [n for n in (name, output) if n in frame]):
                frame = frame.with_columns(pl.coalesce(there).alias(n) for n in (name, output))
        return frame

    def outputs(self, frame: pl.DataFrame) -> list[str]:
        names = [name for name in frame.columns if is_output(name) and name not in self.features]
        by_class = [name for name in names if name.startswith(CLASS_SCORE)]
        if len(by_class) == 1 and not isinstance(self.roles.score, Mapping):
            names.remove(by_class[0])  # such as score_bureau
        return [name for name in names if self.has_outputs and frame[name].count()]

    def table(self, frame: pl.DataFrame, *, labelled: bool) -> Table:
        """Without labels, a check that asks for them raises `NeedsLabels`."""
        waits = not labelled and self.roles.label is not None
        return (Unlabelled if waits else Table)(
            frame.lazy(),
            dict(frame.schema),
            frame.height,
            replace(self.roles, label=None) if waits else self.roles,
            lambda names: frame.select(names).to_pandas(),
            open=_no_other_table,
        )

    def scored(self, frame: pl.DataFrame, *, labelled: bool) -> tuple[pl.DataFrame, Table]:
        """The rows that have every output, with those that follow from them."""
        names = self.outputs(frame)
        if self.roles.box:
            frame = self._detected(frame, names)
        elif any(frame[name].has_nulls() for name in names):
            frame = self._decided(frame, names, labelled).drop_nulls(names)
        is_whole = PREDICTION in names and set(names) <= {PREDICTION, SCORE}
        if names and not (is_whole or (self.roles.box and self.threshold is not None)):
            lacking = [name for name in (PREDICTION, SCORE) if name not in self.features]
            inputs = self.table(frame.drop(*{*names, *lacking}, strict=False), labelled=labelled)
            threshold = None if PREDICTION in names else self.threshold
            whole = with_outputs(inputs, frame.select(names), threshold)
            frame, names = whole.collect(whole.frame), list(whole.outputs)
        return frame, replace(self.table(frame, labelled=labelled), outputs=tuple(names))

    def _decided(self, frame: pl.DataFrame, outputs: list[str], labelled: bool) -> pl.DataFrame:
        """A row with scores alone gets its prediction, though other rows came with theirs."""
        if PREDICTION not in outputs or len(outputs) == 1:
            return frame
        frame = frame.drop_nulls([name for name in outputs if name != PREDICTION])
        if not frame[PREDICTION].has_nulls():
            return frame
        found = self.scored(frame.drop(PREDICTION), labelled=labelled)[0]
        own, implied = frame[PREDICTION], found.get_column(PREDICTION, default=None)
        if implied is None or kind_of_type(implied.dtype) != kind_of_type(own.dtype):
            return frame
        return frame.with_columns(pl.coalesce(own, implied))

    def _detected(self, frame: pl.DataFrame, outputs: list[str]) -> pl.DataFrame:
        """A row without a box needs no output, and still marks its frame. So does a faint box."""
        box = pl.col(self.roles.box)
        if self.threshold is not None and SCORE in outputs:
            frame = frame.with_columns(
                pl.when(~(pl.col(SCORE) < self.threshold).fill_null(False)).then(box).name.keep()
            )
        is_scored = pl.all_horizontal(True, *(pl.col(name).is_not_null() for name in outputs))
        return frame.filter(is_scored | pl.any_horizontal(box.is_null()))


def _no_other_table(data: Data) -> NoReturn:
    raise LeftOut(f"it reads {data}")
