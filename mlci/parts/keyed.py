"""Brings the rows with equal keys together, in partitions that each fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import polars as pl

from mlci.parts.frames import Columns, Parts, Span, fetched, rows_that_fit
from mlci.parts.pool import Held, Pool

_AT, _ROWS = "__at", "__rows"


def split(frame: pl.DataFrame, places: pl.Series, count: int) -> list[pl.DataFrame]:
    """The rows of each place from 0 to `count - 1`, in their order."""
    found = frame.with_columns(__place=places).partition_by(
        "__place", as_dict=True, include_key=False
    )
    empty = frame.clear()
    return [found.get((place,), empty) for place in range(count)]


def hashed(keys: pl.DataFrame, count: int) -> pl.Series:
    """A place for each row, which is the same for equal keys in every process."""
    # A category's code differs between processes, and could hide in a list.
    plain = keys.select(~pl.selectors.nested())
    plain = plain.with_columns(pl.selectors.categorical().cast(pl.String))
    return (
        plain.hash_rows(seed=1) % count
        if plain.width
        else pl.zeros(keys.height, pl.UInt32, eager=True)
    )


def partitions_for(parts: Parts, columns: int) -> int:
    """How many it takes, where working on a row needs the memory of so many columns."""
    return max(-(-parts.height // rows_that_fit(columns)), parts.pool.least_parts)


def matched(
    ours: Columns,
    theirs: Columns,
    keys: Sequence[str],
    work: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame],
) -> Columns:
    """What `work` gives for each of our rows, when it sees the rows of both that share its keys.

    It runs in this process, since the two need not be in one pool.
    """
    own, other = Parts.of(ours), Parts.of(theirs)
    if not (own or other):
        return work(ours.lazy().collect(), theirs.lazy().collect())
    pool, width = own.pool.local() if own else Pool(), 4 * len(ours.collect_schema())
    count = max(partitions_for(parts, width) for parts in (own, other) if parts)
    heights = [part.height for part in own.each] if own else []
    starts = list(accumulate(heights[:-1], initial=0))

    def spread(rows: pl.DataFrame, _: object) -> list[pl.DataFrame]:
        return split(rows, hashed(rows.select(pl.selectors.by_name(keys)), count), count)

    def partitioned(frames: Iterator[pl.DataFrame]) -> list[Sequence[Held]]:
        return pool.shuffle(spread, ((frame, []) for frame in frames), count)

    def sent_back(cut: int, held: list[pl.DataFrame]) -> list[pl.DataFrame]:
        rows = pl.concat(held[:cut], rechunk=True)
        found = work(rows.drop(_AT), pl.concat(held[cut:], rechunk=True)).with_columns(rows[_AT])
        return split(found, pl.Series(starts).search_sorted(found[_AT], "right") - 1, len(starts))

    numbered = (f.with_row_index(_AT, at) for f, at in zip(fetched(ours), starts, strict=True))
    pairs = zip(partitioned(numbered), partitioned(fetched(theirs)), strict=True)
    returned = pool.shuffle(sent_back, [(len(a), [*a, *b]) for a, b in pairs], len(starts))
    held = pool.keep(lambda _, back: pl.concat(back).sort(_AT).drop(_AT), enumerate(returned))
    found = Parts.kept(pool, held).frame()
    return found if own else found.collect()


def repeated_rows(columns: Columns) -> int:
    """How many rows equal another."""
    if not (parts := Parts.of(columns)):
        return int(columns.lazy().collect().is_duplicated().sum())
    count = partitions_for(parts, 4 * len(parts.schema))

    def spread(frame: pl.LazyFrame, _: Span) -> list[pl.DataFrame]:
        counts = frame.group_by(pl.all()).len(_ROWS).collect()
        return split(counts, hashed(counts.drop(_ROWS), count), count)

    def repeated(_: int, held: list[pl.DataFrame]) -> int:
        rows = pl.concat(held).group_by(pl.exclude(_ROWS)).sum()[_ROWS]
        return int(rows.filter(rows > 1).sum())

    return sum(parts.pool.map(repeated, enumerate(parts.shuffle(spread, count))))
