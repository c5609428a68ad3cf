"""The planner of one run: it numbers the problems that come up, and keeps the arrays for the compiled code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from normdsl.game.gates import Op
from normdsl.game.interpreter import Code, Floats, Ints
from normdsl.game.model import MOST_SLOTS
from normdsl.game.planner.problems import Problem, Problems, Purpose
from normdsl.game.planner.rows import FULL, Rows, plan_row
from normdsl.game.planner.tables import EXACT, LANES, PROBLEM, REGISTERS, Bench, Cache, Shortcut, shortcuts_of
from normdsl.game.population import Population

_Array = TypeVar("_Array", bound=NDArray[Any])
_MOST_CELLS = 1 << 24
"""Past this many cells, the rows so far are dropped when that is safe."""


class Planning(NamedTuple):
    """How agents plan: `depth` steps ahead, and with at most about `effort` transitions for one plan."""

    depth: int
    discount: float
    temperature: float
    effort: int


def subsets(actions: int) -> Floats:
    """A row of 0s and 1s for each subset of so many actions, in the order of their bits."""
    return (np.arange(1 << actions)[:, None] >> np.arange(actions) & 1).astype(np.float64)


def places(actions: int) -> list[int]:
    """The numbers of the actions whose bits are set."""
    return [place for place in range(actions.bit_length()) if actions >> place & 1]


def places_in_row(moves: Ints, actions: int) -> Ints:
    """The place of each move in a row over these actions."""
    return sum(((moves >> action & 1) << k for k, action in enumerate(places(actions))), np.zeros_like(moves))


class Planner:
    """`rows` is what the compiled code needs. It is replaced whenever one of its arrays has to grow."""

    def __init__(self, problems: Problems, population: Population, planning: Planning) -> None:
        self.problems, self._population, self._planning = problems, population, planning
        self._numbers: dict[Problem, int] = {}
        self._gates = self._outcomes = 0
        self._forecast = {gate: place for place, gate in enumerate(population.forecast)}
        bench = Bench(
            problems=np.zeros(0, PROBLEM),
            code=np.zeros((0, 4), np.int32),
            constants=np.zeros(0),
            outcomes=np.zeros(0),
            clock=population.machine.clock,
            cache=_new_cache(20 if problems.model.states else 17),
            effort=np.zeros(1, np.int64),
            slots=np.zeros((0, LANES)),
            frames=np.zeros(0),
            outlooks=np.zeros(0, np.int64),
            keys=np.zeros(0, np.int64),
            cursors=np.zeros(0, np.int64),
            bounds=np.zeros((0, 4)),
        )
        self.rows = Rows(
            scores=np.zeros(1 << 12),
            log_ratios=np.zeros(1 << 12),
            matters=np.zeros(1 << 12, np.int32),
            used=np.zeros(1, np.int64),
            starts=_new_cache(16),
            preference=subsets(len(problems.gains)) @ problems.gains / planning.temperature,
            bench=bench,
            tail_bench=bench,
            temperature=float(planning.temperature),
            discount=float(planning.discount),
            effort=planning.effort,
        )
        self._fine_slots = np.array(
            [problems.model.program.slot[gate] for gate in problems.model.expected_fines], np.int64
        )
        self.expect(slice(None), np.array(problems.stakes, np.float64))

    def expect(self, agents: slice, fines: Floats) -> None:
        """Set what these agents expect a breach to cost, by agent and norm, for the first so many norms."""
        self._population.machine.slots[self._fine_slots[: fines.shape[-1]], agents] = np.atleast_2d(fines).T

    def number(self, problem: Problem) -> int:
        """The problem's place in the arrays, to which it is added if it is new."""
        if problem not in self._numbers:
            bench, tail_bench = (
                self._with_room(self.rows.bench, problem, self._depth(problem)),
                self.rows.tail_bench,
            )
            if problem.tail:
                tail_bench = self._with_room(tail_bench, problem.tail, problem.tail_length)
            self.rows = self.rows._replace(bench=bench, tail_bench=tail_bench)
            self._add(problem, problem, self._add(problem.tail, problem, -1) if problem.tail else -1)
        return self._numbers[problem]

    def _depth(self, problem: Problem) -> int:
        return self._planning.depth if problem.look_ahead else 1

    def _add(self, problem: Problem, plan: Problem, tail: int) -> int:
        program, number, bench = problem.program, len(self._numbers), self.rows.bench
        first, table = self._gates, self._outcomes
        self._gates, self._outcomes = first + len(program.gates), table + problem.outcomes.size
        shared: dict[str, Any] = {
            "problems": _grown(bench.problems, number + 1),
            "code": _grown(bench.code, self._gates),
            "constants": _grown(bench.constants, self._gates),
            "outcomes": _grown(bench.outcomes, self._outcomes),
        }
        bench, starts = bench._replace(**shared), program.starts
        self.rows = self.rows._replace(bench=bench, tail_bench=self.rows.tail_bench._replace(**shared))
        bench.code[first : self._gates] = self._code(problem, plan)
        bench.constants[first : self._gates] = program.constants
        bench.outcomes[table : self._outcomes] = problem.outcomes.ravel()
        fields = {
            "first": first,
            "table": table,
            "registers": starts[Op.REGISTER + 1],
            "fixed": starts[Op.OTHERS + 1],
            "clock": starts[Op.STEP + 1],
            "moved": starts[Op.ACTION + 1],
            "drawn": starts[Op.DRAW + 1],
            "constants": starts[Op.CONSTANT + 1],
            "size": len(program.gates),
            "reward": program.slot[problem.reward],
            "weight": program.slot[problem.weight],
            "actions": problem.actions,
            "moves": 1 << problem.actions.bit_count(),
            "outcomes": len(problem.outcomes),
            "depth": self._depth(problem),
            "tail": tail,
            "tail_length": problem.tail_length,
            "is_breach": problem.purpose is Purpose.BREACH,
            "has_forecast": any(gate in self._forecast for gate in program.section(Op.OTHERS)),
            "method": EXACT,
            "overdraft": 0,
            "outlook_at": -1,
            "outlook": 0,
        }
        bench.problems[number] = tuple(fields[name] for name in PROBLEM.names or ())
        self._numbers[problem] = number
        return number

    def _code(self, problem: Problem, plan: Problem) -> Code:
        """The problem's code, with where each input comes from."""
        program, model = problem.program, self.problems.model
        whole, code = model.program, program.code.copy()
        bits = {action: 1 << place for place, action in enumerate(places(problem.actions))}
        for slot, gate in enumerate(program.gates[: program.starts[Op.DRAW]]):
            if gate.op is Op.REGISTER:
                following = program.slot[model.circuit.following[gate]] if problem.look_ahead else slot
                original = self.problems.originals.get(gate, gate)
                code[slot, 1:] = whole.slot[original], following, plan.program.slot[original]
            elif gate.op is Op.ACTION:
                code[slot, 1] = bits.get(int(gate.parameter), 0)
            elif gate.op in (Op.ROLE, Op.OTHERS):
                code[slot, 1:3] = whole.slot[gate], self._forecast.get(gate, -1)
            else:
                code[slot, 1] = whole.slot[gate] - whole.starts[Op.STEP]
        return code

    def _with_room(self, bench: Bench, problem: Problem, steps: int) -> Bench:
        size = (1 + steps * problem.lanes) * (REGISTERS + len(problem.program.section(Op.REGISTER)))
        if size > 2 * MOST_SLOTS:
            raise self.problems.too_large(problem)
        return bench._replace(
            slots=_grown(bench.slots, len(problem.program.gates)),
            frames=_grown(bench.frames, size),
            outlooks=_grown(bench.outlooks, steps + 1),
            keys=_grown(bench.keys, steps),
            cursors=_grown(bench.cursors, steps),
            bounds=_grown(bench.bounds, steps),
        )

    def make_room(self) -> None:
        """Double the room for rows. Those so far keep their places."""
        rows, cells = self.rows, 2 * len(self.rows.scores)
        self.rows = rows._replace(
            scores=_grown(rows.scores, cells),
            log_ratios=_grown(rows.log_ratios, cells),
            matters=_grown(rows.matters, cells),
        )

    def tidy(self) -> None:
        """Drop the rows if they are many. The old scores are left as they are, for whoever holds them."""
        rows = self.rows
        if rows.used[0] > _MOST_CELLS:
            rows.used[0] = rows.starts.keys[:] = 0
            self.rows = rows._replace(scores=np.zeros_like(rows.scores))

    def values(self, agent: int, norms: Sequence[int]) -> Floats:
        """By move, what it is worth at the coming step to an agent who follows these norms, less the best one's worth.

        A move that is not open is worth minus infinity.
        """
        population, scores = self._population, self.rows.preference.copy()
        for problem in self.problems.together(norms):
            where = (population.machine, self.number(problem), agent, population.step, self._planning.depth)
            while (row := plan_row(self.rows, *where)) == FULL:
                self.make_room()
            scores += self.rows.scores[row + places_in_row(np.arange(len(scores)), problem.actions)]
        values: Floats = (scores - scores.max()) * self.rows.temperature
        return values

    def shortcuts(self) -> Iterator[tuple[Problem, Shortcut]]:
        """Each problem that was not planned exactly, once for each way in which it was not."""
        for problem, number in self._numbers.items():
            for shortcut in shortcuts_of(
                self.rows.bench.problems[number], problem.sampled, self._depth(problem), problem.tail_length
            ):
                yield problem, shortcut


def _new_cache(bits: int) -> Cache:
    return Cache(np.zeros(1 << bits, np.int64), np.zeros(1 << bits))


def _grown(array: _Array, length: int) -> _Array:
    """The array, or a copy with room for so many entries and at least twice as many as before."""
    if length <= len(array):
        return array
    longer = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer  # type: ignore[return-value]
