"""The automata against the evaluator, and what only they can decide."""

from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normdsl.language import core
from normdsl.language.model import Clock
from normdsl.solver.automaton import BROKEN, START, Automaton
from normdsl.solver.footprint import breach
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import NoAnswer
from support.linting import formulas, found, linted, space

WINDOWS = ["", "[0, 0]", "[0, 1]", "[0, 3]", "[1, 2]", "[2, 4]", "[2, *]", "[3, 1]"]
FORMULAS = formulas(["X", "Y", "not X", "first", "last"], WINDOWS, depth=3)


@settings(max_examples=150)
@given(FORMULAS, FORMULAS, st.randoms(use_true_random=True))
def test_an_automaton_agrees_with_the_evaluator(condition, requirement, draws):
    norms = space(f"{condition} -> {requirement}")
    violation, domain = breach(norms.norms[0]), Domain(norms.vocabulary, Clock.WHOLE)
    histories = []
    for _ in range(30):
        times = [time for time in accumulate(draws.choices([1, 1, 1, 2, 3, 5], k=8)) if time <= 9]
        steps = [TraceStep(time, frozenset(draws.choice(["", "X", "Y", "XY"]))) for time in times]
        histories.append(Trace(None, tuple(steps[-draws.randint(1, 8) :])))
    try:
        automaton, states = Automaton(violation), []
        for history in histories:
            steps = {
                one.time: frozenset([core.TRUE, *map(core.Action, one.actions)]) for one in history.steps
            }
            states.append(START)
            for time in range(1, 10):
                states[-1] = automaton.after(states[-1], steps.get(time))
    except NoAnswer:
        return
    (so_far,), (at_last,) = (domain.replay(histories, [violation], end) for end in (9, None))
    for number, state in enumerate(states):
        assert automaton.may_end(state) != bool(at_last >> number & 1)
        assert (state == BROKEN) == bool(so_far >> number & 1)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["first -> eventually[0, 500] Y", "first -> always[0, 499] not Y"], []),
        (["first -> eventually[0, 500] Y", "first -> always[0, 500] not Y"], ["conflict A B"]),
        (["not previous[0, 2] Y -> next[0, 2] not Y", "t mod 2 = 1 -> previous[0, 1] Y"], []),
        (["historically[0, 60] previous[1, 1] (X or first) -> Y", "Z and Y -> earlier[0, 1] X"], []),
    ],
)
def test_long_windows_and_endless_chains_are_decided(rules, expected):
    assert found(*rules) == expected


def test_a_clash_that_needs_sixty_steps_in_a_row_is_found():
    unbroken = "once[60, 60] first and historically[0, 59] previous[1, 1] true"
    (conflict,) = linted(f"{unbroken} -> X", "a.n > 2 -> not X")
    assert conflict.code == "conflict"
    assert len(conflict.witness) == 61


def test_running_out_of_room_is_not_clean(monkeypatch):
    monkeypatch.setattr("normdsl.solver.exploration._MOST_MOVES", 3600)
    rules = "first -> eventually[0, 500] Y", "first -> always[0, 499] not Y"
    assert linted(*rules).status == 0
    monkeypatch.setattr("normdsl.linter.patience._MOST_IDLE_PASSES", 0)
    (finding,) = linted(*rules)
    assert finding.code == "unsettled"
    assert "none arises in the first" in finding.message
