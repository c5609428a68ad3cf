"""The norms that are set aside without a search, against the search of every state."""

import random

from normdsl.solver.dependencies import Dependencies
from normdsl.solver.exploration import Exploration
from normdsl.solver.footprint import breach
from normdsl.solver.session import Session
from normdsl.solver.space import prover_for
from normdsl.solver.triggers import triggers_of
from support.linting import space

CONDITIONS = [
    "{}",
    "{}",
    "({} or {})",
    "{} and a.ill",
    "{} and not a.ill",
    "{} and not {}",
    "a.ill",
    "previous {}",
]
GOALS = ["{}", "{}", "({} or {})", "({} and {})", "a.ill", "(not {})"]
WINDOWS = [
    "",
    "",
    "always[0, 2] ",
    "eventually[0, 2] ",
    "later[1, 2] ",
    "next ",
    "once[0, 1] ",
    "earlier[0, 2] ",
]


def random_rule(draws):
    def condition():
        return draws.choice(CONDITIONS).format(*draws.choices("XYZ", k=2))

    def response():
        goal = draws.choice(GOALS).format(*draws.choices("XYZ", k=2))
        return draws.choice(["", "", "not "]) + draws.choice(WINDOWS) + goal

    clauses = [
        f"; unless {condition()}",
        f"; unless {condition()} then {response()}",
        f"; otherwise {response()}",
        f" and {response()}",
    ]
    return f"{condition()} and t mod 1 = 0 -> {response()}{draws.choice(['', '', '', *clauses])}"


def test_no_conflict_has_a_norm_that_was_set_aside():
    draws, compared = random.Random(0), 0
    for _ in range(200):
        rules = [random_rule(draws), random_rule(draws)]
        norms = space(*rules)
        prover = prover_for(norms.norms, norms.vocabulary, Session(600))
        dependencies = Dependencies(prover, norms.norms)
        if dependencies.kernel([0, 1]) != [0, 1] and not any(
            dependencies.pairs_that_forbid_a_trigger([0, 1])
        ):
            search = Exploration(prover.domain, prover.session, list(map(breach, norms)))
            triggers = triggers_of(norms.norms)
            assert not any(search.conflicts([], lambda _, done=triggers: done, first_step_only=False)), rules
            compared += 1
    assert compared > 20
