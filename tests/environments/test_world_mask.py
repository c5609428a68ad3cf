from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.environments import mask, totals
from normdsl.game.population import Population

WORDS = """
action Does({A, B, C})
role Doctor = {Chief, Assistant}
state rank: number
state ok: bool
"""


class Writer:
    """Random worlds and norms in which nearly everything turns on counts of agents."""

    def __init__(self, random, agents, actions):
        self.pick = lambda *choices: choices[random.randrange(len(choices))]
        self.agents, self.actions = agents, actions

    def does(self, who):
        return f"{self.pick('', '', 'not ')}Does({who}, {self.pick(*self.actions)})"

    def count(self, outer, depth):
        who = outer + "b"
        body = self.pick(
            lambda: self.does(who),
            lambda: self.does(who),
            lambda: f"{self.does(who)} {self.pick('and', 'or', '<->')} {self.does(who)}",
            lambda: f"{self.does(who)} {self.pick('and', 'or')} {who}.ok",
            lambda: f"{self.does(who)} and {who} != {outer}",
            lambda: f"{self.does(who)} and {who}.rank >= {outer}.rank",
            lambda: f"{self.does(who)} and {who}.rank > prior({who}.rank)",
            lambda: f"once[0, 1] {self.does(who)}",
            *[lambda: f"{self.does(who)} {self.pick('and', 'or', '<->')} {self.test(who, depth - 1)}"]
            * 3
            * depth,
        )()
        return f"(count {who}: {self.pick('Doctor', 'Doctor', 'Chief', 'Assistant')} ({body}))"

    def test(self, who, depth):
        count, number = lambda: self.count(who, depth), lambda: self.pick(*range(self.agents + 1))
        left, right = self.pick(
            lambda: (count(), number()),
            lambda: (count(), number()),
            lambda: (count(), count()),
            lambda: (f"{count()} {self.pick('+', '-', '*')} {count()}", number()),
            lambda: (f"{count()} / {self.pick(count(), 3)}", self.pick(0.5, 1)),
            lambda: (f"{count()} mod 2", self.pick(0, 1)),
            lambda: (f"(if {self.does(who)} then {count()} else {count()})", f"{who}.rank"),
        )()
        return f"({left} {self.pick('<', '<=', '=', '=', '!=', '>', '>=')} {right})"

    def norm(self, name):
        test = self.test("a", self.pick(0, 0, 1))
        requirement = self.pick(
            test,
            test,
            test,
            f"eventually[0, 1] {test}",
            f"{test} and {self.test('a', 0)}",
            f"later[0, 1] {self.does('a')}",
        )
        clause = self.pick(
            "", "", "", f"unless {self.test('a', 0)}", f"otherwise later[0, 1] {self.test('a', 0)}"
        )
        condition = self.pick("true", self.does("a"), self.does("a"))
        return (
            f"norm {name} {{ forall a ({condition} -> {requirement}) {clause} penalty {self.pick(1, 2, 4)} }}"
        )

    def file(self):
        closed = [f"can {action} when false" for action in "ABC" if action not in self.actions]
        closed += [
            f"can {action} when {self.pick('true', 'true', 'a.ok', 'not a.ok', 'a.rank > 0', 'Role(a, Chief)')}"
            for action in self.actions
        ]
        lines = ["own rank in 0..2 = pick(0, 1, 2)", "next rank = pick(0, 1, 2)", "own ok = chance(0.5)"]
        world = "\n".join([*lines, f"next ok = {self.does('a')}", *closed])
        norms = "\n".join(self.norm(f"N{k}") for k in range(self.pick(1, 2, 2, 3)))
        return f"{WORDS}world for a {{\n{world}\n}}\n{norms}"


def random_game(random):
    agents, actions = [(2, "ABC"), (3, "ABC"), (3, "AB"), (4, "AB"), (5, "AB"), (7, "A")][random.randrange(6)]
    chiefs = random.randint(1, agents - 1)
    return (
        Writer(random, agents, actions).file(),
        {"Chief": chiefs, "Assistant": agents - chiefs},
        random.randrange(99),
    )


def by_brute_force(env):
    """The masks, from having the engine play every joint move."""
    game, now = env._game, env._population
    model = game.model
    twin = Population(model, game.role_of, game.stakes, np.random.default_rng(0))
    uniforms = twin.uniforms(1)[0]
    is_open = np.array([now.read(gate) != 0 for gate in model.permitted]).T
    options = [
        [move for move in range(8) if all(row[k] for k in range(3) if move >> k & 1)] for row in is_open
    ]
    least = np.full((len(options), 8), np.inf)
    for joint in product(*options):
        twin.step, twin.machine.slots[:] = now.step, now.machine.slots
        twin.record.moves[now.step], twin.record.fines[now.step] = joint, 0
        twin.play(uniforms, np.empty((0, 0)))
        np.minimum.at(least, (range(len(joint)), joint), twin.record.fines[now.step])
    return (least == least.min(axis=1, keepdims=True)).astype(int).tolist()


@pytest.mark.parametrize("search_alone", [False, True])
@settings(max_examples=40)
@given(game=st.randoms(use_true_random=True).map(random_game))
def test_the_mask_is_that_of_a_brute_force_over_joint_moves(game, search_alone):
    text, agents, seed = game
    env = normdsl.environment(normdsl.parse(text), agents, steps=4, duties=False, verdicts=False)
    if search_alone and env._parts.masker._others:
        env._parts.masker._others._crowd_moves = []
    random, (_, infos) = np.random.default_rng(seed), env.reset(seed=seed)
    while env.agents:
        assert [info["action_mask"].tolist() for info in infos.values()] == by_brute_force(env)
        infos = env.step({agent: random.integers(8) for agent in env.agents})[4]


FISH, RESTOCK, REPORT = (f"(count b: Fisher (Does(b, {name})))" for name in ("Fish", "Restock", "Report"))
TIRED = "(count b: Fisher (Does(b, Fish) and b.tired))"
HABIT = "(count b: Fisher (once[0, 3] Does(b, Fish)))"


def crowd(*requirements, agents=1000, world="", **options):
    text = f"""
    role Fisher  action Does({{Fish, Restock, Report}})  state tired: bool
    world for a {{ own tired = chance(0.5) {world} }}
    """ + "".join(
        f"norm N{k} {{ forall a, t (Does(a, Fish) -> {one}) }}\n" for k, one in enumerate(requirements)
    )
    return normdsl.environment(normdsl.parse(text), agents, steps=5, duties=False, **options)


@pytest.mark.parametrize(
    ("requirements", "world", "may_fish", "most_boxes"),
    [
        ([f"{FISH} <= 3"], "", True, 0),
        ([f"{FISH} = 617"], "", True, 100),
        ([f"{FISH} = 1001"], "", False, 10),
        ([f"{FISH} >= 900"], "can Fish when not a.tired", False, 10),
        ([f"{FISH} <= 400", f"{FISH} >= 400"], "", True, 100),
        ([f"{FISH} <= 400", f"{FISH} > 400"], "", False, 100),
        ([f"{FISH} / 1000 < 0.4", f"{HABIT} > 400"], "", False, 70),
        ([f"{FISH} = 300", f"{RESTOCK} = 500", f"{REPORT} = 700"], "", True, 1000),
        ([f"{FISH} < {RESTOCK}", f"{RESTOCK} < {REPORT}", f"{REPORT} < {FISH}"], "", False, 100_000),
        ([f"{TIRED} > {FISH}"], "", False, 10_000),
        ([f"{RESTOCK} = {REPORT}", f"{FISH} = 2 * {FISH}"], "", False, 10_000),
        ([f"{FISH} + {RESTOCK} + {REPORT} = 1234"], "", True, 20_000),
        ([f"(count c: Fisher (Does(c, Report) and {FISH} > 600)) = 5"], "", True, 1000),
        ([f"(count c: Fisher (Does(c, Report) and {FISH} > 600)) = 5", f"{FISH} < 500"], "", False, 1000),
    ],
)
def test_the_mask_of_a_thousand_agents_is_exact_and_takes_few_boxes(
    requirements, world, may_fish, most_boxes, monkeypatch
):
    boxes, examine = [], totals._Search._examine
    monkeypatch.setattr(
        totals._Search, "_examine", lambda *given: boxes.append(len(given[1].question)) or examine(*given)
    )
    env = crowd(*requirements, world=world)
    masks = np.array([info["action_mask"] for info in env.reset(seed=0)[1].values()])
    assert masks[:, ::2].all()
    assert masks[:, 1::2].any(axis=1).tolist() == [may_fish] * 1000
    assert sum(boxes) <= most_boxes


def test_totals_that_no_whole_agents_add_up_to_spare_nobody():
    """Each other agent adds 2 or 0 to the three counts together, so half an agent would be needed for one of each."""
    pairs = [("Fish", "Restock"), ("Restock", "Report"), ("Report", "Fish")]
    counts = [
        f"(count b: Fisher (b != a and not (Does(b, {one}) <-> Does(b, {other}))))" for one, other in pairs
    ]
    for total, may_fish in [(1, 0), (2, 1)]:
        env = crowd(" and ".join(f"{count} = {total}" for count in counts), agents=6)
        assert env.reset()[1]["Fisher_0"]["action_mask"][1] == may_fish


def test_a_search_past_the_limit_is_refused_and_ends_the_episode():
    env = crowd(f"{FISH} <= 3 or true", f"t = 1 or {FISH} + {RESTOCK} + {REPORT} = 1234.5")
    env.reset()
    moves = dict.fromkeys(env.agents, 0)
    with pytest.raises(normdsl.InputError, match=r"(?s)50,000,000 operations.* in `N1`.*mask=False"):
        env.step(moves)
    with pytest.raises(normdsl.InputError, match="call `reset`"):
        env.step(moves)


def test_the_limit_is_for_one_step_and_counts_integer_programmes(monkeypatch):
    monkeypatch.setattr(totals, "MOST_OPERATIONS", 200_000)
    env = crowd(f"{FISH} = 3 + t", agents=20)
    env.reset()
    while env.agents:
        assert env.step(dict.fromkeys(env.agents, 0))[4]["Fisher_0"]["action_mask"].all()
    monkeypatch.setattr(totals, "_LANES_AT_ONCE", 1)
    with pytest.raises(normdsl.InputError, match="mask=False"):
        crowd(f"{FISH} = 2 and {RESTOCK} = 3 and {REPORT} = 4", agents=6).reset()


def test_a_search_is_not_made_twice(monkeypatch):
    env = crowd(f"{FISH} = 3", agents=6)
    first = env.reset()[1]["Fisher_0"]["action_mask"]
    monkeypatch.setattr(mask, "least_costs", None)
    assert env.step(dict.fromkeys(env.agents, 0))[4]["Fisher_0"]["action_mask"].tolist() == first.tolist()


@pytest.mark.parametrize("options", [{"stakes": 0}, {"repair_share": 0}, {"repair_share": 1}])
def test_a_breach_is_masked_even_if_it_costs_nothing(options):
    norms = normdsl.parse("""
    action Does({Fish, Restock})
    norm N { forall a (Does(a, Fish) -> later[0, 1] Does(a, Restock)) otherwise later[0, 2] Does(a, Restock) }
    """)
    env = normdsl.environment(norms, 1, **options)
    env.reset()
    masks = [env.step({"agent_0": move})[4]["agent_0"]["action_mask"].tolist() for move in (1, 0, 0)]
    assert masks == [[0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
