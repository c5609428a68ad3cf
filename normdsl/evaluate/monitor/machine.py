"""Past-time formulas as a state machine, whose states can be compared and enumerated."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, NoReturn, TypeAlias

from normdsl.diagnostics import error
from normdsl.evaluate.monitor.history import Environment, Step
from normdsl.evaluate.monitor.program import Program, Timed
from normdsl.language import core

State: TypeAlias = tuple[Hashable, ...]


class Machine:
    """The monitor's own operators, with what they remember as a plain value.

    A state holds times as ages and forgets what can no longer matter. It does not hold the time itself.
    """

    def __init__(self, formulas: Sequence[core.Node]) -> None:
        for node in core.walk(*formulas):
            if isinstance(node, core.Agents | core.LogWide | core.AgentId):
                _refuse("reads other agents")
            if isinstance(node, core.Neighbour | core.Reach) and node.window.forward:
                _refuse("looks at later steps")
            if isinstance(node, core.Neighbour | core.Reach | core.Aggregate) and node.window.days:
                _refuse("has a window in days")
            if isinstance(node, Timed) and node.free:
                _refuse("reads a `let` variable inside a time operator")
        program = Program(lambda node, place: _refuse("reads other agents"))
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
        states: Mapping[str, Any] | None = None,
    ) -> tuple[tuple[bool | None, ...], State]:
        """Each formula's truth at a step that comes `elapsed` after the last one, and the state after it."""
        memory = self._program.memory.copy()
        for cell, frozen in zip(self._program.cells.values(), state, strict=True):
            cell.thaw(frozen, memory, time - elapsed)
        scope = Environment(None, {})
        step = Step(time, 0, actions, role, states or {}).follow(0, memory, self._program.updates, scope)
        return tuple(read(step, scope) for read in self._readers), self._freeze(step.memory, time)

    def _freeze(self, memory: list[Any], now: int) -> State:
        parts: list[Any] = [cell.freeze(memory, now) for cell in self._program.cells.values()]
        for place, (node, ceiling) in enumerate(zip(self._program.cells, self._ceilings, strict=True)):
            if ceiling is not None and isinstance(node, core.Aggregate):
                parts[place] = _capped(parts[place], node.window.low, ceiling)
        return tuple(parts)


def _capped(items: Sequence[tuple[int, int | None]], low: int, ceiling: int) -> Hashable:
    """A count's ages and items, oldest first, less those that newer ones in the window take past the ceiling."""
    kept, room = [], ceiling
    for age, count in reversed(items):
        if count is None or age < low:
            kept.append((age, count))
        elif room:
            kept.append((age, min(count, room)))
            room -= min(count, room)
    return tuple(reversed(kept))


def _refuse(reason: str) -> NoReturn:
    raise error(f"its formula {reason}")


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
