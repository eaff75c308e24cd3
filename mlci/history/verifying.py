"""Looks through the whole ledger for damage."""

from collections.abc import Iterator

from mlci.errors import HistoryError
from mlci.history.branch import BRANCH, file_digest
from mlci.history.ledger import Ledger
from mlci.results import Event


def problems(ledger: Ledger) -> Iterator[str]:
    repository = ledger.repository
    for folder, files in ledger.listing().items():
        for path, blob in files.items():
            if not path.endswith(f"-{file_digest(repository.read(blob))}.json"):
                yield f"{BRANCH}:{path} is not as mlci wrote it"
        try:
            ledger.events(folder, Event)
        except HistoryError as error:
            yield str(error)
    if tips := ledger.tips():
        options = ("--no-renames", "--diff-filter=D", "--name-only", "--format=")
        for path in sorted({*repository.names("log", *options, *tips)} - ledger.paths()):
            yield f"{BRANCH}:{path} has been deleted; revert the commit that did it"
