"""The command line. Each command imports what it needs, so that `--help` is quick."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from mlci.cli import alerts, labels, ledger, plan, report, testset
from mlci.cli.options import AsJson, Push, Suites
from mlci.errors import MlciError
from mlci.text import inert

app = typer.Typer(
    help="Continuous integration for machine-learning models.\n\n"
    "Exit status: 0 passed, 1 blocked, 2 wrong call or unreadable input.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command()
def init(
    data: Annotated[
        Path | None, typer.Argument(help="A table: CSV, xlsx, Parquet, Arrow or JSON Lines.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="The column of labels.")] = None,
    model: Annotated[str | None, typer.Option(help="A model file, or module:function.")] = None,
    id: Annotated[str | None, typer.Option(help="The column that names each row.")] = None,
    columns: Annotated[
        str | None, typer.Option(help="Names, separated by commas, for a file without a header.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="If it is not UTF-8.")] = None,
    separator: Annotated[str | None, typer.Option(help="What stands between cells.")] = None,
    quoted: Annotated[bool, typer.Option(help="Whether quotes enclose cells.")] = True,
    skip_rows: Annotated[int | None, typer.Option(help="Rows above the table.")] = None,
    totals: Annotated[bool | None, typer.Option(help="Whether the last row is of totals.")] = None,
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="A column to keep as text.")] = None,
    github: Annotated[bool, typer.Option("--github", help="Write a GitHub workflow.")] = False,
    action: Annotated[
        str | None, typer.Option(metavar="OWNER/mlci@REF", help="Where mlci's action is.")
    ] = None,
) -> None:
    """Write a first suite from a profile of a table, or a workflow."""
    if not (data or github):
        raise MlciError("name a table to write a suite for, or give --github")
    if data:
        from mlci.starter.writing import write_suite

        names = [name.strip() for name in columns.split(",")] if columns else None
        layout = {"columns": names, "skip_rows": skip_rows, "totals": totals, "sheet": sheet}
        dialect = {"encoding": encoding, "separator": separator, "quoted": quoted}
        cells = {"decimal": decimal, "day_first": day_first, "text": text or ()}
        typer.echo(write_suite(data, label=label, model=model, id=id, **layout, **dialect, **cells))
    if github:
        from mlci.project import find_root
        from mlci.starter.workflow import write_workflow

        typer.echo(write_workflow(find_root(Path.cwd()), action))


@app.command()
def run(
    revisions: Annotated[
        str | None,
        typer.Argument(help="A revision, or a range such as main..HEAD. Default: all that wait."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="REV", help="Compare with this revision's models.")
    ] = None,
    suite: Suites = None,
    push: Push = False,
    gate_each: Annotated[
        bool, typer.Option("--gate-each", help="Gate every commit, and not only the last.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write a summary to this file.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Judge commits, and record them in the ledger."""
    from mlci.cli.run import judge_commits

    status = judge_commits(
        revisions,
        baseline=baseline,
        only=suite or [],
        push=push,
        gate_each=gate_each,
        scheduler=scheduler,
        as_json=as_json,
        markdown=markdown,
        junit=junit,
    )
    raise typer.Exit(status)


@app.command()
def log(
    check: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Show the trend of each check whose name holds this."),
    ] = None,
    suite: Suites = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also commits that are not in HEAD's history.")
    ] = False,
    last: Annotated[
        int | None, typer.Option(min=1, help="How many commits; 100, or all for JSON.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the recorded verdicts, oldest first."""
    from mlci.cli.log import show_log

    show_log(check, suite or [], everything=everything, last=last, as_json=as_json)


app.command()(plan.plan)
app.command()(report.report)
app.add_typer(alerts.app, name="alerts")
app.add_typer(labels.app, name="labels")
app.add_typer(ledger.app, name="ledger")
app.add_typer(testset.app, name="testset")


def main() -> None:
    gc.set_threshold(50_000)  # looking for garbage among fresh imports is a tenth of a short run
    try:
        app()
    except (MlciError, OSError) as error:
        typer.echo(inert(f"mlci: {error}"), err=True)
        sys.exit(2)
    finally:
        gc.freeze()
