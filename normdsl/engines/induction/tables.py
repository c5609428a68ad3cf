"""A norm as a transition table, enumerated from the monitor's states.

Whatever depends on the time alone, such as `t mod 31 = 0`, is worked out for all steps at once and fed to the
monitor as an input. Steps that agree on those inputs have the same phase, so time adds nothing to the states.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.configs.induction import NO_ROLE
from normdsl.diagnostics import InputError, error
from normdsl.evaluate.batch import Evaluator
from normdsl.evaluate.monitor.machine import Machine, State
from normdsl.evaluate.monitor.verdicts import judge
from normdsl.logs.histories import Histories
from normdsl.semantics import core
from normdsl.semantics.model import Clock, Norm, Verdict

VERDICTS = (None, *Verdict)
VIOLATED = VERDICTS.index(Verdict.VIOLATED)
MOST_TRANSITIONS = 1 << 18


@dataclass(frozen=True)
class NormTable:
    """`verdict` and `following` are by phase, memory and subset of `actions`. A memory includes the role."""

    norm: Norm
    actions: tuple[int, ...]
    """The places, among the game's actions, of those that the norm mentions."""
    phase: NDArray[np.int64]
    """By time, from 1."""
    verdict: NDArray[np.int8]
    following: NDArray[np.int64]

    @property
    def width(self) -> int:
        return 1 << len(self.actions)


# The repeats of a scenario play the same norms.
@lru_cache(maxsize=256)
def tabulate(norm: Norm, actions: tuple[str, ...], roles: tuple[str, ...], steps: int) -> NormTable:
    """The table for a game of so many steps. An agent's first memory is the place of its role in `roles`."""
    _check_playable(norm)
    formulas, clockwork = _without_time(norm.formulas)
    phase, inputs = _phases(clockwork, steps)
    nodes = set(core.walk(*formulas))
    mentioned = [name for name in actions if core.Action(name) in nodes]
    moves = [
        {name for i, name in enumerate(mentioned) if bits >> i & 1} for bits in range(1 << len(mentioned))
    ]

    machine = Machine(formulas)
    memories: list[tuple[str, State, int]] = [(role, machine.start, 1) for role in roles]
    number = {(role, state): place for place, (role, state, _) in enumerate(memories)}
    verdicts, following = [], []
    for role, state, earliest in memories:
        if len(memories) * len(inputs) * len(moves) > MOST_TRANSITIONS:
            advice = (
                "shorten its counting windows, or say `earlier[0, k]` in place of arithmetic on past times"
            )
            raise _refusal(norm, f"its table would have over {MOST_TRANSITIONS:,} entries", advice)
        for given in inputs:
            for move in moves:
                truths, after = machine.step(state, move, None if role == NO_ROLE else role, states=given)
                if (role, after) not in number and earliest < steps:
                    number[role, after] = len(memories)
                    memories.append((role, after, earliest + 1))
                verdicts.append(VERDICTS.index(judge(*truths)))
                following.append(number.get((role, after), 0))
    shape = (len(memories), len(inputs), len(moves))
    return NormTable(
        norm,
        tuple(map(actions.index, mentioned)),
        phase,
        np.array(verdicts, np.int8).reshape(shape).swapaxes(0, 1),
        np.array(following).reshape(shape).swapaxes(0, 1),
    )


def _refusal(norm: Norm, reason: str, advice: str) -> InputError:
    return error(f"the game cannot play `{norm.name}`: {reason}", norm.span, advice)


def _check_playable(norm: Norm) -> None:
    scope = (
        "a norm in the game may read the time, and the agent's own role and actions up to the present step"
    )
    if norm.every or norm.per:
        raise _refusal(norm, f"it has {'an `every`' if norm.every else 'a `per`'} clause", scope)
    if norm.clock is Clock.TIMESTAMPS:
        raise _refusal(
            norm, "it needs timestamps", "time in the game is 1, 2, 3, so windows are whole numbers"
        )
    for node in core.walk(*norm.formulas):
        if isinstance(node, core.State):
            raise _refusal(norm, f"it reads the state `{node.name}`, which the game does not simulate", scope)
    try:
        Machine(norm.formulas)
    except InputError as problem:
        raise _refusal(norm, problem.diagnostics[0].message, scope) from None


def _without_time(formulas: Sequence[core.Node]) -> tuple[list[core.Node], dict[str, core.Node]]:
    """The formulas with a made-up state for each largest part that reads only the time, and those parts."""
    parts: dict[str, core.Node] = {}

    @cache
    def replaced(node: core.Node) -> core.Node:
        below = list(core.walk(node))
        personal = node.free or any(isinstance(part, core.Action | core.Role) for part in below)
        if personal or not any(isinstance(part, core.Now) for part in below):
            return node.map(replaced)
        name = str(len(parts))
        parts[name] = node
        return core.State(name, core.Type.BOOL if core.is_formula(node) else core.Type.NUMBER, False, False)

    return [replaced(formula) for formula in formulas], parts


def _phases(
    parts: Mapping[str, core.Node], steps: int
) -> tuple[NDArray[np.int64], list[dict[str, Hashable]]]:
    """Each step's phase, and for each phase the values of the parts."""
    times, no_actions = np.arange(1, steps + 1), np.zeros((0, steps), np.uint8)
    evaluator = Evaluator(
        Histories(pl.Series([""]), np.array([0, steps]), times, Clock.WHOLE, steps, (), no_actions)
    )
    phase, examples = np.zeros(steps, np.int64), np.zeros(1, np.int64)
    for node in parts.values():
        codes = np.unique(evaluator.values(node), return_inverse=True)[1]
        _, examples, phase = np.unique(phase * steps + codes, return_index=True, return_inverse=True)
    inputs: list[dict[str, Hashable]] = [{} for _ in examples[: MOST_TRANSITIONS + 1]]
    for name, node in parts.items():
        kind = bool if core.is_formula(node) else float
        for given, value in zip(inputs, evaluator.values(node)[examples].tolist(), strict=False):
            given[name] = None if math.isnan(value) else kind(value)
    return phase, inputs
