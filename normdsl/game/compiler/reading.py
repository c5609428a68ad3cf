"""What the parts of the compiler pass to each other: truths, variables, and the reader of a subformula."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from normdsl.game.compiler.memory import Memory
from normdsl.game.compiler.windows import Windows
from normdsl.game.gates import Circuit, Gate
from normdsl.game.setting import Setting
from normdsl.language import core

Held = tuple[tuple[core.Var, Gate], ...]
"""The value of each `let` variable in scope."""

# An agent's id is only ever compared, so a few numbers that no text has are enough. Another agent's is
# `ANOTHER_AGENT`, less the kind of tie, if any, that it has to this one.
THIS_AGENT, ANOTHER_AGENT = -1, -2


class Truth(NamedTuple):
    """Kleene's three values as two flags: the formula is `true`, or at least `possible`.

    A formula that later steps will settle is possible and not true, like one that is unknown for good.
    """

    true: Gate
    possible: Gate


class Reader(Protocol):
    """Gives a node's value `age` steps ago, as far as that is known now. If there was no such step, it is anything."""

    circuit: Circuit
    memory: Memory
    windows: Windows
    setting: Setting

    def truth(self, node: core.Node, age: int, held: Held = ()) -> Truth: ...

    def value(self, node: core.Node, age: int, held: Held = ()) -> Gate: ...

    def has_role(self, names: tuple[str, ...]) -> Gate: ...


def as_number(circuit: Circuit, truth: Truth) -> Gate:
    """1, 0 or unknown."""
    return circuit.select(circuit.equal(*truth), truth.true, circuit.unknown)
