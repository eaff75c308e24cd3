"""Labels bought for a test set. They stay in the keeper's clone, and out of the ledger."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from mlci.checks.metrics.classes import prediction
from mlci.data.spreadsheet import read_sheet
from mlci.data.values import NOTHING, as_class
from mlci.errors import DataError
from mlci.gate.exam import Exam
from mlci.models.names import PREDICTION
from mlci.models.outputs import class_scores
from mlci.text import listing, plural


@dataclass
class BoughtLabels:
    path: Path
    exam: Exam

    def __post_init__(self) -> None:
        self.table = self.exam.new
        self.key, self.label = str(self.table.roles.id), self.table.label()

    def joined(self) -> pl.Series:
        """The label of each of the table's rows: its own, else one that was bought."""
        own = self.table.frame.select(self.label).collect().to_series()
        if not own.has_nulls():
            return own
        bought = self._ids.join(self._stored(), on=self.key, how="left", maintain_order="left")
        return own.cast(self._types[self.label]).fill_null(bought[self.label])

    def add(self, sheet: Path, *, new_classes: bool) -> int:
        """Takes in a filled request, whose labels replace earlier ones. Gives their number."""
        given = self._filled(sheet)
        if len(strangers := given.join(self._ids, on=self.key, how="anti", nulls_equal=True)):
            raise DataError(
                f"{sheet.name} labels {plural(len(strangers), 'row')} that the test set lacks: "
                f"{self.key} {listing(strangers[self.key], 5)}"
            )
        if len(twice := given.filter(pl.col(self.key).is_duplicated())[self.key].unique()):
            raise DataError(f"{sheet.name} has different labels for {self.key} {listing(twice, 5)}")
        known, found = self._classes(), set(map(as_class, given[self.label]))
        if len(known) > 1 and not new_classes and (unknown := sorted(found - known)):
            raise DataError(
                f"{sheet.name} has the label {listing(unknown, 5)}, and the classes so far are "
                f"{listing(sorted(known))}. Correct it, or accept it with --new-classes"
            )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        pl.concat([self._stored(), given]).unique(self.key, keep="last").write_parquet(partial)
        partial.replace(self.path)
        return len(given)

    def holds_all_of(self, sheet: Path) -> bool:
        """Whether nothing is lost if this request is written over."""
        try:
            return (
                self._filled(sheet).join(self._stored(), on=[*self._types], how="anti").is_empty()
            )
        except DataError:
            return False

    def _filled(self, sheet: Path) -> pl.DataFrame:
        return read_sheet(sheet, self._types).drop_nulls(self.label).unique()

    def _stored(self) -> pl.DataFrame:
        if not self.path.exists():
            return pl.DataFrame(schema=self._types)
        stored = pl.read_parquet(self.path.read_bytes())
        return pl.DataFrame(
            stored.to_series(at).cast(dtype).alias(name)
            for at, (name, dtype) in enumerate(self._types.items())
        )

    def _classes(self) -> set[Any]:
        if not self.exam.gate.metric.scoring.binary:
            return set()
        predicted = (t.distinct(PREDICTION) for t in (self.table, self.exam.old) if t)
        labelled = map(as_class, self.joined().drop_nulls().unique())
        return {*labelled, *class_scores(self.table)}.union(*predicted)

    @cached_property
    def _ids(self) -> pl.DataFrame:
        if self.table.roles.id is None:
            raise DataError("labels are matched to rows by id: give the gate's Data(id=...)")
        ids = self.table.frame.select(self.table.column(self.key)).collect()
        if ids[self.key].has_nulls() or ids[self.key].is_duplicated().any():
            raise DataError(
                f"labels are matched to rows by {self.key}, which is missing or repeats"
            )
        return ids

    @cached_property
    def _types(self) -> dict[str, pl.DataType]:
        prediction(self.table)
        source = PREDICTION if self.table.kind(self.label, NOTHING) == NOTHING else self.label
        dtype = self.table.schema[source]
        is_text = isinstance(dtype, pl.Categorical | pl.Enum)
        return {self.key: self._ids.dtypes[0], self.label: pl.String() if is_text else dtype}
