"""`linked` in a played game, against a literal count over each agent's neighbours."""

import numpy as np
import pytest

import normdsl
from normdsl.game.population import VERDICTS
from normdsl.induction.simulation import simulate
from normdsl.language.model import Verdict
from support.games import configured

AGENTS, STEPS = 9, 14
HEAD = "role P = {Q}\naction A\nstate rank: number\nstate n: number\n"
RANKS = "own rank in 1..3 = pick(1, 2, 3)\nnext rank = pick(1, 2, 3)"


class Played:
    """A run at random. `sees[step, a, b]` is found apart from the circuit: from the file, or from a policy's view."""

    def __init__(self, source, network, tmp_path, seed=0, **keys):
        self.sees = sees = np.zeros((STEPS + 1, AGENTS, AGENTS), bool)
        views = []

        class Dice(normdsl.Policy):
            def act(self, view):
                views.append(view)
                if view.step > 1:
                    note(view.step - 2)
                return {"A": self.random.random(self.size) < 0.5}

        def note(step):
            if network == "pairs":
                sees[step] = views[0].links.sums(np.eye(AGENTS)[None])[0] > 0

        if network in ("directed", "undirected"):
            arcs = np.random.default_rng(seed).random((AGENTS, AGENTS)) < 0.25
            arcs[0, -1] = True
            rows = "".join(
                f"{source},{target}\n" for target, source in np.argwhere(arcs | np.eye(AGENTS, dtype=bool))
            )
            (tmp_path / "edges.csv").write_text("source,target\n" + rows)
            keys |= {"edges": str(tmp_path / "edges.csv"), "directed": network == "directed"}
            sees[:] = (arcs if network == "directed" else arcs | arcs.T) & ~np.eye(AGENTS, dtype=bool)
        else:
            keys["network"], sees[:] = network, ~np.eye(AGENTS, dtype=bool)
        config, norms = configured(HEAD + source, policies={"dice": {"P": 5, "Q": 4}}, steps=STEPS, **keys)
        self.outcome = simulate(config, norms, seed, {"dice": Dice})
        note(STEPS - 1)
        self.acts = self.outcome.record.moves > 0
        states = {state.name: values for state, values in self.outcome.record.states(self.outcome.game.model)}
        self.rank = states.get("rank")

    def count(self, holds):
        return sum(bool(holds(b)) for b in range(AGENTS))


TERMS = {
    "count b: P (linked(a, b))": lambda g, t, a: g.sees[t, a].sum(),
    "count b: P (linked(a, b) and A(b))": lambda g, t, a: g.count(lambda b: g.sees[t, a, b] and g.acts[t, b]),
    "count b: Q (linked(b, a) and A(b))": lambda g, t, a: g.count(
        lambda b: b >= 5 and g.sees[t, b, a] and g.acts[t, b]
    ),
    "count b: P (not linked(a, b) and b.rank > 1)": lambda g, t, a: g.count(
        lambda b: not g.sees[t, a, b] and g.rank[t, b] > 1
    ),
    "count b: P (if linked(a, b) then linked(b, a) or A(b) else b != a and b.rank = a.rank)": lambda g, t, a: (
        g.count(
            lambda b: (
                (g.sees[t, b, a] or g.acts[t, b])
                if g.sees[t, a, b]
                else b != a and g.rank[t, b] == g.rank[t, a]
            )
        )
    ),
    "count b: P (linked(a, b) and previous A(b))": lambda g, t, a: g.count(
        lambda b: t and g.sees[t, a, b] and g.acts[t - 1, b]
    ),
    "count b: P (let v = (linked(a, b)) (previous (v and A(b))))": lambda g, t, a: g.count(
        lambda b: t and g.sees[t, a, b] and g.acts[t - 1, b]
    ),
    "count[0, 2] (exists b: P (linked(a, b) and A(b)))": lambda g, t, a: sum(
        (g.sees[s, a] & g.acts[s]).any() for s in range(max(0, t - 2), t + 1)
    ),
    "count b: P (linked(a, b) and exists c: P (linked(b, c) and c.rank = 1))": lambda g, t, a: g.count(
        lambda b: g.sees[t, a, b] and (g.sees[t, b] & (g.rank[t] == 1)).any()
    ),
    "count b: P (linked(b, b) or linked(a, a))": lambda g, t, a: 0,
}
NETWORKS = ["directed", "undirected", "pairs", "complete"]


def world(term):
    return f"world for a {{\n{RANKS}\npay ({term})\n}}"


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(("seed", "term"), list(enumerate(TERMS)))
def test_a_count_is_that_over_the_listed_neighbours(term, seed, network, tmp_path, monkeypatch):
    monkeypatch.setattr("normdsl.induction.simulation._LONGEST_BATCH", 4)
    game = Played(world(term), network, tmp_path, seed)
    expected = [[TERMS[term](game, step, agent) for agent in range(AGENTS)] for step in range(STEPS)]
    assert game.outcome.record.pay.tolist() == expected


def verdicts(game, verdict):
    return game.outcome.verdicts[..., VERDICTS.index(verdict)].sum()


@pytest.mark.parametrize("network", NETWORKS)
def test_a_deadline_is_met_by_a_neighbour_of_its_own_step(network, tmp_path):
    norm = "norm N { forall a (A(a) -> eventually[0, 2] exists b: Q (linked(a, b) and A(b))) }"
    game = Played(norm, network, tmp_path, enforced=["N"])
    helped = (game.sees[:STEPS, :, 5:] & game.acts[:, None, 5:]).any(axis=2)
    met = np.array([helped[step : step + 3].any(axis=0) for step in range(STEPS)])
    assert verdicts(game, Verdict.SATISFIED) == (game.acts & met).sum() > 0


AWAITED = "norm N { forall a (exists b: Q (linked(a, b) and later[0, 2] A(b))) }"


def test_a_fixed_neighbour_may_be_waited_for(tmp_path):
    game = Played(AWAITED, "directed", tmp_path, enforced=["N"])
    met = [(game.sees[0, :, 5:] & game.acts[t + 1 : t + 3, 5:].any(axis=0)).any(axis=1) for t in range(STEPS)]
    assert verdicts(game, Verdict.SATISFIED) == np.sum(met) > 0


@pytest.mark.parametrize(
    "source", [AWAITED, world("let r = a.rank (count[0, 1] (exists b: P (linked(a, b) and b.rank = r)))")]
)
def test_pairs_refuse_what_needs_an_earlier_steps_links(source, tmp_path):
    with pytest.raises(normdsl.InputError, match="needs the links of an earlier step"):
        Played(source, "pairs", tmp_path, enforced=["N"] * (source == AWAITED))


def test_three_agents_are_not_told_apart(tmp_path):
    with pytest.raises(normdsl.InputError, match="tells three agents apart"):
        Played(world("count b: P (exists c: P (linked(a, c) and linked(b, c)))"), "directed", tmp_path)


EPIDEMIC = """
role P
action Masks
state sick: bool
def exposed(a) = exists b: P (linked(a, b) and b.sick)
world for a {
  own sick = chance(0.05)
  next sick = a.sick or (exposed(a) and not Masks(a))
  pay -1 when Masks(a)
}
norm careful { forall a (exposed(a) -> Masks(a)) penalty 5 }
"""


def ring(tmp_path, **keys):
    (tmp_path / "ring.csv").write_text(
        "source,target\n" + "".join(f"{k},{(k + 1) % 100}\n" for k in range(100))
    )
    config, norms = configured(EPIDEMIC, edges=str(tmp_path / "ring.csv"), temperature=0.02, steps=6, **keys)
    record = simulate(config, norms, 1).record
    sick = record.own[0] > 0
    return sick, np.roll(sick, 1, axis=1) | np.roll(sick, -1, axis=1), record.moves > 0


def test_an_epidemic_moves_along_a_ring_by_one_place_a_step(tmp_path):
    sick, exposed, _ = ring(tmp_path, experts={"P": 100})
    assert (sick[1:] == (sick | exposed)[:-1]).all()
    assert 0 < sick[0].sum() < sick[-1].sum() < 100


def test_experts_mask_just_where_a_neighbour_is_sick(tmp_path):
    sick, exposed, masks = ring(tmp_path, experts={"P": 100}, enforced=["careful"])
    assert exposed.any()
    assert (masks == exposed).all()
    assert (sick == sick[0]).all()


@pytest.mark.parametrize("network", ["small_world", "pairs"])
def test_learners_who_come_and_go_find_a_norm_about_neighbours(network):
    source = EPIDEMIC.replace("a.sick or (exposed(a) and not Masks(a))", "chance(0.2)")
    source += "norm blind { forall a (not exposed(a) -> Masks(a)) penalty 5 }"
    keys = {"candidates": ["careful", "blind"], "enforced": ["careful"], "lifetime": 200, "steps": 100}
    config, norms = configured(source, agents={"P": 20}, network=network, **keys)
    careful, blind = simulate(config, norms, 0).learners.belief.mean(axis=0)
    assert careful > 0.8 > 0.2 > blind
