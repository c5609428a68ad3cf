"""Quantifiers over agents, as sums that are worked out once a step for everyone.

A body that reads nothing of the outer agent is one sum. One that does is summed once for each value that the outer
agent could have, and each agent selects its own. `b != a` costs no more: the others are summed with it true, and the
agent adds its own case with it false. So the work is linear in the agents, where reading each pair would be quadratic.
"""

from __future__ import annotations

import math
from itertools import product

from normdsl.game.compiler.reading import ANOTHER_AGENT, THIS_AGENT, Held, Reader, Truth
from normdsl.game.compiler.windows import Unplayable
from normdsl.game.gates import Circuit, Gate, Reads
from normdsl.language import core

MOST_CASES = 256


def count(reader: Reader, node: core.Agents, age: int, held: Held) -> Truth:
    """Of how many agents the body is true, and of how many it is possible."""
    circuit, agents = reader.circuit, reader.setting.agents
    in_role = reader.has_role(node.roles)

    def flags(values: Held) -> Truth:
        return Truth(*(circuit.both(in_role, side) for side in reader.truth(node.body, age, values)))

    choices = [_values_seen_by_others(circuit, variable, gate) for variable, gate in held]
    if all(values == [gate] for values, (_, gate) in zip(choices, held, strict=True)):
        return Truth(*(circuit.everyone(flag, agents) for flag in flags(held)))
    if math.prod(map(len, choices)) > MOST_CASES:
        raise _too_many_cases()
    totals = [circuit.false, circuit.false]
    for values in product(*choices):
        case = tuple((variable, value) for (variable, _), value in zip(held, values, strict=True))
        mine = circuit.both(
            *(_is(circuit, gate, value) for (_, gate), value in zip(held, values, strict=True))
        )
        totals = [
            circuit.select(mine, circuit.others(flag, agents), total)
            for flag, total in zip(flags(case), totals, strict=True)
        ]
    return Truth(*(circuit.add(total, own) for total, own in zip(totals, flags(held), strict=True)))


def _values_seen_by_others(circuit: Circuit, variable: core.Var, gate: Gate) -> list[Gate]:
    if variable.type is core.Type.TEXT and gate is circuit.constant(THIS_AGENT):
        return [circuit.constant(ANOTHER_AGENT)]
    if variable.type is core.Type.TEXT and gate is circuit.constant(ANOTHER_AGENT):
        advice = "compare each quantified agent only with the one just outside it, or use a count"
        raise Unplayable("tells three agents apart at once", advice)
    if not gate.reads & Reads.OWN:
        return [gate]
    low, high, whole, certain = gate.bounds
    if not whole or high - low >= MOST_CASES:
        raise _too_many_cases()
    return [*map(circuit.constant, range(int(low), int(high) + 1)), *([] if certain else [circuit.unknown])]


def _is(circuit: Circuit, gate: Gate, value: Gate) -> Gate:
    if not gate.reads & Reads.OWN:
        return circuit.true
    return circuit.negate(circuit.known(gate)) if value is circuit.unknown else circuit.equal(gate, value)


def _too_many_cases() -> Unplayable:
    return Unplayable(
        f"compares other agents with something of this one that has over {MOST_CASES} values",
        "give that state a small range, as in `own rank in 1..10 = 1`",
    )
