"""The statistical tests against exact computation."""

import numpy as np
import pytest
from scipy import stats

from mlci.stats import paired
from mlci.stats.betting import BettingTest
from mlci.stats.sequential import Hypotheses, rate_test, surely_suffice


def exact_outcome(test, rate):
    """The chance of a pass and the mean number of trials, over every path."""
    if test.needed > test.cap:
        return 0.0, 0.0
    alive, fewest, passed, trials = np.ones(1), 0, 0.0, 0.0
    for trial in range(1, test.cap + 1):
        trials += alive.sum()
        alive = np.convolve(alive, [1 - rate, rate])
        passes, fails = test.exits(fewest + np.arange(len(alive)), trial)
        passed += alive[passes].sum()
        going_on = np.flatnonzero(~(passes | fails))
        if not len(going_on):
            return passed, trials
        alive, fewest = alive[going_on], fewest + going_on[0]
    raise AssertionError("the test went past its cap")


@pytest.mark.parametrize(
    ("low", "high", "level", "cap", "needed", "false_pass", "false_fail", "mean"),
    [
        (0.80, 0.82, 0.01, 9115, 7385, 0.008458, 0.008431, 4497),
        (0.90, 0.92, 0.01, 4836, 4403, 0.008499, 0.008349, 2434),
        (0.90, 0.92, 1e-4 / 32, 17115, 15581, 3.048e-6, 2.987e-6, 5939),
        (0.97, 0.99, 0.01, 1077, 1058, 0.008468, 0.007761, 623),
    ],
)
def test_known_designs(low, high, level, cap, needed, false_pass, false_fail, mean):
    test = rate_test(Hypotheses(low, high, level, level))
    assert (test.cap, test.needed) == (cap, needed)
    passed, trials = exact_outcome(test, high)
    assert exact_outcome(test, low)[0] == pytest.approx(false_pass, rel=1e-3)
    assert 1 - passed == pytest.approx(false_fail, rel=1e-3)
    assert trials == pytest.approx(mean, abs=1)


DESIGNS = [
    Hypotheses(0.5, 0.6, 0.05, 0.01),
    Hypotheses(0.02, 0.1, 0.01, 0.2),
    Hypotheses(0.3, 0.7, 1e-14, 1e-9),
    Hypotheses(0.0, 0.1, 0.01, 0.01),
    Hypotheses(0.9, 1.0, 0.01, 0.01),
    Hypotheses(0.0, 1.0, 0.01, 0.01),
]


@pytest.mark.parametrize("h", DESIGNS, ids=str)
def test_the_cap_is_the_least_that_scipy_finds(h):
    test = rate_test(h)
    sizes = np.arange(1, test.cap + 1)
    tails = stats.binom.sf(np.arange(test.cap + 2)[:, None] - 1, sizes, h.low)
    needed = (tails <= 0.75 * h.alpha).argmax(axis=0)
    suffices = stats.binom.cdf(needed - 1, sizes, h.high) <= 0.75 * h.beta
    assert sizes[suffices].tolist() == [test.cap]
    assert needed[-1] == test.needed
    assert not surely_suffice(h, test.cap - 1)


@pytest.mark.parametrize("h", DESIGNS, ids=str)
def test_both_errors_are_kept_at_the_edges_and_beyond(h):
    test = rate_test(h)
    assert max(exact_outcome(test, rate)[0] for rate in (h.low, h.low / 2)) <= h.alpha
    assert min(exact_outcome(test, rate)[0] for rate in (h.high, (1 + h.high) / 2)) >= 1 - h.beta


@pytest.mark.parametrize("available", [0, 3, 40, 200])
def test_too_few_trials_never_raise_the_chance_of_a_false_pass(available):
    test = rate_test(Hypotheses(0.5, 0.6, 0.05, 0.01), available)
    assert test.cap == available
    assert exact_outcome(test, 0.5)[0] <= 0.05


def test_a_run_stops_where_a_plain_loop_does():
    test, random = rate_test(Hypotheses(0.6, 0.7, 0.05, 0.02)), np.random.default_rng(0)
    for _ in range(100):
        successes, ratio, won = random.random(test.cap) < 0.65, 1.0, 0
        for trial, success in enumerate(successes, 1):
            won += success
            ratio *= 0.7 / 0.6 if success else 0.3 / 0.4
            passed = ratio >= 4 / 0.05 or won >= test.needed
            if passed or ratio <= 0.02 / 4 or won + test.cap - trial < test.needed:
                break
        assert test.run(successes) == (passed, trial)
        assert test.run(successes[: trial - 1]) is None


WINDOWS = [(-0.1, 0.0), (-0.05, 0.05), (0.0, 0.1), (0.04, 0.14), (-0.14, -0.04), (0.3, 0.4)]


@pytest.mark.parametrize("window", WINDOWS[:5], ids=str)
@pytest.mark.parametrize("disagreement", [0.15, 0.3])
def test_the_paired_test_keeps_both_errors_exactly(window, disagreement):
    h, rows = Hypotheses(*window, 0.1, 0.1), 600
    counts = np.arange(rows + 1)
    chances = stats.binom.pmf(counts, rows, disagreement)
    likely = counts[chances > 1e-5]

    def chance_of(verdict, difference):
        total = 1 - chances[likely].sum()  # The unlikely counts are all held against the test.
        for count in likely.tolist():
            passes = paired.win_rates(h, count, rows)
            if not isinstance(passes, bool):
                rate = (1 + difference / disagreement) / 2
                passes = exact_outcome(rate_test(passes, count), rate)[0]
            total += chances[count] * (passes if verdict else 1 - passes)
        return total

    assert chance_of(True, h.low) <= h.alpha
    if disagreement * rows <= paired.most_disagreements(h, rows):
        assert chance_of(False, h.high) <= h.beta


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("rows", [100, 700, 2500])
def test_every_count_up_to_the_most_reaches_its_cap(window, rows):
    h = Hypotheses(*window, 0.02, 0.01)
    for count in range(0, paired.most_disagreements(h, rows) + 1, 1 + rows // 300):
        rates = paired.win_rates(h, count, rows)
        assert isinstance(rates, bool) or rate_test(rates).cap <= count


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("spread", [0.4, 1.0])
def test_betting_always_ends_within_its_rows(window, spread):
    test = BettingTest(Hypotheses(*window, 0.01, 0.003), bounds=(-1, 1), calm=(0, 0))
    rows = test.rows_needed(spread)
    assert test.largest_spread(rows - 1) < spread <= test.largest_spread(rows) + 1e-12
    # The hardest values keep their running mean inside the window all the way.
    wild = int(spread * rows)
    for mean in np.linspace(*window, 21):
        wins = np.floor(np.arange(wild + 1) * (1 + np.clip(mean / spread, -1, 1)) / 2)
        values = np.zeros(rows)
        values[np.arange(wild) * rows // wild] = 2 * np.diff(wins) - 1
        assert test.run(values, rows=rows) is not None


@pytest.mark.parametrize("spread", [0.15, 1.0])
def test_betting_keeps_both_errors_at_the_edges(spread):
    test = BettingTest(Hypotheses(-0.1, 0.1, 0.1, 0.05), bounds=(-1, 1), calm=(0, 0))
    rows, random, runs = test.rows_needed(1.0), np.random.default_rng(0), 1000

    def passes(mean):
        chances = [(spread - mean) / 2, 1 - spread, (spread + mean) / 2]
        samples = random.choice([-1.0, 0.0, 1.0], size=(runs, rows), p=chances)
        return sum(test.run(values, rows=rows).passed for values in samples)

    assert passes(-0.1) <= 0.1 * runs
    assert runs - passes(0.1) <= 0.05 * runs


def test_a_good_model_right_at_the_largest_disagreement_is_still_covered():
    # Half of such a model's test sets show more than the largest, and cut its test short.
    h, rows = Hypotheses(-0.1, 0.0, 0.05, 0.05), 600
    disagreement = paired.most_disagreements(h, rows) / rows
    passed = 0.0
    for count, chance in enumerate(stats.binom.pmf(np.arange(rows + 1), rows, disagreement)):
        if chance > 1e-5:
            test = rate_test(paired.win_rates(h, count, rows), count)
            passed += chance * exact_outcome(test, 0.5)[0]
    assert passed >= 1 - h.beta
