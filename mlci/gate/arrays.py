"""Turns a caller's predictions and labels into evidence."""

from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mlci.errors import DataError
from mlci.gate.evidence import Evidence, Flags, Floats, Positions


class _Column(NamedTuple):
    values: NDArray[Any]
    missing: Flags
    kinds: frozenset[str]


def shuffled_evidence(
    new: ArrayLike, old: ArrayLike | None, labels: ArrayLike, seed: int
) -> tuple[Evidence, Positions]:
    """The evidence for accuracy in a seeded random order, and each entry's row in the input."""
    truth = _column("labels", labels)
    given = {"new": new} if old is None else {"new": new, "old": old}
    models = {name: _predictions(name, values, truth) for name, values in given.items()}
    # A stream of its own: the caller may have drawn the data from `default_rng(seed)`.
    random = np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])
    order = random.permutation(len(truth.values))

    def scores(name: str) -> Floats:
        result, known = np.full(len(order), np.nan), ~truth.missing
        if known.any():
            result[known] = models[name][known] == truth.values[known]
        return result[order]

    evidence = Evidence(
        new=scores("new"),
        old=None if old is None else scores("old"),
        differs=None if old is None else (models["new"] != models["old"])[order],
        coins=random.integers(2, size=len(order), dtype=np.bool_),
    )
    return evidence, order


def _predictions(name: str, values: ArrayLike, truth: _Column) -> NDArray[Any]:
    column = _column(name, values)
    if len(column.values) != len(truth.values):
        raise DataError(
            f"{name} has {len(column.values):,} rows but labels has {len(truth.values):,}."
        )
    if column.missing.any():
        raise DataError(
            f"{name} has no prediction for {column.missing.sum():,} of its rows, first at "
            f"position {column.missing.argmax()}. A model must predict every row."
        )
    if truth.kinds and column.kinds != truth.kinds:
        raise DataError(
            f"{name} holds {' and '.join(sorted(column.kinds))} but labels holds "
            f"{' and '.join(sorted(truth.kinds))}, so they cannot be compared. Convert one."
        )
    if _has_fractions(column) and not _has_fractions(truth):
        raise DataError(f"{name} holds fractions, which look like scores. Pass predicted classes.")
    return column.values


def _column(name: str, values: ArrayLike) -> _Column:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"{name} must hold one value a row.") from error
    if array.ndim != 1:
        raise DataError(f"{name} must hold one value a row, but has the shape {array.shape}.")
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # NumPy would turn a NaN among text into "nan".
    if array.dtype.kind in "OT":
        missing = np.fromiter(map(_is_missing, array), dtype=np.bool_, count=len(array))
    else:
        missing = array != array
    if isinstance(values, np.ma.MaskedArray):
        missing |= np.ma.getmaskarray(values)
    present = array[~missing]
    samples = present if array.dtype.kind == "O" else present[:1]
    return _Column(array, missing, frozenset(map(_kind, set(map(type, samples)))))


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA is neither true nor false.
        return True


def _kind(value_type: type) -> str:
    if issubclass(value_type, Number | np.bool_):
        return "numbers"
    return "text" if issubclass(value_type, str) else value_type.__name__.rstrip("_")


def _has_fractions(column: _Column) -> bool:
    if column.kinds != {"numbers"} or column.values.dtype.kind not in "fO":
        return False
    numbers = column.values[~column.missing].astype(np.float64)
    return bool((numbers != np.floor(numbers)).any())
