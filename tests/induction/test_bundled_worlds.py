"""The bundled worlds make their points."""

import re
from pathlib import Path

import numpy as np
import pytest

import normdsl
from normdsl.game.population import VERDICTS
from normdsl.induction.config import InductionConfig
from normdsl.induction.simulation import simulate
from normdsl.language.model import Verdict
from normdsl.runner.bundled import bundled_scenarios
from normdsl.runner.config.base import ConfigContext


@pytest.mark.parametrize("name", [name for name in bundled_scenarios() if name.startswith("world_")])
def test_a_bundled_world_meets_its_expectations(name):
    result = normdsl.run(name, save=False, jobs=1)
    assert result.expectations and result.status == 0
    # Some sets of the clinic's controls tie all seven tests together, with long tails.
    assert {note.code for note in result.notes} <= (
        {"approximate-plans"} if name == "world_clinic" else set()
    )


def test_the_ward_plays_the_readmes_norm():
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    [norm] = re.findall(r"^norm prompt_antibiotics.*?^}", readme, re.MULTILINE | re.DOTALL)
    assert norm in bundled_scenarios()["world_ward"].read_text("utf-8")


def play(**keys):
    norms = normdsl.load("std.commons")
    config = InductionConfig.model_validate(keys, context=ConfigContext(norms))
    return simulate(config, norms, seed=1)


def test_no_two_of_the_sixty_customs_are_broken_alike():
    keys = {"experts": {"Fisher": 10}, "judged": ["customs"], "temperature": 1, "steps": 200}
    full, dwindling = (play(**keys, costs={"Restock": cost}).verdicts for cost in (0, 3))
    verdicts = np.concatenate([full, dwindling])[:, 0, :, VERDICTS.index(Verdict.VIOLATED)]
    assert verdicts.any(axis=0).all() and np.unique(verdicts, axis=1).shape[1] == 60


def test_fines_overrule_a_norm_that_experts_only_seem_to_keep():
    """At a low temperature, watching alone credits a shorter deadline beside the true one."""
    keys = {
        "agents": {"Fisher": 2},
        "experts": {"Fisher": 8},
        "enforced": ["give_back_3", "take_turns_6", "closed_7"],
        "candidates": ["give_back_2", "give_back_3", "take_turns_6", "closed_7"],
        "temperature": 0.2,
        "steps": 300,
    }
    assert play(**keys, evidence=["behaviour"]).beliefs.mean[-1, 0] > 0.95
    assert play(**keys).beliefs.mean[-1] == pytest.approx([0, 1, 1, 1], abs=0.03)


def test_watching_settles_what_a_learners_own_fines_leave_open():
    """Few crowds tell these apart, so a learner breaks them all many times and is none the wiser."""
    keys = {
        "enforced": ["give_back_3", "take_turns_6", "closed_7"],
        "candidates": ["customs"],
        "temperature": 0.5,
    }
    outcome = play(agents={"Fisher": 4}, experts={"Fisher": 6}, steps=500, **keys)
    assert outcome.beliefs.mean[-1, outcome.game.enforced].min() > 0.9
