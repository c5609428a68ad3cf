"""Policies and learners that a user hands to a run."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import normdsl

WORLD = """
role Worker = {Old, New}
action Does({Work, Rest})
state tired: bool
state pile: number
state mood: text

world for a {
  shared pile in 0..1000 = 0
  own tired = false
  own mood = "Calm"
  next pile = a.pile + count b: Worker (Does(b, Work))
  next tired = Does(a, Work)
  next mood = if Does(a, Rest) then "Rested" else "Calm"
  can Work when not a.tired
  pay 2 when Does(a, Work)
}

norm rest { forall a (previous Does(a, Work) -> Does(a, Rest)) penalty 3 }
norm idle { forall a (not Does(a, Rest)) }
"""
ONE_POLICY = "policies = {mine: {New: 2}} enforced = [rest] steps = 4"
LEARNERS = "agents = {New: 2} experts = {Old: 1} candidates = [rest, idle] enforced = [rest] learner = mine steps = 40"


def run(keys, mine, more="", **options):
    return normdsl.run(
        f'{WORLD} scenario "s" {{ {more} induction {{ {keys} }} }}', using={"mine": mine}, **options
    )


def refusal(keys, mine):
    with pytest.raises(normdsl.InputError) as raised:
        run(keys, mine)
    return str(raised.value)


class Answering(normdsl.Policy):
    def __init__(self, answer):
        self.answer = answer

    def act(self, view):
        return self.answer


class Tossing(normdsl.Policy):
    def act(self, view):
        return {"Work": self.random.random(self.size) < 0.5}


def test_a_policy_sees_its_own_agents_before_they_move():
    seen = []

    class Watching(normdsl.Policy):
        def act(self, view):
            arrays = [
                *view.states.values(),
                view.open["Work"],
                view.last["Work"][self.agents],
                view.reward,
                view.fine,
            ]
            seen.append((view.step, arrays))
            return {"Work": True, "Rest": [view.step == 2, False]}

    keys = "experts = {Old: 1} policies = {mine: {New: 2}} enforced = [rest] steps = 3 temperature = 0.01"
    run(f"{keys} replan_every = 1 costs = {{Rest: 0.25}}", Watching)
    yes, no = [True, True], [False, False]
    assert [(step, [array.tolist() for array in arrays]) for step, arrays in seen] == [
        (1, [[0, 0], no, ["Calm", "Calm"], yes, no, [0, 0], [0, 0]]),
        (2, [[3, 3], yes, ["Calm", "Calm"], no, yes, [2, 2], [0, 0]]),
        (3, [[3, 3], no, ["Rested", "Calm"], yes, no, [-0.25, -3], [0, 3]]),
    ]


def test_a_closed_action_is_not_taken():
    history = run(ONE_POLICY, partial(Answering, {"Work": True})).file("induction.history")
    first = history.filter(agent="mine New 1")
    assert first.select("t", "action", "policy", "pay", "fine").rows() == [
        (1, "Work", "mine", 2, 0),
        (2, None, "mine", 0, 3),
        (3, "Work", "mine", 2, 0),
        (4, None, "mine", 0, 3),
    ]


def test_a_seed_repeats_a_policys_run_and_repeats_differ():
    keys = "policies = {mine: {New: 50}} steps = 20"
    first, again = (run(keys, Tossing, "seed = 3 repeat = 3", jobs=jobs).metrics for jobs in (1, 2))
    assert first.equals(again) and first["induction.pay"].n_unique() == 3


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"Wrok": True}, "did you mean `Work`?"),
        ({"Work": [True]}, "an array of 2"),
        ({"Work": 0.3}, "float64"),
        ({"Work": "yes"}, "give True or False"),
        (["Work"], "answered with list"),
        (None, "answered with NoneType"),
    ],
)
def test_a_policys_bad_answer_is_named(answer, message):
    assert message in refusal(ONE_POLICY, partial(Answering, answer))


@pytest.mark.parametrize(
    ("keys", "mine", "message"),
    [
        (ONE_POLICY, dict, "derive its class from `normdsl.Policy`"),
        (LEARNERS, Tossing, "derive its class from `normdsl.Learner`"),
        ("policies = {mien: {New: 1}}", Tossing, "did you mean `mine`?"),
        (LEARNERS.replace("mine", "jiont"), Tossing, "did you mean `joint`?"),
        ("policies = {mine: 3}", Tossing, "needs a number for each role"),
    ],
)
def test_a_wrong_class_or_name_is_refused(keys, mine, message):
    assert message in refusal(keys, mine)


def test_a_learners_loss_is_the_stakes_of_its_enforced_breaches():
    batches = []

    class Keeping(normdsl.Learner):
        def learn(self, batch):
            batches.append(batch)
            self.belief[:] = batch.end / 40

    result = run(LEARNERS, Keeping)
    assert [batch.end for batch in batches] == [15, 30, 40]
    assert not any(batch.choices.scores.size or batch.choices.log_ratios.size for batch in batches)
    loss, breaches = (
        np.concatenate([getattr(batch, name) for batch in batches]) for name in ("loss", "breaches")
    )
    assert loss.any() and np.array_equal(loss, 3 * breaches[:, :, 0])
    assert np.array_equal(
        np.concatenate([batch.actions["Rest"][:, :2] for batch in batches]), breaches[:, :, 1]
    )
    beliefs = result.table("induction.beliefs").filter(agent="New 1", norm="rest")
    assert beliefs.filter(pl.col("step").is_in([14, 15, 29, 40]))["belief"].to_list() == [
        0.05,
        0.375,
        0.375,
        1,
    ]


@pytest.mark.parametrize("probes", [False, True])
def test_a_learner_follows_what_it_samples_but_for_its_probes(probes):
    class Sure(normdsl.Learner):
        def start(self):
            self.belief[:] = [1, 0]

        def learn(self, batch):
            self.probes[:, 0] = probes

    table = run(f"{LEARNERS} temperature = 0.01", Sure).table("induction.compliance")
    assert table.filter(norm="rest", expert=False)["violated"].sum() == 4 * probes


@pytest.mark.parametrize(
    ("belief", "message"), [(np.zeros(2), "the shape (2, 2)"), (np.full((2, 2), 3), "0 to 1")]
)
def test_a_learners_bad_belief_is_named(belief, message):
    class Wrong(normdsl.Learner):
        def learn(self, batch):
            self.belief = belief

    assert message in refusal(LEARNERS, Wrong)


@pytest.mark.parametrize(
    ("network", "degree"), [("complete", 5), ("small_world degree = 2 rewiring = 0", 2), ("pairs", 1)]
)
def test_a_learner_sees_its_neighbours_moves(network, degree):
    batches = []

    class Watching(normdsl.Learner):
        def learn(self, batch):
            batches.append(batch)

    run(
        f"agents = {{New: 5}} experts = {{Old: 1}} candidates = [rest] learner = mine steps = 20 network = {network}",
        Watching,
    )
    assert batches
    for batch in batches:
        rests, seen = batch.actions["Rest"].astype(int), batch.seen["Rest"]
        assert np.array_equal(batch.neighbours, np.full(batch.loss.shape, degree))
        if degree == 5:
            assert np.array_equal(seen, (rests.sum(axis=1, keepdims=True) - rests)[:, :5])
        elif degree == 2:
            beside = batch.choices.links.neighbours.reshape(6, 2)[:5]
            assert np.array_equal(seen, rests[:, beside].sum(axis=2))
        else:
            assert np.isin(rests.sum(axis=1) - seen.sum(axis=1), (0, 1)).all()
