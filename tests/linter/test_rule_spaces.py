"""Random rules with triggers, deadlines and exceptions."""

import random

import pytest

import normdsl
from support.rule_checks import compared
from support.rule_spaces import Kind, small_kinds


@pytest.mark.parametrize("kind", list(small_kinds()), ids=lambda kind: f"{kind.instant} at once {kind.unit}")
def test_brute_force_finds_the_same_conflicts(kind):
    results = [compared(kind, kind.draw(random.Random(seed), 4)) for seed in range(4)]
    assert [fault for _, faults in results for fault in faults] == []
    assert any(listed for listed, _ in results)


@pytest.mark.parametrize("unit", ["", "min"])
def test_many_rules_are_settled_in_one_pass(unit, monkeypatch):
    monkeypatch.setattr("normdsl.linter.patience._MOST_IDLE_PASSES", 0)
    kind = Kind(25, 0.06, 0.3, unit)
    codes = {one.code for one in normdsl.lint(normdsl.parse(kind.text(kind.draw(random.Random(0), 33))))}
    assert "conflict" in codes
    assert codes.isdisjoint({"unproved", "unsettled"})
