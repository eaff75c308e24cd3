"""What one run knows of git: each project's ledger, the commit under judgement and its baseline."""

from contextlib import suppress
from pathlib import Path

from mlci.errors import HistoryError
from mlci.history.actions import Job
from mlci.history.baseline import default_baseline
from mlci.history.ledger import Ledger
from mlci.once import Once


class Checkout:
    """git is asked nothing until a check needs it."""

    def __init__(self, baseline: str | None = None) -> None:
        self.commit: str | None = None
        """None for the working tree."""
        self.given = baseline
        """The revision to compare with, in place of the one that would be found."""
        self._ledgers, self._once = Once(), Once()

    def ledger(self, root: Path) -> Ledger:
        def opened() -> Ledger:
            ledger = Ledger.at(root)
            if Job.current(root) and ledger.remote:  # a runner's clone never has the branch
                ledger.fetch_if_reachable()
            return ledger

        return self._ledgers(root, opened)

    def baseline(self, root: Path) -> str | None:
        """The baseline's commit. A first commit has none."""

        def find() -> str | None:
            ledger = self.ledger(root)
            if self.given is not None:
                return ledger.repository.resolve(self.given)
            return default_baseline(ledger, self.commit)

        return self._once(("baseline", root, self.commit), find)

    def baseline_if_known(self, root: Path) -> str | None:
        """For the record. The checks that needed a baseline have already said what is wrong."""
        try:
            return self.baseline(root)
        except HistoryError:
            return None

    def override(self, root: Path) -> str | None:
        """Why the working tree is let through. An override of HEAD excuses no later edit."""

        def find() -> str | None:
            with suppress(HistoryError):
                ledger = self.ledger(root)
                head = ledger.repository.resolve("HEAD")
                reason = ledger.override_of(head, self.baseline_if_known(root))
                return None if reason and ledger.repository.is_dirty else reason
            return None

        return self._once(("override", root), find)

    def close(self) -> None:
        """Ends git's processes. Whatever is asked after this is looked up anew, but not fetched."""
        self._once.clear()
        for ledger in self._ledgers.values():
            if isinstance(ledger, Ledger):
                ledger.close()
