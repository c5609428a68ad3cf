"""Tendencies that move towards the perceived norm."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from normdsl.runner.config.base import Mixture
from normdsl.sharing.adaptation import adapt
from normdsl.sharing.histograms import bin_edges
from normdsl.sharing.learners import NO_FORGETTING, Stepwise
from normdsl.sharing.mixtures import mean_of

CAMPS = Mixture(weights=[0.25, 0.75], means=[0, 1], sds=0.05)
MADE = {"objective": CAMPS, "agents": 40}
DATA = {"data": "agent,v\na,0\nb,12\nc,30\nd,2\n", "value": "v", "groups": 1, "individual_sd": 0}


@pytest.mark.parametrize(("to_own_group", "moved"), [(False, [2.0, 3.0, 6.5]), (True, [0.5, 3.0, 7.0])])
def test_one_step_by_hand(to_own_group, moved):
    tendencies, perceptions = (
        np.array([1.0, 3.0, 10.0]),
        np.tile([[0.25, 0.75], [0, 4], [0.1, 0.1]], (3, 1, 1)),
    )
    adapt(tendencies, perceptions, np.array([2, 0, 1]), 0.5, to_own_group)
    assert tendencies == pytest.approx(moved)


def test_the_gap_to_a_steady_speaker_shrinks_geometrically(stage):
    edges, prior = "source,target\nc,a\nc,b\nc,d\n", Mixture(weights=[1], means=[30], sds=1)
    keys = {"directed": True, "hear_self": False, "adaptation": 0.1, "steps": 40}
    agents = stage(edges=edges, prior=prior, **DATA, **keys).tables["agents"]
    assert agents["messages"].sum() > 20
    gaps = (30 - agents["first_tendency"]) * 0.9 ** agents["messages"]
    assert (30 - agents["tendency"]).to_list() == pytest.approx(gaps.to_list())


def test_the_consensus_is_degroots(stage):
    # DeGroot's consensus weighs the first tendencies by the left eigenvector of who listens to whom.
    listens = np.array([[1, 1, 6, 1], [3, 1, 1, 1], [1, 1, 9, 1], [1, 4, 1, 2]])
    rows = [f"{'abcd'[j]},{'abcd'[i]},{weight}" for (i, j), weight in np.ndenumerate(listens)]
    influence = np.linalg.matrix_power(listens / listens.sum(axis=1, keepdims=True), 100)[0]
    keys = {"directed": True, "adaptation": 0.01, "messages": 20, "steps": 3000, "measure_every": 3000}
    result = stage(edges="\n".join(["source,target,weight", *rows]), **DATA, **keys)
    assert result.tables["agents"]["tendency"].to_list() == pytest.approx(
        [influence @ [0, 12, 30, 2]] * 4, abs=0.5
    )
    assert result.metrics["mean_shift"] > 7


@pytest.mark.parametrize("network", ["complete", "pairs", "small_world", "scale_free"])
def test_camps_merge_unless_each_keeps_to_its_own(stage, network):
    keys = MADE | {"network": network, "adaptation": 0.05, "steps": 800, "measure_every": 800}
    merged, apart = stage(**keys).metrics, stage(reference_group="own", **keys).metrics
    assert merged["spread_ratio"] < 0.2 and apart["spread_ratio"] > 0.7
    assert merged["tendency_mean"] == pytest.approx(0.75, abs=0.1)


def test_a_control_gives_the_results_of_no_adaptation_and_flat_paths(stage):
    plain, control = stage(**MADE), stage(adaptation=0, **MADE)
    assert control.metrics == plain.metrics and (
        plain.metrics["spread_ratio"],
        plain.metrics["mean_shift"],
    ) == (1, 0)
    assert control.tables.keys() - plain.tables.keys() == {"paths", "spread"}
    assert control.tables["paths"].n_unique(["agent", "tendency"]) == 40


def test_the_norm_moves_with_the_agents_and_they_must_forget_to_follow_it(stage):
    keys = MADE | {"adaptation": 0.05, "steps": 1500, "measure_every": 500}
    result = stage(**keys)
    assert result.values["objective"].means == pytest.approx([result.metrics["tendency_mean"]] * 2, abs=0.03)
    assert result.metrics["converged_share"] == 1 and result.metrics["floor"] < 1e-3
    assert result.settings["memory"] == 100
    assert stage(memory="unlimited", **keys).metrics["converged_share"] == 0
    assert stage(memory=10, **keys).metrics["converged_share"] < 1


def test_perceptions_follow_groups_across_the_empty_stretches_between_them(stage):
    far = Mixture(weights=[0.3, 0.3, 0.4], means=[0, 1, 3], sds=0.02)
    metrics = stage(objective=far, agents=30, adaptation=0.0003, steps=3000, measure_every=3000).metrics
    assert metrics["spread_ratio"] < 0.7 and metrics["max_kl"] < 3


def test_messages_that_fade_to_nothing_do_no_harm(stage):
    keys = {"adaptation": 0.05, "memory": 10, "messages": 20, "steps": 1000, "measure_every": 1000}
    assert stage(objective=CAMPS, agents=8, **keys).metrics["kl"] < 0.2


@pytest.mark.parametrize(("memory", "mean"), [(100, 1 - np.exp(-2)), (NO_FORGETTING, 1 / 6)])
def test_old_messages_fade_by_a_factor_of_e_in_each_memory(memory, mean):
    learner = Stepwise(np.array([[[1.0], [0], [1]]]), bin_edges(np.arange(2.0), 1), True, 0.1, memory)
    learner.hear(np.repeat([[0.0, 1.0]], [1000, 200], axis=1), np.array([1200]))
    assert mean_of(learner.perceptions)[0] == pytest.approx(mean, abs=0.02)


def test_the_tables_agree_and_follow_a_sample_of_a_large_community(stage):
    result = stage(objective=CAMPS, agents=300, adaptation=0.1, steps=25)
    agents, paths, spread = (result.tables[name] for name in ("agents", "paths", "spread"))
    assert spread["step"].to_list() == [0, 10, 20, 25] and len(paths) == 4 * 100
    for step, column in ((0, "first_tendency"), (25, "tendency")):
        values, row = agents[column], spread.filter(step=step).row(0, named=True)
        assert (row["sd"], row["median"]) == pytest.approx((values.std(ddof=0), values.median()))
        assert (
            dict(paths.filter(step=step).select("agent", "tendency").rows()).items()
            <= dict(agents.select("agent", column).rows()).items()
        )
    assert paths.filter(step=0)["tendency"].max() == spread["max"][0]
    assert result.metrics["spread_ratio"] == pytest.approx(spread["sd"][-1] / spread["sd"][0])


@pytest.mark.parametrize("keys", [DATA, {"objective": CAMPS, "edges": "source,target\na,b\nb,c\nc,d\n"}])
def test_paths_name_nobody_and_are_numbered_by_first_tendency(stage, keys):
    paths = stage(adaptation=0.9, identify=False, **keys).tables["paths"].filter(pl.col("step") == 0)
    assert paths["agent"].to_list() == [f"agent {n}" for n in range(1, 5)] and paths["tendency"].is_sorted()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (MADE | {"adaptation": 1.5}, "less than or equal to 1"),
        (MADE | {"reference_group": "own"}, "`reference_group` needs `adaptation`"),
        (MADE | {"memory": 3}, "from 10 to"),
        (MADE | {"memory": 50, "learner": "published"}, "forgets nothing"),
        (DATA | {"period": "year", "adaptation": 0.1}, "does not apply from period to period"),
    ],
)
def test_keys_that_cannot_work_are_refused(stage, keys, message):
    with pytest.raises(ValidationError, match=message):
        stage(**keys)
