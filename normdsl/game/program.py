"""Gates laid out in slots, for the interpreter."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from normdsl.game.gates import Gate, Op, Reads, cone
from normdsl.game.interpreter import Code, Floats
from normdsl.game.ties import NO_TIES, Ties, run_tied

BEFORE_MOVES, AFTER_MOVES, END = range(Op.CONSTANT + 1, Op.CONSTANT + 4)
"""The sections after those of the inputs, which are numbered by their `Op`."""


def reads_only_clock(gate: Gate) -> bool:
    return gate.reads == Reads.CLOCK


class Program:
    """The gates by section: each kind of input, the constants, and the rest in an order in which they can be run.

    `as_input` says which kind of input, if any, stands in for a gate. `code` has each input's kind,
    and leaves the rest of its row to the program's user.
    """

    def __init__(
        self,
        roots: Iterable[Gate],
        as_input: Callable[[Gate], Op | None] = lambda gate: None,
        following: Mapping[Gate, Gate] | None = None,
    ) -> None:
        def section(gate: Gate) -> int:
            if (kind := as_input(gate)) is not None or not gate.operands:
                return gate.op if kind is None else kind
            return AFTER_MOVES if gate.reads & Reads.MOVE else BEFORE_MOVES

        def inputs_of(gate: Gate) -> Iterable[Gate]:
            if following and gate.op is Op.REGISTER:
                return (following[gate],)
            return gate.operands if section(gate) >= BEFORE_MOVES else ()

        self.roots = list(roots)
        self.gates = sorted(cone(self.roots, inputs_of), key=section)
        self.slot = {gate: slot for slot, gate in enumerate(self.gates)}
        sections = [section(gate) for gate in self.gates]
        self.starts = [bisect_left(sections, kind) for kind in range(END + 1)]
        self.code: Code = np.array(list(map(self._row, self.gates, sections)), np.int32).reshape(-1, 4)
        self.constants: Floats = np.array([gate.parameter for gate in self.gates], np.float64)

    def _row(self, gate: Gate, section: int) -> list[int]:
        if section < BEFORE_MOVES:
            return [section, 0, 0, 0]
        slots = [self.slot[operand] for operand in gate.operands]
        return [
            gate.op,
            slots[0],
            slots[min(1, len(slots) - 1)],
            slots[2] if slots[2:] else int(gate.parameter),
        ]

    def slots_of(self, section: int) -> range:
        return range(self.starts[section], self.starts[section + 1])

    def section(self, section: int) -> Sequence[Gate]:
        return self.gates[self.starts[section] : self.starts[section + 1]]

    def new_slots(self, lanes: int) -> Floats:
        slots, constants = np.zeros((len(self.gates), lanes)), self.slots_of(Op.CONSTANT)
        slots[constants] = self.constants[constants, None]
        return slots


def evaluate(
    roots: Sequence[Gate],
    lanes: int,
    value_of: Callable[[Gate], ArrayLike],
    ties: Ties = NO_TIES,
    step: int = 0,
) -> Floats:
    """[root, lane]: the roots' values, where each input is what `value_of` gives."""
    program = Program(roots)
    slots = program.new_slots(lanes)
    for slot in range(program.starts[Op.CONSTANT]):
        slots[slot] = value_of(program.gates[slot])
    run_tied(program.code, program.starts[BEFORE_MOVES], len(slots), slots, ties, step)
    return slots[[program.slot[root] for root in roots]]
