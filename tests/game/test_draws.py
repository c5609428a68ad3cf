"""Draws have their chances, and are made for each agent or once for all."""

import numpy as np
import pytest
from scipy.stats import binom, chisquare

from support.games import Table

STATES = "role P action A state x: number state y: number state ok: bool state word: text\n"


def played(lines, agents=200, steps=100):
    """Each state's values, and the pay, by step and agent. Every other agent does `A`."""
    table = Table(f"{STATES}world for a {{ {lines} }}", experts={"P": agents}, steps=steps)
    for _ in range(steps):
        table.play(np.arange(agents) % 2)
    model, record = table.game.model, table.population.record
    return {state.name: model.decoded(state, cells) for state, cells in record.states(model)} | {
        "pay": record.pay
    }


def assert_chances(values, chances):
    counts = [np.sum(values == value) for value in chances]
    assert sum(counts) == values.size
    assert chisquare(counts, np.array(list(chances.values())) * values.size).pvalue > 0.001


def test_own_draws_have_their_chances_from_the_first_step():
    found = played(
        """own x = pick(1, 2, 2)  next x = pick(1, 2, 2)  own word = "a"  next word = pick("a", "B")
        own ok = false  next ok = chance(if A(a) then 0.9 else a.x / 10)"""
    )
    for values in (found["x"][0], found["x"][1:]):
        assert_chances(values, {1: 1 / 3, 2: 2 / 3})
    assert_chances(found["word"][1:], {"a": 0.5, "B": 0.5})
    assert_chances(found["ok"][1:, 1::2], {True: 0.9, False: 0.1})
    assert_chances(found["ok"][1:, ::2][found["x"][:-1, ::2] == 2], {True: 0.2, False: 0.8})


def test_draws_are_independent_between_agents_steps_and_lines():
    found = played("own x = 0 own y = 0 next x = pick(0, 1) next y = pick(0, 1) pay pick(0, 1) + pick(0, 1)")
    x, y = found["x"][1:], found["y"][1:]
    for first, second in ((x[:, ::2], x[:, 1::2]), (x[1::2], x[:-1:2]), (x, y)):
        assert_chances(2 * first + second, dict.fromkeys(range(4), 0.25))
    assert_chances(found["pay"], {0: 0.25, 1: 0.5, 2: 0.25})


def test_a_shared_draw_is_the_same_for_everyone():
    found = played("shared x = pick(1, 2, 3) next x = pick(1, 2, 3) pay a.x", agents=8, steps=600)
    assert (found["pay"] == found["x"][:, None]).all()
    assert_chances(found["x"], dict.fromkeys((1, 2, 3), 1 / 3))


def test_a_quantifier_draws_for_each_agent():
    found = played("shared x = 0 next x = count b: P (A(b) and chance(0.5)) pay a.x", agents=6, steps=600)
    assert (found["pay"] == found["x"][:, None]).all()
    assert_chances(found["x"][1:], {k: binom.pmf(k, 3, 0.5) for k in range(4)})


def test_a_draw_that_is_held_is_made_once():
    assert played("pay 1 when let v = (pick(1, 2)) (v = v)")["pay"].all()


def test_a_draw_in_the_past_is_not_made_again():
    found = played("own x = 0 own y = 0 next x = if chance(0.5) then 1 else 0 pay 1 when once chance(0.1)")
    assert (np.diff(found["pay"], axis=0) >= 0).all()
    assert found["pay"][4].mean() == pytest.approx(1 - 0.9**5, abs=0.1)
