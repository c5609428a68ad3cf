"""A checked `world` block: how states change, which actions are open, and what is paid, as core formulas.

Each formula is read at one step of one agent's history, and none looks forward. Only these formulas have draws.
"""

from __future__ import annotations

from dataclasses import dataclass

from normdsl.diagnostics import Span
from normdsl.language.clock import Clock
from normdsl.language.core import Node


@dataclass(frozen=True)
class WorldState:
    """An `own` or `shared` line, at `span`, with the state's `next` line, at `next_span`.

    `initial` and `next` are formulas if the state is a bool. `next` is the term as written: a state with `bounds`
    takes its value rounded half up and clamped to them. With no `next`, or where it is unknown, the value stays.
    """

    name: str
    shared: bool
    initial: Node
    bounds: tuple[int, int] | None
    next: Node | None
    span: Span
    next_span: Span | None


@dataclass(frozen=True)
class Permission:
    """A `can` line. An action is open where the conditions of all its lines are true, and not merely unknown."""

    action: str
    condition: Node
    span: Span


@dataclass(frozen=True)
class Payoff:
    """A `pay` line. It pays nothing where the condition or the amount is unknown."""

    amount: Node
    condition: Node
    span: Span


@dataclass(frozen=True)
class World:
    """The lines of a `world` block, about the variable `agent`.

    `spellings` pairs each folded text constant with the form in which it was first written. `clock` is the kind of
    time that the world needs, if any, because of what stands at `clock_span`.
    """

    agent: str
    states: tuple[WorldState, ...]
    permissions: tuple[Permission, ...]
    payoffs: tuple[Payoff, ...]
    spellings: tuple[tuple[str, str], ...]
    span: Span
    clock: Clock | None
    clock_span: Span | None

    @property
    def formulas(self) -> tuple[Node, ...]:
        """Every formula and term of its lines."""
        return (
            *(node for state in self.states for node in (state.initial, state.next) if node is not None),
            *(permission.condition for permission in self.permissions),
            *(node for payoff in self.payoffs for node in (payoff.amount, payoff.condition)),
        )
