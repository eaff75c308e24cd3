"""Finds the profiles that a stream is compared with."""

import os
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from mlci.checks.shift.profile import Profile
from mlci.checks.shift.reference import Compared, Reference, declared, profile_of
from mlci.data.frames import read_frame
from mlci.data.source import Data
from mlci.data.table import Roles, Table
from mlci.errors import DataError, DeclarationError
from mlci.project import Site
from mlci.serving.forks import polars_works
from mlci.serving.watch import MOST_ROWS, Watch
from mlci.suite import Suite
from mlci.workspace import Workspace


def watch_for(
    suite: Suite,
    reference: Reference | None,
    window: int,
    most_rows: int = MOST_ROWS,
    predict: Callable[[Table], Table] | None = None,
    roles: Roles | None = None,
) -> Watch:
    """Without `predict`, a reference that is a table has only the outputs that it stores."""
    if not isinstance(suite, Suite):
        raise DeclarationError(f"a monitor runs an mlci.Suite, not a {type(suite).__name__}")
    roles = roles or suite.data.roles
    found: dict[object, Profile] = {}

    def profile(given: Reference, site: Site) -> Profile:
        if isinstance(given, Profile):
            return given
        if not isinstance(given, Data):
            return Profile.load(site.root() / os.fspath(given))
        if not polars_works():
            raise DataError(f"a forked process cannot read {given}: use a saved profile")
        if given not in found:
            beside = read_frame(pl.DataFrame(), roles)
            found[given] = profile_of(
                given, site, replace(beside, open=workspace.table, predict=predict)
            )
        return found[given]

    def of_check(check: Compared) -> Profile:
        return profile(check.reference, check.site)

    with Workspace() as workspace:
        if reference is not None:
            declared(reference, "reference=")
            reference = profile(reference, Site.of_caller())
        return Watch(suite, roles, of_check, reference, window, most_rows)
