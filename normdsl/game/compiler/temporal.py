"""The time operators, at a given age.

A game has a step at every tick, so a bounded window is a fixed run of steps, and an operator can be unrolled over
it. That is the general method here. Steps whose operands are final are summed up in a register instead, which costs
the same for any width and also serves a window with no end. That needs operands that read no `let` variable.

`since` and `until` are monotone, so each is worked out twice: from what is true, and from what is possible.
"""

from __future__ import annotations

from collections.abc import Callable

from normdsl.game.compiler.reading import Held, Reader, Truth
from normdsl.game.compiler.windows import NEXT_STEP_EXISTS, Unplayable
from normdsl.game.gates import LARGEST, Bounds, Circuit, Gate
from normdsl.game.interpreter import FUNCTION_NUMBERS
from normdsl.language import core

TRUE, POSSIBLE = range(2)
"""The sides of a `Truth`."""


def neighbour(reader: Reader, node: core.Neighbour, age: int, held: Held) -> Truth:
    circuit, windows, window = reader.circuit, reader.windows, node.window
    if node is NEXT_STEP_EXISTS:
        goes_on = circuit.negate(windows.is_last)
        return Truth(goes_on, goes_on)
    if window.forward and age == 0:
        return Truth(circuit.false, circuit.negate(windows.closed(window, 0)))
    if not window.forward:
        exists = reader.memory.exists(age + 1)
    else:  # A plan runs on past the last step, and must not take back a breach that was certain there.
        exists = circuit.true if window.high is not None else circuit.negate(windows.was_last(age))
    there = circuit.both(windows.within(window, age, 1), exists)
    operand = reader.truth(node.operand, age - 1 if window.forward else age + 1, held)
    return Truth(circuit.both(there, operand.true), circuit.both(there, operand.possible))


def since(reader: Reader, node: core.Reach, age: int, held: Held) -> Truth:
    circuit, memory = reader.circuit, reader.memory
    low, high = reader.windows.steps(node.window)
    unrolled, summed = _split(reader, node, age)

    def side(which: int) -> Gate:
        def through(distance: int) -> Gate:
            passed = node.window.strict and distance == 0
            return circuit.true if passed else reader.truth(node.through, age + distance, held)[which]

        def goal(distance: int) -> Gate:
            return circuit.both(
                memory.exists(age + distance), reader.truth(node.goal, age + distance, held)[which]
            )

        found = circuit.false
        if summed:
            rest = None if high is None else high - unrolled
            found = memory.since(through(unrolled), goal(unrolled), max(0, low - unrolled), rest)
        for distance in reversed(range(unrolled)):
            here = circuit.both(reader.windows.within(node.window, age, distance), goal(distance))
            found = circuit.either(here, circuit.both(through(distance), found))
        return found

    return Truth(side(TRUE), side(POSSIBLE))


def _split(reader: Reader, node: core.Reach | core.Aggregate, age: int) -> tuple[int, bool]:
    """How many steps of a backward window are unrolled, and whether a register takes the rest."""
    _, high = reader.windows.steps(node.window)
    if node.free or node.window.days:
        if high is None:
            advice = "give the window an end, or compare with `prior`, `min`, `max` or `latest` outside it"
            raise Unplayable("reads a `let` variable or another agent inside a window with no end", advice)
        return high + 1, False
    pending = max(0, reader.windows.wait(*node.children) - age)
    if isinstance(node, core.Reach) and node.window.strict and node.through is not core.TRUE:
        pending = max(1, pending)
    return (pending, True) if high is None or pending <= high else (high + 1, False)


class Until:
    """A forward `Reach`. It keeps what it has worked out for younger ages."""

    def __init__(self, reader: Reader, node: core.Reach) -> None:
        self._reader, self._node = reader, node
        self._is_simple = not node.free and not reader.windows.wait(*node.children)
        self._progress: tuple[list[tuple[Gate, Gate]], ...] = ([], [])

    def truth(self, age: int, held: Held) -> Truth:
        return Truth(self._side(TRUE, age, held), self._side(POSSIBLE, age, held))

    def _side(self, which: int, age: int, held: Held) -> Gate:
        reader, node, circuit = self._reader, self._node, self._reader.circuit
        low, high = reader.windows.steps(node.window)
        assert high is not None
        is_open = circuit.negate(reader.windows.closed(node.window, age))
        found = is_open if which == POSSIBLE else circuit.false
        if self._is_simple and node.through is core.TRUE and node.window.days is None:
            if found is circuit.true:
                return found
            goal = reader.truth(node.goal, 0)[which]
            return circuit.either(
                found, reader.memory.since(circuit.true, goal, max(0, age - high), age - low)
            )
        if self._is_simple:
            met, unbroken = self._progressed(which, age)
            return circuit.either(met, circuit.both(unbroken, found))
        for distance in reversed(range(min(age, high) + 1)):
            goal, through = self._operands(which, age, distance, held)
            found = circuit.either(goal, circuit.both(through, found))
        return found

    def _operands(self, which: int, age: int, distance: int, held: Held) -> tuple[Gate, Gate]:
        """The goal, if that step is in the window, and what must hold to go past the step."""
        reader, node, circuit = self._reader, self._node, self._reader.circuit
        goal, through = (
            reader.truth(part, age - distance, held)[which] for part in (node.goal, node.through)
        )
        return (
            circuit.both(reader.windows.within(node.window, age, distance), goal),
            circuit.true if node.window.strict and distance == 0 else through,
        )

    def _progressed(self, which: int, age: int) -> tuple[Gate, Gate]:
        """Whether the goal was met and whether the way is unbroken, from the same at the step before (progression)."""
        circuit, memory, known = self._reader.circuit, self._reader.memory, self._progress[which]
        for older in range(len(known), age + 1):
            met, unbroken = circuit.false, circuit.true
            if known:
                met, unbroken = (flag if flag is circuit.true else memory.flag(flag, 1) for flag in known[-1])
            goal, through = self._operands(which, older, older, ())
            known.append((circuit.either(met, circuit.both(unbroken, goal)), circuit.both(unbroken, through)))
        return known[age]


def aggregate(reader: Reader, node: core.Aggregate, age: int, held: Held) -> Gate:
    circuit = reader.circuit
    if node.function == "latest":
        return _fold(reader, node, node.operand, age, held, circuit.unknown, lambda _, item: item)
    if node.function == "sum":
        return _sum(reader, node, node.operand, age, held)
    count = _sum(reader, node, core.Const(1, core.Type.WHOLE), age, held)
    if node.function == "mean":
        return circuit.call(
            FUNCTION_NUMBERS["/"], (_sum(reader, node, node.operand, age, held), count), Bounds()
        )
    start, join = (LARGEST, circuit.minimum) if node.function == "min" else (-LARGEST, circuit.maximum)
    extreme = _fold(reader, node, node.operand, age, held, circuit.constant(start), join)
    if reader.windows.steps(node.window)[1] is None:  # An endless count would make every step's memory new.
        count = reader.truth(core.Reach(node.window, core.TRUE, node.where), age, held).possible
    return circuit.select(circuit.less(circuit.false, count), extreme, circuit.unknown)


def _sum(reader: Reader, node: core.Aggregate, term: core.Node, age: int, held: Held) -> Gate:
    circuit, memory = reader.circuit, reader.memory
    low, high = reader.windows.steps(node.window)
    if term is core.Const(1, core.Type.WHOLE) and high is not None and _split(reader, node, age) == (0, True):
        true, possible = (circuit.both(memory.exists(age), side) for side in reader.truth(node.where, age))
        doubt = memory.since(circuit.true, circuit.subtract(possible, true), low, high)
        return circuit.select(doubt, circuit.unknown, memory.count(true, low, high))
    return _fold(reader, node, term, age, held, circuit.false, circuit.add)


def _fold(
    reader: Reader,
    node: core.Aggregate,
    term: core.Node,
    age: int,
    held: Held,
    start: Gate,
    join: Callable[[Gate, Gate], Gate],
) -> Gate:
    """`join` over the term at each step of the window that is used, from the oldest."""
    circuit, memory = reader.circuit, reader.memory
    low, high = reader.windows.steps(node.window)
    unrolled, _ = _split(reader, node, age)

    def with_step(so_far: Gate, distance: int, within: Gate) -> Gate:
        if within is circuit.false:
            return so_far
        where = reader.truth(node.where, age + distance, held)
        item = reader.value(term, age + distance, held)
        item = item if where.true is where.possible else circuit.select(where.true, item, circuit.unknown)
        used = circuit.both(within, memory.exists(age + distance), where.possible)
        return circuit.select(used, join(so_far, item), so_far)

    result = start
    if high is None:
        nearest = max(low, unrolled)
        bounds = _running_bounds(circuit, node, reader.value(term, age + nearest, held))
        result = memory.feedback(start, bounds, lambda so_far: with_step(so_far, nearest, circuit.true))
    for distance in reversed(range(unrolled if high is None else high + 1)):
        result = with_step(result, distance, reader.windows.within(node.window, age, distance))
    return result


def _running_bounds(circuit: Circuit, node: core.Aggregate, item: Gate) -> Bounds:
    """The latest of some values has their bounds, which lets it be compared between agents."""
    return item.bounds.joined(circuit.unknown.bounds) if node.function == "latest" else Bounds()
