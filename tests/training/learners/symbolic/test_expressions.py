from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdrisk.training.learners.symbolic.expression import apply, column, evaluate, number, simplify, spell
from cdrisk.training.learners.symbolic.terms import Terms
from tests.training.learners.symbolic.by_hand import FUNCTIONS

NAMES = "abcde"
a, b, c, d, e = map(column, range(5))
RANDOM = np.random.default_rng(0)
# The columns are positive, have zeros, have either sign, and are negative.
ROWS = np.column_stack(
    [
        RANDOM.lognormal(size=(200, 2)),
        RANDOM.random(200) * (RANDOM.random(200) < 0.5),
        RANDOM.normal(size=200),
        -RANDOM.lognormal(size=200),
    ]
)
TERMS = Terms(ROWS)
GRID = np.array(list(product(*np.linspace(*TERMS.limits, 4).T)))

trees = st.recursive(
    st.sampled_from([a, b, c, d, e, number(0.5), number(-2.0)]),
    lambda inner: (
        st.builds(apply, st.sampled_from(["ln", "sqrt"]), inner)
        | st.builds(apply, st.sampled_from(["+", "-", "*", "/", "min", "max"]), inner, inner)
    ),
    max_leaves=6,
)


def ln(node):
    return apply("ln", node)


def sqrt(node):
    return apply("sqrt", node)


@pytest.mark.parametrize(
    ("tree", "text"),
    [
        (apply("/", b, apply("/", c, a)), "a * b / c"),
        (apply("/", apply("/", a, c), b), "a / (b * c)"),
        (apply("-", b, apply("-", c, a)), "a + b - c"),
        (apply("-", apply("+", ln(b), ln(a)), ln(c)), "ln(a * b / c)"),
        (apply("/", apply("*", sqrt(a), b), sqrt(c)), "b * sqrt(a / c)"),
        (apply("/", apply("/", a, sqrt(b)), sqrt(c)), "a / sqrt(b * c)"),
        (apply("max", number(0.00002), a), "max(a, 0.00002)"),
    ],
)
def test_an_expression_is_simplified(tree, text):
    assert spell(simplify(tree), NAMES) == text


def test_a_name_cannot_be_read_as_arithmetic():
    assert spell(apply("/", a, b), ["Escherichia/Shigella", "IL-6"]) == "[Escherichia/Shigella] / [IL-6]"


@settings(max_examples=400)
@given(trees)
def test_simplifying_and_printing_keep_the_value_and_add_no_node(tree):
    simple, row = simplify(tree), [1.7, 3.1, 0.23, 5.3, 11.9]
    assert simple.size <= tree.size
    try:
        with np.errstate(all="raise"):
            expected = evaluate(tree, np.array([row]))[0]
    except FloatingPointError:
        return
    assert eval(spell(simple, NAMES), FUNCTIONS | dict(zip(NAMES, row, strict=True))) == pytest.approx(expected)


@pytest.mark.slow
@settings(max_examples=600)
@given(trees)
def test_the_bounds_and_trends_that_are_proved_hold_everywhere(tree):
    if reach := TERMS.measured(tree):
        values = evaluate(tree, GRID)
        assert (values.min(), values.max()) == pytest.approx((reach.low, reach.high))
        for index, trend in reach.trends.items():
            assert (trend * np.diff(values.reshape((4,) * 5), axis=index) >= -1e-9).all()


@pytest.mark.parametrize(
    "tree",
    [apply("/", a, d), apply("/", a, apply("-", b, number(1))), ln(d), sqrt(e), apply("-", a, a), number(1)],
)
def test_a_term_with_a_pole_a_gap_or_no_content_is_turned_away(tree):
    assert TERMS.standardised(tree) is None


def test_a_product_that_could_soar_where_no_patient_was_seen_is_turned_away():
    seldom_both = Terms(np.column_stack([np.geomspace(1e-3, 1, 200), np.geomspace(1, 2e-3, 200)]))
    assert seldom_both.standardised(apply("*", a, b)) is None
    assert TERMS.standardised(apply("*", a, b)) is not None


@pytest.mark.parametrize(
    ("values", "limits"),
    [
        ([0, 0, 0.00041, 0.02, 0.734], (0.0002, 0.73)),
        ([0, 1, 1, 0], (0, 1)),
        ([128.2, 140, 149.1], (128, 149)),
        ([1.005, 1.012, 1.031], (1.005, 1.031)),
        ([*range(1, 200), 1e9], (3, 200)),
        ([-2.34, 0, 1.87], (-2.3, 1.9)),
    ],
)
def test_inputs_are_held_within_round_limits(values, limits):
    assert tuple(Terms(np.array(values, float)[:, None]).limits[:, 0]) == limits
