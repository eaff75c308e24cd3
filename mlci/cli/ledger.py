"""`mlci ledger`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from mlci.cli.options import AsJson, Push
from mlci.errors import HistoryError, MlciError

if TYPE_CHECKING:
    from mlci.history.ledger import Ledger

app = typer.Typer(
    help="Share the ledger, check it, and record an override.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def sync(as_json: AsJson = False) -> None:
    """Fetch the remote's events, and push this clone's."""
    ledger = _ledger()
    ours = ledger.paths()
    tip = ledger.fetch()
    fetched = len(ledger.paths() - ours)
    pushed = len(ledger.paths() - (ledger.files(tip).keys() if tip else set()))
    ledger.push()
    told = f"Fetched {fetched:,} and pushed {pushed:,} of the ledger's events."
    typer.echo(json.dumps({"fetched": fetched, "pushed": pushed}) if as_json else told)


@app.command()
def verify(as_json: AsJson = False) -> None:
    """Check that every event can be read, and that none was changed or deleted."""
    from mlci.history.verifying import problems
    from mlci.testsets.budget import budgets

    ledger = _ledger()
    found = list(problems(ledger))
    try:
        for commit in ledger.commits():
            ledger.runs(commit)
        budgets(ledger)
    except HistoryError as error:
        found += [] if str(error) in found else [str(error)]
    events = len(ledger.paths())
    told = "\n".join(found) or f"The ledger is sound; events: {events:,}."
    typer.echo(json.dumps({"events": events, "problems": found}) if as_json else told)
    raise typer.Exit(1 if found else 0)


@app.command()
def override(
    reason: Annotated[str, typer.Option(help="Why; it is shown wherever the verdict is.")],
    revision: Annotated[str, typer.Argument(help="For a pull request, its last commit.")] = "HEAD",
    push: Push = False,
) -> None:
    """Let a blocked commit through, on the record."""
    from mlci.history.repository import short

    if not reason.strip():
        raise MlciError("an override needs a reason")
    ledger = _ledger()
    ledger.repository.may_fetch |= push
    commit = ledger.repository.resolve(revision)
    author = ledger.repository.attempt("config", "user.name")[1]
    ledger.override(commit, reason.strip() + (f" ({author})" if author else ""))
    if push:
        ledger.push()
    hint = " `mlci ledger sync` shares this." if ledger.remote and not push else ""
    typer.echo(f"{short(commit)} is let through.{hint}")


def _ledger() -> "Ledger":
    from mlci.history.ledger import Ledger

    return Ledger.at()
