import copy
import pickle
import sys
from collections import Counter
from datetime import datetime, timedelta
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo import ParallelEnv
from pettingzoo.test import parallel_api_test, parallel_seed_test

import normdsl
from normdsl.environments import rescue
from normdsl.language import core
from support import literal
from support.case import Case, Row
from support.formulas import Writer

WORDS = "action Does({Fish, Restock}) role Fisher state stock: number"
MOVES = [None, "Fish", "Restock"]
REST, FISH, RESTOCK = range(3)
GIVE_BACK = "Does(a, Fish) -> later[0, 2] Does(a, Restock)"


class Lake(ParallelEnv):
    """`stays` has the first and last step of each agent. Those who leave before the end are terminated."""

    def __init__(self, stays=None, steps=20, space=None, terminates=False):
        self.metadata = {"name": "lake"}
        self.stays = stays or dict.fromkeys("pq", (1, steps))
        self.possible_agents, self.steps, self.terminates = list(self.stays), steps, terminates
        # PettingZoo's seed test seeds only the spaces of those who are there at the start.
        self.spaces = {agent: space or Discrete(3, seed=0) for agent in self.stays}
        self.stock_space = Discrete(10)

    def action_space(self, agent):
        return self.spaces[agent]

    def observation_space(self, agent):
        return self.stock_space

    def reset(self, seed=None, options=None):
        self.random, self.time = np.random.default_rng(seed), 0
        self.agents = []
        observations, *_, infos = self.step({})
        return observations, infos

    def step(self, actions):
        self.time += 1
        before = self.agents
        self.agents = [agent for agent, (first, last) in self.stays.items() if first <= self.time <= last]
        seen = list(dict.fromkeys([*before, *self.agents]))
        timed_out = self.time > self.steps and not self.terminates
        return (
            dict.fromkeys(seen, int(self.random.integers(10))),
            dict.fromkeys(seen, 1.0),
            {agent: agent not in self.agents and not timed_out for agent in seen},
            dict.fromkeys(seen, timed_out),
            {agent: {} for agent in seen},
        )


def wrapped(*formulas, clauses="", env=None, **options):
    text = "".join(f"\nnorm N{k} {{ forall a, t ({one}) {clauses} }}" for k, one in enumerate(formulas))
    return normdsl.with_norms(env or Lake(), normdsl.parse(WORDS + text), **{"actions": MOVES} | options)


def played(env, *moves):
    """The infos of `p`, from the reset on, while the others rest."""
    infos = [env.reset(seed=0)[1]["p"]]
    for move in moves:
        _, rewards, _, _, info = env.step(dict.fromkeys(env.agents, REST) | {"p": move})
        assert rewards["p"] == 1 - info["p"]["fine"]
        infos.append(info["p"])
    return infos


def fines(env, *moves):
    return [info["fine"] for info in played(env, *moves)[1:]]


def mask(env, *moves):
    return played(env, *moves)[-1]["action_mask"].tolist()


def busy_lake():
    return wrapped(
        GIVE_BACK,
        "a.stock < 3 -> not Does(a, Fish)",
        "Does(a, Fish) -> count b: Fisher (Does(b, Fish)) < 3",
        env=Lake({"p": (1, 20), "q": (1, 7), "r": (4, 20)}),
        states=lambda agent, observation: {"stock": observation},
    )


@pytest.mark.filterwarnings("error")
def test_pettingzoo_s_own_tests_pass():
    parallel_api_test(busy_lake())
    parallel_seed_test(busy_lake)


@pytest.mark.parametrize(
    ("clauses", "options", "fine"),
    [
        ("", {}, 2),
        ("penalty 3", {}, 3),
        ("reward 1 penalty 3", {}, 4),
        ("penalty 3", {"stakes": {"N0": 7}}, 7),
        ("penalty 3", {"stakes": 0.5}, 0.5),
    ],
)
def test_a_deadline_is_fined_at_its_last_step(clauses, options, fine):
    assert fines(wrapped(GIVE_BACK, clauses=clauses, **options), FISH, REST, REST, REST) == [0, 0, fine, 0]


def test_a_breach_costs_its_share_at_once_and_the_rest_if_it_is_not_repaired():
    env = wrapped(GIVE_BACK, clauses="otherwise later[0, 4] Does(a, Restock) penalty 8", repair_share=0.25)
    assert fines(env, FISH, REST, REST, REST, REST) == [0, 0, 2, 0, 6]
    infos = played(env, FISH, REST, REST, RESTOCK)
    assert [info["fine"] for info in infos] == [0, 0, 0, 2, 0]
    assert [info["verdicts"] for info in infos] == [[]] * 4 + [[("N0", "p", 1, "repaired")]]
    assert infos[3]["duties"] == [("N0", "p", 1, 5, "obligation", True)]
    assert infos[2]["action_mask"].tolist() == [0, 0, 1]


def test_a_reset_forgets_duties_and_a_copy_keeps_them():
    env = wrapped(GIVE_BACK)
    played(env, FISH, REST)
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert twin.step({"p": REST, "q": REST})[1] == {"p": -1, "q": 1}
    assert fines(env, REST, REST, REST) == [0, 0, 0]


@pytest.mark.parametrize("tick", ["25min", timedelta(minutes=25)])
def test_a_duration_s_last_chance_is_the_last_tick_within_it(tick):
    env = wrapped("Does(a, Fish) -> later[0, 1h] Does(a, Restock)", tick=tick)
    assert fines(env, FISH, REST, REST, REST) == [0, 0, 2, 0]
    assert (mask(env, FISH), mask(env, FISH, REST)) == ([1, 1, 1], [0, 0, 1])
    assert played(env, FISH)[-1]["duties"][0].deadline == datetime(2024, 1, 1, 1)


def test_a_tick_is_elapsed_time_when_the_clocks_change():
    start = datetime(2024, 3, 31, 1, tzinfo=ZoneInfo("Europe/Amsterdam"))
    env = wrapped("Does(a, Fish) -> later[0, 2h] Does(a, Restock)", tick="1h", start=start)
    assert fines(env, FISH, REST, REST, REST) == [0, 0, 2, 0]


@pytest.mark.parametrize(
    ("formula", "clauses"),
    [
        (GIVE_BACK, ""),
        (GIVE_BACK, "otherwise later[0, 9] Does(a, Restock)"),
        ("Does(a, Fish) -> later Does(a, Restock)", ""),
        ("Does(a, Restock)", "every 5 from Does(a, Fish) until false"),
        ("Does(a, Fish) -> exists b: Fisher (later[0, 5] Does(b, Restock))", ""),
    ],
)
def test_an_open_duty_is_fined_at_a_termination_and_not_at_a_truncation(formula, clauses):
    for terminates, fine, duties in [(True, 2, 0), (False, 0, 1)]:
        env = wrapped(formula, clauses=clauses, env=Lake(steps=2, terminates=terminates))
        last = played(env, FISH, REST)[-1]
        assert (last["fine"], len(last["duties"])) == (fine, duties)


def test_a_termination_ends_the_wait_for_an_excuse():
    env = wrapped(
        "not Does(a, Fish)", clauses="unless later[0, 5] Does(a, Restock)", env=Lake(steps=2, terminates=True)
    )
    assert fines(env, FISH, REST) == [0, 2]


def test_agents_join_and_leave_while_the_others_go_on():
    env = wrapped("first -> later[0, 2] Does(a, Restock)", env=Lake({"p": (1, 9), "q": (1, 1), "r": (3, 9)}))
    env.reset()
    rewards = [env.step(dict.fromkeys(env.agents, REST))[1] for _ in range(5)]
    assert rewards == [
        {"p": 1, "q": -1},
        {"p": 1, "r": 1},
        {"p": -1, "r": 1},
        {"p": 1, "r": 1},
        {"p": 1, "r": -1},
    ]


def test_if_every_action_breaches_the_cheapest_stay():
    assert mask(wrapped("Does(a, Fish)", "Does(a, Restock)", stakes={"N0": 1, "N1": 3})) == [0, 0, 1]
    assert mask(wrapped("Does(a, Fish)", "Does(a, Restock)")) == [0, 1, 1]


@pytest.mark.parametrize("place", [0, 4])
def test_the_environment_s_own_mask_is_kept_and_binds_the_others(place):
    class NoRestocking(Lake):
        def step(self, actions):
            result = super().step(actions)
            result[place].update({agent: {"action_mask": np.array([1, 1, 0])} for agent in result[place]})
            return result

    formula = "Does(a, Fish) -> exists b: Fisher (Does(b, Restock))"
    assert mask(wrapped(formula)) == [1, 1, 1]
    assert mask(wrapped(formula, env=NoRestocking())) == [1, 0, 0]


def test_other_action_spaces():
    shifted = Lake(space=Discrete(3, start=-1))
    assert mask(wrapped("not Does(a, Fish)", env=shifted, actions={-1: "fish", 0: None, 1: None})) == [
        0,
        1,
        1,
    ]
    env = wrapped(
        "not Does(a, Fish)",
        env=Lake(space=Box(0, 1)),
        actions=lambda agent, action, observation: "Fish" if action > 0.5 else None,
    )
    assert played(env, np.array([0.9]))[-1].keys() == {"verdicts", "fine", "duties"}
    assert fines(env, np.array([0.9]), np.array([0.1])) == [2, 0]
    mixed = Lake()
    mixed.spaces["q"] = Box(0, 1)
    assert mask(wrapped("Does(a, Fish) -> exists b: Fisher (Does(b, Restock))", env=mixed)) == [1, 1, 1]


def crowd(size):
    return Lake(dict.fromkeys(["p", *range(size - 1)], (1, 20)))


def test_the_mask_of_a_crowd_needs_few_joint_moves(monkeypatch):
    monkeypatch.setattr(rescue, "MAX_TRIED", 20)
    doomed = "Does(a, Fish) -> count b: Fisher (once[0, 3] Does(b, Fish)) < 1"
    assert mask(wrapped(doomed, env=crowd(12))) == [1, 0, 1]
    for count, expected in [(6, [1, 1, 1]), (13, [1, 0, 1])]:
        exactly = f"Does(a, Fish) -> count b: Fisher (Does(b, Fish)) = {count}"
        assert mask(wrapped(exactly, env=crowd(12))) == expected
    endless = doomed.replace("< 1", "= 13")
    with pytest.raises(normdsl.InputError, match=r"(?s)more than 20 joint moves.*mask=False"):
        wrapped(endless, env=crowd(12)).reset()
    assert fines(wrapped(endless, env=crowd(12), mask=False), FISH) == [2]


def test_what_spares_an_agent_one_breach_may_bring_another():
    others_fish = "exists b: Fisher (b != a and Does(b, Fish))"
    assert mask(wrapped(f"Does(a, Fish) -> {others_fish}", f"Does(a, Fish) -> not {others_fish}")) == [
        1,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a.stock > 1", {}, "reads states"),
        ("later[0, 1h] true", {}, "needs timestamps"),
        (GIVE_BACK, {"tick": "1h"}, "counts in steps"),
        ("Does(a, Fish)", {"tick": "soon"}, "not a length of time"),
        ("Does(a, Fish)", {"start": datetime(2024, 1, 1)}, "needs a `tick`"),
        (GIVE_BACK, {"stakes": {"N": 1}}, "not among the norms"),
        (GIVE_BACK, {"stakes": -1}, "0 or more"),
        (GIVE_BACK, {"repair_share": 2}, "from 0 to 1"),
        (GIVE_BACK, {"actions": [None, "Fsh", None]}, "did you mean `Fish`"),
        (GIVE_BACK, {"actions": ["Fish"]}, "no entry for the action `1` of `p`"),
        (GIVE_BACK, {"role": "Fishr"}, "did you mean `Fisher`"),
        (GIVE_BACK, {"states": lambda agent, observation: observation}, "return a dict"),
        (GIVE_BACK, {"states": {"stock": 1}}, "`states` is a function"),
        (GIVE_BACK, {"clauses": 'per "boat"'}, "a fine needs an agent"),
        (GIVE_BACK, {"env": "lake"}, "ParallelEnv"),
        (GIVE_BACK, {"env": wrapped(GIVE_BACK)}, "has `verdicts` already"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(normdsl.InputError, match=message):
        wrapped(formula, **options).reset()


def test_a_step_that_cannot_be_judged_is_refused():
    env = wrapped("count b: Fisher (Does(b, Fish)) < 3", env=Lake(steps=1, terminates=True))
    env.reset()
    with pytest.raises(normdsl.InputError, match="takes a dict"):
        env.step([FISH, FISH])
    env.step({"p": FISH, "q": FISH})
    with pytest.raises(normdsl.InputError, match="episode is over"):
        env.step({})


def test_an_environment_s_mask_of_the_wrong_size_is_named():
    class Masked(Lake):
        def reset(self, seed=None, options=None):
            return super().reset()[0], {agent: {"action_mask": [1]} for agent in self.agents}

    with pytest.raises(normdsl.InputError, match=r"for `p` has the shape \(1,\), but there are 3"):
        wrapped(GIVE_BACK, env=Masked()).reset()


OTHER_FISHES = "(exists b: Fisher (b != a and Does(b, Fish)))"


@pytest.mark.parametrize(
    ("stakes", "expected"), [([9, 1, 2], [0, 1, 0]), ([1, 9, 2], [0, 1, 0]), ([3, 9, 2], [1, 0, 1])]
)
def test_the_cheapest_action_is_found_over_all_the_norms_about_others_together(stakes, expected):
    """A catch breaches one of the first two, whichever the other agent chooses, and all else breaches the third."""
    formulas = f"Does(a, Fish) -> {OTHER_FISHES}", f"Does(a, Fish) -> not {OTHER_FISHES}", "Does(a, Fish)"
    assert mask(wrapped(*formulas, stakes={f"N{k}": stake for k, stake in enumerate(stakes)})) == expected
    certain = "count b: Fisher (Does(b, Fish)) > 2"
    by_name = {f"N{k}": stake for k, stake in enumerate([*stakes, 1])}
    assert mask(wrapped(*formulas, certain, stakes=by_name)) == expected


def test_duties_with_one_deadline_come_in_the_monitor_s_order():
    env = wrapped(f"Does(a, Fish) -> later[0, 2] {OTHER_FISHES}", GIVE_BACK)
    assert [duty.norm for duty in played(env, FISH)[-1]["duties"]] == ["N0", "N1"]


def test_without_the_extra_the_call_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(normdsl.InputError, match=r"pip install 'normdsl\[rl\]'"):
        wrapped(GIVE_BACK)


LETTERS = [frozenset(), frozenset("A"), frozenset("BC")]
ROLES = {"p": "Chief", "q": "Chief", "r": "Assistant"}


def random_game(random):
    """A random norm, which is about other agents half of the time, and three agents' moves."""
    features = frozenset({"future", "clauses", "every", "let", "aggregates", "agents"})
    is_social = random.random() < 0.5
    while True:
        case = Case(Writer(random, features, "", 2).rule(random.randint(1, 3)), ())
        if (core.Agents in case.norms()["N"].kinds) == is_social:
            return case, [{agent: random.randrange(3) for agent in ROLES} for _ in range(4)]


def game_of(case, **options):
    env = Lake(dict.fromkeys(ROLES, (1, 20)))
    return normdsl.with_norms(env, case.norms(), actions=LETTERS, role=ROLES, states=no_states, **options)


def no_states(agent, observation):
    return {}


@settings(max_examples=25)
@given(st.randoms(use_true_random=True).map(random_game))
def test_the_mask_removes_the_moves_that_are_fined_whatever_the_others_do(game):
    case, steps = game
    env, unmasked = game_of(case), game_of(case, mask=False)
    _, infos = env.reset()
    unmasked.reset()
    for moves in steps[:3]:
        spared = {agent: [0, 0, 0] for agent in ROLES}
        for joint in product(range(3), repeat=3):
            after = copy.deepcopy(unmasked, {id(unmasked._rules): unmasked._rules})
            found = after.step(dict(zip(ROLES, joint, strict=True)))[4]
            for agent, move in zip(ROLES, joint, strict=True):
                spared[agent][move] |= not found[agent]["fine"]
        for agent in ROLES:
            found = infos[agent]["action_mask"].tolist()
            assert found == spared[agent] if any(spared[agent]) else any(found)
        infos = env.step(moves)[4]
        unmasked.step(moves)


@settings(max_examples=60)
@given(st.randoms(use_true_random=True).map(random_game))
def test_verdicts_and_fines_are_those_of_the_definition(game):
    case, steps = game
    env = game_of(case)
    env.reset()
    infos = [info for moves in steps for info in env.step(moves)[4].values()]
    given = Counter((one.agent, one.time, one.verdict.value) for info in infos for one in info["verdicts"])
    rows = tuple(
        Row(agent, time, LETTERS[move], ROLES[agent])
        for time, moves in enumerate(steps, 1)
        for agent, move in moves.items()
    )
    assert given <= literal.verdicts(Case(case.rule, rows))
    counts = Counter(verdict for _, _, verdict in given.elements())
    least = 2 * counts["violated"] + counts["repaired"]
    total = sum(info["fine"] for info in infos)
    assert total >= least if case.rule.otherwise else total == least
    if not case.rule.every and not case.norms()["N"].kinds & {core.Agents}:
        decided = literal.verdicts(Case(case.rule, rows, open=True))
        assert {key for key in decided if key[2] == "violated"} <= set(given)


def test_the_last_exception_that_holds_decides_the_fine():
    chain = "unless t > 1 then Does(a, Restock)  unless t > 2  penalty 5"
    for move, fines in ((REST, [5, 5, 0]), (FISH, [0, 5, 0]), (RESTOCK, [5, 0, 0])):
        infos = played(wrapped("Does(a, Fish)", clauses=chain), move, move, move)
        assert [info["fine"] for info in infos[1:]] == fines
