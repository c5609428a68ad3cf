"""Work and memory as agents come and go."""

import gc
import weakref

import pytest

import normdsl
from normdsl.evaluate.monitor import watch
from normdsl.evaluate.monitor.quantifiers import Question

WORDS = "action Does({Order, Sign})  role Chief  role Nurse  state ward: text carried\n"
SAME_WARD = "b.ward = a.ward and"


def monitor(requirement, clauses="", **options):
    norms = normdsl.parse(f"{WORDS}norm N {{ forall a (Does(a, Order) -> {requirement}) {clauses} }}")
    return normdsl.Monitor(norms, **options)


def calls_to(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(None) or original(*arguments))
    return calls


@pytest.mark.parametrize("has_roster", [False, True])
@pytest.mark.parametrize(
    ("requirement", "chiefs"),
    [
        (f"exists b: Chief ({SAME_WARD} eventually[0, 12] Does(b, Sign))", range(0, 999, 3)),
        (f"exists b: Chief ({SAME_WARD} once[0, 12] Does(b, Sign))", range(3)),
        (f"count b: Chief ({SAME_WARD} count[0, 12] (Does(b, Sign)) > 0) >= 2", range(999)),
        ("forall b: Chief (b != a -> always[0, 12] not Does(b, Sign))", range(0, 999, 9)),
        ("count b: Chief (b.ward = a.ward) >= 2", range(3)),
    ],
)
def test_readings_per_step_do_not_grow_with_the_agents(monkeypatch, requirement, chiefs, has_roster):
    roles = {agent: "Chief" if agent in chiefs else "Nurse" for agent in range(160)}
    crowd = monitor(requirement, agents=roles if has_roster else None)
    readings, totals = calls_to(monkeypatch, Question, "_read"), {}
    for time in range(800):
        agent = time // 5
        crowd.step(agent, time, "Order" if time % 5 else "Sign", roles[agent], states={"ward": agent % 4})
        totals[time] = len(readings)
    crowd.close()
    assert 0 < totals[799] - totals[619] < 1.2 * (totals[479] - totals[299])
    assert len(readings) < 20 * 800


def test_among_few_agents_an_answer_does_not_wait_for_a_window_that_nobody_can_use():
    roster = {"x": "Nurse", "y": "Chief"}
    few = monitor(f"exists b: Chief ({SAME_WARD} eventually[0, 12] Does(b, Sign))", agents=roster)
    few.step("y", 1, states={"ward": "ICU"})
    assert few.step("x", 1, "Order", states={"ward": "ER"}) + few.advance(2) == [("N", "x", 1, "violated")]


class Patient:
    pass


@pytest.mark.parametrize(
    ("requirement", "clauses"),
    [
        ("true", ""),
        ("eventually[0, 9] Does(a, Sign) and count[1, 9] (Does(a, Order)) < 2", ""),
        ("not once Does(a, Sign)", ""),
        ("exists b: Chief (later[0, 9] Does(b, Sign))", ""),
        ("Does(a, Sign)", "every 2 from Does(a, Sign) until true"),
    ],
)
def test_agents_of_whom_nothing_needs_remembering_are_freed(requirement, clauses):
    crowd, alive = monitor(requirement, clauses), weakref.WeakSet()
    for time in range(1000):
        alive.add(patient := Patient())
        crowd.step(patient, time, "Order", "Nurse")
    gc.collect()
    assert len(alive) <= 300


@pytest.mark.parametrize(
    "requirement",
    [
        "once Does(a, Sign)",
        "not first",
        'a.ward = "ICU"',
        "once[0, 999] Does(a, Sign)",
        "exists b: Chief (b = a)",
    ],
)
def test_an_agent_who_comes_back_is_remembered_where_it_matters(requirement):
    crowd = monitor(requirement)
    crowd.step("x", 0, "Sign", "Chief", states={"ward": "ICU"})
    for time in range(1, 600):
        crowd.step(time, time)
    assert crowd.step("x", 600, "Order", "Nurse") == [("N", "x", 600, "satisfied")]


def test_agents_who_take_turns_are_not_dropped_and_made_anew(monkeypatch):
    crowd, made = monitor("true"), calls_to(monkeypatch, watch, "History")
    for time in range(600):
        crowd.step(time % 200, time)
    assert len(made) == 200
