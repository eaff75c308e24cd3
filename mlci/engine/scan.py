"""Runs many tallies as one polars plan, computing what they share once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import polars as pl

from mlci.engine.tally import OF_VALUES, POSITION, Tally


def scan(tallies: Sequence[Tally], *, in_memory: bool, small: bool = False) -> list[pl.DataFrame]:
    """The outcome of each tally, in order. On a `small` table, streaming is not worth its start."""
    alike: dict[Hashable, list[Tally]] = defaultdict(list)
    for tally in tallies:
        # `.meta` compares expressions by their structure, where `==` would build a new one.
        filters = tuple(condition.meta for condition in tally.filters)
        keys = tuple(key.meta for key in tally.keys.values())
        alike[id(tally.frame), tally.offset, filters, keys].append(tally)

    queries = [_Query(group) for group in alike.values()]
    # On a table in memory, polars' streaming engine is the faster only at counting groups.
    streamed = [query for query in queries if (query.counts_groups and not small) or not in_memory]
    others = [query for query in queries if query not in streamed]
    frames = pl.collect_all([query.build() for query in streamed], engine="streaming")
    frames += pl.collect_all([query.build() for query in others], engine="in-memory")
    outcomes = {
        tally: query.outcome(tally, frame)
        for query, frame in zip(streamed + others, frames, strict=True)
        for tally in query.tallies
    }
    return [outcomes[tally] for tally in tallies]


class _Query:
    """One group-by that serves every tally with the same rows and keys."""

    def __init__(self, tallies: list[Tally]) -> None:
        self.tallies = tallies
        self.counts_groups = any(tally.keys and tally.counted for tally in tallies)
        self.values: dict[str, pl.Expr] = {}
        self.names: dict[Tally, str] = {}
        known: dict[Hashable, str] = {}
        for tally in tallies:
            if tally.value is not None:
                name = self.names[tally] = known.setdefault(tally.value.meta, f"__v{len(known)}")
                self.values[name] = tally.value

    def build(self) -> pl.LazyFrame:
        first = self.tallies[0]
        keys = {f"__k{i}": key for i, key in enumerate(first.keys.values())}
        frame = first.frame
        if any(POSITION in key.meta.root_names() for key in keys.values()):
            frame = frame.with_row_index(POSITION, first.offset)
        if first.filters:
            frame = frame.filter(*first.filters)
        # Values are worked out before grouping, so that a rule which looks at other rows
        # means the same with groups as without.
        frame = frame.with_columns(**keys, **self.values)
        if keys and not self.counts_groups:
            return (
                frame.select(pl.col(*keys).unique())
                if len(keys) == 1
                else frame.select(*keys).unique()
            )
        wanted = {(name, s): None for tally, name in self.names.items() for s in tally.statistics}
        summaries = {f"{name}{s}": OF_VALUES[s](pl.col(name)) for name, s in wanted}
        summaries["rows"] = pl.len()
        return frame.group_by(*keys).agg(**summaries) if keys else frame.select(**summaries)

    def outcome(self, tally: Tally, frame: pl.DataFrame) -> pl.DataFrame:
        sources = {name: f"__k{i}" for i, name in enumerate(tally.keys)}
        sources |= {"rows": "rows"} if tally.counted else {}
        sources |= {s: f"{self.names[tally]}{s}" for s in tally.statistics}
        return pl.DataFrame([frame.get_column(old).alias(new) for new, old in sources.items()])
