"""The batch evaluator against the language's definition, on random norms and logs."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from support import literal
from support.case import BACKWARD, FORWARD, VOCABULARY, text
from support.formulas import ALL_FEATURES
from support.outcomes import checked, monitored
from support.strategies import cases, dated_cases, duty_cases, long_cases, walking_cases


@settings(max_examples=100)
@given(cases())
def test_check_agrees_with_the_definition(case):
    assert checked(case) == literal.verdicts(case)


@settings(max_examples=12)
@given(long_cases())
def test_long_histories_agree_in_all_three(case):
    assert checked(case) == literal.verdicts(case) == monitored(case)


@settings(max_examples=60)
@given(walking_cases())
def test_held_values_inside_time_operators_agree_in_all_three(case):
    assert checked(case) == literal.verdicts(case) == monitored(case)


@settings(max_examples=40)
@given(duty_cases())
def test_carried_states_in_a_duty_s_condition_agree_in_all_three(case):
    assert checked(case) == literal.verdicts(case) == monitored(case)


@settings(max_examples=50)
@given(dated_cases())
def test_bare_dates_agree_in_all_three(case):
    assert checked(case) == literal.verdicts(case) == monitored(case)


def formulas_in(tree):
    """The subformulas under connectives and time operators, where only `a` and `t` are free."""
    yield tree
    if tree[0] in ("not", "and", "or", "->", "<->"):
        yield from (inner for part in tree[1:] for inner in formulas_in(part))
    elif tree[0] in (*BACKWARD, *FORWARD):
        yield from (inner for part in tree[2:] for inner in formulas_in(part))


@settings(max_examples=25)
@given(cases(ALL_FEATURES - {"every"}), st.data())
def test_naming_a_subformula_changes_nothing(case, data):
    part = text(data.draw(st.sampled_from(list(formulas_in(case.rule.requirement)))))
    requirement = text(case.rule.requirement).replace(part, "part(a, t)", 1)
    named = replace(case.rule, requirement=("var", requirement))
    norms = normdsl.parse(f"{VOCABULARY}def part(a, t) = {part}\n{named.source()}")
    assert checked(case, norms) == checked(case)


@settings(max_examples=25)
@given(cases(), st.randoms())
def test_reordering_rows_but_not_ties_changes_nothing(case, random):
    moments = list(dict.fromkeys((case.owner(row), row.time) for row in case.rows))
    random.shuffle(moments)
    shuffled = sorted(case.rows, key=lambda row: moments.index((case.owner(row), row.time)))
    assert checked(replace(case, rows=tuple(shuffled))) == checked(case)
