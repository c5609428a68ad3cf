"""The outcomes of one step's draws, as a plan weighs them: all listed, or a sample if they are too many.

An outcome is a uniform number for each draw. One of 0 makes a `chance` true, and one of 1 makes it false, so that its
probability, which may depend on the state and the move, can go into the outcome's weight.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from normdsl.game.compiler.formulas import Draw
from normdsl.game.gates import Bounds, Circuit, Gate, Op, cone
from normdsl.game.interpreter import FUNCTION_NUMBERS, Floats
from normdsl.game.model import Model
from normdsl.game.program import Program, evaluate

MOST_OUTCOMES = 1024
"""A step whose draws have more outcomes than this is planned on a sample of them."""
MOST_LISTED = 1 << 18
"""So is a step of a plan that looks ahead, if its outcomes times its gates are more than this."""
SAMPLED_OUTCOMES = 64
_MOST_COMPARED = 1 << 16
_LARGEST_MEAN = 4096
"""The most gates that a payoff's mean may take."""


class Outcomes(NamedTuple):
    """Each draw's gate has a column of `uniforms`, with an entry for each outcome. `weight` is the outcome's chance."""

    uniforms: Mapping[Gate, Floats]
    weight: Gate
    sampled: bool


class _Factor(NamedTuple):
    """The joint outcomes of some draws, which are independent of the rest."""

    uniforms: dict[Gate, Floats]
    weights: Floats


def outcomes_of(
    circuit: Circuit,
    known: Sequence[Draw],
    program: Program,
    following: Mapping[Gate, Gate],
    look_ahead: bool,
) -> Outcomes:
    """Those of the program's draws, which are among the `known`. `following` has what its registers take next."""
    draws = [known[int(gate.parameter)] for gate in program.section(Op.DRAW)]
    chances = [draw for draw in draws if not draw.options]
    picks = list(_picks([draw for draw in draws if draw.options], program, following))
    affordable = max(SAMPLED_OUTCOMES, MOST_LISTED // len(program.gates)) if look_ahead else math.inf
    count = math.prod(len(factor.weights) for factor in picks) << len(chances)
    if sampled := count > min(MOST_OUTCOMES, affordable) or not all(map(can_be_weighed, chances)):
        uniforms, weights, weighed = _sample(picks, chances)
    else:
        both = (_Factor({draw.uniform: np.array([0.0, 1.0])}, np.ones(2)) for draw in chances)
        (uniforms, weights), weighed = _product([*picks, *both]), chances
    weight = circuit.draw(
        -1, shared=False
    )  # It is an input like the draws, and holds each outcome's own factor.
    columns = {**uniforms, weight: weights}
    for draw in weighed:
        chance = _probability(circuit, draw)
        weight = circuit.multiply(weight, circuit.select(draw.uniform, circuit.negate(chance), chance))
    return Outcomes(columns, weight, sampled)


def expected(model: Model, payoff: Gate) -> Gate:
    """A payoff's mean over its own draws, as far as that stays small. Those then add no outcomes to a plan."""
    circuit = model.circuit
    while True:
        parts = cone([payoff], lambda gate: () if gate.op is Op.OTHERS else gate.operands)
        draws = [model.draws[int(gate.parameter)] for gate in parts if gate.op is Op.DRAW]
        # A draw that a probability reads must outlast that chance.
        needed = set(cone((gate for one in draws for gate in one.probabilities), lambda gate: gate.operands))
        draw = next((one for one in draws if one.uniform not in needed), None)
        if draw is None or not (draw.options or can_be_weighed(draw)):
            return payoff
        if len(parts) * (draw.options or 2) > _LARGEST_MEAN:
            return payoff
        if draw.options:
            cases = {
                (k + 0.5) / draw.options: circuit.constant(1 / draw.options) for k in range(draw.options)
            }
        else:
            cases = {0: _probability(circuit, draw), 1: circuit.negate(_probability(circuit, draw))}
        payoff = circuit.sum(
            circuit.multiply(
                weight, *circuit.substituted([payoff], {draw.uniform: circuit.constant(uniform)})
            )
            for uniform, weight in cases.items()
        )


def coupled(circuit: Circuit, chance: Draw, probability: Gate, place: int) -> tuple[Draw, Gate]:
    """A new draw, and a uniform that makes the chance true with another probability, agreeing with it where it can."""
    (own,) = chance.probabilities
    was, now = _probability(circuit, chance), circuit.clamp(circuit.or_else(probability, circuit.false), 0, 1)
    is_true = circuit.less(chance.uniform, own)
    room = circuit.select(is_true, was, circuit.negate(was))
    share = circuit.call(
        FUNCTION_NUMBERS["/"], (circuit.select(is_true, now, circuit.subtract(now, was)), room), Bounds()
    )
    draw = Draw(circuit.draw(place, shared=False), False, 0, {share: None})
    return draw, circuit.negate(circuit.less(draw.uniform, circuit.minimum(share, circuit.true)))


def can_be_weighed(chance: Draw) -> bool:
    return len(chance.probabilities) == 1 and not chance.recalled


def _probability(circuit: Circuit, chance: Draw) -> Gate:
    (probability,) = chance.probabilities
    return circuit.clamp(circuit.or_else(probability, circuit.false), 0, 1)


def _product(factors: Sequence[_Factor]) -> _Factor:
    sizes = [len(factor.weights) for factor in factors]
    uniforms: dict[Gate, Floats] = {}
    weights = np.ones(math.prod(sizes))
    for factor, rows in zip(factors, np.indices(sizes).reshape(len(sizes), len(weights)), strict=True):
        uniforms |= {gate: column[rows] for gate, column in factor.uniforms.items()}
        weights *= factor.weights[rows]
    return _Factor(uniforms, weights)


def _picks(picks: Sequence[Draw], program: Program, following: Mapping[Gate, Gate]) -> Iterator[_Factor]:
    """Of a state that is drawn afresh, the values that the program cannot tell apart are one outcome."""
    listed = {
        draw.uniform: _Factor(
            {draw.uniform: (np.arange(draw.options) + 0.5) / draw.options},
            np.full(draw.options, 1 / draw.options),
        )
        for draw in picks
    }
    fresh: dict[Gate, _Factor] = {}
    for register in program.section(Op.REGISTER) if following and picks else ():
        parts = cone([following[register]], lambda gate: gate.operands)
        inputs = [gate for gate in parts if not gate.operands and gate.op is not Op.CONSTANT]
        if len(inputs) == 1 and inputs[0] in listed and following[register] is not inputs[0]:
            fresh[register] = listed.pop(inputs[0])
    yield from listed.values()
    merged = {register: _merged([register], factor, program, following) for register, factor in fresh.items()}
    if len(merged) > 1 and math.prod(len(factor.weights) for factor in merged.values()) <= _MOST_COMPARED:
        yield _merged(list(merged), _product(list(merged.values())), program, following)
    else:
        yield from merged.values()


def _merged(
    registers: Sequence[Gate], factor: _Factor, program: Program, following: Mapping[Gate, Gate]
) -> _Factor:
    """One outcome for each set of values of the largest gates that read nothing but these registers."""
    inside = set(registers)
    for gate in program.gates[program.starts[Op.CONSTANT] :]:
        if inside.issuperset(gate.operands):
            inside.add(gate)
    results = (root for root in program.roots if root.op is not Op.REGISTER)  # The rest are handed to a tail.
    outside = [gate for gate in program.gates[program.starts[Op.CONSTANT] :] if gate not in inside]
    used = [*(operand for gate in outside for operand in gate.operands), *results]
    used += [following[register] for register in program.section(Op.REGISTER)]
    read = [gate for gate in dict.fromkeys(used) if gate in inside and gate.op is not Op.CONSTANT]
    lanes = len(factor.weights)
    drawn = evaluate([following[register] for register in registers], lanes, factor.uniforms.__getitem__)
    seen = evaluate(read, lanes, dict(zip(registers, drawn, strict=True)).__getitem__)
    _, firsts, kinds = np.unique(seen.view(np.int64), axis=1, return_index=True, return_inverse=True)
    uniforms = {gate: column[firsts] for gate, column in factor.uniforms.items()}
    return _Factor(uniforms, np.bincount(kinds.ravel(), factor.weights).astype(np.float64))


def _sample(
    picks: Sequence[_Factor], chances: Sequence[Draw]
) -> tuple[dict[Gate, Floats], Floats, list[Draw]]:
    """A Latin hypercube, with the fixed chances, whose probabilities go into the weights (importance sampling).

    Each of those is true in at least one outcome and false in one, so that a rare loss is not overlooked.
    """
    random, size = np.random.default_rng(0), SAMPLED_OUTCOMES
    uniforms: dict[Gate, Floats] = {}
    weights, weighed = np.full(size, 1 / size), []
    for factor in picks:
        rows = factor.weights.cumsum()[:-1].searchsorted((random.permutation(size) + 0.5) / size)
        uniforms |= {gate: column[rows] for gate, column in factor.uniforms.items()}
    for draw in chances:
        ranks, (probability, *_) = random.permutation(size), draw.probabilities
        is_fixed = probability.op is Op.CONSTANT and probability.bounds.certain
        if not (is_fixed and can_be_weighed(draw)):
            uniforms[draw.uniform] = (ranks + 0.5) / size
            continue
        true = min(max(round(probability.parameter * size), 1), size - 1)
        uniforms[draw.uniform] = (ranks >= true).astype(np.float64)
        weights *= size / np.where(ranks < true, true, size - true)
        weighed.append(draw)
    return uniforms, weights, weighed
