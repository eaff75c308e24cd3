"""A frame as consecutive parts, each of which fits in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import polars as pl

from mlci.errors import DataError
from mlci.parts.pool import Held, Job, Pool

T = TypeVar("T")

PART_ROWS, PART_CELLS = 2_000_000, 40_000_000
_STREAMED_ROWS = 100_000

Columns = pl.DataFrame | pl.LazyFrame
"""Columns to add to a table: in memory, or in parts like the table's."""
Make = Callable[[Sequence[pl.DataFrame]], pl.LazyFrame]
PartWork = Callable[[pl.LazyFrame, "Span"], T]


def rows_that_fit(columns: int) -> int:
    return max(1, min(PART_ROWS, PART_CELLS // max(columns, 1)))


@dataclass(frozen=True)
class Span:
    start: int
    height: int

    def of(self, rising: Any) -> slice:
        """Which of these positions, in a sorted array, lie within it."""
        return slice(*rising.searchsorted([self.start, self.start + self.height]))


@dataclass(frozen=True)
class Part:
    height: int
    make: Make
    """Gives its rows, from the frames that the pool holds for it."""
    held: tuple[Held, ...] = ()


@dataclass(frozen=True, eq=False)
class Parts:
    pool: Pool
    each: tuple[Part, ...]
    schema: Mapping[str, pl.DataType]

    def __post_init__(self) -> None:
        most = 2 ** (32 if pl.get_index_type() == pl.UInt32 else 64) - 1
        if self.height > most:
            raise DataError(f"polars counts up to {most:,} rows: pip install 'polars[rt64]'")

    @staticmethod
    def of(frame: Columns) -> "Parts | None":
        """Those that a frame was made of. A frame derived from it has none."""
        return vars(frame).get("_parts")

    @classmethod
    def kept(cls, pool: Pool, held: Sequence[Held]) -> "Parts":
        """Of frames that a pool holds, in the narrowest types that take them all."""
        found = list(pool.map(_shape, [(None, [one]) for one in held]))
        empty = pl.concat([e for h, e in found if h] or [found[0][1]], how="diagonal_relaxed")

        def make(frames: Sequence[pl.DataFrame]) -> pl.LazyFrame:
            return pl.concat([empty, frames[0]], how="diagonal_relaxed").lazy()

        each = (Part(height, make, (one,)) for (height, _), one in zip(found, held, strict=True))
        return cls(pool, tuple(part for part in each if part.height), empty.schema)

    @property
    def height(self) -> int:
        return sum(part.height for part in self.each)

    @property
    def spans(self) -> list[Span]:
        starts = accumulate((part.height for part in self.each), initial=0)
        return [Span(start, part.height) for start, part in zip(starts, self.each, strict=False)]

    def frame(self, whole: pl.LazyFrame | None = None) -> pl.LazyFrame:
        """All rows, for any query. By default it fetches from each part what the query asks for."""
        from polars.io.plugins import register_io_source

        def source(
            columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            for fetched in self.map(partial(_fetched, columns, predicate, rows), rows=rows):
                # polars reads a few frames ahead, however large they are.
                yield from fetched.iter_slices(_STREAMED_ROWS)

        frame = register_io_source(source, schema=self.schema) if whole is None else whole.clone()
        vars(frame)["_parts"] = self
        return frame

    def map(self, work: PartWork[T], *, rows: int | None = None) -> Iterator[T]:
        """The answer on each part, or on those that hold the first `rows`."""
        return self.pool.map(partial(_on_part, work), self._jobs(rows))

    def keep(self, work: PartWork[pl.DataFrame]) -> "Parts":
        return self.kept(self.pool, self.pool.keep(partial(_on_part, work), self._jobs()))

    def shuffle(self, work: PartWork[list[pl.DataFrame]], count: int) -> list[Sequence[Held]]:
        return self.pool.shuffle(partial(_on_part, work), self._jobs(), count)

    def then(self, change: Callable[[pl.LazyFrame], pl.LazyFrame]) -> "Parts":
        """`change` works on each row by itself, and keeps every row."""
        each = (replace(part, make=partial(_changed, change, part.make)) for part in self.each)
        return Parts(self.pool, tuple(each), change(self._empty).collect_schema())

    def where(self, condition: pl.Expr) -> "Parts":
        narrowed = self.then(lambda frame: frame.filter(condition))
        heights = narrowed.map(lambda frame, _: frame.select(pl.len()).collect().item())
        each = (replace(p, height=h) for p, h in zip(narrowed.each, heights, strict=True) if h)
        return replace(narrowed, each=tuple(each))

    def beside(self, columns: Columns) -> "Parts":
        """With more columns of the same rows."""
        others = self.of(columns)
        if others and others.pool is self.pool and others.spans == self.spans:
            added: Iterable[Part] = others.each
        else:
            whole = columns.lazy().collect()
            added = (
                Part(span.height, partial(constant, whole.slice(span.start, span.height)))
                for span in self.spans
            )
        each = (
            Part(a.height, partial(_side_by_side, a.make, b.make, len(a.held)), a.held + b.held)
            for a, b in zip(self.each, added, strict=True)
        )
        return Parts(self.pool, tuple(each), {**self.schema, **columns.collect_schema()})

    def can_split(self, expressions: Iterable[pl.Expr], also: Mapping[str, Any] = {}) -> bool:
        """Whether each gives on a part what it gives on those rows within the whole."""
        schema = {**self.schema, **also}
        return all(is_by_row(one, schema) for one in expressions)

    @property
    def _empty(self) -> pl.LazyFrame:
        return pl.LazyFrame(schema=self.schema)

    def _jobs(self, rows: int | None = None) -> list[Job]:
        return [
            ((part.make, span), part.held)
            for part, span in zip(self.each, self.spans, strict=True)
            if rows is None or span.start < rows
        ]


def is_by_row(expression: pl.Expr, schema: Mapping[str, Any]) -> bool:
    """Whether its value on a row depends on that row alone."""
    try:
        return expression.meta.is_row_separable(schema=schema)
    except pl.exceptions.PolarsError:
        return False  # running it on the whole will say what is wrong


def selected(frame: pl.LazyFrame, **columns: pl.Expr) -> Columns:
    """They stay in parts if the frame is."""
    parts = Parts.of(frame)
    if parts and parts.can_split(columns.values()):
        return parts.then(lambda rows: rows.with_columns(**columns).select(*columns)).frame()
    return frame.select(**columns).collect()


def extended(columns: Columns, *more: pl.Expr) -> Columns:
    """`with_columns`, for expressions that work row by row."""
    parts = Parts.of(columns)
    return (
        parts.then(lambda c: c.with_columns(more)).frame() if parts else columns.with_columns(more)
    )


def answers(columns: Columns, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
    """The answer on each part. A frame that has no parts is one."""
    if (parts := Parts.of(columns)) and parts.each:
        return parts.map(lambda frame, _: work(frame.collect()))
    return iter([work(columns.lazy().collect())])


def fetched(columns: Columns) -> Iterator[pl.DataFrame]:
    return answers(columns, lambda rows: rows)


def constant(frame: Columns, _: Sequence[pl.DataFrame]) -> pl.LazyFrame:
    return frame.lazy()


def _on_part(work: PartWork[T], about: tuple[Make, Span], held: list[pl.DataFrame]) -> T:
    return work(about[0](held), about[1])


def _shape(_: Any, held: list[pl.DataFrame]) -> tuple[int, pl.DataFrame]:
    return held[0].height, held[0].clear()


def _changed(
    change: Callable[[pl.LazyFrame], pl.LazyFrame], make: Make, held: Sequence[pl.DataFrame]
) -> pl.LazyFrame:
    return change(make(held))


def _side_by_side(left: Make, right: Make, cut: int, held: Sequence[pl.DataFrame]) -> pl.LazyFrame:
    return pl.concat([left(held[:cut]), right(held[cut:])], how="horizontal")


def _fetched(
    columns: list[str] | None,
    predicate: pl.Expr | None,
    rows: int | None,
    frame: pl.LazyFrame,
    span: Span,
) -> pl.DataFrame:
    frame = frame if rows is None else frame.head(rows - span.start)
    frame = frame if predicate is None else frame.filter(predicate)
    return (frame if columns is None else frame.select(pl.selectors.by_name(columns))).collect()
