"""`mlci testset`: the options. mlci.cli.keeper does the work."""

from pathlib import Path
from typing import Annotated

import typer

from mlci.cli.options import AsJson, NewClasses, Push

app = typer.Typer(
    help="Show a test set's budget, buy its labels, and retire it.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Which = Annotated[
    str | None,
    typer.Option(
        "--suite", metavar="NAME", help="A gate, or a test set's id, if there are several."
    ),
]


@app.command()
def status(which: Which = None, as_json: AsJson = False) -> None:
    """Show the steps that each test set has used and has left."""
    from mlci.cli import keeper

    keeper.show_status(which, as_json=as_json)


@app.command()
def request(
    out: Annotated[Path, typer.Option(help="The CSV file to write.")] = Path("to-label.csv"),
    which: Which = None,
    push: Push = False,
    as_json: AsJson = False,
) -> None:
    """Write the next rows to label, or record the verdict if no more are needed."""
    from mlci.cli import keeper

    keeper.request(which, out, push=push, as_json=as_json)


@app.command("import")
def import_labels(
    sheet: Annotated[Path, typer.Argument(help="A request with its labels filled in.")],
    new_classes: NewClasses = False,
    which: Which = None,
    push: Push = False,
    as_json: AsJson = False,
) -> None:
    """Take labels back, and record the verdict once they settle it."""
    from mlci.cli import keeper

    keeper.take_labels(which, sheet, new_classes=new_classes, push=push, as_json=as_json)


@app.command()
def retire(which: Which = None, push: Push = False, as_json: AsJson = False) -> None:
    """End a test set for good, release its rows, and reveal what it kept hidden."""
    from mlci.cli import keeper

    keeper.retire(which, push=push, as_json=as_json)
