"""A norm as a transition table, by breadth-first search of the states of the monitor's `Machine`.

A *memory* is a role and a state of the machine. Only those that the game is long enough to reach are numbered.
A *draw* is a value for each random state that the norm reads, and an agent's *situation* is its memory and its draw.
A *move* is a subset of the actions that the norm mentions, as bits.

Whatever depends on the time alone, such as `t mod 31 = 0`, is worked out for all steps at once and fed to the
machine as an input. Steps that agree on those inputs have the same *phase*, so time adds nothing to the memories.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import InputError, error
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.monitor.history import StateKey
from normdsl.evaluate.monitor.machine import Machine, Obstacle, State, find_obstacle
from normdsl.evaluate.monitor.pending import Scalar
from normdsl.evaluate.monitor.verdicts import judge
from normdsl.induction.config import NO_ROLE
from normdsl.language import core
from normdsl.language.model import Clock, Norm, Verdict, fold
from normdsl.logs.histories import Histories

VERDICT_BY_CODE = (None, *Verdict)
VIOLATED = VERDICT_BY_CODE.index(Verdict.VIOLATED)
MOST_TRANSITIONS = 1 << 18

_Values: TypeAlias = dict[StateKey, Scalar]
_Cell = TypeVar("_Cell", bound=np.generic)


@dataclass(frozen=True)
class RandomState:
    """A state that is drawn for each agent at each step. `column` is its name in the history."""

    name: str
    column: str
    values: tuple[bool | float | str, ...]
    chances: tuple[float, ...]


@dataclass(frozen=True)
class NormTable:
    """`verdict` and the `following` memory are by phase, situation and subset of `actions`.

    Situations run through the memories, and within each through the draws. A memory includes the role.
    """

    norm: Norm
    actions: tuple[int, ...]
    """The places, among the game's actions, of those that the norm mentions."""
    states: tuple[RandomState, ...]
    """Those that it reads. A draw is a value of each, with the last one changing fastest."""
    phase: NDArray[np.int64]
    """By time, from 1."""
    verdict: NDArray[np.int8]
    following: NDArray[np.int64]

    @property
    def width(self) -> int:
        """The number of moves."""
        return 1 << len(self.actions)

    @property
    def draw_chances(self) -> NDArray[np.float64]:
        return np.array([math.prod(draw) for draw in product(*(state.chances for state in self.states))])

    @property
    def stride(self) -> int:
        """The cells from one memory to the next."""
        return self.width * len(self.draw_chances)


class _Memory(NamedTuple):
    """A role and a state of the machine, with the first step that can begin in them."""

    role: str
    state: State
    earliest: int


# The repeats of a scenario play the same norms.
@lru_cache(maxsize=256)
def tabulate(
    norm: Norm,
    actions: tuple[str, ...],
    roles: tuple[str, ...],
    steps: int,
    states: tuple[RandomState, ...] = (),
) -> NormTable:
    """The table for a game of so many steps. An agent's first memory is the place of its role in `roles`."""
    _check_playable(norm)
    states = _states_read(norm, states)
    formulas, clockwork = _without_time(norm.formulas)
    phase, inputs = _phases(clockwork, steps)
    nodes = set(core.walk(*formulas))
    mentioned = [name for name in actions if core.Action(name) in nodes]
    moves = [
        {name for i, name in enumerate(mentioned) if bits >> i & 1} for bits in range(1 << len(mentioned))
    ]
    verdicts, following = _explore(norm, Machine(formulas), roles, steps, inputs, states, moves)

    def by_phase(cells: NDArray[_Cell]) -> NDArray[_Cell]:
        by_memory = cells.reshape(-1, len(inputs), _count_draws(states) * len(moves))
        return by_memory.swapaxes(0, 1).reshape(len(inputs), -1, len(moves))

    places = tuple(map(actions.index, mentioned))
    return NormTable(norm, places, states, phase, by_phase(verdicts), by_phase(following))


def _explore(
    norm: Norm,
    machine: Machine,
    roles: Sequence[str],
    steps: int,
    inputs: Sequence[_Values],
    states: Sequence[RandomState],
    moves: Sequence[set[str]],
) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Each transition's verdict and following memory, in order of memory, phase, draw and move.

    A memory that only the game's last step leads to is never used, so it gets no number and 0 stands for it.
    """
    choices = [
        [(state.name, fold(value) if isinstance(value, str) else value) for value in state.values]
        for state in states
    ]
    draws = _count_draws(states)
    memories = [_Memory(role, machine.start, 1) for role in roles]
    number = {(memory.role, memory.state): place for place, memory in enumerate(memories)}
    verdicts, following = [], []
    for role, state, earliest in memories:  # The list is the search's queue, and grows as it is read.
        if len(memories) * len(inputs) * draws * len(moves) > MOST_TRANSITIONS:
            raise _too_large(norm, len(memories), len(inputs), draws, len(moves))
        for clock, draw in product(inputs, product(*choices)):
            given = clock | dict(draw)
            for move in moves:
                truths, after = machine.step(state, move, None if role == NO_ROLE else role, states=given)
                if (role, after) not in number and earliest < steps:
                    number[role, after] = len(memories)
                    memories.append(_Memory(role, after, earliest + 1))
                verdicts.append(VERDICT_BY_CODE.index(judge(*truths)))
                following.append(number.get((role, after), 0))
    return np.array(verdicts, np.int8), np.array(following, np.int64)


def _count_draws(states: Sequence[RandomState]) -> int:
    return math.prod(len(state.values) for state in states)


def _refusal(norm: Norm, reason: str, advice: str) -> InputError:
    return error(f"the game cannot play `{norm.name}`: {reason}", norm.span, advice)


def _too_large(norm: Norm, memories: int, phases: int, draws: int, moves: int) -> InputError:
    """The advice is for the largest factor of the table's size."""
    _, advice = max(
        (
            memories,
            "it has too many pasts to tell apart: shorten its windows, compare counts with small constants, "
            "or say `earlier[0, k]` in place of arithmetic on past times",
        ),
        (phases, "it tells too many times apart: compare `t` with constants, or use a small `t mod k`"),
        (draws, "give its states fewer values"),
        (moves, "split it into norms that each name fewer actions"),
    )
    return _refusal(norm, f"its table would have over {MOST_TRANSITIONS:,} entries", advice)


def _states_read(norm: Norm, states: Sequence[RandomState]) -> tuple[RandomState, ...]:
    read = {node.name for node in norm.nodes if isinstance(node, core.State)}
    if missing := sorted(read - {state.name for state in states}):
        advice = (
            "give a bool its chance and any other state its values: `states = {urgent: 0.3, load: [1, 2]}`"
        )
        raise _refusal(norm, f"it reads the state `{missing[0]}`, which is not in `states`", advice)
    return tuple(state for state in states if state.name in read)


def _check_playable(norm: Norm) -> None:
    scope = "a norm in the game may read the time, and the agent's own role, states and actions so far"
    if norm.every or norm.per:
        raise _refusal(norm, f"it has {'an `every`' if norm.every else 'a `per`'} clause", scope)
    if norm.clock is Clock.TIMESTAMPS:
        raise _refusal(
            norm, "it needs timestamps", "time in the game is 1, 2, 3, so windows are whole numbers"
        )
    if obstacle := find_obstacle(norm.formulas):
        if obstacle is Obstacle.LET:
            scope = "compare with the past outside the operator, with `prior`, `min`, `max` or `latest`"
        raise _refusal(norm, f"its formula {obstacle.value}", scope)


def _without_time(formulas: Sequence[core.Node]) -> tuple[list[core.Node], dict[str, core.Node]]:
    """The formulas with a made-up state for each largest part that reads only the time, and those parts."""
    parts: dict[str, core.Node] = {}

    @cache
    def replaced(node: core.Node) -> core.Node:
        if isinstance(node, core.State):  # It is drawn at every step, so there is nothing to carry.
            return core.State(node.name, node.type, False, False)
        if node.free or node.contains([core.Action, core.Role, core.State]) or not node.contains([core.Now]):
            return node.map(replaced)
        name = str(len(parts))
        parts[name] = node
        return core.State(name, core.Type.BOOL if core.is_formula(node) else core.Type.NUMBER, False, False)

    return [replaced(formula) for formula in formulas], parts


def _phases(parts: Mapping[str, core.Node], steps: int) -> tuple[NDArray[np.int64], list[_Values]]:
    """Each step's phase, and for each phase the values of the parts."""
    times, no_actions = np.arange(1, steps + 1), np.zeros((0, steps), np.uint8)
    evaluator = Evaluator(
        Histories(pl.Series([""]), np.array([0, steps]), times, Clock.WHOLE, steps, (), no_actions)
    )
    phase, examples = np.zeros(steps, np.int64), np.zeros(1, np.int64)
    for node in parts.values():
        codes = np.unique(evaluator.values(node), return_inverse=True)[1]
        _, examples, phase = np.unique(phase * steps + codes, return_index=True, return_inverse=True)
    inputs: list[_Values] = [{} for _ in examples[: MOST_TRANSITIONS + 1]]
    for name, node in parts.items():
        kind = bool if core.is_formula(node) else float
        for given, value in zip(inputs, evaluator.values(node)[examples].tolist(), strict=False):
            given[name] = None if math.isnan(value) else kind(value)
    return phase, inputs
