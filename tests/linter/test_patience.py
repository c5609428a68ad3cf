"""Passes after the first."""

import pytest

from normdsl.linter.finding import about
from normdsl.linter.patience import patiently
from normdsl.solver.session import Session
from support.linting import found, linted, space

RULES = "X -> Y", "Y -> Z", "X -> Z"


@pytest.mark.parametrize(("timeout", "code"), [(None, "unsettled"), (300, "implied")])
def test_only_a_time_out_that_is_given_is_all_used(timeout, code, monkeypatch):
    monkeypatch.setattr("normdsl.linter.rules.implied.SET_EFFORT", 1000)
    monkeypatch.setattr("normdsl.linter.lint._EXTRA_SECONDS", 0)
    assert [one.code for one in linted(*RULES, timeout=timeout)] == [code]


def test_a_pass_that_the_time_out_cuts_short_is_dropped():
    session, norms = Session(300), space(*RULES).norms

    def job():
        if session.patience == 1:
            return [about(norms, "conflict", ""), about(norms, "unsettled", "")]
        session.end_within(0)
        return []

    assert [one.code for one in patiently([job], session, 300)] == ["conflict", "unsettled"]


def test_a_search_that_ends_in_a_note_is_taken_further(monkeypatch):
    rules = "X -> eventually[0, 10min] Y", "Y -> count[0, 24h] (Y) <= 3"
    monkeypatch.setattr("normdsl.solver.cegis.search._DEEP_EFFORT", 1000)
    assert found(*rules) == ["conflict A B"]
    monkeypatch.setattr("normdsl.linter.patience._MOST_IDLE_PASSES", 0)
    assert found(*rules) == ["unproved A B"]
