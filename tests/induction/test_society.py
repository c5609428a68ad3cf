"""The keys of a society: what each does to the game, whatever is learnt."""

import numpy as np
import polars as pl
import pytest

import normdsl

NORMS = """
role Member = {Old, New}
action Does({A, B})
norm a { forall a (Does(a, A)) }
norm b { forall a (Does(a, B)) penalty 5 }
"""
AGEING = """
state age: number
state year: number
world for a {
  own age = 0
  shared year = 0
  next age = a.age + 1
  next year = a.year + (if once (a.year = 3) then 2 else 1)
}
norm opening { forall a (first -> Does(a, A)) }
"""
FREE = "cost = 0 tip = 0"


class Idle(normdsl.Policy):
    def act(self, view):
        return {}


def run(keys, more="", **using):
    result = normdsl.run(
        f'{NORMS} {more} scenario "s" {{ induction {{ {keys} }} }}', using={"idle": Idle} | using
    )
    assert result.status == 0
    return result


def metric(result, name):
    return result.metrics[f"induction.{name}"][0]


def by_step(result, column, **team):
    return result.table("induction.welfare").filter(**team)[column].to_numpy()


@pytest.mark.parametrize(("detection", "fine"), [("0.2", 1.4), ("{b: 0.2}", 3), ("0", 0), ("1", 7)])
def test_a_breach_is_fined_with_the_chance_of_its_detection(detection, fine):
    result = run(f"policies = {{idle: {{New: 100}}}} enforced = [a, b] detection = {detection} {FREE}")
    assert metric(result, "fines") == pytest.approx(fine, rel=0.02)


@pytest.mark.parametrize(("detection", "kept"), [(0.2, 0), (0.3, 1)])
def test_experts_comply_where_the_expected_fine_is_above_the_cost(detection, kept):
    keys = (
        f"experts = {{Old: 2}} enforced = [a] detection = {detection} cost = 0.5 tip = 0 temperature = 0.001"
    )
    assert metric(run(keys), "compliance.a") == kept


def test_a_phase_holds_from_its_step_and_keeps_what_it_leaves_out():
    phases = """[{at: 3, enforced: [a, b]}, {at: 4, stakes: {a: 1}}, {at: 5, stakes: {b: 10}},
                 {at: 6, detection: {a: 0}}, {at: 7, enforced: []}]"""
    result = run(f"policies = {{idle: {{New: 1}}}} enforced = [a] phases = {phases} steps = 7 {FREE}")
    assert by_step(result, "fines", policy="idle").tolist() == [2, 2, 7, 6, 11, 10, 0]


def test_experts_follow_a_phase_at_once():
    phases = "[{at: 3, enforced: [b]}, {at: 4, costs: {B: 6}}]"
    result = run(
        f"experts = {{Old: 1}} enforced = [a] phases = {phases} steps = 4 tip = 0 temperature = 0.001"
    )
    assert result.file("induction.history")["action"].to_list() == ["A", "A", "B", None]


def test_an_expert_errs_with_its_chance():
    result = run("experts = {Old: 50} enforced = [a] expert_error = 0.2 temperature = 0.001")
    assert metric(result, "compliance.a") == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("shares", "old", "new"), [("{Old: 0.75}", 3, 0), ("{Member: 1}", 4, 6), ("1", 4, 6)]
)
def test_believers_start_sure(shares, old, new):
    result = run(f"agents = {{Old: 4, New: 6}} candidates = [a, b] believers = {{a: {shares}}} steps = 1")
    sure = result.table("induction.beliefs").filter(step=0, belief=1)
    assert [sure.filter(role=role, norm="a").height for role in ("Old", "New")] == [old, new]
    assert sure.height == old + new


@pytest.mark.parametrize("learner", ["joint", "published"])
def test_only_the_committed_keep_a_norm_that_nobody_enforces(learner):
    keys = (
        f"agents = {{New: 8}} candidates = [a] cost = 0.5 temperature = 0.01 steps = 600 learner = {learner}"
    )
    result = run(
        f"{keys} committed = {{a: 0.25}} lifetime = 50 observation = false probing = false prior = 1e-9"
    )
    assert metric(result, "believers.a") == 0.25
    assert metric(result, "compliance.a") == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("network", "watchers"),
    [("network = complete", 6), ("network = pairs", 6 / 11), ("network = small_world degree = 4", None)],
)
def test_each_neighbour_who_holds_a_norm_sanctions_with_the_chance_of_seeing(network, watchers):
    keys = "experts = {Old: 6} policies = {idle: {New: 6}} enforced = [a] detection = 0.5 temperature = 0.001"
    result = run(f"{keys} sanctions = {{fine: 3, cost: 0.2, seen: 0.5}} steps = 4000 {network} {FREE}")
    got = (by_step(result, "fines", policy="idle").mean() - 1) / 3
    assert got == pytest.approx(0.5 * watchers, rel=0.05) if watchers else 0.3 < got < 2
    assert by_step(result, "pay", expert=True).mean() == pytest.approx(-0.2 * got, rel=0.05)
    assert metric(result, "sanctions") == pytest.approx(got / 2, rel=0.05)
    assert not by_step(result, "fines", expert=True).any()


def test_a_sanction_follows_a_links_direction_and_weight(tmp_path):
    (tmp_path / "links.csv").write_text("source,target,weight\n2,1,3\n3,1,1\n1,4,1\n")
    keys = f'experts = {{Old: 1}} policies = {{idle: {{New: 3}}}} edges = "{tmp_path / "links.csv"}" directed = true'
    result = run(
        f"{keys} enforced = [a] detection = 0 sanctions = {{fine: 1, seen: 0.4}} steps = 4000",
        "world for a {}",
    )
    fines = (
        result.file("induction.history").filter(policy="idle").group_by("agent").agg(pl.col("fine").mean())
    )
    assert fines.sort("agent")["fine"].to_list() == pytest.approx([0.6, 0.2, 0], abs=0.03)


@pytest.mark.parametrize("network", ["complete", "pairs", "small_world degree = 2"])
def test_a_policy_sees_its_neighbours_last_moves(network):
    seen = []

    class Counting(normdsl.Policy):
        def act(self, view):
            seen.append((view.seen["A"], view.seen["B"], view.neighbours))
            return {"A": True, "B": np.arange(self.size) == 0}

    run(f"policies = {{mine: {{New: 6}}}} network = {network} steps = 40", mine=Counting)
    assert not np.any(seen[0])
    everyone, first, neighbours = np.array(seen[1:]).transpose(1, 0, 2)
    assert np.array_equal(everyone, neighbours) and not first[:, 0].any()
    assert np.array_equal(first.sum(axis=1), neighbours[:, 0])
    assert len(np.unique(first, axis=0)) == (5 if network == "pairs" else 1)


def test_a_newcomer_has_a_new_id_and_no_past_in_a_world_that_goes_on():
    result = run("agents = {Old: 3, New: 5} candidates = [opening] lifetime = 60 steps = 3000", AGEING)
    steps = result.file("induction.history").unique(["agent", "t"]).sort("t")
    lives = steps.group_by("agent").agg(
        pl.len(), pl.col("role").n_unique(), fresh=(pl.col("age") == pl.int_range(pl.len())).all()
    )
    assert lives["fresh"].all() and lives["role"].max() == 1
    assert lives["len"].mean() == pytest.approx(60, rel=0.15)
    assert steps.group_by("t").len()["len"].to_list() == [8] * 3000
    assert steps.filter(pl.col("t") > 4).select((pl.col("year") == 2 * pl.col("t") - 5).all()).item()
    counts = result.table("induction.compliance")
    assert counts["satisfied"].sum() + counts["violated"].sum() == lives.height
    named = result.table("induction.beliefs").filter(pl.col("step") > 0).select("agent", t="step")
    assert named.join(steps, on=["agent", "t"], how="anti").is_empty()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("believers = {b: 1}", "there is no candidate `b`"),
        ("committed = {a: {Odl: 1}}", "there is no role `Odl`"),
        ("believers = {a: 80}", "less than or equal to 1"),
        ("detection = {c: 0.5}", "there is no norm `c`"),
        ("phases = [{at: 5}, {at: 5}]", "in the order of their steps"),
        ("phases = [{at: 2000}]", "the run ends at 1,000"),
        ("phases = [{at: 5, costs: {C: 1}}]", "there is no action `C`"),
        ("lifetime = 5", "under `resample_every`"),
        ("network = small_world", "cannot each have 10 neighbours"),
    ],
)
def test_a_bad_key_is_named(keys, message):
    with pytest.raises(normdsl.InputError) as raised:
        run(f"agents = {{New: 4}} candidates = [a] {keys}")
    assert message in str(raised.value)
