"""The Markov game as arrays: who plays, what moves cost, and what each norm makes of each move.

A move is a set of actions, held as the bits of a number. Each norm is a finite automaton (see `tables`), and
its state for one agent is that agent's memory of the norm.

The tables of all norms lie end to end in flat arrays, whose entries are called cells. A row of cells is one
norm in one situation: an outlook (see `planning`), a memory and a draw of the random states. It has a cell for
each subset of the actions that the norm mentions. So one index gives a move's verdict, its value and the next
memory, and no formula is evaluated during play.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error
from normdsl.induction.config import InductionConfig
from normdsl.induction.planning import Floats, Ints, ValueTable, make_plan, subsets
from normdsl.induction.tables import VIOLATED, RandomState, tabulate
from normdsl.language.model import StateDecl, Vocabulary

MOST_CELLS = 10_000_000


class Rules(NamedTuple):
    """What the inner loop reads. A row begins at cell `row_start[step, norm]` plus the agent's memory and draw."""

    row_start: NDArray[np.int32]
    column: NDArray[np.int32]
    """[norm, byte, that byte of a move]. The two bytes' entries add up to the move's place in a row."""
    memory: NDArray[np.int32]
    """By cell: the agent's memory after the move."""
    verdict: NDArray[np.int8]
    value: Floats
    """By cell: what following the norm adds to the move's Q, over the temperature."""
    matters: NDArray[np.int32]
    """By cell: the actions on which its row's values and breaches depend."""
    breakable: NDArray[np.bool_]
    """By cell: whether some moves in its row break the norm and some do not."""
    preference: Floats
    """By move: its expected reward with no norm, over the temperature."""
    omission: Floats
    """By action: the chance that it is left out where no norm bears on it."""


@dataclass(frozen=True)
class Game:
    """Agents are numbered with the learners first, and norms with the candidates first."""

    config: InductionConfig
    actions: tuple[str, ...]
    roles: tuple[str, ...]
    states: tuple[RandomState, ...]
    role_of: Ints
    learners: int
    enforced: NDArray[np.bool_]
    """By norm, as is `stakes`. No learner reads it."""
    stakes: Floats
    cost: Floats
    """By move, as is `tip_chance`."""
    tip_chance: Floats
    plans: tuple[ValueTable, ...]
    rules: Rules

    @property
    def candidates(self) -> int:
        return len(self.config.candidates)

    @cached_property
    def learner_roles(self) -> Floats:
        """[role, learner]: 1 where the learner has the role."""
        return np.eye(len(self.roles))[:, self.role_of[: self.learners]]

    def first_memory(self) -> NDArray[np.int32]:
        """[agent, norm]: the memory before the first step, which holds only the agent's role."""
        return np.outer(self.role_of, [plan.table.stride for plan in self.plans]).astype(np.int32)

    def draw_offsets(
        self, drawn: Mapping[str, NDArray[np.unsignedinteger]], steps: slice
    ) -> NDArray[np.int32]:
        """[step, agent, norm]: the cells from the start of a memory to the row of the states drawn."""
        offsets = np.zeros((steps.stop - steps.start, len(self.role_of), len(self.plans)), np.int32)
        for norm, plan in enumerate(self.plans if drawn else ()):
            if states := plan.table.states:
                places = [drawn[state.name][steps] for state in states]
                draws = np.ravel_multi_index(places, [len(state.values) for state in states])
                offsets[:, :, norm] = draws * plan.table.width
        return offsets

    def expected_reward(self, moves: Ints) -> Floats:
        """What the moves earn on average, if no norm is enforced."""
        return self.config.tip * self.tip_chance[moves] - self.cost[moves]


def build_game(config: InductionConfig, vocabulary: Vocabulary) -> Game:
    """Tabulate and plan every norm. A game of more than `MOST_CELLS` cells is refused."""
    actions = tuple(vocabulary.actions)
    players = [
        role for group in (config.agents, config.experts) for role, n in group.items() for _ in range(n)
    ]
    roles = tuple(dict.fromkeys(players))
    services = config.services_in(vocabulary)
    costs = np.array([config.costs.get(action, config.cost * (action in services)) for action in actions])
    chances = np.array([action in services for action in actions]) * config.tip_chance / max(1, len(services))
    gains = config.tip * chances - costs
    stakes = np.array([config.stake_of(norm) for norm in config.norms], np.float64)
    states = tuple(_random_state(config, vocabulary.states[name]) for name in config.states)
    plans = tuple(
        make_plan(tabulate(norm, actions, roles, config.steps + config.depth, states), config)
        for norm in config.norms
    )
    if sum(plan.cells for plan in plans) > MOST_CELLS:
        largest = max(plans, key=lambda plan: plan.cells).table.norm
        raise error(
            f"there are too many situations to plan {config.depth} steps ahead, most in `{largest.name}`",
            largest.span,
            "lower `depth`, shorten the windows, or use fewer norms",
        )
    moves = subsets(len(actions))
    return Game(
        config=config,
        actions=actions,
        roles=roles,
        states=states,
        role_of=np.array([roles.index(role) for role in players]),
        learners=sum(config.agents.values()),
        enforced=np.array([norm in config.enforced for norm in config.norms]),
        stakes=stakes,
        cost=moves @ costs,
        tip_chance=moves @ chances,
        plans=plans,
        rules=_lay_out(plans, stakes / config.temperature, gains / config.temperature),
    )


def _random_state(config: InductionConfig, state: StateDecl) -> RandomState:
    chances = config.chances_of(state)
    return RandomState(state.name, state.column, tuple(chances), tuple(chances.values()))


def dependence(rows: NDArray[np.generic], actions: Sequence[int]) -> Ints:
    """For each row, as the bits of a move, those of its actions that ever change its entry."""
    columns = np.arange(rows.shape[-1])
    bits = np.zeros(len(rows), np.int64)
    for place, action in enumerate(actions):
        bits |= (rows != rows[:, columns ^ (1 << place)]).any(axis=1) << action
    return bits


def columns_of(moves: Ints, actions: Sequence[int]) -> Ints:
    """The place of each move in a row over these actions."""
    return sum(((moves >> action & 1) << place for place, action in enumerate(actions)), np.zeros_like(moves))


def _lay_out(plans: Sequence[ValueTable], stakes: Floats, gains: Floats) -> Rules:
    row_start, column, memory, verdict, value, matters, breakable = [], [], [], [], [], [], []
    cells = 0
    for plan, stake in zip(plans, stakes, strict=True):
        table = plan.table
        verdicts = table.verdict[plan.phase].reshape(-1, table.width)
        breaches = verdicts == VIOLATED
        values = plan.values(stake, gains)
        row_start.append(cells + plan.outlook * table.verdict[0].size)
        column.append([columns_of(np.arange(256) << shift, table.actions) for shift in (0, 8)])
        memory.append(table.following[plan.phase].ravel() * table.stride)
        verdict.append(verdicts.ravel())
        value.append(values.ravel())
        matters.append(
            (dependence(values, table.actions) | dependence(breaches, table.actions)).repeat(table.width)
        )
        breakable.append((breaches.any(axis=1) & ~breaches.all(axis=1)).repeat(table.width))
        cells += values.size
    return Rules(
        row_start=np.stack(row_start, axis=1, dtype=np.int32),
        column=np.array(column, np.int32),
        memory=np.concatenate(memory, dtype=np.int32),
        verdict=np.concatenate(verdict),
        value=np.concatenate(value),
        matters=np.concatenate(matters, dtype=np.int32),
        breakable=np.concatenate(breakable),
        preference=subsets(len(gains)) @ gains,
        omission=np.exp(-np.logaddexp(0, gains)),
    )
