"""A learnt file allows the conflicts among its own norms by name, and no others."""

from dataclasses import replace

import pytest

import normdsl
from normdsl.learning.overlap import may_clash, may_join
from normdsl.learning.rules import rule_of
from support.linting import space

THREESOMES = {
    "both alternatives": ["a.ill -> later[0, 1] (X or Y)", "t mod 2 = 0 -> not X", "t mod 3 = 0 -> not Y"],
    "a prerequisite": ["first and a.ill -> later[0, 2] X", "X -> earlier Y", "t < 9 -> not Y"],
    "a trigger that is asked for": ["a.ill -> X", "X -> Y", "a.n > 1 -> not Y"],
}


@pytest.mark.parametrize("formulas", THREESOMES.values(), ids=THREESOMES)
def test_all_the_norms_of_a_larger_conflict_are_named(formulas):
    norms = space(*formulas, "a.m > 1 -> W")
    rules = {norm.name: rule_of(norm) for norm in norms}
    clashes = may_clash(rules)
    named = {name: may_join(name, rules, clashes) for name in clashes}
    assert any({name, *others} == {"A", "B", "C"} for name, others in named.items())
    allowing = (
        replace(norm, allow_with=frozenset(("conflict", other) for other in named.get(norm.name, ())))
        for norm in norms
    )
    for linted, conflicts in ((norms, True), (norms.with_norms(allowing), False)):
        assert any(finding.code == "conflict" for finding in normdsl.lint(linted)) is conflicts
