"""Works out gates that a step of the engine does not keep, with the engine's interpreter."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from normdsl.environments.game import Game
from normdsl.game.gates import Gate, Op, Reads
from normdsl.game.interpreter import Code, Floats, Ints, run
from normdsl.game.program import BEFORE_MOVES, Program


class _Gates:
    def __init__(self, program: Program, roots: Sequence[Gate]) -> None:
        self.program, self.roots = program, self.slots_of(program, roots)
        self._bits = np.array([gate.parameter for gate in program.section(Op.ACTION)], np.int64)[:, None]

    @staticmethod
    def slots_of(program: Program, gates: Sequence[Gate]) -> Ints:
        return np.array([program.slot[gate] for gate in gates], np.int64)

    def _run(self, code: Code, slots: Floats, moves: NDArray[np.integer] | None) -> None:
        starts = self.program.starts
        if moves is not None:
            slots[starts[Op.ACTION] : starts[Op.DRAW]] = moves >> self._bits & 1
        run(code, starts[BEFORE_MOVES], len(code), slots, slots.shape[1])


class Probe(_Gates):
    """Gives any gates of a game that read no draw, for all its agents, from the registers."""

    def __init__(self, game: Game, roots: Sequence[Gate]) -> None:
        program = Program(roots)
        super().__init__(program, roots)
        self._registers = self.slots_of(game.model.program, program.section(Op.REGISTER))
        self._role_of = game.role_of

    def __call__(self, registers: Floats, step: int, moves: NDArray[np.integer] | None = None) -> Floats:
        """[root, agent]. `registers` is the first section of the model's slots, and steps count from 0."""
        starts, slots = self.program.starts, self.program.new_slots(len(self._role_of))
        slots[: starts[Op.ROLE]] = registers[self._registers]
        slots[starts[Op.ROLE] : starts[Op.OTHERS]] = self._role_of
        slots[starts[Op.STEP] : starts[Op.ACTION]] = step + 1
        self._run(self.program.code, slots, moves)
        return slots[self.roots]


class Trial(_Gates):
    """Gives some gates of a model's step for moves that are only supposed.

    What they read of the time before the moves is `given`, as slots of the model. `counts` are the slots here of the
    sums over other agents that read a move, and `flags` those of what each one sums.
    """

    def __init__(self, game: Game, roots: Sequence[Gate]) -> None:
        program = Program(roots, lambda gate: None if gate.reads & Reads.MOVE else Op.REGISTER)
        super().__init__(program, roots)
        self.given = self.slots_of(game.model.program, program.gates[: program.starts[Op.ACTION]])
        self.actions = int((1 << self._bits).sum())
        self.counts = np.flatnonzero(program.code[:, 0] == Op.OTHERS)
        self.flags = program.code[self.counts, 1]
        self.counted = [program.gates[slot] for slot in self.flags]
        # Supposed counts go in further slots, from which each sum is then copied, or has the agent's own flag taken.
        supposed = len(program.gates) + np.arange(len(self.counts))
        self._from_others, self._from_totals = program.code.copy(), program.code.copy()
        self._from_others[self.counts, 0], self._from_totals[self.counts, 0] = Op.MAXIMUM, Op.SUBTRACT
        self._from_others[self.counts, 1] = self._from_totals[self.counts, 1] = supposed
        self._from_others[self.counts, 2], self._from_totals[self.counts, 2] = supposed, self.flags

    def together(self, given: Floats, moves: Ints) -> Floats:
        """[slot, lane], where the lanes are all the agents. If there are no `counts`, they may be anything."""
        return self._worked_out(self.program.code, given, moves, 0)

    def with_others(self, given: Floats, moves: Ints, others: Floats) -> Floats:
        """[slot, lane], where `others[count, lane]` of the other agents have each flag."""
        return self._worked_out(self._from_others, given, moves, others)

    def with_totals(self, given: Floats, moves: Ints, totals: Floats) -> Floats:
        """[slot, lane], where `totals[count, lane]` of all the agents have each flag."""
        return self._worked_out(self._from_totals, given, moves, totals)

    def _worked_out(self, code: Code, given: Floats, moves: Ints, supposed: Floats | float) -> Floats:
        slots = np.empty((len(code) + len(self.counts), len(moves)))
        constants = slice(*self.program.starts[Op.CONSTANT : BEFORE_MOVES + 1])
        slots[: len(given)] = given
        slots[constants] = self.program.constants[constants, None]
        slots[len(code) :] = supposed
        self._run(code, slots, moves)
        return slots
