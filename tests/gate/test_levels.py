from functools import cache

import pytest

from mlci.errors import DeclarationError
from mlci.gate.levels import Level


@pytest.mark.parametrize("steps", [1, 2, 3, 8, 32, 100])
def test_no_adaptive_developer_can_collect_more_than_the_whole_error(steps):
    @cache
    def most(passes, fails):
        if passes + fails == steps:
            return 0.0
        # A model outside the window risks an error, and only its right verdict goes on. One inside
        # risks none, and both verdicts go on.
        after = most(passes + 1, fails), most(passes, fails + 1)
        return max(Level(0.9, "full", steps, passes, fails).error + max(after), sum(after))

    assert 0.05 <= most(0, 0) <= 0.1


def test_levels():
    assert Level(0.99, "none", 32, passes=3).error == pytest.approx(0.01 / 32)
    assert Level(0.99, "firstChange", 32, fails=3).error == pytest.approx(0.01 / 32)
    assert Level(0.99, "full", 32).error == pytest.approx(0.01 / 128)
    assert Level(0.99, "full", 32).paper_error * 2**32 == pytest.approx(0.01)
    assert Level(0.99, "firstChange", 32).paper_error == pytest.approx(0.01 / 32)


@pytest.mark.parametrize("steps", [1, 2, 7, 32])
def test_the_worst_history_has_the_least_level_and_beats_the_paper(steps):
    errors = [
        Level(0.99, "full", steps, passes, fails).error
        for passes in range(steps)
        for fails in range(steps - passes)
    ]
    worst = Level(0.99, "full", steps).worst()
    assert worst.error == min(errors) > worst.paper_error


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((99,), "between 0 and 1"),
        ((1.0,), "between 0 and 1"),
        ((float("nan"),), "between 0 and 1"),
        (("0.99",), "between 0 and 1"),
        ((0.99, "some"), "adaptivity is one of"),
        ((0.99, "none", 0), "steps is a whole number"),
        ((0.99, "none", 2.5), "steps is a whole number"),
        ((0.99, "full", 5000), "at most 500"),
        ((0.99, "full", 4, 2, 2), "spent"),
        ((0.99, "firstChange", 4, 1, 0), "first pass"),
    ],
)
def test_senseless_terms_are_refused(arguments, problem):
    with pytest.raises(DeclarationError, match=problem):
        Level(*arguments)
