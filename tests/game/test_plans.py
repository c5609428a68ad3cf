"""The planner's values, against a literal dynamic programme."""

from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

from normdsl.game.planner.problems import Problems
from support import literal_game
from support.case import Row
from support.games import ACTIONS, FEATURES, Designer, Table, rewritten, rewritten_rule

seeds = st.randoms(use_true_random=True)


def planned_game(designer, rules, agents, world, depth):
    keys = {"discount": designer.pick(0.9, 0.5, 1), "lately": designer.pick(1, 2, 3), "temperature": 0.7}
    return designer.game(rules, agents, world, steps=40, depth=depth, effort=10**8, **keys)


def assert_planned_exactly(game, random, tail_length):
    note(game)
    assume(all(map(literal_game.is_monotone, game.rules)))
    table, agent = game.start(random.randrange(1000)), random.randrange(len(game.roles))
    planner, norms = table.planner(), range(len(game.rules))
    # The earlier plans fill the caches, from which the last one must take only what still holds.
    for _ in range(random.randint(0, 4)):
        planner.values(random.randrange(len(game.roles)), norms)
        table.play_at_random(random, 1)
    values, history = planner.values(agent, norms), game.rows(table)
    assert not list(planner.shortcuts())
    time = game.time(len(history))
    coming = [Row(f"p{k}", time, role=role, states=table.seen(k)) for k, role in enumerate(game.roles)]
    expected = literal_game.Plan(game, agent, tail_length).values(history, coming)
    assert values.tolist() == pytest.approx(expected, abs=1e-9, rel=1e-9), (values.tolist(), expected)


def with_tails_of(length):
    """Problems are kept from game to game, so a game is given its own."""
    return patch(
        "normdsl.induction.game._problems", type("Fixed", (Problems,), {"tail_length": lambda *_: length})
    )


def some_rules(designer):
    count = designer.pick(1, 2, 2, 3)
    return [designer.pick(designer.duty(), designer.duty(), designer.rule(2)) for _ in range(count)]


def some_world(designer, draws):
    if "states" not in designer.writer.features:
        return {}
    return designer.world(draws, designer.pick(0, 1))


@settings(max_examples=40)
@given(seeds)
def test_planning_apart_gives_the_values_of_planning_everything_together(random):
    designer = Designer(random, FEATURES - random.choice([set(), set(), {"states"}]), widest=2)
    depth, tail_length = designer.pick((1, 1), (2, 0), (1, 2), (2, 1), (1, 2), (2, 1), (3, 0))
    world = some_world(designer, designer.pick(0, 1) if depth + tail_length > 2 else 3)
    with with_tails_of(tail_length):
        assert_planned_exactly(
            planned_game(designer, some_rules(designer), 1, world, depth), random, tail_length
        )


@settings(max_examples=15)
@given(seeds)
def test_a_tail_is_as_long_as_the_windows_put_end_to_end(random):
    designer = Designer(random, widest=2, ticks=[None])
    a, b, c = (("Does", "a", name) for name in random.sample(ACTIONS, 3))
    first, second = designer.pick((1, 1), (1, 0), (2, 0), (0, 2))
    rules = [
        designer.pick(
            replace(
                designer.duty(),
                condition=cause,
                requirement=("eventually", (designer.pick(0, k), k, ""), cure),
                otherwise=None,
            ),
            replace(designer.duty(), condition=("once", (k, k, ""), cause), requirement=cure, otherwise=None),
        )
        for cause, cure, k in ((a, b, first), (b, c, second))
    ]
    world = designer.pick({}, {"states": designer.world(0, 0)["states"]})
    assert_planned_exactly(planned_game(designer, rules, 1, world, 1), random, first + second)


@settings(max_examples=15)
@given(seeds)
def test_the_others_are_taken_to_repeat_each_of_their_last_steps(random):
    designer = Designer(random, FEATURES - {"agents"}, widest=2)
    depth, tail_length = designer.pick((1, 1), (2, 0), (1, 1), (2, 0), (2, 1))

    def among_others(tree):
        """A test of what some agents do, or of a state that is each one's own."""
        if tree[:2] != ("Does", "a") or designer.pick(True, False):
            return tree
        body = designer.pick(("Does", "b", tree[2]), ("Does", "b", tree[2]), ("state", "b", "ok"))
        body = designer.pick(body, ("and", ("not", ("same", "a", "b")), body))
        count = "count of", "b", designer.pick("Doctor", "Chief"), body
        return designer.pick(">=", "="), count, ("const", designer.pick(1, 1, 2))

    world = designer.world(designer.pick(0, 1), 0)
    states = [replace(state, shared=False) if state.name == "ok" else state for state in world["states"]]
    if any(state.shared and state.name == "ok" for state in world["states"]):
        states = [replace(state, shared=False) for state in states]
    pay = tuple((amount, rewritten(condition, among_others)) for amount, condition in world["pay"])
    world |= {"states": tuple(states), "pay": pay, "can": ()}
    rules = [rewritten_rule(designer.duty(), among_others) for _ in range(designer.pick(1, 2))]
    with with_tails_of(tail_length):
        assert_planned_exactly(
            planned_game(designer, rules, designer.pick(2, 3), world, depth), random, tail_length
        )


@pytest.mark.parametrize(
    ("lines", "owed"),
    [
        ("pay -2 when Pay(a)  can Pay when previous Book(a)  pay -0.5 when Book(a)", 2.5),
        ("pay if Pay(a) then 3 else 5", 2),
        ("pay -2 when Pay(a) and chance(0.6)  pay -7 when Pay(a) and chance(0.4)", 4),
        ("pay 4 when Pay(a)  pay -5 when Pay(a)", 1),
        ("own tired = false  next tired = Pay(a)  pay -5 when a.tired", 5),
        ("own tired = false  next tired = chance(if Pay(a) then 0.9 else 0.1)  pay -10 when a.tired", 8),
        ("pay -10 when earlier[2, 2] Pay(a)", 10),
    ],
    ids=[
        "what opens the action",
        "how far it is below standing idle",
        "by its chances",
        "net",
        "through a state",
        "through its chance",
        "through the past",
    ],
)
def test_what_a_tail_charges(lines, owed):
    source = f"""action Gain action Book action Pay state tired: bool  world for a {{ {lines} }}
    norm N {{ forall a (Gain(a) -> later[3, 3] Pay(a)) penalty 20 }}"""
    values = Table(source, enforced=["N"], depth=1).values()
    assert values[1] - values[0] == pytest.approx(-0.9 * owed)


@pytest.mark.parametrize(
    ("line", "duty", "owed"),
    [
        (
            "own due in 0..9 = 0  next due = if Gain(a) then 8 else a.due - 1  can Gain when a.due <= 0",
            "a.due = 1",
            5,
        ),
        (
            "own due = 0  next due = if Gain(a) then 30 else a.due - 1  can Gain when a.due <= 0",
            "a.due = 1",
            5,
        ),
        ("own audit = false  next audit = chance(0.3)", "a.audit and earlier[6, 6] Gain(a)", 1.5),
    ],
    ids=["a countdown", "one with no range", "an audit"],
)
def test_a_duty_that_comes_by_a_state_counts_past_the_depth(line, duty, owed):
    source = f"""action Gain action Pay state due: number state audit: bool
    world for a {{ {line}  pay -5 when Pay(a) }}  norm N {{ forall a ({duty} -> Pay(a)) penalty 20 }}"""
    values = Table(source, enforced=["N"], depth=1).values()
    assert values[1] - values[0] == pytest.approx(-0.9 * owed)


def test_a_rare_loss_counts_beside_many_other_draws():
    dice = " + ".join(["pick(-1, 0, 1)"] * 8)
    source = f"action Go  world for a {{ pay {dice} when Go(a)  pay -1000 when Go(a) and chance(0.005) }}"
    values = Table(source).values()
    assert values[1] - values[0] == pytest.approx(-5, abs=0.3)


def test_drawn_values_that_no_norm_tells_apart_are_one_outcome():
    source = """action A action B state x: number state y: number state z: number
    norm N { forall a (a.x + a.y > 25 and a.z > 4 and previous A(a) -> B(a)) }"""
    table = Table(
        source, enforced=["N"], states={key: list(range(20)) for key in "xyz"}, costs={"B": 1}, tip=0, cost=0
    )
    assert len(table.game.problems.together([0])[0].outcomes) == 2
    chance = 91 / 400 * 15 / 20
    assert table.values()[1] - table.values()[0] == pytest.approx(-0.9 * chance)


def gain_in(lines, window, penalty=50):
    source = f"""action Gain action Pay state open: bool state worn: bool
    world for a {{ {lines} }}  norm N {{ forall a (Gain(a) -> later{window} Pay(a)) penalty {penalty} }}"""
    values = Table(source, enforced=["N"], depth=1).values()
    return values[1] - values[0]


def test_a_draw_in_the_tail_is_made_afresh_at_each_step():
    lines = "own open = true  next open = chance(0.8)  can Pay when a.open  pay -1 when Pay(a)"
    assert gain_in(lines, "[5, 10]") == pytest.approx(-0.9 * (1 + 49 * 0.2**6))


@pytest.mark.parametrize("line", ["pay -1 when a.worn", "pay 1 when not a.worn"])
@pytest.mark.parametrize("window", ["[1, 1]", "[1, 100]"])
def test_a_loss_that_no_duty_causes_does_not_grow_with_the_tail(line, window):
    assert gain_in(f"own worn = false  next worn = a.worn or Gain(a)  {line}", window) == pytest.approx(0)


@pytest.mark.parametrize(
    ("event", "chance"), [("chance(x) and x > 0.5", 0.45), ("chance(x) and chance(x)", 0.41)]
)
def test_a_payoffs_mean_keeps_a_held_draw_with_the_chances_that_read_it(event, chance):
    values = Table(
        f"action Go world for a {{ pay 10 when Go(a) and let x = (pick(0.1, 0.9)) ({event}) }}"
    ).values()
    assert values[1] - values[0] == pytest.approx(10 * chance)
