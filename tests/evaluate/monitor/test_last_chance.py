"""`would_violate` on whole-number times, where a step at a deadline is the agent's last chance."""

import copy
from dataclasses import replace
from datetime import datetime
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.language import core
from support.formulas import ALL_FEATURES
from support.outcomes import counted
from support.strategies import random_case, random_crowd_case, random_duty_case, random_walking_case

WORDS = "action Does({Order, Sign}) role Chief role Assistant state x: number"


def monitor(formula, clauses="", **options):
    return normdsl.Monitor(normdsl.parse(f"{WORDS} norm N {{ forall a ({formula}) {clauses} }}"), **options)


def named_while_idle(m, times):
    named = []
    for time in times:
        named += [time] * len(m.would_violate("x", time, states={"x": 1}))
        m.step("x", time, states={"x": 1})
    return named


@pytest.mark.parametrize(
    ("formula", "clauses", "named"),
    [
        ("Does(a, Order) -> later[0, 3] Does(a, Sign)", "", [4]),
        ("Does(a, Order) -> later[0, 2] later[0, 2] Does(a, Sign)", "", [5]),
        ("Does(a, Order) -> let v = a.x (later[0, 3] a.x > v)", "", [4]),
        ("Does(a, Order) -> later[0, 2] Does(a, Sign)", "otherwise later[0, 5] Does(a, Sign)", [6]),
        ("Does(a, Order) -> later[0, 2] Does(a, Sign)", "unless later[0, 4] Does(a, Order)", [5]),
        ("Does(a, Sign)", "every 3 from Does(a, Order) until false", [3, 6]),
    ],
)
def test_a_duty_is_named_at_its_last_chance_and_only_then(formula, clauses, named):
    m = monitor(formula, clauses)
    m.step("x", 1, "Order", states={"x": 1})
    assert named_while_idle(m, range(2, 9)) == named


def test_a_step_that_comes_too_late_is_named():
    m = monitor("Does(a, Order) -> later[0, 3] Does(a, Sign)")
    m.step("x", 1, "Order")
    assert [m.would_violate("x", time, "Sign") for time in (4, 5)] == [[], ["N"]]


def test_a_duty_that_another_agent_can_still_keep_is_not_named():
    formula = "Does(a, Order) -> exists b: Chief (later[0, 2] Does(b, Sign))"
    m = monitor(formula, agents={"x": "Assistant", "y": "Chief"})
    m.step("x", 1, "Order")
    assert m.would_violate("x", 3) == []
    m = monitor(formula.replace("Chief", "Assistant"), agents={"x": "Assistant", "y": "Assistant"})
    m.step("x", 1, "Order")
    m.advance(3)
    assert m.would_violate("x", 3) == []
    m.step("y", 3)
    assert (m.would_violate("x", 3), m.would_violate("x", 3, "Sign")) == (["N"], [])


def test_a_tied_timestamp_can_still_keep_a_duty():
    m = monitor("Does(a, Order) -> later[0, 1h] Does(a, Sign)")
    m.step("x", datetime(2024, 1, 1, 9), "Order")
    assert m.would_violate("x", datetime(2024, 1, 1, 10)) == []
    assert m.would_violate("x", datetime(2024, 1, 1, 10, 0, 1)) == ["N"]


def whole_cases(features):
    def draw(random):
        makers = [lambda random: random_case(random, features, stamped=False, steps=(3, 8), widest=3)] * 3
        makers += [random_duty_case, random_walking_case, random_crowd_case]
        while True:
            case = random.choice(makers)(random)
            crosses = case.norms()["N"].kinds & {*core.ACROSS_HISTORIES}
            if isinstance(case.rows[0].time, int) and bool(crosses) == ("agents" in features):
                return case

    return st.randoms(use_true_random=True).map(draw)


def violations(settled, owner):
    return {one.time for one in settled if (one.agent, one.verdict) == (owner, "violated")}


def once_the_time_is_over(monitor, row):
    twin = copy.copy(monitor)
    return twin.step(**row.as_step()) + twin.advance(row.time + 1)


@settings(max_examples=120)
@given(whole_cases(ALL_FEATURES - {"agents"}))
def test_it_names_what_a_copy_finds_once_the_time_is_over_and_leaves_no_trace(case):
    asked, plain = (normdsl.Monitor(case.norms(), open=case.open, start=case.start) for _ in range(2))
    certain = {}
    for row in case.rows:
        before = certain.setdefault(case.owner(row), set())
        found = violations(once_the_time_is_over(plain, row), case.owner(row))
        assert bool(asked.would_violate(**row.as_step())) == bool(found - before)
        before |= found
        assert counted(asked.step(**row.as_step())) == counted(plain.step(**row.as_step()))
    assert counted(asked.close()) == counted(plain.close())


@settings(max_examples=80)
@given(whole_cases({"agents", "future", "let", "clauses", "every"}), st.booleans())
def test_with_other_agents_what_it_names_is_violated_whatever_they_go_on_to_do(case, has_roster):
    roster = {row.agent: row.role or "Chief" for row in case.rows}
    case = replace(case, rows=tuple(replace(row, role=roster[row.agent]) for row in case.rows), as_of=None)
    options = {"open": case.open, "start": case.start, "agents": roster if has_roster else None}
    asked, plain = (normdsl.Monitor(case.norms(), **options) for _ in range(2))
    for _, tied in groupby(case.rows, lambda row: row.time):
        rows = list(tied)
        for place, row in enumerate(rows):
            if asked.would_violate(**row.as_step()):
                waiting = sorted(roster.keys() - {one.agent for one in rows[: place + 1]})
                for actions in ("", "A", "BC", "ABC"):
                    twin = copy.copy(plain)
                    settled = twin.step(**row.as_step())
                    for other in waiting:
                        settled += twin.step(other, row.time, set(actions), roster[other])
                    assert violations(settled + twin.advance(row.time + 1), row.agent)
            assert counted(asked.step(**row.as_step())) == counted(plain.step(**row.as_step()))
    assert counted(asked.close()) == counted(plain.close())


@settings(max_examples=60)
@given(whole_cases({"agents", "future", "let", "clauses"}), st.randoms(use_true_random=True))
def test_the_last_of_a_roster_to_step_is_told_of_each_breach_that_another_step_would_avoid(case, random):
    roster = {"p": "Chief", "q": random.choice(["Chief", "Nurse"])}
    m = normdsl.Monitor(case.norms(), agents=roster)
    for time in range(1, 7):
        first, last, other = (
            replace(random.choice(case.rows), agent=agent, time=time, role=None, team=agent)
            for agent in "qpp"
        )
        m.step(**first.as_step())
        found = [violations(once_the_time_is_over(m, row), "p") for row in (last, other)]
        if found[0] - found[1] or not found[0]:
            assert bool(m.would_violate(**last.as_step())) == bool(found[0])
        m.step(**last.as_step())
        m.advance(time + 1)
