"""`check`, the monitor and the definition agree on every part of the language, and the random norms leave none out."""

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normdsl.language import core
from normdsl.language.operators import CLOCK_FUNCTIONS, COMPARISONS, FUNCTIONS, OPERATORS
from support import literal, literal_data
from support.case import AGGREGATES, BACKWARD, FORWARD
from support.data_cases import data_cases
from support.formulas import CALCULATIONS
from support.outcomes import checked, monitored
from support.strategies import calculation_cases, timestamp_cases, varied_cases

# The clauses that change verdicts.
CLAUSES = ("unless", "otherwise", "every", "per")
# What lowering rewrites, or does not name, is looked for as it is written.
WRITTEN = (*COMPARISONS, *CLOCK_FUNCTIONS, *AGGREGATES, "count", *BACKWARD, *FORWARD)
# Only a world has draws, and only a game has links: no log can hold either.
NODES = set(get_args(core.Node)) - {*get_args(core.Draw), core.Linked}
WHOLE_LANGUAGE = {*NODES, *OPERATORS, *FUNCTIONS, *WRITTEN, *CLAUSES}


def words_in(tree):
    return {tree[0]}.union(*(words_in(part) for part in tree if isinstance(part, tuple)))


def constructs(case):
    norm, rule = case.norms()["N"], case.rule
    trees = [rule.condition, rule.requirement, rule.unless, rule.otherwise, rule.every]
    return {
        *norm.kinds,
        *(node.operator for node in norm.nodes if isinstance(node, core.Arithmetic)),
        *(node.function for node in norm.nodes if isinstance(node, core.Apply)),
        *(word for tree in trees if tree for word in words_in(tree) if word in WRITTEN),
        *(clause for clause in CLAUSES if getattr(norm, clause) not in (None, core.FALSE)),
    }


def assert_all_three_agree(case):
    assert checked(case) == literal.verdicts(case) == monitored(case)


def test_all_three_agree_on_examples_that_hold_the_whole_language():
    drawn = set()

    @settings(max_examples=2 * settings.default.max_examples)
    @given(varied_cases())
    def agree(case):
        assert_all_three_agree(case)
        drawn.update(constructs(case))

    @settings(max_examples=settings.default.max_examples * 3 // 5)
    @given(data_cases(empty=0.05))
    def agree_over_data(case):
        assert checked(case) == literal_data.verdicts(case) == monitored(case)
        drawn.update(case.norms()["N"].kinds)

    agree()
    agree_over_data()
    assert WHOLE_LANGUAGE - drawn == set()


@pytest.mark.parametrize("name", CALCULATIONS)
@settings(max_examples=10)
@given(data=st.data())
def test_each_operator_and_function_agrees_in_all_three(name, data):
    assert_all_three_agree(data.draw(calculation_cases(name)))


@settings(max_examples=30)
@given(timestamp_cases())
def test_clock_functions_and_scaled_durations_agree_in_all_three(case):
    assert_all_three_agree(case)
