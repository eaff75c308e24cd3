"""Options that several commands take."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
NewClasses = Annotated[
    bool, typer.Option("--new-classes", help="Accept labels that no row or model has had.")
]
OneSuite = Annotated[
    str | None, typer.Option("--suite", metavar="NAME", help="The suite, if there are several.")
]
Push = Annotated[bool, typer.Option("--push", help="Fetch the ledger, and push it.")]
Suites = Annotated[
    list[str] | None, typer.Option("--suite", metavar="NAME", help="Only this suite; repeatable.")
]
