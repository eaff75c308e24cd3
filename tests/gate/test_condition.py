from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from mlci.errors import DeclarationError
from mlci.gate.condition import MAX_CLAUSES, parse, passable
from mlci.gate.syntax import MAX_LENGTH, MAX_NESTING

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@pytest.mark.parametrize(
    ("canonical", "spellings"),
    [
        (
            "n > 0.8 +/- 0.01",
            ["n>.8±1e-2", "0.80 < n +/- 0.010", "2*n > 1.6 +/- 0.02", "1 - n < 0.2 +/- 0.01"],
        ),
        (
            "n - o > -0.02 +/- 0.01",
            ["o - n < 0.02 +/- 0.01", "n >= o − 0.02 + / - 0.01", "(n - o) / 2 > -.01 +/- .005"],
        ),
        (
            r"n - 1.1 * o > 0.01 +/- 0.01 /\ d < 0.1 +/- 0.01",
            [
                "d < 0.1 ± 0.01 and n - o * 1.1 > 0.01 ± 0.01",
                "(n - 1.1*o > 0.01 +/- 0.01)\n  /\\ (d < 0.1 +/- 0.01) && d < 0.1 +/- 0.01",
            ],
        ),
    ],
)
def test_spellings_share_one_canonical_form(canonical, spellings):
    assert {str(parse(text)) for text in [canonical, *spellings]} == {canonical}


@pytest.mark.parametrize(
    ("marked", "problem"),
    [
        ("@", "expected a number, n, o or d, but found the end"),
        ("n > 0.8@", "a tolerance"),
        ("n > 0.8 +- 0.01@", "a tolerance"),
        ("n > 80@% +/- 1", "found '%'"),
        ("@accuracy > 0.8 +/- 0.01", "'accuracy' is unknown"),
        ("n @== 0.8 +/- 0.01", "expected > or <"),
        ("n @* o > 0.8 +/- 0.01", "linear"),
        ("1 @/ n > 0.8 +/- 0.01", "linear"),
        ("n @/ 0 > 0.8 +/- 0.01", "divides by zero"),
        ("n > 0.8 +/- @0", "above 0"),
        ("n > 0.8 +/- @-0.01", "above 0"),
        ("n > 0.8 +/- @d", "above 0"),
        ("n > 0.8 +/- @1e-9", "at least 0.00001"),
        ("@n - n > 0 +/- 0.01", "does not depend"),
        ("n > @1e999999999 +/- 0.01", "out of range"),
        ("@n > 1e20 +/- 0.01", "at most 1,000 times"),
        ("(n > 0.8 +/- 0.01@", "closing bracket"),
        ("n > 0.8 +/- 0.01 @or d < 0.1 +/- 0.01", "only be joined"),
        ("n > 0.8 +/- 0.01 @\\/ d < 0.1 +/- 0.01", "only be joined"),
        ("n > 0.8 +/- 0.01 /\\@", "found the end"),
        ("(" * MAX_NESTING + "@(n", "nest at most"),
    ],
)
def test_a_caret_points_at_the_mistake(marked, problem):
    text = marked.replace("@", "")
    with pytest.raises(DeclarationError) as error:
        parse(text)
    message, line, caret = str(error.value).split("\n")
    assert problem in message
    assert line == f"    {text}"
    assert caret == " " * (4 + marked.index("@")) + "^"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("n > 0.8 +/- 0.01" + " " * MAX_LENGTH, "at most 1,000 characters"),
        (" and ".join(["n > 0.8 +/- 0.01"] * (MAX_CLAUSES + 1)), "at most 8 clauses"),
        ("-" * 999, "found the end"),
        (None, "is text"),
    ],
    ids=["long", "clauses", "signs", "not text"],
)
def test_limits(text, problem):
    with pytest.raises(DeclarationError, match=problem):
        parse(text)


PIECES = ["n", "o", "d", "0", ".5", "1e30", "1e-30", *"+-*/()<> ", "+/-", "/\\", "and", "٣"]


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_condition_or_a_caret(text):
    try:
        condition = parse(text)
    except DeclarationError as error:
        message = str(error)
    else:
        assert parse(str(condition)) == condition
        return
    assert message.endswith("^")


numbers = st.integers(1, 300).map(lambda hundredths: f"{hundredths / 100}")
expressions = st.recursive(
    st.sampled_from("nod") | numbers,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-"), inner)
        | st.builds("-({}) {} {}".format, inner, st.sampled_from("*/"), numbers)
    ),
    max_leaves=6,
)


@seeded
@given(expressions, st.sampled_from("<>"), expressions, st.tuples(*[st.floats(0, 1)] * 3))
def test_a_clause_means_what_python_makes_of_it(left, relation, right, point):
    try:
        condition = parse(f"{left} {relation} {right} +/- 0.5")
    except DeclarationError:
        return
    (clause,) = condition.clauses
    values = dict(zip("nod", point, strict=True))
    excess = eval(f"({left}) - ({right})", values) * (1 if relation == ">" else -1)
    mirrored = sum(weight * value for weight, value in zip(clause.weights, point, strict=True))
    in_tolerances = (mirrored - clause.sign * clause.threshold) / clause.tolerance
    assert in_tolerances == pytest.approx(excess / 0.5, rel=1e-6, abs=1e-6)
    assert parse(str(condition)) == condition


@pytest.mark.parametrize(
    ("text", "mode", "sentence"),
    [
        ("n > 0.8 +/- 0.01", "fp-free", "n fails at or below 0.8, passes at or above 0.82"),
        ("n > 0.8 +/- 0.01", "fn-free", "n fails at or below 0.78, passes at or above 0.8"),
        ("d < 0.1 +/- 0.01", "fp-free", "d fails at or above 0.1, passes at or below 0.08"),
        ("d < 0.1 +/- 0.01", "fn-free", "d fails at or above 0.12, passes at or below 0.1"),
    ],
)
def test_the_window_in_words(text, mode, sentence):
    assert parse(text).describe_window(mode) == sentence


@pytest.mark.parametrize(
    "text",
    [
        "n > 0.99 +/- 0.01",
        "n > 80 +/- 1",
        "d < 0.01 +/- 0.01",
        "n > 0.9 +/- 0.01 and n < 0.8 +/- 0.01",
        "n - o > 0.1 +/- 0.01 and d < 0.05 +/- 0.01",
    ],
)
def test_a_condition_that_can_never_pass_is_refused(text):
    with pytest.raises(DeclarationError, match="can never pass"):
        passable(text, "fp-free")


def test_what_can_pass_depends_on_the_mode_and_the_metric():
    assert passable("n > 0.99 +/- 0.01", "fn-free").clauses[0].threshold == Fraction("0.99")
    # Recall can gain more than the share of all predictions that differ.
    assert passable("n - o > 0.1 +/- 0.01 and d < 0.05 +/- 0.01", "fp-free", accuracy=False)


weights = st.tuples(*[st.integers(-2, 2)] * 3).filter(any)


@settings(seeded, max_examples=60)
@given(st.lists(st.tuples(weights, st.integers(-10, 10)), min_size=1, max_size=MAX_CLAUSES))
def test_refusals_agree_with_linear_programming(clauses):
    text = " and ".join(f"{n}*n + {o}*o + {d}*d > {c / 10} +/- 0.0001" for (n, o, d), c in clauses)
    program = optimize.linprog(
        [0, 0, 0],
        A_ub=[[-w for w in row] for row, _ in clauses] + [[1, -1, -1], [-1, 1, -1]],
        b_ub=[-c / 10 - 0.0001 for _, c in clauses] + [0, 0],
        bounds=(0, 1),
    )
    assert (parse(text).obstacle("fp-free") is None) == program.success


def test_without_comparisons():
    condition = parse("n - o > 0 +/- 0.01 and n > 0.8 +/- 0.01 and d < 0.1 +/- 0.01")
    assert condition.without_comparisons() == parse("n > 0.8 +/- 0.01")
    assert parse("n - o > 0 +/- 0.01").without_comparisons() is None
