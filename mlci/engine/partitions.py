"""Tallies with too many keys for memory: their outcomes are partitioned, and each is digested."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from mlci.engine import query
from mlci.engine.tally import ALL_FOLDS, ANSWER, FOLD, Around, Digest, Tally
from mlci.parts import columns
from mlci.parts.frames import Parts, Span
from mlci.parts.keyed import hashed, partitions_for, split
from mlci.parts.pool import Held

_SUMS = ("rows", "count", "sum")
_GROUP = "__all"
"""One more key, so that a tally without groups has one group."""


def digested(tallies: Sequence[Tally], parts: Parts) -> dict[Tally, pl.DataFrame]:
    """One shuffle at a time, which serves all tallies that differ only in their digests' work."""
    alike: dict[Hashable, list[Tally]] = defaultdict(list)
    for tally in tallies:
        assert tally.digest
        # `.meta` compares expressions by their structure, where `==` would build a new one.
        keys = tuple((name, key.meta) for name, key in tally.keys.items())
        rows = tuple(condition.meta for condition in tally.filters), keys, tally.counted
        value = None if tally.value is None else tally.value.meta
        how = tally.digest.keys, tally.digest.by, tally.digest.ordered
        alike[rows, value, tally.statistics, how].append(tally)
    return {
        tally: outcome
        for same in alike.values()
        for tally, outcome in zip(same, _shuffled(same, parts), strict=True)
    }


def _shuffled(tallies: Sequence[Tally], parts: Parts) -> Iterator[pl.DataFrame]:
    tally, digests = tallies[0].detached(), [t.digest for t in tallies if t.digest]
    count = partitions_for(parts, 4 * len(tally.keys))
    cuts = columns.cuts(parts, tally.keys[digests[0].by[0]], count) if digests[0].ordered else None
    count = count if cuts is None else len(cuts) + 1
    partitions = parts.shuffle(partial(_spread, tally, digests[0], cuts, count), count)
    around = _around(tally, digests[0], partitions, parts) if cuts is not None else [None] * count
    jobs = zip(around, partitions, strict=True)
    found = list(parts.pool.map(partial(_digest, tally, digests), jobs))
    groups = pl.concat(groups for groups, _ in found)
    for at in range(len(tallies)):
        answers = [each[at] for _, listed in found for each in listed]
        yield groups.with_columns(pl.Series(ANSWER, answers, dtype=pl.Object)).drop(_GROUP)


def _spread(
    tally: Tally,
    digest: Digest[Any],
    cuts: pl.Series | None,
    count: int,
    frame: pl.LazyFrame,
    span: Span,
) -> list[pl.DataFrame]:
    (outcome,) = query.run([tally.on(frame, span.start)], in_memory=False)
    if cuts is None:
        return split(outcome, hashed(outcome.select(digest.by), count), count)
    return split(outcome, cuts.search_sorted(outcome[digest.by[0]]), count)


def _groups(tally: Tally, digest: Digest[Any]) -> list[str]:
    return [_GROUP, *(key for key in tally.keys if key not in digest.keys)]


def _with_all_folds(outcome: pl.DataFrame) -> list[pl.DataFrame]:
    """Answers on folds cannot be merged, so all rows are digested once more, as one fold."""
    if FOLD not in outcome.columns:
        return [outcome]
    return [outcome, outcome.with_columns(pl.lit(ALL_FOLDS, outcome[FOLD].dtype).alias(FOLD))]


def _around(
    tally: Tally, digest: Digest[Any], partitions: Sequence[Sequence[Held]], parts: Parts
) -> list[pl.DataFrame]:
    """For each partition, each group's sums in the partitions below it and in those above."""
    groups = _groups(tally, digest)
    sums = [name for name in _SUMS if name in ("rows", *tally.statistics)]

    def totals(place: int, pieces: list[pl.DataFrame]) -> pl.DataFrame:
        present = pl.concat(pieces).drop_nulls(digest.by).with_columns(**{_GROUP: pl.lit(0)})
        each = [pl.col(name).cast(pl.Int64).sum() for name in sums]
        summed = pl.concat(_with_all_folds(present.group_by(groups).agg(each)))
        return summed.group_by(groups).agg(each).with_columns(__place=place)

    found = pl.concat(parts.pool.map(totals, enumerate(partitions)))
    sides = {
        side: pl.struct(pl.col(n).cum_sum(reverse=side == "above") - pl.col(n) for n in sums)
        for side in ("below", "above")
    }
    found = found.with_columns(**{side: sums.over(groups) for side, sums in sides.items()})
    return split(found.select(*groups, *sides), found["__place"], len(partitions))


def _digest(
    tally: Tally,
    digests: Sequence[Digest[Any]],
    around: pl.DataFrame | None,
    pieces: list[pl.DataFrame],
) -> tuple[pl.DataFrame, list[list[Any]]]:
    """The groups that have rows in one partition, and for each the answer of every digest."""
    groups = _groups(tally, digests[0])
    stacked = pl.concat(pieces)
    pieces.clear()
    heads, answers = [stacked.clear().with_columns(**{_GROUP: pl.lit(0)}).select(groups)], []
    for rows in _with_all_folds(stacked):
        outcome = tally.merge([rows]).with_columns(**{_GROUP: pl.lit(0)})
        each = outcome.partition_by(groups) if len(groups) > 1 else [outcome]
        each = [counts for counts in each if len(counts)]
        heads.append(pl.concat([heads[0], *(c.select(groups)[[0]] for c in each)]))
        places = [Around()] * len(each)
        if around is not None:
            sides = heads[-1].join(around, groups, "left", nulls_equal=True, maintain_order="left")
            places = [Around(b or {}, a or {}) for b, a in sides.select("below", "above").rows()]
        answers += [
            [digest.work(counts.drop(groups), place) for digest in digests]
            for counts, place in zip(each, places, strict=True)
        ]
    return pl.concat(heads, rechunk=True), answers
