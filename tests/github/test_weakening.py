import pytest

import mlci
from mlci import behaviour, column, conformal, fairness, metrics
from mlci.plugin.describing import demand_of

DATA = mlci.Data("a.csv", label="y")


def own_rule(limit):
    @mlci.assertion
    def small(rows):
        return rows["x"] > limit

    return small


def options(check):
    suite = mlci.Suite(DATA, checks=[check])
    return set(demand_of(suite, "suite", suite.checks[0]).options)


@pytest.mark.parametrize(
    ("name", "declare"),
    [
        ("min_effect", lambda n: mlci.drift(DATA, min_effect=1 / n)),
        ("limits", lambda n: column("x").between(0, n).violation_rate() <= 0.1),
        ("min_rows", lambda n: fairness.equalized_odds("sex", min_rows=n) <= 0.1),
        ("alpha", lambda n: conformal.sets(DATA).covers(alpha=1 / n)),
        ("tolerance", lambda n: behaviour.invariance("x", tolerance=n).violation_rate() <= 0.1),
        ("min_support", lambda n: mlci.slice_gap(min_support=n) <= 0.1),
        ("limit", own_rule),
    ],
)
def test_an_option_that_a_checks_name_does_not_show_is_compared(name, declare):
    assert options(declare(2)) == options(declare(2))
    assert name in {one.partition("=")[0] for one in options(declare(2)) ^ options(declare(5))}


def test_a_stricter_bound_is_no_change_of_options():
    assert options(metrics.accuracy() >= 0.8) == options(metrics.accuracy() >= 0.9)
