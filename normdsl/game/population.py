"""All the agents of a game, moved on a step at a time.

A step has two halves. Before the moves, the gates that read only states and the past are worked out, among them
which actions are open. After the moves come the rest: payoffs, breaches, and what the registers hold next.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normdsl.diagnostics import error
from normdsl.game.gates import Gate, Op, Reads
from normdsl.game.interpreter import Code, Floats, Ints
from normdsl.game.kernels import entry, inner
from normdsl.game.model import MOST_SLOTS, Model, State
from normdsl.game.program import AFTER_MOVES, BEFORE_MOVES, evaluate
from normdsl.game.ties import NO_TIES, Ties, run_tied
from normdsl.language.model import Verdict

Moves = NDArray[np.uint16]
VERDICTS = tuple(Verdict)
MOST_RECORDED = 200_000_000
"""The limit on agents times steps times their own states."""
_BLOCK = 1 << 14


class Machine(NamedTuple):
    """What the compiled code reads and changes. Steps count from 0 here.

    In `code`, a register's row names the slot that it takes next, and any other input's row its number.
    """

    code: Code
    starts: Ints
    """Where each section of the program begins."""
    slots: Floats
    """[gate, agent]."""
    clock: Floats
    """[step, gate]: the gates that read only the time."""
    recent: Floats
    """[step modulo its length, gate, agent]: what the others did lately, in each of the `forecast` slots."""
    forecast: Ints
    losses: Ints
    """By norm, its slot. `fines` has what it costs to lose one stake: 0 if it is not enforced."""
    fines: Floats
    own: Ints
    """The slots of the agents' own states. `shared` has those of the others."""
    shared: Ints
    tallies: Ints
    """[tally]: the slot of a verdict's flag, and the age of the occasion that it judges."""
    teams: Ints
    """Where each run of agents whose verdicts are counted together begins, and then where the last one ends."""
    period: int
    """How many steps' verdicts are counted together."""
    open_actions: int
    pay: int
    ties: Ties


class Record(NamedTuple):
    """What happened, by step and agent. The states are as they were seen before the moves."""

    moves: Moves
    pay: Floats
    fines: Floats
    own: Floats
    """[state, step, agent]."""
    shared: Floats
    """[state, step]."""
    tallies: Ints
    """[period, team, tally]."""

    def states(self, model: Model) -> Iterator[tuple[State, Floats]]:
        """Each state with its values: by step if it is shared, and else by step and agent."""
        own, shared = iter(self.own), iter(self.shared)
        return ((state, next(shared if state.shared else own)) for state in model.states)


class _Tally(NamedTuple):
    flag: Gate
    norm: int
    verdict: Verdict
    age: int


class Population:
    """One run of a model. `step` is how many steps have been played.

    `fines` is what a breach of each norm costs. A planner needs the others' last `lately` steps, and the clock for
    `ahead` steps past the end. Verdicts are counted by `period` of steps, and by team: `teams` has the sizes of
    consecutive runs of agents, and by default they are all one. A model that `reads_links` needs the first
    step's `ties`.
    """

    def __init__(
        self,
        model: Model,
        role_of: Ints,
        fines: Floats,
        random: np.random.Generator,
        *,
        lately: int = 0,
        ahead: int = 0,
        teams: Sequence[int] = (),
        period: int = 1,
        ties: Ties = NO_TIES,
    ) -> None:
        self.model, self.step, self._random, self._role_of = model, 0, random, role_of
        program, agents, steps = model.program, model.setting.agents, model.setting.timetable.steps
        self.forecast = [gate for gate in program.gates if gate.op is Op.OTHERS and gate.reads & Reads.MOVE]
        self._draws = [model.draws[int(gate.parameter)] for gate in program.section(Op.DRAW)]
        own, shared = (
            [state.gate for state in model.states if state.shared is kind] for kind in (False, True)
        )
        _check_size("agents x steps x own states", agents * steps * len(own), MOST_RECORDED)
        _check_size(
            "agents x counts over agents x `lately`", agents * len(self.forecast) * lately, MOST_SLOTS
        )
        self._tallies = [
            _Tally(flag, norm, verdict, len(judgement.by_age) - 1)
            for norm, judgement in enumerate(model.judgements)
            for verdict, flag in judgement.by_age[-1].items()
            if flag is not model.circuit.false
        ]
        self.machine = Machine(
            code=self._code(),
            starts=np.array(program.starts),
            slots=self._first_slots(),
            clock=self._clock(steps + ahead),
            recent=np.zeros((lately, len(self.forecast), agents)),
            forecast=self._slots(self.forecast),
            losses=self._slots(list(model.losses)),
            fines=np.array(fines, np.float64),
            own=self._slots(own),
            shared=self._slots(shared),
            tallies=np.array([(program.slot[one.flag], one.age) for one in self._tallies], np.int64).reshape(
                -1, 2
            ),
            teams=np.cumsum([0, *(teams or [agents])]),
            period=period,
            open_actions=program.slot[model.open_actions],
            pay=program.slot[model.pay],
            ties=ties,
        )
        self.record = Record(
            moves=np.zeros((steps, agents), np.uint16),
            pay=np.zeros((steps, agents)),
            fines=np.zeros((steps, agents)),
            own=np.zeros((len(own), steps, agents)),
            shared=np.zeros((len(shared), steps)),
            tallies=np.zeros((-(-steps // period), len(teams) or 1, len(self._tallies)), np.int64),
        )
        self._begin()

    def restart(self, random: np.random.Generator) -> None:
        """Begin another run in the same arrays."""
        for added_to in (self.record.moves, self.record.fines, self.record.tallies):
            added_to[: self.step] = 0
        self.step, self._random = 0, random
        self.machine.slots[:] = self._first_slots()
        self._begin()

    def relink(self, ties: Ties) -> None:
        """Take the links of the steps about to be played, and of the one after, whose first half is worked out too."""
        self.machine = self.machine._replace(ties=ties)

    def _slots(self, gates: list[Gate]) -> Ints:
        return np.array([self.model.program.slot[gate] for gate in gates], np.int64)

    def _code(self) -> Code:
        program, code = self.model.program, self.model.program.code.copy()
        following = [self.model.circuit.following[gate] for gate in program.section(Op.REGISTER)]
        code[program.slots_of(Op.REGISTER), 1] = self._slots(following)
        code[program.slots_of(Op.ACTION), 1] = [gate.parameter for gate in program.section(Op.ACTION)]
        code[program.slots_of(Op.DRAW), 1] = [draw.shared for draw in self._draws]
        return code

    def _first_slots(self) -> Floats:
        program = self.model.program
        slots = program.new_slots(len(self._role_of))
        slots[program.slots_of(Op.REGISTER)] = self._initial(program.section(Op.REGISTER), self._role_of)
        slots[program.slots_of(Op.ROLE)] = self._role_of
        return slots

    def _initial(self, registers: Sequence[Gate], roles: Ints) -> Floats:
        def at_first(gate: Gate) -> ArrayLike:
            if gate.op is Op.DRAW:
                return self._random.random(1 if self.model.draws[int(gate.parameter)].shared else len(roles))
            return roles if gate.op is Op.ROLE else self.step + 1

        return evaluate([self.model.circuit.initial[gate] for gate in registers], len(roles), at_first)

    def renew(self, agents: Ints) -> None:
        """Put newcomers in these agents' places: their own states begin again, and they have no past and no duties."""
        machine, program, registers = self.machine, self.model.program, self.model.personal_registers
        if len(agents):
            machine.slots[self._slots(registers)[:, None], agents] = self._initial(
                registers, self._role_of[agents]
            )
            start, stop = program.starts[BEFORE_MOVES], program.starts[AFTER_MOVES]
            run_tied(machine.code, start, stop, machine.slots, machine.ties, self.step)

    def _clock(self, steps: int) -> Floats:
        gates = self.model.program.section(Op.STEP)
        _check_size("steps x tests of the time", steps * len(gates), MOST_SLOTS)
        clock = np.empty((steps, len(gates)))
        for start in range(0, steps if gates else 0, _BLOCK):
            numbers = np.arange(start + 1, min(start + _BLOCK, steps) + 1)
            clock[numbers - 1] = evaluate(gates, len(numbers), lambda _, numbers=numbers: numbers).T  # type: ignore[misc]
        return clock

    def _begin(self) -> None:
        """Until the others have moved, they are taken to stand idle."""
        machine, program = self.machine, self.model.program
        machine.slots[program.slots_of(Op.STEP)] = machine.clock[0, :, None]
        machine.slots[program.slots_of(Op.DRAW)] = 0.5
        run_tied(
            machine.code, program.starts[BEFORE_MOVES], len(machine.code), machine.slots, machine.ties, 0
        )
        machine.recent[:] = machine.slots[machine.forecast]

    def read(self, gate: Gate) -> Floats:
        """By agent, the value at the coming step of a gate that reads no move. It changes when the step is played."""
        values: Floats = self.machine.slots[self.model.program.slot[gate]]
        return values

    def uniforms(self, steps: int) -> Floats:
        """[step, draw, agent]: random numbers for the world's draws in so many steps."""
        return self._random.random((steps, len(self._draws), len(self._role_of)))

    def play(self, uniforms: Floats, losses: Floats) -> None:
        """Play the moves that have been put into the record for the coming step, as `advance` does."""
        advance(self.machine, self.record, self.step, uniforms, losses)
        self.step += 1

    def look_past_end(self) -> None:
        """After the last step, let `read` give what would follow it. This needs `ahead`, and spoils `verdicts`."""
        _move_on(self.machine, self.step)

    def verdicts(self) -> Ints:
        """[period, team, norm, place in `VERDICTS`], once the game is over: how many occasions got each verdict.

        A step's occasion counts at that step, and a period's at its last one.
        """
        model, machine, tallies = self.model, self.machine, self.record.tallies
        counts = np.zeros((*tallies.shape[:2], len(model.norms), len(VERDICTS)), np.int64)
        for place, tally in enumerate(self._tallies):
            counts[:, :, tally.norm, VERDICTS.index(tally.verdict)] = tallies[:, :, place]
        young = [
            _Tally(flag, norm, verdict, age)
            for norm, judgement in enumerate(model.judgements)
            for age, flags in enumerate(judgement.by_age[:-1][: self.step])
            for verdict, flag in flags.items()
            if flag is not model.circuit.false
        ]
        at_once = max(1, _BLOCK * 8 // len(self._role_of))
        for start in range(0, len(young), at_once):
            part = young[start : start + at_once]
            flags = evaluate(
                [tally.flag for tally in part],
                len(self._role_of),
                self._at_last_step,
                machine.ties,
                self.step - 1,
            )
            for tally, totals in zip(part, np.add.reduceat(flags, machine.teams[:-1], axis=1), strict=True):
                period = (self.step - 1 - tally.age) // machine.period
                counts[period, :, tally.norm, VERDICTS.index(tally.verdict)] += totals.astype(np.int64)
        return counts

    def _at_last_step(self, gate: Gate) -> ArrayLike:
        if gate.op is Op.ACTION:
            return np.asarray(self.record.moves[-1] >> int(gate.parameter) & 1)
        return self.step if gate.op is Op.STEP else self._role_of if gate.op is Op.ROLE else self.read(gate)


def _check_size(what: str, size: int, most: int) -> None:
    if size > most:
        raise error(f"the game is too large: {what} is {size:,}, and the limit is {most:,}")


@entry
def advance(machine: Machine, record: Record, step: int, uniforms: Floats, losses: Floats) -> None:
    """Play the moves that `record` has for this step, less any closed action, fill in the rest, and begin the next.

    `losses[agent, norm]` gets the stakes lost to each norm, enforced or not, for as many of each as it has room for.
    """
    code, starts, slots, moves = machine.code, machine.starts, machine.slots, record.moves[step]
    agents = len(moves)
    permitted = slots[machine.open_actions]
    for agent in range(agents):
        moves[agent] &= np.int32(permitted[agent])
    for slot in range(starts[Op.ACTION.value], starts[Op.DRAW.value]):
        row, bit = slots[slot], np.uint16(1 << code[slot, 1])
        for agent in range(agents):
            row[agent] = 1.0 if moves[agent] & bit else 0.0
    for draw in range(len(uniforms)):
        slot = starts[Op.DRAW.value] + draw
        if code[slot, 1]:
            fill(slots[slot], uniforms[draw, 0], agents)
        else:
            _copy(slots[slot], uniforms[draw])
    run_tied(code, starts[AFTER_MOVES], len(code), slots, machine.ties, step)

    _copy(record.pay[step], slots[machine.pay])
    fines = record.fines[step]
    for norm in range(len(machine.losses)):
        lost, fine = slots[machine.losses[norm]], machine.fines[norm]
        for agent in range(agents if fine else 0):
            fines[agent] += fine * lost[agent]
        for agent in range(losses.shape[0] if norm < losses.shape[1] else 0):
            losses[agent, norm] = lost[agent]
    for state in range(len(machine.own)):
        _copy(record.own[state, step], slots[machine.own[state]])
    for state in range(len(machine.shared)):
        record.shared[state, step] = slots[machine.shared[state], 0]
    for gate in range(len(machine.forecast) if len(machine.recent) else 0):
        _copy(machine.recent[step % len(machine.recent), gate], slots[machine.forecast[gate]])
    for tally in range(len(machine.tallies)):
        flags, occasion = slots[machine.tallies[tally, 0]], step - machine.tallies[tally, 1]
        for team in range(len(machine.teams) - 1 if occasion >= 0 else 0):
            members, count = flags[machine.teams[team] : machine.teams[team + 1]], 0
            for agent in range(len(members)):
                count += members[agent] != 0
            record.tallies[occasion // machine.period, team, tally] += count

    if step + 1 < len(record.moves):  # The last step stays as it is, for `Population.verdicts`.
        _move_on(machine, step + 1)


@entry
def _move_on(machine: Machine, step: int) -> None:
    code, starts, slots, agents = machine.code, machine.starts, machine.slots, machine.slots.shape[1]
    for slot in range(starts[Op.ROLE.value]):
        if code[slot, 1] != slot:
            _copy(slots[slot], slots[code[slot, 1]])
    for gate in range(machine.clock.shape[1]):
        fill(slots[starts[Op.STEP.value] + gate], machine.clock[step, gate], agents)
    run_tied(code, starts[BEFORE_MOVES], starts[AFTER_MOVES], slots, machine.ties, step)


@inner
def fill(row: Floats, value: float, lanes: int) -> None:
    for lane in range(lanes):
        row[lane] = value


@inner
def _copy(row: Floats, values: Floats) -> None:
    for lane in range(len(row)):
        row[lane] = values[lane]
