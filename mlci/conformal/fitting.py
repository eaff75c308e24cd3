"""Cut-offs from the calibration rows, and the sets or intervals that they give other rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlci.checks.grouping import By, Group, Grouping, attributes, columns_of, keys_of
from mlci.checks.metrics.classes import is_class, prediction
from mlci.checks.metrics.scores import every_class
from mlci.data.table import Table
from mlci.data.values import NOTHING
from mlci.errors import DataError
from mlci.models.names import PREDICTION
from mlci.stats import conformal
from mlci.stats.distributions import Floats
from mlci.text import plural

_ALL = pl.lit("all")


class Calibrated(ABC):
    """A stratum is a set of rows that share a cut-off: all of them, or one group."""

    per_class = False
    """The strata are the labels."""

    def __init__(self, table: Table, coverage: float, by: By | None) -> None:
        self.positive, self.label = table.roles.positive, table.label()
        self.grouping = Grouping.of(_ALL if by is None else attributes(by), table)
        if by is not None and self.label in columns_of(by) and not self.per_class:
            raise DataError(f"new rows have no {self.label!r}, so only sets take it, alone, as by=")
        strangeness = self.strangeness(table)
        labelled, least = ~np.isnan(strangeness), conformal.fewest_rows(coverage)
        if labelled.sum() < least:
            raise DataError(
                f"a coverage of {coverage:g} needs {plural(least, 'labelled row')} to calibrate "
                f"on, and there are {labelled.sum():,}"
            )
        groups, index = self.grouping.index(table)
        order, ends = np.argsort(index[labelled]), np.bincount(index[labelled], None, len(groups))
        parts = np.split(strangeness[labelled][order], np.cumsum(ends)[:-1])
        self.rows: dict[Group, int] = dict(zip(groups, map(len, parts), strict=True))
        self.cut_offs = {
            g: conformal.cut_off(p, coverage) for g, p in zip(groups, parts, strict=True)
        }

    def for_rows(self, table: Table) -> Floats:
        """A group that calibration never saw gets every answer, which is always right."""
        return self.grouping.for_rows(table, self.cut_offs, np.inf)

    def covered(self, table: Table) -> pl.Series:
        strangeness = self.strangeness(table)
        covered = pl.Series(strangeness <= self.for_rows(table))
        return covered.scatter(np.flatnonzero(np.isnan(strangeness)), None)

    @abstractmethod
    def strangeness(self, table: Table) -> Floats:
        """How badly each row's outputs suit its label, and NaN without one."""

    @abstractmethod
    def size(self, table: Table) -> Floats: ...

    @abstractmethod
    def answers(self, table: Table) -> pl.DataFrame: ...


class Sets(Calibrated):
    """A set holds each class whose score is high enough, which makes sets small on average."""

    def __init__(self, table: Table, coverage: float, by: By | None) -> None:
        self.label_kind = table.kind(table.label())
        self.scores = dict(sorted(every_class(table).items(), key=lambda entry: entry[0]))
        self.per_class = by is not None and list(keys_of(by)) == [table.label()]
        super().__init__(table, coverage, pl.col(table.label()) if self.per_class else by)

    def strangeness(self, table: Table) -> Floats:
        self._require_scores(table)
        label = table.label()
        if table.kind(label) not in (self.label_kind, NOTHING):
            raise DataError(
                f"the labels are {table.kind(label)}, and calibration's {self.label_kind}"
            )
        own = (pl.when(is_class(table, label, c)).then(-s) for c, s in self.scores.items())
        # A class without a score is in no set.
        unscored = pl.when(pl.col(label).is_not_null()).then(np.finfo(np.float64).max)
        return table.frame.select(pl.coalesce(*own, unscored)).collect().to_series().to_numpy()

    def size(self, table: Table) -> Floats:
        sizes: Floats = self._members(table).sum(axis=1, dtype=np.float64)
        return sizes

    def answers(self, table: Table) -> pl.DataFrame:
        members = self._members(table)
        listed = pl.concat_list(
            pl.when(pl.lit(pl.Series(members[:, i]))).then(pl.lit(c))
            for i, c in enumerate(self.scores)
        )
        return pl.select(set=listed.list.drop_nulls())

    def _members(self, table: Table) -> NDArray[np.bool_]:
        self._require_scores(table)
        named: dict[str, Any] = {str(i): score for i, score in enumerate(self.scores.values())}
        scores = table.frame.select(**named).collect().to_numpy()
        if self.per_class:
            return -scores <= np.array([self.cut_offs.get((c,), np.inf) for c in self.scores])
        return -scores <= self.for_rows(table)[:, None]

    def _require_scores(self, table: Table) -> None:
        needed = {name for score in self.scores.values() for name in score.meta.root_names()}
        if needed != needed & set(table.outputs):
            raise DataError("these rows do not have the scores that the calibration rows have")
        if table.roles.positive not in (None, self.positive) and self.positive is not None:
            raise DataError("these rows and the calibration rows have different positive classes")


class Intervals(Calibrated):
    """An interval is the prediction, give or take the cut-off."""

    def strangeness(self, table: Table) -> Floats:
        error = (self._prediction(table) - table.numbers(table.label())).abs()
        return table.frame.select(error).collect().to_series().to_numpy()

    def size(self, table: Table) -> Floats:
        return 2 * self.for_rows(table)

    def answers(self, table: Table) -> pl.DataFrame:
        middle, reach = self._prediction(table), pl.Series(self.for_rows(table))
        return table.frame.select(low=middle - reach, high=middle + reach).collect()

    def _prediction(self, table: Table) -> pl.Expr:
        prediction(table)
        return table.numbers(PREDICTION)
