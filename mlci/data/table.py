"""A table that has been opened: what checks are planned against."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from mlci.data.values import NOTHING, NUMBER, TEXT, as_class, kind_of_type
from mlci.errors import DataError
from mlci.parts.frames import Columns, Parts
from mlci.text import listing, show

if TYPE_CHECKING:
    import pandas as pd

    from mlci.data.source import Data

ToPandas = Callable[[Sequence[str]], "pd.DataFrame"]
Frame = pl.DataFrame | pl.LazyFrame

FEW_ROWS = 50_000
ON_FEW_ROWS: dict[str, Any] = {
    "engine": "in-memory",
    "optimizations": pl.QueryOptFlags.none(projection_pushdown=True, simplify_expression=True),
}
"""Streaming, and looking for other optimisations, cost a moment that they never earn back."""


@dataclass(frozen=True)
class Roles:
    id: str | None = None
    label: str | None = None
    prediction: str | None = None
    score: str | Mapping[Any, str] | None = None
    """The positive class's column, or a column for each class."""
    entity: str | None = None
    time: str | None = None
    box: tuple[str, ...] = ()
    positive: Any = None

    @property
    def outputs(self) -> list[str]:
        scores = self.score.values() if isinstance(self.score, Mapping) else [self.score]
        return [name for name in (self.prediction, *scores) if name is not None]

    @property
    def columns(self) -> list[str]:
        names = (self.id, self.label, self.entity, self.time, *self.box, *self.outputs)
        return [name for name in names if name is not None]


@dataclass(frozen=True, eq=False)
class Table:
    frame: pl.LazyFrame
    """NaN has become null, so that "missing" has one meaning."""
    schema: Mapping[str, pl.DataType]
    height: int
    roles: Roles
    to_pandas: ToPandas
    """Some of the source's columns, with the types that a model would have been fitted on."""
    in_memory: bool = True
    outputs: tuple[str, ...] = ()
    """The columns that hold predictions and scores."""
    baseline: "Table | None" = None
    """The same rows, with the baseline model's outputs."""
    predict: "Callable[[Table], Table] | None" = None
    """Adds to other rows the outputs of the model that gave these rows theirs."""
    open: "Callable[[Data], Table] | None" = None
    """Reads another table that a check names, once a run, and refuses a sealed one."""
    timed_batch: int | None = None
    """Asks `predict` to use batches of this size, and to add the seconds that each call took."""
    flaws: Mapping[str, str] = field(default_factory=dict)
    """For each column of a file that could not be read in full, why `require` refuses it."""
    files: Sequence[tuple[Path, pl.LazyFrame]] = ()
    """The Parquet files that it is made of, in order, which a worker can read for itself."""
    pandas_types: Callable[[], Mapping[str, Any]] = dict
    """Of a table in parts: the types that a part would not get by itself, and the whole has."""

    @classmethod
    def of(cls, frame: pl.LazyFrame, height: int, roles: Roles, to_pandas: ToPandas) -> "Table":
        schema = dict(frame.collect_schema())
        # A name such as "*" or "^x$" would be taken for a pattern, so floats are picked by type.
        frame = frame.with_columns(pl.selectors.float().fill_nan(None))
        return cls(frame, schema, height, roles, to_pandas)

    def with_columns(self, extra: Columns) -> "Table":
        added = extra.collect_schema()

        def without(frame: pl.LazyFrame) -> pl.LazyFrame:
            return frame.drop(*added, strict=False)

        if parts := Parts.of(self.frame):
            frame = parts.then(without).beside(extra).frame()
        else:
            frame = pl.concat([without(self.frame), extra.lazy()], how="horizontal")
        return replace(self, frame=frame, schema={**self.schema, **added}, files=())

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Runs a query on its rows, with the engine that suits their number."""
        return query.collect(**ON_FEW_ROWS) if self.height <= FEW_ROWS else query.collect()

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.flaws:
                raise DataError(self.flaws[name])
            if name not in self.schema:
                known = [column for column in self.schema if not column.startswith("__")]
                guess = "".join(f" (is it {n!r}?)" for n in get_close_matches(name, known, 1, 0.75))
                raise DataError(
                    f"there is no column {name!r}{guess}; the columns are {listing(known, 60)}"
                )

    def column(self, name: str) -> pl.Expr:
        self.require([name])
        return pl.col(name)

    def kind(self, name: str, wanted: str = NUMBER) -> str:
        """What a column holds. The type of one without any value tells nothing."""
        self.require([name])
        kind = kind_of_type(self.schema[name])
        if kind == wanted:
            return kind
        return kind if len(self.collect(self.frame.select(name).drop_nulls().head(1))) else NOTHING

    def numbers(self, name: str) -> pl.Expr:
        kind = self.kind(name)
        if kind not in (NUMBER, NOTHING):
            raise DataError(f"column {name!r} holds {kind}, not numbers{self.stray_text(name)}")
        cell = pl.col(name)
        return cell if isinstance(self.schema[name], pl.Float64) else cell.cast(pl.Float64)

    def stray_text(self, name: str) -> str:
        """Points at the first cell that keeps a column of mostly numbers from being numeric."""
        if kind_of_type(self.schema[name]) != TEXT:
            return ""
        cells = self.frame.select(cell=pl.col(name).cast(pl.String)).with_row_index().drop_nulls()
        stray = pl.col("cell").cast(pl.Float64, strict=False).is_null()
        first = cells.filter(stray.mean() <= 0.5, stray).head(1).collect()
        return "".join(f" (position {at} holds {show(cell)})" for at, cell in first.rows())

    def label(self) -> str:
        if self.roles.label is None:
            raise DataError("this check needs labels: name their column with Data(label=...)")
        self.require([self.roles.label])
        return self.roles.label

    def distinct(self, name: str) -> list[Any]:
        """A column's values, in order, with one spelling for `True`, `1` and `1.0`."""
        if name not in self._distinct:
            column = self.column(name)
            if self.schema[name].is_integer():  # two classes are told far sooner by their range
                ends = self.frame.select(low=column.min(), high=column.max())
                low, high = self.collect(ends).row(0)
                if low is not None and high - low <= 1:
                    return self._distinct.setdefault(name, sorted({low, high}))
            values = self.collect(self.frame.select(column.drop_nulls().unique()))
            self._distinct[name] = sorted(as_class(value) for value in values.to_series())
        return self._distinct[name]

    @cached_property
    def _distinct(self) -> dict[str, list[Any]]:
        return {}

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any name, type, value or row order, and with polars' version."""
        digest = hashlib.sha256(repr((pl.__version__, self.schema)).encode())
        parts = Parts.of(self.frame)
        for hashes in parts.map(_row_hashes) if parts else [_row_hashes(self.frame)]:
            digest.update(hashes)
        return digest.hexdigest()


def collected(frame: Frame) -> pl.DataFrame:
    return frame if isinstance(frame, pl.DataFrame) else frame.collect()


def _row_hashes(frame: pl.LazyFrame, *_: object) -> bytes:
    by_text = pl.selectors.categorical().cast(pl.String)
    return frame.with_columns(by_text).collect().hash_rows().to_numpy().tobytes()


def refuse_repeated(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise DataError(f"more than one column is named {listing(repeated)}")
