"""What counts in the tail of a plan, for how long, and which actions are worth trying there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from normdsl.game.gates import LARGEST, Circuit, Gate, Op, cone
from normdsl.game.model import State
from normdsl.language import core
from normdsl.language.model import Norm

LONGEST_TAIL = 20_000
LONGEST_COUNTDOWN = 100


def tied(masks: Iterable[int]) -> list[int]:
    """The smallest sets of actions, as bits, such that each of the masks lies within one."""
    groups: list[int] = []
    for mask in filter(None, masks):
        joined = mask | sum(group for group in groups if group & mask)
        groups = [*(group for group in groups if not group & mask), joined]
    return groups


def costs(circuit: Circuit, lines: Sequence[Gate], idle_lines: Sequence[Gate]) -> list[Gate]:
    """By how much the payoffs are below those of an agent who has stood idle since the tail began.

    Lines that share an action are added up first, so that an action's price is set against what it earns.
    """
    masks, places = [line.actions for line in lines], range(len(lines))
    groups = [[k for k in places if masks[k] & mask] for mask in tied(masks)] + [
        [k] for k in places if not masks[k]
    ]
    gaps = (
        circuit.subtract(*(circuit.sum(side[k] for k in group) for side in (lines, idle_lines)))
        for group in groups
    )
    return [cost for gap in gaps if (cost := circuit.minimum(gap, circuit.false)).op is not Op.CONSTANT]


def countdown(circuit: Circuit, state: State, readers: Sequence[Gate]) -> int:
    """For how many steps a state might count towards a duty.

    That is its range, or else the largest number that it is given or that the `readers` compare it with. A number
    that changes by a fraction takes as many more steps.
    """
    low, high, _, _ = state.gate.bounds
    if state.shared or state.type is not core.Type.NUMBER:
        return 1
    if high == LARGEST:
        parts = cone([circuit.following[state.gate]], lambda gate: gate.operands)
        parts += [operand for gate in readers if state.gate in gate.operands for operand in gate.operands]
        numbers = [
            abs(gate.parameter) for gate in parts if gate.op is Op.CONSTANT and abs(gate.parameter) > 0
        ]
        low, high = 0, max(numbers, default=1) / min([1, *numbers])
    return int(min(max(high - low, 1), LONGEST_COUNTDOWN))


def asked_for(norm: Norm) -> Iterator[str]:
    """The actions that can help to keep a norm, by their polarity. One inside a term may help or harm."""
    spell = (norm.every.start, norm.every.stop) if norm.every else ()
    waiting = [(part, True) for part in (norm.requirement, norm.unless, norm.otherwise, *spell)]
    waiting += [(part, False) for part in (norm.condition, *spell)]
    seen = set(waiting)
    while waiting:
        node, helps = waiting.pop()
        if isinstance(node, core.Action) and helps:
            yield node.name
        if isinstance(node, core.And | core.Or | core.Reach | core.Neighbour | core.Not):
            parts = {(child, helps != isinstance(node, core.Not)) for child in node.children}
        else:
            parts = set(product(node.children, (True, False)))
        waiting += parts - seen
        seen |= parts
