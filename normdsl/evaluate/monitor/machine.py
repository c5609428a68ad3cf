"""Past-time formulas as a deterministic state machine (a Mealy machine), whose states can be enumerated.

An input is one step, and an output is each formula's truth there. A state is what the monitor's own backward operators
remember, *frozen* into nested tuples that can be hashed and compared. A transition thaws it, runs the operators'
updates, and freezes the result.

Equal states give equal outputs on all later steps. To keep the states few, they hold ages in place of times, leave out
what can no longer matter, and stop a count just above the constants that it is compared with. They need not be minimal,
nor finitely many: an unbounded sum has no end of states.
"""

from __future__ import annotations

import enum
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, NoReturn, TypeAlias

from normdsl.diagnostics import error
from normdsl.evaluate.monitor.history import History, Memory, StateKey, Step
from normdsl.evaluate.monitor.pending import Agenda, Scalar, Value
from normdsl.evaluate.monitor.program import Program
from normdsl.language import core

State: TypeAlias = tuple[Hashable, ...]


class Obstacle(enum.Enum):
    """Why a formula has no machine. A value completes the sentence "its formula ..."."""

    OTHER_AGENTS = "reads other agents"
    LATER_STEPS = "looks at later steps"
    DAYS = "has a window in days"
    LET = "reads a `let` variable inside a time operator"


def find_obstacle(formulas: Sequence[core.Node]) -> Obstacle | None:
    """The first reason why these formulas have no machine, if there is one."""
    for node in core.walk(*formulas):
        if isinstance(node, core.Agents | core.LogWide | core.AgentId):
            return Obstacle.OTHER_AGENTS
        if isinstance(node, core.Neighbour | core.Reach) and node.window.forward:
            return Obstacle.LATER_STEPS
        if isinstance(node, core.Neighbour | core.Reach | core.Aggregate) and node.window.days:
            return Obstacle.DAYS
        if isinstance(node, core.TEMPORAL) and node.free:
            return Obstacle.LET
    return None


class Machine:
    """The machine of some formulas. `start` is its state before any step. An `Obstacle` raises `InputError`."""

    def __init__(self, formulas: Sequence[core.Node]) -> None:
        if obstacle := find_obstacle(formulas):
            _refuse(obstacle)
        program = Program(lambda node, site: _refuse(Obstacle.OTHER_AGENTS))
        self._scope = History(Agenda(), None).scope  # No such formula reads the history itself.
        self._readers = [program.reader(formula) for formula in formulas]
        self._program = program
        self._ceilings = [_ceiling(node, formulas) for node in program.cells]
        self.start = self._freeze(program.memory.copy(), 0)

    def step(
        self,
        state: State,
        actions: Set[str],
        role: str | None = None,
        *,
        time: int = 0,
        elapsed: int = 1,
        states: Mapping[StateKey, Scalar] | None = None,
    ) -> tuple[tuple[Value, ...], State]:
        """Each formula's truth at a step that comes `elapsed` after the last one, and the state after it."""
        memory = self._program.memory.copy()
        for cell, frozen in zip(self._program.cells.values(), state, strict=True):
            cell.thaw(frozen, memory, time - elapsed)
        scope = self._scope
        step = Step(time, 0, actions, role, states or {}).follow(0, memory, self._program.updates, scope)
        return tuple(read(step, scope) for read in self._readers), self._freeze(step.memory, time)

    def _freeze(self, memory: Memory, now: int) -> State:
        parts: list[Any] = [cell.freeze(memory, now) for cell in self._program.cells.values()]
        for place, (node, ceiling) in enumerate(zip(self._program.cells, self._ceilings, strict=True)):
            if ceiling is not None and isinstance(node, core.Aggregate):
                parts[place] = _capped(parts[place], node.window.low, ceiling)
        return tuple(parts)


def _capped(items: Sequence[tuple[int, int | None]], low: int, ceiling: int) -> Hashable:
    """A count's ages and items, oldest first, with those inside the window cut down to a total of `ceiling`.

    The newest are kept, since they stay in the window longest.
    """
    kept, room = [], ceiling
    for age, count in reversed(items):
        if count is None or age < low:
            kept.append((age, count))
        elif room:
            kept.append((age, min(count, room)))
            room -= min(count, room)
    return tuple(reversed(kept))


def _refuse(obstacle: Obstacle) -> NoReturn:
    raise error(f"its formula {obstacle.value}")


def _ceiling(node: core.Node, formulas: Sequence[core.Node]) -> int | None:
    """Where a count can stop: just above the constants, if it is only ever compared with those."""
    match node:
        case core.Aggregate("sum", window, core.Const(1), where):
            if any(
                isinstance(other, core.Aggregate)
                and other.function == "mean"
                and (other.window, other.where) == (window, where)
                for other in core.walk(*formulas)
            ):
                return None  # The mean divides by this very count.
            users = [user for user in core.walk(*formulas) if node in user.children]
            others = [part for user in users for part in user.children if part is not node]
            bounds = [float(part.value) for part in others if isinstance(part, core.Const)]
            if (
                bounds
                and len(bounds) == len(others)
                and all(isinstance(user, core.Compare) for user in users)
            ):
                return max(1, round(max(bounds)) + 1)
    return None
