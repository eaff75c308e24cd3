"""A check that compares the rows with a reference, and how that reference becomes a profile."""

import os
from dataclasses import dataclass, field
from typing import NoReturn

import polars as pl

from mlci.checks.check import Check
from mlci.checks.plan import Estimate
from mlci.checks.shift.profile import Profile, with_roles
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError, DeclarationError, MlciError
from mlci.models.outputs import stored_outputs, with_outputs
from mlci.project import Site
from mlci.results import Status

Reference = Data | Profile | str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Compared(Check):
    """Its estimate's note is the whole message."""

    reference: Reference = field(kw_only=True)

    def verdict(self, estimate: Estimate) -> tuple[Status, str]:
        if estimate.value is None:
            return "inconclusive", f"{self.measure.name} cannot be judged: {estimate.note}"
        return ("failed" if estimate.value else "passed"), estimate.note

    def where(self, condition: pl.Expr) -> NoReturn:
        raise DeclarationError(
            f"{self.measure.name} takes no .where(), as the reference would stay whole: "
            "give it and the suite a Data of just those rows"
        )


def declared(reference: object, caller: str) -> None:
    if not isinstance(reference, Data | Profile | str | os.PathLike):
        raise DeclarationError(
            f"{caller} takes an mlci.Data, a profile or a saved profile's path, "
            f"not a {type(reference).__name__}"
        )


def opened(data: Data, beside: Table) -> Table:
    """Another table with the roles of `beside`, and with outputs if its model can give them."""
    if beside.open is None:
        raise DataError("this check reads another table, which it cannot do here")
    try:
        table = with_roles(beside.open(data), beside.roles)
        if beside.predict and table.height:
            return beside.predict(table)
        return with_outputs(table, stored_outputs(table)) if table.roles.outputs else table
    except MlciError as error:
        raise type(error)(f"in {data}, {error}") from error


def profile_of(
    reference: Reference,
    site: Site,
    beside: Table,
    *,
    only: tuple[str, ...] | None = None,
    with_relation: bool = True,
) -> Profile:
    if isinstance(reference, Data):
        return Profile.of(opened(reference, beside), only=only, with_relation=with_relation)
    return reference if isinstance(reference, Profile) else Profile.load(site.root() / reference)
