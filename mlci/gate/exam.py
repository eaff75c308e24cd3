"""A gate's two models on its test set: the question that they pose, and its answer."""

import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from mlci.checks.metrics import disagreement
from mlci.data.table import Table
from mlci.errors import DataError, MlciError
from mlci.gate.condition import Condition, parse
from mlci.gate.deciding import Decision, judge
from mlci.gate.declaration import Gate
from mlci.gate.evidence import Evidence, Flags, Positions
from mlci.gate.levels import Level
from mlci.models.names import PREDICTION
from mlci.models.outputs import with_baseline
from mlci.testsets.budget import Budget, Question
from mlci.testsets.hashing import digest
from mlci.testsets.imprint import Rows
from mlci.workspace import NoModelYet, Workspace

_QUOTES_DATA = re.compile(
    r"(it raised.*?: \w+|ended with status -?\d+|columns, got \d+|cannot read Data\(.*?\): \w+): .*"
    r"| \(position \d+ holds .*|, as they hold [^;]*",
    re.DOTALL,
)


class Unusable(MlciError):
    """The test set cannot judge this commit, for a reason that tells nothing of its labels."""


@contextmanager
def discreetly() -> Iterator[None]:
    """What a model or a reader prints or raises may quote the rows, so only the cause gets out."""
    logged_from = logging.root.manager.disable
    logging.disable()
    try:
        with (
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    except MlciError as error:
        told = _QUOTES_DATA.sub(lambda found: found[1] or "", str(error))
        told += "" if told == str(error) else " (the rest is withheld: the test set is sealed)"
        raise type(error)(told) from None
    except (Exception, pl.exceptions.PanicException) as error:
        told = f"scoring raised {type(error).__name__} (the rest is withheld: the set is sealed)"
        raise DataError(told) from None
    finally:
        logging.disable(logged_from)


def budget_for(gate: Gate, rows: Rows, known: Sequence[Budget]) -> Budget:
    """That of the set whose rows these mostly are, or a fresh one."""
    if not rows.table.height:
        raise Unusable("the test set has no rows")
    shared = [(b, overlap) for b in known if (overlap := b.overlap(rows, renamed=True))]
    if not shared:
        return Budget(rows.imprint.digest[:8], gate.terms, [rows.imprint])
    budget, overlap = min(shared, key=lambda pair: pair[1].of_table)
    if len(shared) > 1 or overlap.of_table < 0.5:
        raise Unusable(
            f"{gate.data} is not a new test set: it shares about {overlap.of_table:.0%} of its "
            f"rows with test set {budget.name}, which has been used. Leave those rows out"
            f"{budget.imprints[0].caveat}"
        )
    return budget


def condition_of(question: Question) -> Condition:
    return parse(" and ".join(question.clauses))


def level_of(budget: Budget, number: int) -> Level:
    terms = budget.terms
    return Level(terms.reliability, terms.adaptivity, terms.steps, *budget.history(number))


@dataclass(eq=False)
class Exam:
    gate: Gate
    name: str
    workspace: Workspace
    budget: Budget
    compares: bool

    @cached_property
    def new(self) -> Table:
        return self.workspace.predicted(self.gate.sealed, self.gate.model, self.name)

    @cached_property
    def old(self) -> Table | None:
        """None for a first model, and where no clause compares."""
        if not self.compares:
            return None
        try:
            return self.workspace.predicted_before(self.gate.sealed, self.gate.model, self.name)
        except NoModelYet:
            return None

    @cached_property
    def digests(self) -> tuple[str, str | None]:
        """Of the new and the old model's outputs, as far as the metric reads them."""

        def of(table: Table) -> str:
            only_classes = self.gate.metric.scoring.binary and PREDICTION in table.outputs
            names = [PREDICTION] if only_classes else sorted(table.outputs)
            return digest(Rows(table).hashes(names)[self._shuffle[0]])

        return of(self.new), of(self.old) if self.old else None

    def evidence(self, labels: pl.Series | None = None) -> Evidence:
        """`labels` replaces the table's own."""
        (order, coins), metric = self._shuffle, self.gate.metric

        def labelled(table: Table) -> Table:
            return table if labels is None else table.with_columns(labels.to_frame())

        new, counts = metric.scores(labelled(self.new))
        evidence = Evidence(
            new=new[order],
            coins=coins,
            counts=None if metric.scoring.every_row_counts else counts[order],
        )
        if self.old is None:
            return evidence
        both, fires = with_baseline(self.new, self.old), disagreement().fires
        assert fires is not None
        differs = both.frame.select(fires(both)).collect().to_series().to_numpy()
        old, _ = metric.scores(labelled(self.old))
        return replace(evidence, old=old[order], differs=differs[order])

    def decide(self, question: Question, number: int, labels: pl.Series | None = None) -> Decision:
        """The answer for the step of this number. Rows to label are positions in the table."""
        decision = judge(
            condition_of(question),
            self.evidence(labels),
            mode=question.mode,
            method=question.method,
            level=level_of(self.budget, number),
            scoring=self.gate.metric.scoring,
        )
        return replace(decision, rows_to_label=self._shuffle[0][decision.rows_to_label])

    @cached_property
    def _shuffle(self) -> tuple[Positions, Flags]:
        return self.workspace.tables.rows(self.gate.sealed).order(self.budget.imprints[0])
