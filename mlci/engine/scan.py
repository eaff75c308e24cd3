"""Runs tallies: on a table as a whole, or on each of its parts with the outcomes merged."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import polars as pl

from mlci.engine import query
from mlci.engine.partitions import digested
from mlci.engine.tally import POSITION, Tally
from mlci.parts import frames
from mlci.parts.frames import Parts, Span

FEW_KEYS = 20_000
"""Up to so many for each part are merged in memory, though the tally has a digest."""


def scan(tallies: Sequence[Tally], *, in_memory: bool, small: bool = False) -> list[pl.DataFrame]:
    """The outcome of each tally, in order. On a `small` table, streaming is not worth its start."""
    split: dict[Parts, list[Tally]] = defaultdict(list)
    whole: list[Tally] = []
    for tally in tallies:
        parts = Parts.of(tally.frame)
        (split[parts] if parts and _is_split(tally, parts) else whole).append(tally)
    if not split:
        return query.run(tallies, in_memory=in_memory, small=small)
    outcomes = dict(zip(whole, query.run(whole, in_memory=False), strict=True))
    for parts, own in split.items():
        outcomes |= _in_parts(own, parts)
    return [outcomes[tally] for tally in tallies]


def _is_split(tally: Tally, parts: Parts) -> bool:
    if not parts.each or (parts.height <= frames.PART_ROWS and parts.pool.least_parts == 1):
        return False  # a table that is only wide streams well as it is
    values = [] if tally.value is None else [tally.value]
    asked = [*tally.filters, *tally.keys.values(), *values]
    return parts.can_split(asked, also={POSITION: pl.get_index_type()})


def _in_parts(tallies: Sequence[Tally], parts: Parts) -> dict[Tally, pl.DataFrame]:
    """Those with a digest and many keys are partitioned. The first rows tell which they are."""
    many: set[Tally] = set()
    if keyed := [tally for tally in tallies if tally.digest]:
        first = partial(_outcomes, [tally.detached() for tally in keyed], 5 * FEW_KEYS)
        (found,) = parts.map(first, rows=1)
        many = {tally for tally, outcome in zip(keyed, found, strict=True) if outcome is None}
    merged: dict[Tally, list[pl.DataFrame]] = {t: [] for t in tallies if t not in many}
    work = partial(_outcomes, [tally.detached() for tally in merged], None)
    for found in parts.map(work) if merged else ():
        for (tally, so_far), outcome in zip(merged.items(), found, strict=True):
            if outcome is None:
                many.add(tally)
                continue
            so_far.append(outcome)
            # Merging whenever the rows have doubled keeps both memory and time in proportion.
            if len(so_far) % 8 == 0 and sum(map(len, so_far)) >= 2 * len(so_far[0]):
                so_far[:] = [tally.merge(so_far)]
    outcomes = {tally: tally.merge(each) for tally, each in merged.items() if tally not in many}
    return outcomes | digested([tally for tally in tallies if tally in many], parts)


def _outcomes(
    tallies: Sequence[Tally], rows: int | None, frame: pl.LazyFrame, span: Span
) -> list[pl.DataFrame | None]:
    frame = frame if rows is None else frame.head(rows)
    found = query.run([tally.on(frame, span.start) for tally in tallies], in_memory=False)
    for tally, outcome in zip(tallies, found, strict=True):
        for guard in tally.guards:
            guard(outcome)
    return [
        None if tally.digest and len(outcome) > FEW_KEYS else outcome
        for tally, outcome in zip(tallies, found, strict=True)
    ]
