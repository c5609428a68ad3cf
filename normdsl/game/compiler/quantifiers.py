"""Quantifiers over agents, as sums that are worked out once a step for everyone.

A body that reads nothing of the outer agent is one sum. One that does is summed once for each value that the outer
agent could have, and each agent selects its own. `b != a` costs no more: the others are summed with it true, and the
agent adds its own case with it false. So the work is linear in the agents, where reading each pair would be quadratic.

`linked(a, b)` is alike: the others are summed as strangers, and each agent corrects that sum over its own ties, which
is linear in the links.
"""

from __future__ import annotations

import math
from itertools import product

from normdsl.game.compiler.reading import ANOTHER_AGENT, THIS_AGENT, Held, Reader, Truth
from normdsl.game.compiler.windows import Unplayable
from normdsl.game.gates import SEEN_BY, SEES, Circuit, Gate, Op, Reads
from normdsl.game.setting import Topology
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
    totals, kinds = [circuit.false, circuit.false], _kinds_of_tie(reader, node, age)
    for values in product(*choices):
        case = tuple((variable, value) for (variable, _), value in zip(held, values, strict=True))
        mine = circuit.both(
            *(_is(circuit, gate, value) for (_, gate), value in zip(held, values, strict=True))
        )
        strangers, tied = flags(case), {kind: flags(_with_tie(circuit, case, kind)) for kind in kinds}
        for side, flag in enumerate(strangers):
            others = _others(circuit, flag, {kind: truth[side] for kind, truth in tied.items()}, agents)
            totals[side] = circuit.select(mine, others, totals[side])
    return Truth(*(circuit.add(total, own) for total, own in zip(totals, flags(held), strict=True)))


def linked(reader: Reader, viewer: Gate, seen: Gate) -> Gate:
    """Whether one agent sees another, from their ids. At least one of them is this agent."""
    circuit, topology = reader.circuit, reader.setting.topology
    if topology is Topology.NONE:
        advice = "only an `induction` stage has one: if everyone is a neighbour, write `b != a`"
        raise Unplayable("uses `linked`, and there is no network here", advice)
    if viewer is seen or topology is Topology.COMPLETE:
        return circuit.constant(viewer is not seen)
    other, way = (viewer, SEES) if seen.parameter == THIS_AGENT else (seen, SEEN_BY)
    return circuit.constant(bool(int(ANOTHER_AGENT - other.parameter) & way))


def _kinds_of_tie(reader: Reader, node: core.Agents, age: int) -> tuple[int, ...]:
    """The ties that the body may tell from none."""
    topology = reader.setting.topology
    tests = (part for part in core.walk(node.body) if isinstance(part, core.Linked))
    if topology in (Topology.NONE, Topology.COMPLETE) or not any(test.free & node.free for test in tests):
        return ()
    if topology is Topology.CHANGING and age:
        advice = (
            "put the quantifier inside the time operator or `let`, as in "
            "`eventually[0, 2] exists b: ROLE (linked(a, b) and ...)`, or use a fixed network"
        )
        raise Unplayable("needs the links of an earlier step, and `pairs` are drawn again at each", advice)
    return SEES, SEEN_BY, SEES | SEEN_BY


def _with_tie(circuit: Circuit, case: Held, kind: int) -> Held:
    """The case in which the outer agent has this kind of tie to the quantified one."""
    return tuple(
        (variable, circuit.constant(ANOTHER_AGENT - kind) if _is_another(variable, gate) else gate)
        for variable, gate in case
    )


def _is_another(variable: core.Var, gate: Gate) -> bool:
    return variable.type is core.Type.TEXT and gate.op is Op.CONSTANT and gate.parameter <= ANOTHER_AGENT


def _others(circuit: Circuit, stranger: Gate, tied: dict[int, Gate], agents: int) -> Gate:
    """How many others have their flag, which is `stranger` unless there is one for their kind of tie."""
    differing = [kind for kind, flag in tied.items() if flag is not stranger]
    total = circuit.others(stranger, agents)
    if differing:
        total = circuit.subtract(total, circuit.tied(stranger, differing, agents))
    for flag in dict.fromkeys(tied[kind] for kind in differing):
        total = circuit.add(total, circuit.tied(flag, (k for k in differing if tied[k] is flag), agents))
    return total


def _values_seen_by_others(circuit: Circuit, variable: core.Var, gate: Gate) -> list[Gate]:
    if variable.type is core.Type.TEXT and gate is circuit.constant(THIS_AGENT):
        return [circuit.constant(ANOTHER_AGENT)]
    if _is_another(variable, gate):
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
