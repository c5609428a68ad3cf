import copy
import pickle
import sys
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, state_test
from pettingzoo.utils import parallel_to_aec

import normdsl
from normdsl.environments import duties
from normdsl.language.model import Verdict
from support import literal
from support.case import Case, Row
from support.formulas import Writer

LAKE = """
role Fisher
action Does({Fish, Restock})
state stock: number
state tired: bool
state sky: text
state wealth: number

world for a {
  shared stock in 0..20 = 20
  own tired = false
  own wealth = 0
  next stock = a.stock + 1 - count b: Fisher (Does(b, Fish)) + 2 * count b: Fisher (Does(b, Restock))
  next tired = Does(a, Fish) and a.sky = "Hot" and chance(0.5)
  next wealth = a.wealth + (if Does(a, Fish) then 100 else -1)
  can Fish when not a.tired and a.stock > 0
  pay 1 when Does(a, Fish)
  pay -0.5 when Does(a, Restock)
}
"""
IDLE, FISH, RESTOCK = range(3)
GIVE_BACK = "Does(a, Fish) -> later[0, 2] Does(a, Restock)"
ANN, BO = "Fisher_0", "Fisher_1"


def lake(*formulas, clauses="", agents=2, **options):
    text = "".join(f"\nnorm N{k} {{ forall a, t ({one}) {clauses} }}" for k, one in enumerate(formulas))
    return normdsl.environment(normdsl.parse(LAKE + text), agents, **{"states": {"sky": "Cool"}} | options)


def busy_lake(**options):
    crowded = "Does(a, Fish) -> count b: Fisher (Does(b, Fish)) = 2"
    rested = "t mod 3 = 0 -> prior(a.stock) > 3"
    return lake(GIVE_BACK, crowded, rested, agents=3, steps=20, states={"sky": ["Hot", "Cool"]}, **options)


def played(env, *moves):
    """Ann's infos after each move, while the others stand idle."""
    env.reset(seed=0)
    infos = []
    for move in moves:
        _, rewards, _, _, info = env.step(dict.fromkeys(env.agents, IDLE) | {ANN: move})
        assert rewards[ANN] == info[ANN]["pay"] - info[ANN]["fine"]
        infos.append(info[ANN])
    return infos


def fines(env, *moves):
    return [info["fine"] for info in played(env, *moves)]


def to_the_end(env, seed):
    random = np.random.default_rng(seed)
    while env.agents:
        yield env.step({agent: random.integers(4) for agent in env.agents})


@pytest.mark.parametrize("mask", [True, False])
def test_pettingzoo_s_own_tests_pass(mask, recwarn):
    parallel_api_test(busy_lake(mask=mask))
    parallel_seed_test(lambda: busy_lake(mask=mask))
    assert not recwarn.list
    api_test(parallel_to_aec(busy_lake(mask=mask)), num_cycles=30)
    state_test(parallel_to_aec(busy_lake(mask=mask)), busy_lake(mask=mask))


def test_observations_and_states_lie_in_their_spaces():
    env = busy_lake()
    env.reset(seed=0)
    for observations, *_, infos in to_the_end(env, 0):
        assert env.state() in env.state_space
        for agent, seen in observations.items():
            assert seen in env.observation_space(agent)
            assert seen["action_mask"].tolist() == infos[agent]["action_mask"].tolist()


def test_an_observation_has_the_states_scaled_and_the_last_one_follows_the_last_step():
    env = lake(steps=1, mask=False, states={"sky": "Cool"})
    env.reset()
    observations, _, terminations, truncations, _ = env.step({ANN: FISH, BO: FISH})
    assert dict(zip(env.observation_names, observations[ANN], strict=True)) == pytest.approx(
        {"stock": 0.95, "tired": 0, "wealth": np.arcsinh(100), "sky=Hot": 0, "sky=Cool": 1, "can Fish": 1}
    )
    assert (terminations[ANN], truncations[ANN], env.agents) == (False, True, [])
    assert env.states()["wealth"] == {ANN: 100, BO: 100}


@pytest.mark.parametrize(
    "requirement",
    [
        "later[0, 3] Does(a, B)",
        "once[2, 4] Does(a, B)",
        "count[0, 3] (Does(a, B)) < 2",
        "t mod 3 = 0 or not later[0, 1] Does(a, B)",
        "later[0, 1] Does(a, B) or once[1, 60] (Does(a, A) and Does(a, B))",
    ],
)
def test_an_observation_and_a_move_settle_the_reward_and_the_next_observation(requirement):
    norms = normdsl.parse(f"action Does({{A, B}}) norm N {{ forall a, t (Does(a, A) -> {requirement}) }}")
    env = normdsl.environment(norms, 50, steps=70, mask=False, verdicts=False, duties=False)
    random, follows = np.random.default_rng(0), {}
    before, _ = env.reset()
    while env.agents:
        moves = dict(zip(env.agents, random.choice(4, 50, p=[0.6, 0.25, 0.14, 0.01]), strict=True))
        after, rewards, *_ = env.step(moves)
        for agent, move in moves.items():
            outcome = rewards[agent], after[agent].tobytes()
            assert follows.setdefault((before[agent].tobytes(), move), outcome) == outcome
            assert set(after[agent]) <= {0, 1} or np.diff(np.unique([0, *after[agent]])).max() > 0.1
        before = after
    assert len(follows) < 50 * 70 / 2
    assert len({reward for reward, _ in follows.values()}) > 1


def test_a_deadline_is_a_duty_until_it_is_fined_and_violated_at_its_last_step():
    infos = played(lake(GIVE_BACK, clauses="penalty 5"), FISH, IDLE, IDLE)
    assert [info["fine"] for info in infos] == [0, 0, 5]
    assert [info["verdicts"] for info in infos] == [[], [], [("N0", ANN, 1, "violated")]]
    assert [info["duties"] for info in infos] == [[("N0", ANN, 1, 3, "obligation", False)]] * 2 + [[]]
    assert infos[1]["action_mask"].tolist() == [0, 0, 1, 1]


def test_a_breach_costs_its_share_at_once_and_the_rest_if_it_is_not_repaired():
    env = lake(
        GIVE_BACK, clauses="otherwise later[0, 4] Does(a, Restock)", repair_share=0.25, stakes={"N0": 8}
    )
    assert fines(env, FISH, IDLE, IDLE, IDLE, IDLE) == [0, 0, 2, 0, 6]
    assert played(env, FISH, IDLE, IDLE, RESTOCK)[-1]["verdicts"] == [("N0", ANN, 1, "repaired")]


def test_a_norm_that_is_not_enforced_is_judged_but_neither_fined_nor_masked():
    [info] = played(lake("not Does(a, Fish)", "not Does(a, Restock)", enforced="N1"), FISH)
    assert [one.verdict for one in info["verdicts"]] == ["violated", "satisfied"]
    assert (info["fine"], info["action_mask"].tolist()) == (0, [1, 1, 0, 0])


def test_a_duty_that_is_open_at_the_end_is_undecided_and_not_fined():
    [info] = played(lake(GIVE_BACK, steps=1), FISH)
    assert (info["fine"], len(info["duties"]), info["verdicts"]) == (0, 1, [("N0", ANN, 1, "undecided")])


def test_durations_count_in_ticks():
    start = datetime(2024, 5, 1, 9)
    env = lake("Does(a, Fish) -> later[0, 1h] Does(a, Restock)", tick="25min", start=start)
    infos = played(env, FISH, IDLE, IDLE)
    assert [info["fine"] for info in infos] == [0, 0, 2]
    assert infos[0]["duties"][0].deadline == start.replace(hour=10)
    assert infos[2]["verdicts"] == [("N0", ANN, start, "violated")]


def test_a_closed_action_is_masked_and_not_taken():
    env = lake("not Does(a, Fish)", agents=21, enforced=[])
    env.reset()
    assert env.step(dict.fromkeys(env.agents, FISH))[4][ANN]["action_mask"].tolist() == [1, 0, 1, 0]
    info = env.step(dict.fromkeys(env.agents, FISH | RESTOCK))[4][ANN]
    assert (info["pay"], info["verdicts"]) == (-0.5, [("N0", ANN, 2, "satisfied")])


def test_duties_are_worked_out_only_when_read_and_may_be_read_late(monkeypatch):
    env = lake("Does(a, Fish) and a.wealth < 150 -> later[0, 2] Does(a, Restock)")
    with monkeypatch.context() as patch:
        patch.setattr(duties, "Judge", None)
        infos = played(env, FISH, FISH, FISH, RESTOCK)
    played(env, IDLE, IDLE)
    assert [[duty.time for duty in info["duties"]] for info in infos[::-1]] == [[], [2], [1, 2], [1]]
    owed = played(env, FISH)[0]["duties"]
    for twin in (copy.copy(owed), pickle.loads(pickle.dumps(owed))):
        assert (type(twin), twin) == (list, owed[:1])


def test_costly_entries_can_be_left_out():
    assert played(lake(GIVE_BACK, mask=False, verdicts=False, duties=False), FISH) == [{"pay": 1, "fine": 0}]


def test_a_seed_repeats_an_episode_and_a_reset_without_one_does_not():
    env = busy_lake()
    episodes = [[env.reset(seed=seed), *to_the_end(env, 0)] for seed in (1, None, 1, None)]
    assert data_equivalence(episodes[:2], episodes[2:], exact=True)
    assert not data_equivalence(episodes[0], episodes[1])


def test_a_state_s_values_may_be_any_collection_and_a_set_s_order_does_not_change_the_draws():
    def skies(values):
        env = copy.deepcopy(lake(agents=20, states={"sky": values}))
        env.reset(seed=0)
        return env.states()["sky"]

    names = list("abcdefgh")
    for values in (set(names), iter(names), np.array(names), dict.fromkeys(names[::-1]).keys()):
        assert skies(values) == skies(names)
    assert skies(np.array("a")) == skies("a")


def test_a_copy_goes_on_by_itself():
    env = busy_lake()
    played(env, FISH, IDLE)
    twins = [copy.copy(env), copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    rest = list(to_the_end(env, 1))
    for twin in twins:
        assert data_equivalence(list(to_the_end(twin, 1)), rest, exact=True)


def test_moves_have_names_and_the_world_can_be_shown(capsys):
    env = lake(GIVE_BACK)
    assert (env.move(), env.move("restock", "Fish"), env.actions_of(np.array([2]))) == (0, 3, ("Restock",))
    played(env, FISH)
    assert env.render().splitlines()[:2] == [
        "after step 1 of 1000, stock = 20",
        "Fisher_0: Fish, pay 1, fine 0, tired = False, wealth = 100, sky = Cool",
    ]
    played(lake(GIVE_BACK, render_mode="human"), FISH)
    assert capsys.readouterr().out.endswith(env.render() + "\n")


def test_a_bundled_scenario_gives_its_world_and_asks_which_imported_norms_are_enforced():
    with pytest.raises(normdsl.InputError, match="only imports its norms"):
        normdsl.environment("world_commons", 2)
    assert any(fines(normdsl.environment("world_commons", 2, enforced="give_back_3"), FISH, *[IDLE] * 3))


def test_agents_are_named_by_their_roles_and_observe_them():
    env = normdsl.environment("std.vertigo", {"Chief": 1, "Assistant": 2}, enforced="N1")
    assert env.roles == {"Chief_0": "Chief", "Assistant_0": "Assistant", "Assistant_1": "Assistant"}
    seen = dict(zip(env.observation_names, env.reset()[0]["Chief_0"]["observation"], strict=True))
    assert (seen["role=Chief"], seen["role=Assistant"]) == (1, 0)
    with pytest.raises(normdsl.InputError, match="a number for each role"):
        normdsl.environment("std.vertigo", 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": 0}, "at least one agent"),
        ({"agents": 2.5}, "no number of agents"),
        ({"agents": {"Fishr": 2}}, "did you mean `Fisher`"),
        ({"agents": 10**9}, "too large: the number of agents is"),
        ({"steps": 0}, "`steps` is a whole number"),
        ({"steps": 10**9}, "too large: agents x steps"),
        ({"enforced": ["N"]}, "no space or norm `N`"),
        ({"enforced": False}, "list of the names"),
        ({"stakes": {"N": 1}}, "not among the norms"),
        ({"states": {}}, "neither in the world nor in `states`"),
        ({"states": {"sky": [1]}}, "a list of texts"),
        ({"states": {"sky": []}}, "a list of texts"),
        ({"states": {"sky": {"Hot": 0.9, "Cool": 0.1}}}, "a list of texts"),
        ({"enforced": {"N0": False}}, "list of the names"),
        ({"tick": "99999999999999d"}, "not a length of time"),
        ({"states": {"stock": [1]}}, "its own line"),
        ({"states": len}, "is a dict"),
        ({"tick": "1h", "start": datetime(2024, 1, 1, tzinfo=UTC)}, "no time zone"),
        ({"tick": "1h", "start": datetime(2300, 1, 1)}, "between the years"),
        ({"render_mode": "rgb_array"}, "no render mode"),
    ],
)
def test_mistakes_in_keywords_are_named(options, message):
    with pytest.raises(normdsl.InputError, match=message):
        lake("Does(a, Fish)", **options)


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ({ANN: 1}, "no move for `Fisher_1`"),
        ({ANN: 1, BO: 1, "Fisher_2": 1}, "no agent `Fisher_2`"),
        ([1, 1], "takes a dict"),
        *(
            ({ANN: 1, BO: move}, "the move of `Fisher_1` is .* from 0 to 3")
            for move in (4, -1, 1.0, "Fish", None, np.ones(2))
        ),
    ],
)
def test_a_bad_move_is_named_and_changes_nothing(moves, message):
    env = lake(GIVE_BACK, steps=1)
    with pytest.raises(normdsl.InputError, match="not been reset"):
        env.step(moves)
    env.reset()
    with pytest.raises(normdsl.InputError, match=message):
        env.step(moves)
    assert env.step({ANN: 0, BO: 1})[1] == {ANN: 0, BO: 1}
    with pytest.raises(normdsl.InputError, match="episode is over"):
        env.step(moves)


def test_a_mask_that_would_not_fit_is_refused_at_once():
    norms = normdsl.parse(f"action Does({{{', '.join(f'A{k}' for k in range(16))}}})")
    with pytest.raises(normdsl.InputError, match=r"(?s)mask is too large.*mask=False"):
        normdsl.environment(norms, 1000)


def test_without_the_extra_the_call_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(normdsl.InputError, match=r"pip install 'normdsl\[rl\]'"):
        lake()


class BoundedWriter(Writer):
    def window(self):
        low = self.pick(0, 0, 1)
        return low, low + self.pick(0, 1, 2), ""


def random_case(random):
    features = frozenset({"future", "states", "clauses", "every", "let", "aggregates", "agents"})
    return Case(BoundedWriter(random, features, "", 2).rule(random.randint(1, 3)), ()), random.randrange(99)


@settings(max_examples=60)
@given(st.randoms(use_true_random=True).map(random_case))
def test_an_episode_s_verdicts_are_those_of_the_definition_and_its_fines_follow_them(drawn):
    case, seed = drawn
    states = {"x": [0, 1, 2], "y": [1, 2], "ok": 0.5, "unit": ["icu", "er"]}
    try:
        env = normdsl.environment(case.norms(), {"Chief": 2, "Nurse": 1}, steps=7, states=states)
    except normdsl.InputError as problem:
        assume("the game cannot play" not in str(problem))
        raise
    env.reset(seed=seed)
    random, rows, verdicts, total = np.random.default_rng(seed), [], Counter(), 0
    for time in range(1, 8):
        moves, seen = {agent: random.integers(8) for agent in env.agents}, env.states()
        for agent, info in env.step(moves)[4].items():
            own = {name: values[agent] for name, values in seen.items()}
            rows.append(Row(agent, time, frozenset(env.actions_of(moves[agent])), env.roles[agent], own))
            verdicts.update((one.agent, one.time, one.verdict.value) for one in info["verdicts"])
            violated = sum(one.verdict is Verdict.VIOLATED for one in info["verdicts"])
            assert info["fine"] >= violated if case.rule.otherwise else info["fine"] == 2 * violated
            total += info["fine"]
    assert verdicts == literal.verdicts(replace(case, rows=tuple(rows)))
    counts = Counter(verdict for _, _, verdict in verdicts.elements())
    assert 0 <= total - 2 * counts["violated"] - counts["repaired"] <= counts["undecided"]
