"""A world and some norms, compiled to one circuit for a setting."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import Span, error
from normdsl.game.checks import check_norms
from normdsl.game.compiler.formulas import Draw, Formulas, Inputs
from normdsl.game.compiler.verdicts import Judgement, judge
from normdsl.game.compiler.windows import Unplayable, Windows
from normdsl.game.gates import FLAG, MOST_WORK, Bounds, Circuit, Gate, Op, Reads, TooLarge, cone
from normdsl.game.interpreter import Floats
from normdsl.game.program import Program, reads_only_clock
from normdsl.game.setting import Setting
from normdsl.language import core
from normdsl.language.core import Type
from normdsl.language.model import Clock, Norm
from normdsl.language.world import World, WorldState

MOST_GATES_IN_A_LINE = 20_000
MOST_GATES = 200_000
MOST_SLOTS = 50_000_000
"""The limit on gates times agents, which is 400 MB."""


class State(NamedTuple):
    """A state of the world. A text's value is its place in the model's `words`."""

    name: str
    type: Type
    shared: bool
    gate: Gate


class Line(NamedTuple):
    """A `pay` line. It is `steady` if it is a fixed amount for one action, whatever else holds."""

    amount: Gate
    steady: bool
    reach: int = 0
    """How many steps it looks back."""


@dataclass(frozen=True, eq=False)
class Model:
    """`program` works out all of these gates at each step, except those that read only the clock.

    - `permitted`: by action, whether it is open. `open_actions` has them all, as the bits of a number.
    - `pay`: the sum of the `lines`. `world_lines` has the gates of all the world's lines, with their places.
    - `losses`: by norm, how many stakes are lost at this step. A breach that may still be repaired loses a share of
      one, and the rest once it cannot be.
    - `expected_fines`: by norm, a register for what the agent expects one stake to cost it. Only plans read it.
    - `words`: every text that the game knows, as it was first written.
    """

    setting: Setting
    circuit: Circuit
    program: Program
    states: tuple[State, ...]
    words: tuple[str, ...]
    draws: tuple[Draw, ...]
    permitted: tuple[Gate, ...]
    open_actions: Gate
    lines: tuple[Line, ...]
    pay: Gate
    world_lines: tuple[tuple[Gate, Span], ...]
    norms: tuple[Norm, ...]
    judgements: tuple[Judgement, ...]
    losses: tuple[Gate, ...]
    expected_fines: tuple[Gate, ...]

    @cached_property
    def personal_registers(self) -> list[Gate]:
        """Those of an agent's own states and past, and not those that keep up what all the agents share."""
        following = self.circuit.following

        def read_by(roots: Iterable[Gate]) -> set[Gate]:
            return set(
                cone(
                    roots,
                    lambda g: (following[g],) if g in following else () if g.op is Op.OTHERS else g.operands,
                )
            )

        shared = read_by(state.gate for state in self.states if state.shared) | set(self.expected_fines)
        shared |= {
            gate for gate in read_by(gate for gate, _ in self.world_lines) if not gate.reads & Reads.OWN
        }
        return [gate for gate in self.program.section(Op.REGISTER) if gate not in shared]

    @cached_property
    def reads_links(self) -> bool:
        """Whether a population needs `Ties` to play it. The verdicts at the end may have sums of their own."""
        at_the_end = (flag for one in self.judgements for flags in one.by_age for flag in flags.values())
        gates = cone([*self.program.gates, *at_the_end], lambda gate: gate.operands)
        return any(gate.op is Op.OTHERS and gate.parameter for gate in gates)

    def decoded(self, state: State, values: Floats) -> NDArray[Any]:
        """A new array of a state's values, as bools, floats or texts."""
        if state.type is Type.TEXT:
            return np.array(self.words)[values.astype(np.intp)]
        return values != 0 if state.type is Type.BOOL else values.copy()


# The repeats of a scenario play the same game.
@lru_cache(maxsize=16)
def compile_game(
    world: World | None,
    types: tuple[tuple[str, Type], ...],
    norms: tuple[Norm, ...],
    setting: Setting,
    repair_share: float,
) -> Model:
    """`types` has each declared state's. What cannot be played, or is too large, raises `InputError` with its line."""
    check_norms(norms)
    return _Compiler(world, dict(types), norms, setting).compile(repair_share)


class _Compiler:
    def __init__(
        self, world: World | None, types: Mapping[str, Type], norms: Sequence[Norm], setting: Setting
    ) -> None:
        self._world, self._types, self._norms, self._setting = world, types, tuple(norms), setting
        self._states = world.states if world else ()
        self._circuit = circuit = Circuit()
        formulas = [
            *(world.formulas if world else ()),
            *(formula for norm in norms for formula in norm.formulas),
        ]
        texts = [node.value for node in core.walk(*formulas) if isinstance(node, core.Const)]
        self._words = [text for text in dict.fromkeys(texts) if isinstance(text, str)]
        self._inputs = Inputs(
            circuit,
            setting,
            Windows(circuit, setting.timetable),
            {word: place for place, word in enumerate(self._words)},
            frozenset(site for state in self._states if state.shared for site in _sites(state)),
        )
        self._roots: list[tuple[str, Span, list[Gate]]] = []

    @contextmanager
    def _line(self, name: str, span: Span) -> Iterator[list[Gate]]:
        """Compiles one line or norm, whose gates go into the list."""
        roots: list[Gate] = []
        self._circuit.work_left = MOST_WORK
        try:
            yield roots
        except Unplayable as problem:
            raise error(f"the game cannot play {name}: it {problem.reason}", span, problem.advice) from None
        except TooLarge:
            raise _too_large(name, span) from None
        self._circuit.work_left = float("inf")
        self._roots.append((name, span, roots))

    def compile(self, repair_share: float) -> Model:
        circuit, world = self._circuit, self._world
        for name, item in [("the world", world), *((f"`{norm.name}`", norm) for norm in self._norms)]:
            if item is not None:
                _check_clock(name, item.clock, item.clock_span, self._setting)
        formulas = Formulas(self._inputs)
        states = tuple(self._register(state, formulas) for state in self._states)
        for state in self._states:
            self._connect(state, formulas)
        permitted, lines = self._permitted(formulas), tuple(self._lines(formulas))
        formulas.memory.close()
        world_lines = tuple((gate, span) for _, span, gates in self._roots for gate in gates)
        judged = [self._judge(norm, repair_share) for norm in self._norms]
        losses = tuple(loss for _, loss in judged)
        open_actions = circuit.sum(circuit.scale(flag, 1 << place) for place, flag in enumerate(permitted))
        pay = circuit.sum(line.amount for line in lines)
        expected = tuple(circuit.register(circuit.false, Bounds(0, 1e12, False, True)) for _ in losses)
        roots = [
            open_actions,
            pay,
            *permitted,
            *expected,
            *(gate for _, _, gates in self._roots for gate in gates),
        ]
        program = Program(roots, lambda gate: Op.STEP if reads_only_clock(gate) else None, circuit.following)
        self._check_size(len(program.gates))
        spellings = dict(world.spellings) if world else {}
        return Model(
            setting=self._setting,
            circuit=circuit,
            program=program,
            states=states,
            words=tuple(spellings.get(word, word) for word in self._words),
            draws=tuple(self._inputs.draws.values()),
            permitted=permitted,
            open_actions=open_actions,
            lines=lines,
            pay=pay,
            world_lines=world_lines,
            norms=self._norms,
            judgements=tuple(judgement for judgement, _ in judged),
            losses=losses,
            expected_fines=expected,
        )

    def _register(self, state: WorldState, formulas: Formulas) -> State:
        circuit, kind = self._circuit, self._types[state.name]
        with self._line(f"the state `{state.name}`", state.span):
            initial = self._held(state, formulas.value(state.initial, 0))
            if not initial.bounds.certain:  # Such as a division by a draw.
                initial = circuit.or_else(initial, self._held(state, circuit.false))
            if state.next is None or state.next is state.initial:
                bounds = initial.bounds
            elif kind is Type.NUMBER:
                bounds = Bounds(*state.bounds, True, True) if state.bounds else Bounds(certain=True)
            else:
                bounds = FLAG if kind is Type.BOOL else Bounds(0, len(self._words) - 1, True, True)
            gate = self._inputs.states[state.name] = circuit.register(initial, bounds, state.shared)
        return State(state.name, kind, state.shared, gate)

    def _held(self, state: WorldState, value: Gate) -> Gate:
        """The value, made whole and kept within the state's ends if it has any."""
        circuit = self._circuit
        if state.bounds is None:
            return value
        whole = value if value.bounds.whole else circuit.floor(circuit.add(value, circuit.constant(0.5)))
        return circuit.clamp(whole, *state.bounds)

    def _connect(self, state: WorldState, formulas: Formulas) -> None:
        gate = self._inputs.states[state.name]
        with self._line(f"the state `{state.name}`", state.next_span or state.span) as roots:
            if state.next is not None:
                formulas.windows.reach(state.next)
                following = self._held(state, formulas.value(state.next, 0))
                self._circuit.connect(gate, self._circuit.or_else(following, gate))
            roots += [gate, self._circuit.following.get(gate, gate)]

    def _permitted(self, formulas: Formulas) -> tuple[Gate, ...]:
        flags = dict.fromkeys(self._setting.actions, self._circuit.true)
        for line in self._world.permissions if self._world else ():
            with self._line("this `can` line", line.span) as roots:
                formulas.windows.reach(line.condition)
                roots.append(formulas.truth(line.condition, 0).true)
                flags[line.action] = self._circuit.both(flags[line.action], *roots)
        return tuple(flags.values())

    def _lines(self, formulas: Formulas) -> Iterator[Line]:
        circuit = self._circuit
        for line in self._world.payoffs if self._world else ():
            with self._line("this `pay` line", line.span) as roots:
                reach = formulas.windows.reach(line.amount, line.condition)
                amount = circuit.or_else(formulas.value(line.amount, 0), circuit.false)
                applies = formulas.truth(line.condition, 0).true
                roots.append(circuit.select(applies, amount, circuit.false))
            yield Line(roots[0], amount.op is Op.CONSTANT and applies.op is Op.ACTION, reach)

    def _judge(self, norm: Norm, repair_share: float) -> tuple[Judgement, Gate]:
        circuit, formulas = self._circuit, Formulas(self._inputs)
        with self._line(f"`{norm.name}`", norm.span) as roots:
            judgement = judge(norm, formulas)
            formulas.memory.close()
            loss = judgement.violated
            if judgement.breached is not judgement.violated:
                loss = circuit.add(
                    circuit.scale(judgement.breached, repair_share), circuit.scale(loss, 1 - repair_share)
                )
            *younger, final = judgement.by_age
            # The younger occasions are judged once, when the game ends, so only their registers are kept up.
            at_the_end = cone(
                (flag for flags in younger for flag in flags.values()), lambda gate: gate.operands
            )
            roots += [judgement.breached, judgement.violated, judgement.elapsed]
            roots += [loss, *final.values(), *(gate for gate in at_the_end if gate.op is Op.REGISTER)]
        return judgement, loss

    def _check_size(self, gates: int) -> None:
        agents = self._setting.agents
        if gates <= MOST_GATES_IN_A_LINE and gates * agents <= MOST_SLOTS:
            return
        sizes = [(self._size(roots), name, span) for name, span, roots in self._roots]
        size, name, span = max(sizes, key=lambda item: item[0], default=(0, "the game", None))
        if span is not None and size > MOST_GATES_IN_A_LINE:
            raise _too_large(name, span)
        most = min(MOST_GATES, MOST_SLOTS // agents)
        if gates > most:
            raise error(
                f"the game is too large: a step takes {gates:,} operations, and the limit for {agents:,} "
                f"agent{'s' * (agents != 1)} is {most:,}",
                span,
                f"{name} takes the most, {size:,}: shorten the windows, or use fewer norms or agents",
            )

    def _size(self, roots: Iterable[Gate]) -> int:
        """The gates of one line, with its own registers' but not those of the states that it reads."""
        states, following = set(self._inputs.states.values()), self._circuit.following
        return len(
            cone(
                roots,
                lambda gate: () if gate in states else gate.operands or filter(None, [following.get(gate)]),
            )
        )


def _too_large(name: str, span: Span) -> Exception:
    return error(
        f"the game cannot play {name}: it unrolls to over {MOST_GATES_IN_A_LINE:,} operations a step",
        span,
        "shorten its windows, above all those inside other windows, or lengthen the `tick`",
    )


def _check_clock(name: str, clock: Clock | None, span: Span | None, setting: Setting) -> None:
    if clock is Clock.TIMESTAMPS and setting.timetable.clock is Clock.WHOLE:
        advice = "say how long a step lasts, as in `tick = 15min`"
        raise error(f"the game cannot play {name}: it needs timestamps", span, advice)
    if clock is Clock.WHOLE and setting.timetable.clock is Clock.TIMESTAMPS:
        advice = "a game has one kind of time: write this as a duration, such as `1h`, or leave `tick` out"
        raise error(
            f"the game cannot play {name}: it counts time in whole numbers, and `tick` is set", span, advice
        )


def _sites(state: WorldState) -> Iterator[int]:
    """The draws of a state's lines that lie outside any quantifier over agents."""
    waiting = [part for part in (state.initial, state.next) if part]
    while waiting:
        node = waiting.pop()
        if isinstance(node, core.Chance | core.Pick):
            yield node.site
        if not isinstance(node, core.Agents) and node.contains([core.Chance, core.Pick]):
            waiting += node.children
