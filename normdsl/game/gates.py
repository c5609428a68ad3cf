"""A synchronous circuit: one step of one agent, as arithmetic on numbers that registers carry to the next step.

Every gate holds a float. A bool is 1 or 0, a text is its number among the game's words, and NaN is unknown.
Gates are interned, so what several norms share is worked out once.

Each gate knows bounds on its value (interval analysis), and one whose bounds meet is replaced by that constant.
That is what makes unrolling cheap: most ages of a deadline can never bring a breach, and leave no gate behind.
"""

from __future__ import annotations

import enum
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

LARGEST = sys.float_info.max
MOST_WORK = 600_000
"""How many gates one norm, or one line of a world, may ask for."""
SEES, SEEN_BY = 1, 2
"""The bits of a kind of tie: this agent sees the other one, and is seen by it."""


class Op(enum.IntEnum):
    """The inputs come first, in the order in which a program lays them out."""

    REGISTER = 0
    ROLE = 1
    OTHERS = 2
    """The sum of its operand over all the others, or those with some kinds of tie. To a planner, it is an input."""
    STEP = 3
    ACTION = 4
    DRAW = 5
    """A fresh uniform number in [0, 1)."""
    CONSTANT = 6
    ADD = 7
    SUBTRACT = 8
    MULTIPLY = 9
    MINIMUM = 10
    MAXIMUM = 11
    SELECT = 12
    EQUAL = 13
    LESS = 14
    CLOSE = 15
    """Equal within the language's tolerances."""
    FLOOR = 16
    BIT = 17
    """The last binary digit of the whole part of a product, which reads a delay line."""
    PRIME = 18
    CALL = 19


class Reads(enum.IntFlag):
    """What a gate depends on within its step."""

    NOTHING = 0
    CLOCK = 1
    SHARED = 2
    """Something besides the clock that is the same for all agents."""
    OWN = 4
    MOVE = 8
    """An action or a draw, so it is not known until the agents have moved."""


class Bounds(NamedTuple):
    """What is known of a value. It is `certain` if it is never unknown."""

    low: float = -LARGEST
    high: float = LARGEST
    whole: bool = False
    certain: bool = False

    def joined(self, other: Bounds) -> Bounds:
        return Bounds(
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
            self.certain and other.certain,
        )


FLAG = Bounds(0, 1, True, True)


@dataclass(eq=False, slots=True)
class Gate:
    """`number` is its place in the order of making, so it is above those of its operands.

    `parameter` is a constant's value, or the number of an action, a draw or a function, or has a bit for each kind of
    tie that a sum is over. `actions` has a bit for each of this agent's actions that the gate reads within the step.
    """

    op: Op
    operands: tuple[Gate, ...]
    parameter: float
    number: int
    bounds: Bounds
    reads: int
    actions: int = 0


class TooLarge(Exception):
    """What is being compiled needs more than `MOST_WORK` gates."""


class Circuit:
    """Makes gates. A register has an `initial` gate, read before the first step, and a `following` one.

    One that is part of a delay line holds so many `digits`. One that counts steps tells them apart up to its `longest`.
    """

    def __init__(self) -> None:
        self._gates: dict[tuple[object, ...], Gate] = {}
        self.initial: dict[Gate, Gate] = {}
        self.following: dict[Gate, Gate] = {}
        self.digits: dict[Gate, int] = {}
        self.longest: dict[Gate, int] = {}
        self.work_left: float = math.inf
        self.false, self.true, self.unknown = self.constant(0), self.constant(1), self.constant(math.nan)
        self.step = self._make(Op.STEP, (), Bounds(1, 2**53, True, True), reads=Reads.CLOCK)

    def _make(
        self, op: Op, operands: tuple[Gate, ...], bounds: Bounds, parameter: float = 0, reads: int = 0
    ) -> Gate:
        self.spend()
        if bounds.certain and bounds.low == bounds.high and op is not Op.CONSTANT:
            return self.constant(bounds.low)
        key = (op, operands, repr(parameter))
        if key not in self._gates:
            reads, actions = int(reads), 1 << int(parameter) if op is Op.ACTION else 0
            for operand in operands:
                reads |= operand.reads
                actions |= 0 if op is Op.OTHERS else operand.actions
            self._gates[key] = Gate(op, operands, parameter, len(self._gates), bounds, reads, actions)
        return self._gates[key]

    def spend(self) -> None:
        self.work_left -= 1
        if self.work_left < 0:
            raise TooLarge

    # Inputs

    def constant(self, value: float) -> Gate:
        value = float(value) + 0.0  # There is one zero.
        empty = Bounds(LARGEST, -LARGEST, True, False)
        bounds = empty if math.isnan(value) else Bounds(value, value, value.is_integer(), True)
        return self._make(Op.CONSTANT, (), bounds, value)

    def action(self, place: int) -> Gate:
        return self._make(Op.ACTION, (), FLAG, place, Reads.OWN | Reads.MOVE)

    def role(self, roles: int) -> Gate:
        return self._make(Op.ROLE, (), Bounds(0, roles - 1, True, True), reads=Reads.OWN)

    def draw(self, place: int, shared: bool) -> Gate:
        reads = Reads.MOVE | (Reads.SHARED if shared else Reads.OWN)
        return self._make(Op.DRAW, (), Bounds(0, 1, False, True), place, reads)

    def register(self, initial: Gate, bounds: Bounds, shared: bool = False) -> Gate:
        """A new register, which keeps its value until `connect` gives it a next one."""
        reads = Reads.SHARED if shared else Reads.OWN
        gate = self._make(Op.REGISTER, (), bounds, len(self._gates), reads)
        if gate.op is Op.REGISTER:
            self.initial[gate], self.following[gate] = initial, gate
        return gate

    def connect(self, register: Gate, following: Gate) -> None:
        if register.op is Op.REGISTER:
            # Registers move on one after another, so none may read another directly.
            chained = following.op is Op.REGISTER and following is not register
            copy = self._make(Op.MAXIMUM, (following, following), following.bounds) if chained else None
            self.following[register] = copy or following

    def others(self, flag: Gate, agents: int) -> Gate:
        """How many of the other agents have the flag."""
        bounds = Bounds(flag.bounds.low * (agents - 1), flag.bounds.high * (agents - 1), True, True)
        return self._make(Op.OTHERS, (flag,), bounds, reads=Reads.OWN)

    def tied(self, flag: Gate, kinds: Iterable[int], agents: int) -> Gate:
        """How many have the flag, of the agents to whom this one has a tie of one of these kinds."""
        bounds = Bounds(0, flag.bounds.high * (agents - 1), True, True)
        return self._make(Op.OTHERS, (flag,), bounds, sum(1 << kind for kind in kinds), Reads.OWN)

    def everyone(self, flag: Gate, agents: int) -> Gate:
        """How many agents have the flag, this one included."""
        total = self.add(self.others(flag, agents), flag)
        if total.op is Op.ADD:
            total.reads = total.reads & ~Reads.OWN | Reads.SHARED
        return total

    # Numbers. What is not finite is unknown.

    def _arithmetic(self, op: Op, left: Gate, right: Gate, apply: Callable[[float, float], float]) -> Gate:
        if self.unknown in (left, right):
            return self.unknown
        first, second = left.bounds, right.bounds
        ends = [apply(x, y) for x in (first.low, first.high) for y in (second.low, second.high)]
        certain = first.certain and second.certain and all(map(math.isfinite, ends))
        low, high = max(min(ends), -LARGEST), min(max(ends), LARGEST)
        return self._make(op, (left, right), Bounds(low, high, first.whole and second.whole, certain))

    def add(self, left: Gate, right: Gate) -> Gate:
        if self.false in (left, right):
            return right if left is self.false else left
        return self._arithmetic(Op.ADD, left, right, lambda x, y: x + y)

    def sum(self, terms: Iterable[Gate]) -> Gate:
        return reduce(self.add, terms, self.false)

    def subtract(self, left: Gate, right: Gate) -> Gate:
        if right is self.false:
            return left
        if left is right and left.bounds.certain:
            return self.false
        return self._arithmetic(Op.SUBTRACT, left, right, lambda x, y: x - y)

    def multiply(self, left: Gate, right: Gate) -> Gate:
        if self.true in (left, right):
            return right if left is self.true else left
        return self._arithmetic(Op.MULTIPLY, left, right, lambda x, y: x * y)

    def scale(self, gate: Gate, factor: float) -> Gate:
        return self.multiply(gate, self.constant(factor))

    def minimum(self, left: Gate, right: Gate) -> Gate:
        if right.bounds.certain and left.bounds.high <= right.bounds.low:
            return left
        return self._arithmetic(Op.MINIMUM, left, right, min)

    def maximum(self, left: Gate, right: Gate) -> Gate:
        if left is right or (right.bounds.certain and left.bounds.low >= right.bounds.high):
            return left
        return self._arithmetic(Op.MAXIMUM, left, right, max)

    def clamp(self, gate: Gate, low: float, high: float) -> Gate:
        return self.minimum(self.maximum(gate, self.constant(low)), self.constant(high))

    def floor(self, gate: Gate) -> Gate:
        low, high, whole, certain = gate.bounds
        return gate if whole else self._make(Op.FLOOR, (gate,), Bounds(low // 1, high // 1, True, certain))

    def call(self, function: int, arguments: tuple[Gate, ...], bounds: Bounds) -> Gate:
        return self._make(Op.CALL, arguments, bounds, function)

    def select(self, flag: Gate, then: Gate, otherwise: Gate) -> Gate:
        if flag.op is Op.CONSTANT or then is otherwise:
            return otherwise if flag is self.false else then
        if then is self.true and otherwise is self.false:
            return flag
        return self._make(Op.SELECT, (flag, then, otherwise), then.bounds.joined(otherwise.bounds))

    def or_else(self, gate: Gate, fallback: Gate) -> Gate:
        """The gate's value where that is known."""
        if gate.bounds.certain or gate is self.unknown:
            return gate if gate.bounds.certain else fallback
        bounds = gate.bounds._replace(certain=True).joined(fallback.bounds)
        return self._make(Op.SELECT, (self.known(gate), gate, fallback), bounds)

    # Flags. A comparison is false where a side is unknown.

    def known(self, gate: Gate) -> Gate:
        return self.equal(gate, gate)

    def equal(self, left: Gate, right: Gate) -> Gate:
        if left.bounds.high < right.bounds.low or right.bounds.high < left.bounds.low:
            return self.false
        if left is right and left.bounds.certain:
            return self.true
        return self._make(Op.EQUAL, (left, right), FLAG)

    def less(self, left: Gate, right: Gate) -> Gate:
        if left.bounds.low >= right.bounds.high:
            return self.false
        if left.bounds.high < right.bounds.low and left.bounds.certain and right.bounds.certain:
            return self.true
        return self._make(Op.LESS, (left, right), FLAG)

    def close(self, left: Gate, right: Gate) -> Gate:
        return self._make(Op.CLOSE, (left, right), FLAG)

    def bit(self, word: Gate, place: int) -> Gate:
        """The binary digit at this place after the point."""
        return self._make(Op.BIT, (word, self.constant(2.0**place)), FLAG)

    def prime(self, gate: Gate) -> Gate:
        return self._make(Op.PRIME, (gate,), FLAG)

    def negate(self, flag: Gate) -> Gate:
        if flag.op is Op.SUBTRACT and flag.operands[0] is self.true:
            return flag.operands[1]
        return self.subtract(self.true, flag)

    def both(self, *flags: Gate) -> Gate:
        self.spend()
        return self.false if self.false in flags else reduce(self.multiply, dict.fromkeys(flags), self.true)

    def either(self, *flags: Gate) -> Gate:
        self.spend()
        possible = [flag for flag in dict.fromkeys(flags) if flag is not self.false]
        return self.true if self.true in flags else reduce(self.maximum, possible or [self.false])

    def substituted(self, gates: Iterable[Gate], changes: Mapping[Gate, Gate]) -> list[Gate]:
        """What the gates would be with other values for some of this agent's inputs. The others' sums stay."""
        roots, new = list(gates), dict(changes)
        for part in cone(roots, lambda gate: () if gate.op is Op.OTHERS else gate.operands):
            operands = tuple(new.get(operand, operand) for operand in part.operands)
            if part.op is not Op.OTHERS and operands != part.operands:
                new[part] = self._remade(part, operands)
        return [new.get(gate, gate) for gate in roots]

    def _remade(self, gate: Gate, operands: tuple[Gate, ...]) -> Gate:
        if gate.op is Op.SELECT and operands[0].op is Op.CONSTANT:
            return self.select(*operands)
        folding = {
            Op.ADD: self.add,
            Op.SUBTRACT: self.subtract,
            Op.MULTIPLY: self.multiply,
            Op.LESS: self.less,
        }
        if gate.op in folding:
            return folding[gate.op](*operands)
        return self._make(gate.op, operands, gate.bounds, gate.parameter)


def cone(roots: Iterable[Gate], inputs_of: Callable[[Gate], Iterable[Gate]]) -> list[Gate]:
    """The roots and all that they depend on (their cone of influence), operands first."""
    found = dict.fromkeys(roots)
    waiting = list(found)
    while waiting:
        for gate in inputs_of(waiting.pop()):
            if gate not in found:
                found[gate] = None
                waiting.append(gate)
    return sorted(found, key=lambda gate: gate.number)
