"""`mlci alerts`: the options. Each command imports what it needs."""

import re
import sys
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlci.cli.options import AsJson, OneSuite, Push, Suites
from mlci.errors import DeclarationError

if TYPE_CHECKING:
    from mlci.history.alerts import Alert

app = typer.Typer(rich_markup_mode=None)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@app.callback(invoke_without_command=True)
def alerts(
    context: typer.Context,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out those resolved.")] = False,
    suite: Suites = None,
    folder: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Read a monitor's folder, and not the ledger."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the alerts from commits and from serving, oldest first."""
    if context.invoked_subcommand:
        return
    if folder:
        from mlci.serving.state import read_state

        found = read_state(folder).alerts
    else:
        from mlci.history.alerts import episodes
        from mlci.history.ledger import Ledger

        found = episodes(Ledger.at())
    if_none, named = "There is no alert.", sorted({alert.suite for alert in found})
    if suite and named and not {*suite} & {*named}:
        if_none = f"There is no alert of {', '.join(suite)}, only of {', '.join(named)}."
    found = [alert for alert in found if not suite or alert.suite in suite]
    _show([alert for alert in found if not (only_open and alert.resolved)], as_json, if_none)


@app.command("import")
def import_folder(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A monitor's folder.")],
    push: Push = False,
    as_json: AsJson = False,
) -> None:
    """Record a monitor's alerts in the ledger. They block no commit."""
    from mlci.serving.state import read_state

    _show(_recorded(read_state(folder).alerts, push), as_json, "There is nothing new to record.")


@app.command()
def replay(
    log: Annotated[Path, typer.Argument(help="A table of served rows.")],
    window: Annotated[str, typer.Option(help="Rows, or a time such as 30m, 6h or 7d.")] = "1000",
    time: Annotated[
        str | None, typer.Option(help="The column of times, if not the suite's.")
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(help="A saved profile, to stand in for the checks' references.")
    ] = None,
    which: OneSuite = None,
    record: Annotated[bool, typer.Option("--record", help="Add the alerts to the ledger.")] = False,
    push: Push = False,
    as_json: AsJson = False,
) -> None:
    """Show what a monitor would have said of a log, window by window."""
    from mlci.cli.output import in_project
    from mlci.data.source import Data
    from mlci.plugin.discovery import declarations
    from mlci.serving import replaying

    if not (parts := re.fullmatch(r"([1-9]\d{0,7})([smhdw]?)", window)):
        raise DeclarationError(f"--window is a number of rows or a time such as 7d, not {window!r}")
    size = timedelta(**{_UNITS[parts[2]]: int(parts[1])}) if parts[2] else int(parts[1])
    with in_project() as root:
        found = replaying.replay(
            declarations(root).suite(which),
            Data(log.absolute(), time=time),
            reference=reference and reference.absolute(),
            window=size,
            name=log.name,
        )
    if record or push:
        _recorded(found, push)
    _show(found, as_json)


def _recorded(found: "Sequence[Alert]", push: bool) -> "list[Alert]":
    from mlci.history.alerts import record
    from mlci.history.ledger import Ledger

    with Ledger.at().synced(push) as ledger:
        return record(ledger, found)


def _show(found: "Sequence[Alert]", as_json: bool, if_none: str = "There is no alert.") -> None:
    from mlci.cli.output import print_json, write
    from mlci.reporting.alerts import alerts_view

    if as_json:
        print_json(found)
    else:
        write(alerts_view(found) if found else if_none, sys.stdout)
