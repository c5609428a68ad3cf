"""A game's registers as an array of well-scaled numbers for each agent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.environments.game import Game
from normdsl.environments.probe import Probe
from normdsl.game.gates import Gate, Op, Reads, cone
from normdsl.game.interpreter import FUNCTION_NUMBERS, Floats
from normdsl.game.model import Model
from normdsl.language.core import Type

_WIDEST = 1 << 20
"""A number with a wider range is taken to have none: scaled to it, its usual values would all look alike."""


class _Feature(NamedTuple):
    """A gate that lies from 0 to 1 if it is `scaled`."""

    name: str
    gate: Gate
    scaled: bool = True


class Observer:
    """The features have `names`, and lie from `low` to `high`. Those that are `shared` are the same for all agents."""

    def __init__(self, game: Game) -> None:
        model = game.model
        features = [*_states(model), *_roles(model), *_open(model), *_memory(model), *_clock(model)]
        features = features or [_Feature("constant", model.circuit.true)]  # A network needs an input.
        self.names = tuple(feature.name for feature in features)
        self.shared = np.array([not feature.gate.reads & Reads.OWN for feature in features])
        scaled = np.array([feature.scaled for feature in features])
        most = np.ceil(np.arcsinh(np.finfo(np.float64).max))
        self.low = np.where(scaled, 0, -most).astype(np.float32)
        self.high = np.where(scaled, 1, most).astype(np.float32)
        self._unscaled = np.flatnonzero(~scaled)
        self._probe = Probe(game, [feature.gate for feature in features])

    def observe(self, registers: Floats, step: int) -> NDArray[np.float32]:
        """[agent, feature], in a new array."""
        values = self._probe(registers, step)
        if len(self._unscaled):
            values[self._unscaled] = np.arcsinh(values[self._unscaled])
        return values.T.astype(np.float32, order="C")


def _number(model: Model, name: str, gate: Gate) -> Iterator[_Feature]:
    circuit, (low, high, _, certain) = model.circuit, gate.bounds
    if high - low > _WIDEST:
        yield _Feature(name, circuit.or_else(gate, circuit.false), scaled=False)
    else:
        share = circuit.scale(circuit.subtract(gate, circuit.constant(low)), 1 / (high - low or 1))
        yield _Feature(name, circuit.or_else(share, circuit.false))
    if not certain:
        yield _Feature(f"known({name})", circuit.known(gate))


def _one_hot(model: Model, name: str, gate: Gate, values: Sequence[str]) -> Iterator[_Feature]:
    for place, value in enumerate(values):
        yield _Feature(f"{name}={value}", model.circuit.equal(gate, model.circuit.constant(place)))


def _states(model: Model) -> Iterator[_Feature]:
    for state in model.states:
        if state.type is Type.TEXT:
            yield from _one_hot(model, state.name, state.gate, model.words)
        elif state.type is Type.BOOL:
            yield _Feature(state.name, state.gate)
        else:
            yield from _number(model, state.name, state.gate)


def _roles(model: Model) -> Iterator[_Feature]:
    if len(roles := model.setting.roles) > 1:
        yield from _one_hot(model, "role", model.circuit.role(len(roles)), roles)


def _open(model: Model) -> Iterator[_Feature]:
    for action, gate in zip(model.setting.actions, model.permitted, strict=True):
        if gate.op is not Op.CONSTANT:
            yield _Feature(f"can {action}", gate)


def _memory(model: Model) -> Iterator[_Feature]:
    """What the world and each norm keep of the past, and the counts of other agents that they read before the moves."""
    circuit, seen = model.circuit, {state.gate for state in model.states}
    owners = [("world", [gate for gate, _ in model.world_lines])]
    owners += [
        (norm.name, [judgement.breached, judgement.violated])
        for norm, judgement in zip(model.norms, model.judgements, strict=True)
    ]
    for owner, roots in owners:
        gates = cone(
            roots, lambda gate: [circuit.following[gate]] if gate.op is Op.REGISTER else gate.operands
        )
        parts: list[Gate] = []
        for gate in gates:
            if gate in seen or gate.op not in (Op.REGISTER, Op.OTHERS) or gate.reads & Reads.MOVE:
                continue
            seen.add(gate)
            if gate in circuit.digits:
                parts += [circuit.bit(gate, place + 1) for place in range(circuit.digits[gate])]
            elif gate in circuit.longest:
                parts.append(circuit.minimum(gate, circuit.constant(circuit.longest[gate] + 1)))
            else:
                parts.append(gate)
        for place, part in enumerate(parts):
            yield from _number(model, f"{owner}[{place}]", part)


def _clock(model: Model) -> Iterator[_Feature]:
    """If anything reads the time: how much of the episode has passed, each test of the time, and each of its cycles."""
    circuit, read = model.circuit, model.program.section(Op.STEP)
    if read:
        passed = circuit.subtract(circuit.step, circuit.true)
        yield _Feature("time", circuit.scale(passed, 1 / model.setting.timetable.steps))
    parts = [
        gate
        for gate in cone(read, lambda gate: gate.operands)
        if gate in read or (gate.op is Op.CALL and gate.parameter == FUNCTION_NUMBERS["mod"])
        if gate.bounds.high - gate.bounds.low <= _WIDEST
    ]
    for place, part in enumerate(parts):
        yield from _number(model, f"time[{place}]", part)
