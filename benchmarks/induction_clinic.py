"""The vertigo clinic, as the induction benchmarks play it."""

import random
from functools import cache

from normdsl.induction.config import InductionConfig
from normdsl.induction.simulation import PlayedGame, simulate
from normdsl.language.loader import load
from normdsl.language.model import NormSet
from normdsl.runner.config.base import ConfigContext

WATCHERS = {
    "agents": {"Chief": 1, "Assistant": 1},
    "experts": {"Chief": 2, "Assistant": 8},
    "evidence": ["behaviour"],
    "steps": 2000,
    "temperature": 1,
}


@cache
def clinic() -> NormSet:
    return load("std.vertigo")


def configure(seed: int, controls: int = 30, **keys: object) -> InductionConfig:
    """20 agents and 5,000 steps, with N1, N2 and some controls drawn by the seed."""
    drawn = random.Random(seed).sample(clinic().spaces["controls"], controls)
    usual = {
        "agents": {"Chief": 4, "Assistant": 16},
        "enforced": ["core"],
        "candidates": ["core", *sorted(norm.name for norm in drawn)],
        "steps": 5000,
    }
    return InductionConfig.model_validate(usual | keys, context=ConfigContext(clinic(), seed))


def play(seed: int, controls: int = 30, **keys: object) -> PlayedGame:
    return simulate(configure(seed, controls, **keys), clinic(), seed)
