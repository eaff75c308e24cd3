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
from mlci.results import Record
from mlci.testsets.hashing import Hashes, cells, digest, mixed, row_hashes

_STORED_PROBES = 2048
_KEY_COLUMNS = 6
"""So few usually tell rows apart. The rest can then come and go, and need no hashing."""
_LEAST_OVERLAP = 0.01
_FALSE_ALARM = 1e-6

Moments = tuple[float, float]


class Imprint(Record):
    """What is kept of a set: no label and no cell."""

    model_config = ConfigDict(val_json_bytes="hex")

    digest: str
    rows: int
    moments: dict[str, Moments]
    """Each column's mean and deviation, by which it is known after renaming or rounding."""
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
        self._hashes: dict[tuple[str, ...], Hashes] = {}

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
        content = sorted(distinct, key=lambda name: (-distinct[name], self._moments[name]))
        key = content[:_KEY_COLUMNS]
        if len(np.unique(self.hashes(key))) < len(np.unique(self.hashes(content))):
            key = content
        repeats = np.unique(self.hashes(key), return_counts=True)[1]
        once, twice = int((repeats == 1).sum()), int((repeats == 2).sum())
        if ids and (once < rows / 2 or not key):
            chance = min(float(((repeats / rows) ** 2).sum()), 0.9)
        else:
            ids, chance = [], _at_most(2 * twice) / max(once, 1)  # Good and Turing's estimate
        hashes, first, repeats = np.unique(
            self.hashes([*ids, *key]), return_index=True, return_counts=True
        )
        return Imprint(
            digest=digest(np.repeat(hashes, repeats)),
            rows=rows,
            moments={name: self._moments[name] for name in (*ids, *content)},
            key=tuple(key),
            ids=tuple(ids),
            probes=hashes[repeats == 1].astype("<u8").tobytes(),
            probe_ids=self.hashes(ids)[first[repeats == 1]].astype("<u8").tobytes() if ids else b"",
            chance=chance,
        )

    def hashes(self, names: Sequence[str]) -> Hashes:
        if (key := tuple(names)) not in self._hashes:
            columns = (cells(self.table, name) for name in key)
            self._hashes[key] = row_hashes(columns, self.table.height)
        return self._hashes[key]

    def has_key_of(self, imprint: Imprint) -> bool:
        return {*imprint.ids, *imprint.key} <= self.table.schema.keys()

    def among(self, imprint: Imprint) -> NDArray[np.bool_]:
        """True on the rows that are among the imprint's probes."""
        if not self.has_key_of(imprint):
            return np.zeros(self.table.height, np.bool_)
        return _is_in(self.hashes([*imprint.ids, *imprint.key]), _unpacked(imprint.probes))

    def overlap(self, imprint: Imprint, *, renamed: bool = False) -> Overlap | None:
        """How many rows the table shares with the set, if more than two samples would by chance.

        With `renamed`, the table's own key stands in for columns that it lacks.
        """
        if imprint.rows == self.table.height and self._has_columns_of(imprint):
            return Overlap(1.0, 1.0)
        if not imprint.probes or not (renamed or self.has_key_of(imprint)):
            return None
        names = imprint if self.has_key_of(imprint) else self.imprint
        hashes, probes = self.hashes([*names.ids, *names.key]), _unpacked(imprint.probes)
        found = int(_is_in(probes, hashes).sum())
        if not found:
            return None
        if imprint.ids:
            trials = int(_is_in(_unpacked(imprint.probe_ids), self.hashes(names.ids)).sum())
            chance = imprint.chance
        else:
            # The table's own repeats bound the chance too, and more tightly if it is large.
            repeated = _at_most(int(pl.Series(hashes).is_duplicated().sum())) / len(hashes)
            trials, chance = len(probes), -math.expm1(-imprint.chance * len(hashes) / imprint.rows)
            chance = min(chance, repeated)
        from scipy.special import bdtrc

        if not bdtrc(found - 1, trials, chance) < _FALSE_ALARM:
            return None
        of_set = (found - chance * trials) / (1 - chance) / len(probes)
        of_table = min(1.0, of_set * imprint.rows / len(hashes))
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

    @cached_property
    def _moments(self) -> dict[str, Moments]:
        moments = {}
        for name in self._names:
            values = cells(self.table, name)
            finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
            moments[name] = float(finite.mean()), float(finite.std())
        return moments

    def _has_columns_of(self, imprint: Imprint) -> bool:
        """Whether the columns are far more alike than those of two samples would be."""
        renamed = [m for name, m in self._moments.items() if name not in imprint.moments]

        def is_here(name: str) -> bool:
            mean, deviation = imprint.moments[name]
            room = 0.01 * deviation / math.sqrt(imprint.rows)
            candidates = [self._moments[name]] if name in self._moments else renamed
            return any(abs(m - mean) <= room and abs(d - deviation) <= room for m, d in candidates)

        content = [is_here(name) for name in imprint.moments if name not in imprint.ids]
        ours = [
            n for n, (_, spread) in self._moments.items() if spread and n != self.table.roles.id
        ]
        mostly = sum(content) > min(len(content), len(ours)) / 2
        return all(map(is_here, imprint.ids)) and (mostly or not content)


def _at_most(rows: int) -> float:
    """A generous bound on the expected number of rows that come in pairs, from the number seen."""
    return rows + 7 * math.sqrt(rows) + 24


def _unpacked(hashes: bytes) -> Hashes:
    return np.frombuffer(hashes, "<u8")


def _is_in(hashes: Hashes, others: Hashes) -> NDArray[np.bool_]:
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()
