"""`column(name)`: what can be asserted of one column, and measured on it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mlci.checks import cells, summaries
from mlci.checks.assertion import Assertion
from mlci.checks.bound import Bound
from mlci.checks.check import NoTruthValue
from mlci.checks.histogram import histogram
from mlci.checks.measure import Measure
from mlci.checks.plan import Plan, mean_of, rate_of
from mlci.checks.tables import unique
from mlci.data.table import Table
from mlci.data.values import column_name
from mlci.errors import DeclarationError
from mlci.options import fraction
from mlci.text import show


def column(name: str | int) -> "Column":
    """A column of the table, or one of the model's outputs."""
    return Column(column_name("column()", name))


class Column(NoTruthValue):
    """Missing values are counted and left out, except by `not_missing` and `presence`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def between(self, low: Any, high: Any) -> Assertion:
        """Both ends are inclusive, and either may be None."""
        return cells.between(self.name, Bound.between(low, high))

    def one_of(self, values: Iterable[Any]) -> Assertion:
        return cells.one_of(self.name, Bound.one_of(values))

    def matches(self, regex: str) -> Assertion:
        """The whole of each value matches."""
        return cells.matches(self.name, regex)

    def has_type(self, kind: type) -> Assertion:
        """`int` (whole numbers), `float` (any number), `str`, `bool`, `date` or `datetime`."""
        return cells.has_type(self.name, kind)

    def unique(self) -> Assertion:
        return unique(self.name)

    def not_missing(self) -> Assertion:
        return cells.not_missing(self.name)

    def presence(self) -> Measure:
        """The share of rows that have a value."""
        measure = self._measure("presence", summaries.presence)
        return replace(measure, fires=self.not_missing().rate.fires)

    def distinct(self) -> Measure:
        """The number of different values."""
        return self._measure("distinct", summaries.distinct, has_interval=False)

    def values_per(self, key: str | int) -> Measure:
        """The most different values that rows with the same `key` have."""
        return summaries.values_per(self.name, column_name("values_per()", key))

    def min(self) -> Measure:
        return self._measure("min", summaries.extreme("min"), has_interval=False)

    def max(self) -> Measure:
        return self._measure("max", summaries.extreme("max"), has_interval=False)

    def mean(self) -> Measure:
        return self._measure("mean", lambda table, name: mean_of(table.frame, table.numbers(name)))

    def std(self) -> Measure:
        """The sample standard deviation."""
        return self._measure("std", summaries.standard_deviation)

    def quantile(self, q: float) -> Measure:
        """Exact, and interpolated linearly as in NumPy and pandas."""
        share = fraction("a quantile", q)
        return self._measure(
            f"quantile({q})", summaries.quantile(share), has_interval=0 < share < 1
        )

    def most_common(self) -> Measure:
        """The most common value. Bound it with `.one_of([...])`."""
        return self._measure("most_common", summaries.most_common, has_interval=False)

    def share(self, value: Any) -> Measure:
        """The share of values that equal `value`."""
        if value is None:
            raise DeclarationError("the share of missing values is measured by .presence()")
        bound = Bound.one_of([value])

        def plan(table: Table, name: str) -> Plan:
            return rate_of(table.frame, cells.is_one_of(table, name, bound))

        return self._measure(f"share({show(bound.limits[0], 15)})", plan)

    def histogram(
        self, expected: Mapping[Any, float] | Sequence[float], *, edges: Sequence[float] = ()
    ) -> Measure:
        """The largest difference between a value's share and its expected share.

        `expected` maps values to shares. For numbers, `edges` cuts them into bins that include
        their lower edge, and `expected` lists one more share than there are edges.
        """
        return self._measure("histogram", histogram(expected, edges))

    def _measure(
        self, what: str, plan: Callable[[Table, str], Plan], *, has_interval: bool = True
    ) -> Measure:
        name = self.name
        return Measure.of(
            f"{name}.{what}", lambda table: plan(table, name), name, has_interval=has_interval
        )

    def __repr__(self) -> str:
        return f"<column {self.name}>"
