"""What the functions that run outside a suite share: reading with outputs, and printing."""

import html
from abc import ABC, abstractmethod

from mlci.data.source import Data
from mlci.data.table import Table
from mlci.errors import DataError, DeclarationError
from mlci.models.model import Model
from mlci.text import plural
from mlci.workspace import Workspace


def opened(data: Data, model: Model | None = None) -> Table:
    """The table with the model's outputs, or with those that it stores."""
    if not isinstance(data, Data):
        raise DeclarationError("give the table as mlci.Data(...), with the roles of its columns")
    if not isinstance(model, Model | None):
        raise DeclarationError("give the model as mlci.Model(...)")
    with Workspace() as workspace:
        if workspace.table(data).height == 0:
            raise DataError(f"{data} has no rows")
        return workspace.with_outputs(data, model, "")


def refuse_same_rows(fitted: Table, judged: Table) -> None:
    """What is fitted on some rows must be judged on others."""
    shared = [
        name
        for name, kind in fitted.schema.items()
        if judged.schema.get(name) == kind and not name.startswith("__")
    ]
    if fitted.roles.id in shared:
        # Whole rows are compared, since each file may number its rows from 0.
        ours, theirs = (t.frame.select(shared).collect().hash_rows() for t in (fitted, judged))
        repeated = int(theirs.is_in(ours.implode()).sum())
    elif shared and fitted.height == judged.height:
        ours_all, theirs_all = (t.frame.select(shared).collect() for t in (fitted, judged))
        repeated = fitted.height * ours_all.equals(theirs_all)
    else:
        return
    if repeated:
        raise DataError(
            f"{plural(repeated, 'row')} would be both fitted on and judged: keep the tables apart"
        )


class Printed(ABC):
    """Prints well in a terminal and a notebook."""

    @abstractmethod
    def parts(self) -> list[str | list[list[str]]]:
        """Paragraphs, and tables whose first row is the headings."""

    def __repr__(self) -> str:
        from rich.text import Text

        from mlci.reporting.terminal import as_text, new_table

        def as_view(part: str | list[list[str]]) -> str:
            if isinstance(part, str):
                return as_text(Text(part))
            table = new_table()
            for heading in part[0]:
                table.add_column(Text(heading), overflow="fold")
            for row in part[1:]:
                table.add_row(*map(Text, row))
            return as_text(table)

        return "\n\n".join(map(as_view, self.parts()))

    def _repr_html_(self) -> str:
        def row(tag: str, texts: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"

        return "".join(
            f"<p>{html.escape(part)}</p>"
            if isinstance(part, str)
            else f"<table>{row('th', part[0])}{''.join(row('td', r) for r in part[1:])}</table>"
            for part in self.parts()
        )
