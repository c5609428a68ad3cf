"""Plans that are too large to be exact."""

from random import Random

import numpy as np
import pytest

from normdsl.game.planner.tables import TRIALS, Shortcut
from support.games import Table

ORCHARD = """
action Does({Plant, Water, Pick})
state trees: number
state wet: bool
world for a {
  own trees in 0..30 = 2
  own wet = false
  next trees = a.trees + (if Does(a, Plant) then pick(1, 2, 3) else 0) - (if Does(a, Pick) and not a.wet then 2 else 0)
  next wet = chance(if Does(a, Water) then 0.9 else 0.2)
  pay a.trees when Does(a, Pick)
  pay -2 when Does(a, Plant)
  pay -1 when Does(a, Water)
}
"""


def values_and_shortcuts(source, **keys):
    table = Table(source, **keys)
    planner = table.planner()
    values = planner.values(0, np.flatnonzero(table.game.enforced).tolist())
    return values, [shortcut for _, shortcut in planner.shortcuts()]


# Few of its states are met twice, so the exact plan takes far more than the largest effort here.
DRIFTING = ORCHARD.replace("own trees in 0..30", "own trees").replace("= a.trees +", "= 0.97 * a.trees +")


def test_sampled_plans_come_nearer_to_the_exact_values_with_more_effort():
    exact, shortcuts = values_and_shortcuts(DRIFTING, depth=6, effort=10**9)
    assert not shortcuts
    errors = []
    for effort in (1, 5_000, 50_000):
        values, shortcuts = values_and_shortcuts(DRIFTING, depth=6, effort=effort)
        assert shortcuts == [Shortcut.TRIALS]
        errors.append(np.abs(values - exact).max())
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < errors[0] / 3 and values.argmax() == exact.argmax()


# Digging looks bad until the last step. In the maze no two paths meet, so only random moves find the treasure.
MAZE = """action Dig state hole: number world for a {
  own hole = 0  next hole = 2 * a.hole + (if Dig(a) then 1 else 0)
  pay -1 when Dig(a)  pay 100 when Dig(a) and a.hole = 15 }"""
TREASURE = """action Dig state hole: number world for a {
  own hole = 0  next hole = if Dig(a) then a.hole + 1 else -9
  pay -1 when Dig(a)  pay 100 when Dig(a) and a.hole = 4 }"""


@pytest.mark.parametrize(
    ("source", "depth"), [(ORCHARD, 4), (TREASURE, 5), (MAZE, 5)], ids=["orchard", "treasure", "maze"]
)
def test_enough_trials_give_the_exact_values(source, depth):
    table = Table(source, depth=depth, effort=2_000_000)
    planner = table.planner()
    for problem in table.game.problems.together([]):
        number = planner.number(problem)
        planner.rows.bench.problems[number]["method"] = TRIALS
    assert planner.values(0, []) == pytest.approx(table.values(), abs=0.01)


def test_each_first_move_is_tried_however_small_the_effort():
    source = """action Does({A, B, C}) state x: number state y: number world for a {
      own x = 0  next x = a.x + (if Does(a, {A, B, C}) then 100 else 0)
      own y = 0  next y = a.y / 3 + pick(0, 0.01, 0.02) + (if Does(a, A) then 0.03 else 0)
      pay a.x + a.y }"""
    values, shortcuts = values_and_shortcuts(source, depth=12, effort=1)
    assert shortcuts == [Shortcut.TRIALS] and values.argmax() == 0b111


def lottery(draws, more=""):
    terms = " + ".join(f"(if chance({(k + 1) / (draws + 1)}) then 1 else 0)" for k in range(draws)) + more
    source = f"""action Buy state prize: number
    world for a {{ own prize = 0  next prize = if Buy(a) then {terms} else 0  pay a.prize }}"""
    return values_and_shortcuts(source, depth=2, discount=1)


def test_a_step_is_planned_on_all_of_1024_outcomes_and_on_a_sample_of_more():
    values, shortcuts = lottery(10)
    assert (-values[0], shortcuts) == (pytest.approx(5, abs=1e-9), [])
    for draws in (11, 40):
        values, shortcuts = lottery(draws)
        assert (-values[0], shortcuts) == (pytest.approx(draws / 2, abs=0.05), [Shortcut.OUTCOMES])


@pytest.mark.parametrize(("chance", "loss"), [(0.02, 1000), (0.002, 10_000)])
def test_a_sample_of_outcomes_holds_a_rare_chance(chance, loss):
    values, shortcuts = lottery(11, f" - (if chance({chance}) then {loss} else 0)")
    assert (values[1], shortcuts) == (pytest.approx(5.5 - 20, abs=5), [Shortcut.OUTCOMES])


def test_the_draws_of_payoffs_add_no_outcomes():
    lines = " ".join(["pay -1000 when Buy(a) and chance(0.001)"] * 40)
    values, shortcuts = values_and_shortcuts(f"action Buy world for a {{ {lines} }}")
    assert (values[1], shortcuts) == (pytest.approx(-40), [])


def test_a_long_tail_gets_the_effort_that_it_needs():
    source = "action Gain action Pay norm N { forall a (Gain(a) -> later[0, 300] Pay(a)) penalty 9 }"
    keys = {"costs": {"Gain": -1, "Pay": 5}, "tip": 0, "enforced": ["N"], "effort": 2000}
    assert values_and_shortcuts(source, **keys)[1] == []


def test_a_breach_at_the_last_step_is_not_taken_back_in_the_steps_that_a_plan_imagines():
    source = "action Gain action Pay norm N { forall a (Gain(a) -> next Pay(a)) penalty 5 }"
    keys = {"costs": {"Gain": -1, "Pay": 2}, "tip": 0, "enforced": ["N"], "steps": 1}
    assert values_and_shortcuts(source, **keys)[0][:2].tolist() == pytest.approx([0, 1 - 5])


def test_a_draw_of_many_values_is_sampled_only_in_a_plan_that_looks_ahead():
    draw = f"pick({', '.join(map(str, range(1000)))})"
    assert values_and_shortcuts(f"action Buy world for a {{ pay {draw} when Buy(a) }}")[1] == []
    world = f"own x = 0  next x = if Buy(a) then {draw} else 0  pay a.x"
    values, shortcuts = values_and_shortcuts(
        f"action Buy state x: number world for a {{ {world} }}", depth=2, effort=10**6
    )
    assert (-values[0], shortcuts) == (pytest.approx(0.9 * 499.5, rel=0.01), [Shortcut.OUTCOMES])


def test_a_tail_of_many_operations_is_cut_short_and_near_duties_still_count():
    source = "action Gain action Pay norm N { forall a (Gain(a) -> always[1, 1000] Pay(a)) penalty 9 }"
    values, shortcuts = values_and_shortcuts(
        source, costs={"Gain": -1, "Pay": 5}, tip=0, enforced=["N"], effort=10_000
    )
    assert Shortcut.SHORT_TAIL in shortcuts and values.argmax() == 0


def test_plans_that_keep_taking_more_than_their_effort_use_up_the_reserve():
    source = "action Gain action Pay norm N { forall a (Gain(a) -> later[300, 300] Pay(a)) penalty 9 }"
    table = Table(source, costs={"Gain": -1, "Pay": 5}, tip=0, enforced=["N"], effort=5000, steps=100)
    planner, random, exact = table.planner(), Random(1), []
    for _ in range(60):
        planner.values(0, [0])
        exact.append(not list(planner.shortcuts()))
        table.play_at_random(random, 1)
    assert exact[0] and not exact[-1]
