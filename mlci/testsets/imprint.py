"""Recognises a test set's rows in a table, whatever their order, format or labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import ConfigDict

from mlci.data.table import Table
from mlci.errors import DataError
from mlci.parts.frames import Columns, answers, fetched
from mlci.parts.keyed import repeated_rows
from mlci.results import Record
from mlci.testsets.hashing import Hashes, cells, digest, mixed, row_hashes

_STORED_PROBES = 2048
_KEY_COLUMNS = 6
"""So few usually tell rows apart. The rest can then come and go, and need no hashing."""
_LEAST_OVERLAP = 0.01
_FALSE_ALARM = 1e-6

_MANY_VALUES = 20

Shape = tuple[float, ...]


class Imprint(Record):
    """What is kept of a set: no label and no cell."""

    model_config = ConfigDict(val_json_bytes="hex")

    digest: str
    rows: int
    shapes: dict[str, Shape]
    """Of the columns with many values. They outlast a new name, a new unit and some rounding."""
    key: tuple[str, ...]
    """The columns that are hashed."""
    ids: tuple[str, ...]
    """Hashed too where the content does not tell rows apart. Else rows may be renumbered."""
    probes: bytes
    """The lowest hashes among the rows that occur once."""
    probe_ids: bytes
    chance: float
    """How likely a probe is to turn up in another sample of this size, or under the same id."""

    @property
    def caveat(self) -> str:
        return "" if self.key else ". The set's rows have only ids, so other rows need other ids"

    def stored(self) -> "Imprint":
        end = _STORED_PROBES * 8
        return self.model_copy(
            update={"probes": self.probes[:end], "probe_ids": self.probe_ids[:end]}
        )


@dataclass(frozen=True)
class Overlap:
    of_set: float
    of_table: float


class Rows:
    """A table's rows, hashed as each imprint asks."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._hashes: dict[tuple[str, ...], Columns] = {}

    @cached_property
    def imprint(self) -> Imprint:
        rows, ids, distinct = self.table.height, [], {}
        for name in self._names:
            values = cells(self.table, name)
            count = len(np.unique(values))
            counts_rows = count == rows and np.ptp(values) == rows - 1
            if name == self.table.roles.id or counts_rows:
                ids.append(name)
            elif count > 1:
                distinct[name] = count
        if not (ids or distinct):
            raise DataError("nothing but the label tells its rows apart: give Data(id=...)")
        content = sorted(distinct, key=lambda name: (-distinct[name], self._total(name)))
        key = content[:_KEY_COLUMNS]
        if len(np.unique(self.hashes(key))) < len(np.unique(self.hashes(content))):
            key = content
        repeats = np.unique(self.hashes(key), return_counts=True)[1]
        once, twice = int((repeats == 1).sum()), int((repeats == 2).sum())
        is_grid = math.prod(distinct.values()) <= 10 * rows  # every sample has much the same rows
        if ids and (once < rows / 2 or is_grid):
            # In a sorted table, a row is much like the one with the next id.
            by_id = self.hashes(key)[np.argsort(cells(self.table, ids[0]))]
            alike = max(((repeats / rows) ** 2).sum(), (by_id[1:] == by_id[:-1]).sum() / rows)
            chance = float(alike) if key else 0.0
        else:
            ids, chance = [], _at_most(2 * twice) / max(once, 1)  # Good and Turing's estimate
        hashes, first, repeats = np.unique(
            self.hashes([*ids, *key]), return_index=True, return_counts=True
        )
        return Imprint(
            digest=digest(np.repeat(hashes, repeats)),
            rows=rows,
            shapes={name: self._shapes[name] for name in content if name in self._shapes},
            key=tuple(key),
            ids=tuple(ids),
            probes=hashes[repeats == 1].astype("<u8").tobytes(),
            probe_ids=self.hashes(ids)[first[repeats == 1]].astype("<u8").tobytes() if ids else b"",
            chance=chance,
        )

    def hashes(self, names: Sequence[str]) -> Hashes:
        return np.concatenate([part["hash"].to_numpy() for part in fetched(self._hashed(names))])

    def _hashed(self, names: Sequence[str]) -> Columns:
        if (key := tuple(names)) not in self._hashes:
            self._hashes[key] = row_hashes(self.table, key)
        return self._hashes[key]

    def _found(self, probes: bytes, names: Sequence[str]) -> int:
        """How many of the probes are among the hashes of these columns."""
        wanted = _unpacked(probes)
        hits = answers(self._hashed(names), lambda part: _distinct_among(part, wanted))
        return int(_is_in(wanted, np.concatenate([*hits])).sum())

    def has_key_of(self, imprint: Imprint) -> bool:
        return {*imprint.ids, *imprint.key} <= self.table.schema.keys()

    def among(self, imprint: Imprint) -> NDArray[np.bool_]:
        """True on the rows that are among the imprint's probes."""
        if not self.has_key_of(imprint):
            return np.zeros(self.table.height, np.bool_)
        hashes, probes = self._hashed([*imprint.ids, *imprint.key]), _unpacked(imprint.probes)
        return np.concatenate([*answers(hashes, lambda part: _is_in(part["hash"], probes))])

    def overlap(self, imprint: Imprint, *, renamed: bool = False) -> Overlap | None:
        """How many rows the table shares with the set, if more than two samples would by chance.

        With `renamed`, the table's own key stands in for columns that it lacks.
        """
        is_as_long = imprint.rows == self.table.height
        if is_as_long and self._has_columns_of(imprint):
            return Overlap(1.0, 1.0)
        if not (renamed or self.has_key_of(imprint)):
            return None
        names = imprint if self.has_key_of(imprint) else self.imprint
        key, rows, probes = [*names.ids, *names.key], self.table.height, _unpacked(imprint.probes)
        if is_as_long and digest(np.sort(self.hashes(key))) == imprint.digest:
            return Overlap(1.0, 1.0)
        found = self._found(imprint.probes, key)
        if not found:
            return None
        if imprint.ids:
            trials, chance = self._found(imprint.probe_ids, names.ids), imprint.chance
        else:
            # The table's own repeats bound the chance too, and more tightly if it is large.
            repeated = _at_most(repeated_rows(self._hashed(key))) / rows
            trials, chance = len(probes), -math.expm1(-imprint.chance * rows / imprint.rows)
            chance = min(chance, repeated)
        from scipy.special import bdtrc

        if not bdtrc(found - 1, trials, chance) < _FALSE_ALARM:
            return None
        of_set = (found - chance * trials) / (1 - chance) / len(probes)
        of_table = min(1.0, of_set * imprint.rows / rows)
        return Overlap(of_set, of_table) if max(of_set, of_table) >= _LEAST_OVERLAP else None

    def order(self, imprint: Imprint) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The rows in a random order that their content fixes, and a fair coin for each."""
        names = imprint if self.has_key_of(imprint) else self.imprint
        hashes, id = self.hashes([*names.ids, *names.key]), self.table.roles.id
        # Equal rows are numbered, or they would all be read one after another.
        ties = pl.DataFrame({"row": hashes, "id": self.hashes([id] if id else [])})
        numbers = ties.select(pl.col("id").rank("ordinal").over("row").cast(pl.UInt64))
        draws = mixed(mixed(hashes, numbers.to_series().to_numpy()), int(imprint.digest[:16], 16))
        order = np.argsort(draws, kind="stable")
        return order, (draws[order] & 1).astype(np.bool_)

    @cached_property
    def _names(self) -> list[str]:
        roles = self.table.roles
        return [name for name in self.table.schema if name not in (roles.label, *roles.outputs)]

    def _total(self, name: str) -> float:
        values = cells(self.table, name)
        return float(np.sort(values[np.isfinite(values)]).sum())

    @cached_property
    def _shapes(self) -> dict[str, Shape]:
        shapes = {name: _shape(cells(self.table, name)) for name in self._names}
        return {name: shape for name, shape in shapes.items() if shape}

    def _has_columns_of(self, imprint: Imprint) -> bool:
        """Whether most columns are far more alike than those of two samples would be."""
        if not imprint.shapes:
            return False
        ours = {n: shape for n, shape in self._shapes.items() if n != self.table.roles.id}
        renamed = [shape for name, shape in ours.items() if name not in imprint.shapes]
        room = 0.25 / math.sqrt(imprint.rows)  # two samples are about nine times as far apart
        alike = sum(
            any(math.dist(shape, other) <= room for other in ([ours[n]] if n in ours else renamed))
            for n, shape in imprint.shapes.items()
        )
        return alike >= max(1, min(len(imprint.shapes), len(ours)) / 2)


def _shape(values: NDArray[np.float64]) -> Shape | None:
    """A few points of a column's characteristic function, which differ from sample to sample.

    None for a column that could be the same by design: one with few values, or an even grid.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < _MANY_VALUES:
        return None
    is_balanced = counts.min() > 1 and np.ptp(counts) <= 1
    gaps = np.diff(distinct)
    if is_balanced or (np.ptp(counts) <= 1 and np.ptp(gaps) <= 0.1 * gaps.mean()):
        return None
    centred = distinct - np.average(distinct, weights=counts)
    standard = centred / math.sqrt(np.average(centred**2, weights=counts))
    waves = [np.average(np.exp(1j * k * standard), weights=counts) for k in (1, 2, 3)]
    # Where one value or one outlier dominates, all samples standardise to much the same numbers.
    if abs(waves[2]) > 0.6:
        return None
    return tuple(round(float(part), 6) for wave in waves for part in (wave.real, wave.imag))


def _at_most(rows: int) -> float:
    """A generous bound on the expected number of rows that come in pairs, from the number seen."""
    return rows + 7 * math.sqrt(rows) + 24


def _unpacked(hashes: bytes) -> Hashes:
    return np.frombuffer(hashes, "<u8")


def _distinct_among(part: pl.DataFrame, probes: Hashes) -> Hashes:
    return part["hash"].filter(_is_in(part["hash"], probes)).unique().to_numpy()


def _is_in(hashes: Hashes | pl.Series, others: Hashes) -> NDArray[np.bool_]:
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()
