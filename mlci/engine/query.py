"""Runs many tallies as one polars plan, computing what they share once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import polars as pl

from mlci.data.table import ON_FEW_ROWS
from mlci.engine.tally import OF_VALUES, POSITION, Tally

_SUMMARIES: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    **{str(statistic): summarise for statistic, summarise in OF_VALUES.items()},
    "values": lambda value: value.unique().implode(),
}


def run(tallies: Sequence[Tally], *, in_memory: bool, small: bool = False) -> list[pl.DataFrame]:
    """The outcome of each tally, in order. On a `small` table, streaming is not worth its start."""
    alike: dict[tuple[Hashable, ...], list[Tally]] = defaultdict(list)
    for tally in tallies:
        # `.meta` compares expressions by their structure, where `==` would build a new one.
        filters = tuple(condition.meta for condition in tally.filters)
        # A query for each column's distinct values would cost more to plan than to run.
        joins_totals = in_memory and _lists_values(tally)
        keys = () if joins_totals else tuple(key.meta for key in tally.keys.values())
        alike[id(tally.frame), tally.offset, filters, keys].append(tally)

    queries = [_Query(group, is_keyed=bool(keys)) for (*_, keys), group in alike.items()]
    # On a table in memory, polars' streaming engine is the faster only at counting groups.
    streamed = [query for query in queries if (query.counts_groups and not small) or not in_memory]
    others = [query for query in queries if query not in streamed]
    frames = _collected(streamed, engine="streaming")
    frames += _collected(others, **(ON_FEW_ROWS if small else {"engine": "in-memory"}))
    outcomes = {
        tally: query.outcome(tally, frame)
        for query, frame in zip(streamed + others, frames, strict=True)
        for tally in query.tallies
    }
    return [outcomes[tally] for tally in tallies]


def _collected(queries: Sequence["_Query"], **how: Any) -> list[pl.DataFrame]:
    return pl.collect_all([query.build() for query in queries], **how) if queries else []


def _lists_values(tally: Tally) -> bool:
    return not tally.counted and len(tally.keys) == 1


class _Query:
    """One group-by that serves every tally with the same rows and keys."""

    def __init__(self, tallies: list[Tally], *, is_keyed: bool) -> None:
        self.tallies, self.is_keyed = tallies, is_keyed
        self.counts_groups = any(tally.keys and tally.counted for tally in tallies)
        self.values: dict[str, pl.Expr] = {}
        self.names: dict[Tally, str] = {}
        self._outcomes: dict[Hashable, pl.DataFrame] = {}
        known: dict[Hashable, str] = {}
        for tally in tallies:
            value = tally.value if is_keyed else next(iter(tally.keys.values()), tally.value)
            if value is None:
                continue
            if (meta := value.meta).is_column():
                self.names[tally] = meta.output_name()
            else:
                name = self.names[tally] = known.setdefault(meta, f"__v{len(known)}")
                self.values[name] = value

    def build(self) -> pl.LazyFrame:
        first = self.tallies[0]
        given = first.keys.values() if self.is_keyed else ()
        keys = {f"__k{i}": key for i, key in enumerate(given)}
        frame = first.frame
        if any(POSITION in key.meta.root_names() for key in keys.values()):
            frame = frame.with_row_index(POSITION, first.offset)
        if first.filters:
            frame = frame.filter(*first.filters)
        # Values are worked out before grouping, so that a rule which looks at other rows
        # means the same with groups as without.
        frame = frame.with_columns(**keys, **self.values) if keys or self.values else frame
        if keys and not self.counts_groups:
            return (
                frame.select(pl.col(*keys).unique())
                if len(keys) == 1
                else frame.select(*keys).unique()
            )
        wanted: dict[str, dict[str, None]] = defaultdict(dict)
        for tally, name in self.names.items():
            for statistic in ["values"] if tally.keys and not keys else tally.statistics:
                wanted[statistic][name] = None
        # One expression for all columns is built far sooner than one for each.
        summaries = [_SUMMARIES[s](pl.col(*names)).name.suffix(s) for s, names in wanted.items()]
        summaries.append(pl.len().alias("rows"))
        return frame.group_by(*keys).agg(summaries) if keys else frame.select(summaries)

    def outcome(self, tally: Tally, frame: pl.DataFrame) -> pl.DataFrame:
        key = (self.names.get(tally), tuple(tally.keys), tally.counted, tally.statistics)
        if key not in self._outcomes:
            self._outcomes[key] = self._picked(tally, frame)
        return self._outcomes[key]

    def _picked(self, tally: Tally, frame: pl.DataFrame) -> pl.DataFrame:
        if tally.keys and not self.is_keyed:
            values: pl.Series = frame.get_column(f"{self.names[tally]}values")[0]
            return values.to_frame(*tally.keys)
        sources = {name: f"__k{i}" for i, name in enumerate(tally.keys)}
        sources |= {"rows": "rows"} if tally.counted else {}
        sources |= {s: f"{self.names[tally]}{s}" for s in tally.statistics}
        first, *rest = (frame.get_column(old).alias(new) for new, old in sources.items())
        return first.to_frame().hstack(rest, in_place=True)
