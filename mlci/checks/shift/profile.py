"""`Profile`: a reference as counts, quantiles and a small booster, without any row."""

import hashlib
import json
import os
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, ValidationError, model_validator

from mlci.checks.shift.categories import Categories
from mlci.checks.shift.errors import Errors, losses
from mlci.checks.shift.fitting import fit_relation
from mlci.checks.shift.numbers import Numbers
from mlci.checks.shift.pairs import MOST_COLUMNS, Pairs
from mlci.checks.shift.relation import Relation
from mlci.checks.shift.rows import Rows, floats
from mlci.checks.shift.summary import Presence, Role, Stored, Summary
from mlci.data.table import Roles, Table
from mlci.data.values import NUMBER, TEXT, kind_of_type
from mlci.errors import DataError
from mlci.models.names import PREDICTION, SCORE
from mlci.parts.columns import Values, pieces
from mlci.project import Site
from mlci.text import plural

Column = Annotated[Numbers | Categories | Presence, Field(discriminator="kind")]
_MOST_CLASSES = 50


class Profile(Stored):
    """What `drift` and `concept_shift` need of a reference. `Suite.profile()` makes one."""

    format: Literal[1] = 1
    rows: int
    columns: tuple[Column, ...] = Field(min_length=1)
    pairs: Pairs | None = None
    errors: Errors | None = None
    relation: Relation | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        named = [*(self.pairs.columns if self.pairs else ())]
        named += [self.relation.label, *self.relation.inputs] if self.relation else []
        if not all(isinstance(self.by_name.get(name), Numbers | Categories) for name in named):
            raise ValueError("it names a column that it does not hold")
        return self

    @classmethod
    def of(
        cls, table: Table, *, only: Collection[str] | None = None, with_relation: bool = True
    ) -> Self:
        if not table.height:
            raise DataError("the reference has no rows")
        rows, roles = Rows(table), compared(table)
        if only is not None:
            table.require(only)
            roles = {name: roles.get(name, "feature") for name in only}
        elif not roles:
            raise DataError("the reference has no column to compare, other than ids and times")
        is_regression = any(
            rows.has(name) and not are_classes(rows.values(str(name)))
            for name in (table.roles.label, PREDICTION if PREDICTION in table.outputs else None)
        )

        def summarise(name: str) -> tuple[Column, pl.Series]:
            column = rows.values(name)
            summary = _summary(rows, column, roles[name], is_regression=is_regression)
            return summary, rows.spaced(column)

        summaries = rows.each(summarise, list(roles))
        found = cls(rows=table.height, columns=tuple(summary for summary, _ in summaries))
        varied = [
            (s, sample)
            for s, sample in summaries
            if not isinstance(s, Presence) and s.role == "feature" and max(s.counts) < s.rows
        ][:MOST_COLUMNS]
        pairs = errors = relation = None
        if len(varied) > 1 and table.height > 1:
            ranks = {summary.name: summary.ranks(sample) for summary, sample in varied}
            pairs = Pairs.of(ranks, [summary.effect for summary, _ in varied], table.height)
        if with_relation and rows.has(table.roles.label) and table.roles.label in roles:
            errors = _errors(rows, is_regression=is_regression)
            relation, memorised = fit_relation(rows, found.by_name, errors)
            errors = None if memorised else errors
        return found.model_copy(update={"pairs": pairs, "errors": errors, "relation": relation})

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON. A relative path starts at the project's root."""
        target = Site.of_caller().root() / path
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        text = self.model_dump_json()
        try:
            draft.write_text(f'{text[:-1]},"checksum":"{_checksum(text)}"}}\n', "utf-8")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            text = (Site.of_caller().root() / path).read_text("utf-8-sig")
            profile = cls.model_validate_json(text)
            if json.loads(text).get("checksum") not in (None, _checksum(text)):
                raise DataError(f"{os.fspath(path)} is damaged: it has changed since it was saved")
            return profile
        except FileNotFoundError:
            raise DataError(
                f"there is no profile {os.fspath(path)}: suite.profile().save(path) writes one"
            ) from None
        except (OSError, UnicodeError, ValidationError) as error:
            problems = error.errors() if isinstance(error, ValidationError) else []
            if any(problem["loc"] == ("format",) for problem in problems):
                raise DataError(f"the profile {path} has a newer format: upgrade mlci") from None
            cause = problems[0]["msg"] if problems else error
            raise DataError(
                f"{os.fspath(path)} is damaged, or is no profile ({cause}); "
                "a table is given as mlci.Data(path)"
            ) from None

    @cached_property
    def by_name(self) -> dict[str, Summary]:
        return {column.name: column for column in self.columns}

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Profile) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"<profile of {plural(len(self.columns), 'column')} and {plural(self.rows, 'row')}>"

    __str__ = __repr__


def _checksum(text: str) -> str:
    """Of the content alone, so that a formatter's layout, key order or 1 for 1.0 is no damage."""
    content = json.loads(text, parse_int=float)
    content.pop("checksum", None)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def compared(table: Table) -> dict[str, Role]:
    """Ids, entities, times and boxes are not features."""
    apart = {*table.roles.columns, *table.outputs}
    roles: dict[str, Role] = {
        name: "feature" for name in table.schema if name not in apart and not name.startswith("__")
    }
    scores = [name for name in table.outputs if name not in (PREDICTION, SCORE)]
    twofold = len(scores) == 2 and SCORE in table.outputs  # they then all say the same
    roles |= {name: "output" for name in table.outputs if not (twofold and name in scores)}
    if table.roles.label in table.schema:
        roles[str(table.roles.label)] = "label"
    return roles


def with_roles(table: Table, others: Roles) -> Table:
    """A reference takes from the judged table each role that it does not name itself."""

    def is_there(role: str) -> bool:
        names = Roles(**{role: getattr(others, role)}).columns
        return all(name in table.schema for name in names)

    own = vars(table.roles)
    taken = {
        r: getattr(others, r) for r, given in own.items() if given in (None, ()) and is_there(r)
    }
    return replace(table, roles=replace(table.roles, **taken))


def _summary(rows: Rows, column: Values, role: Role, *, is_regression: bool) -> Column:
    kind, is_class = kind_of_type(column.dtype), role == "label" or column.name == PREDICTION
    if column.null_count() == len(column) or kind not in (NUMBER, TEXT):
        return Presence(**Summary.basics(rows, column, role))
    if kind == TEXT:
        sample = rows.spaced(column).drop_nulls()
        if len(sample) and sample.is_unique().sum() > len(sample) / 2:
            return Numbers.of(rows, column, role, lengths=True)
    elif column.dtype != pl.Boolean and (is_regression or not is_class):
        return Numbers.of(rows, column, role)
    return Categories.of(rows, column, role)


def are_classes(column: Values) -> bool:
    if kind_of_type(column.dtype) != NUMBER:
        return True
    few = pieces(column, lambda part: floats(part.drop_nulls().unique().head(_MOST_CLASSES + 1)))
    values = np.unique(np.concatenate([*few]))
    return len(values) <= _MOST_CLASSES and bool(
        np.isfinite(values).all() and not (values % 1).any()
    )


def _errors(rows: Rows, *, is_regression: bool) -> Errors | None:
    if PREDICTION not in rows.table.outputs:
        return None
    found = losses(rows, is_regression=is_regression)
    found = found if rows.order is None else found[rows.order]
    found = found[np.isfinite(found)]
    return Errors.of(found, is_regression=is_regression) if len(found) else None
