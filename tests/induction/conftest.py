import pytest

from normdsl.induction.config import InductionConfig
from normdsl.induction.simulation import simulate
from normdsl.language.loader import load, parse
from normdsl.runner.config.base import ConfigContext

CLINIC = {"agents": {"Chief": 2, "Assistant": 4}, "enforced": ["core"], "candidates": ["core", "controls"]}


class World:
    """Some norms, and the keys that a test's games share."""

    def __init__(self, norms, **keys):
        self.norms, self.keys = norms, keys

    def config(self, **keys):
        return InductionConfig.model_validate(self.keys | keys, context=ConfigContext(self.norms))

    def play(self, seed=1, **keys):
        return simulate(self.config(**keys), self.norms, seed)


@pytest.fixture(scope="session")
def clinic():
    return World(load("std.vertigo"), steps=300, **CLINIC)


@pytest.fixture(scope="session")
def world_of():
    """A world with no roles, whose candidates are the norms of a text."""

    def make(text):
        norms = parse(text)
        return World(norms, agents=3, steps=200, candidates=list(norms))

    return make


@pytest.fixture(scope="session")
def world(world_of):
    """A world with the actions A, B and C, whose candidates are the formulas given."""

    def make(**formulas):
        lines = [f"norm {name} {{ forall a, t ({formula}) }}" for name, formula in formulas.items()]
        return world_of("\n".join(["action Does({A, B, C})", *lines]))

    return make
