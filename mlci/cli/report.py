"""`mlci report`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mlci.cli.options import AsJson, Suites


def report(
    revision: Annotated[
        str | None,
        typer.Argument(help="A commit that has been judged. Default: the project as it stands."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("mlci-report.html"),
    suite: Suites = None,
    as_json: AsJson = False,
) -> None:
    """Write the verdict, its reasons and the history as one HTML file."""
    from mlci.cli.output import in_project
    from mlci.reporter import tell
    from mlci.reporting.html.page import write_report
    from mlci.reporting.html.story import destination
    from mlci.reporting.terminal import counts

    path = destination(out)
    with in_project() as root:
        story = tell(root, revision, suite or [])
    write_report(story, path)
    if as_json:
        print(json.dumps({"path": str(path), "commit": story.commit, "passed": story.passed}))
    else:
        print(f"{story.headline} ({counts(story.results)}). The report is at {path}")
