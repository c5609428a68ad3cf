"""The registers through which a circuit sees the past.

One `Memory` serves one norm, or the world. Its registers hold no more than is asked of them, so that a planner finds
many pasts alike. How much that is becomes known only at the end, so `close` connects them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from normdsl.game.gates import FLAG, Bounds, Circuit, Gate, Op, Reads

_BITS = 48
"""The flags that one register of a delay line holds. A float has room for these and the one being pushed."""
_NEVER = 2.0**30


@dataclass
class _Line:
    """A delay line for a flag. Each word is a binary fraction, with the newest flag just after the point."""

    words: list[Gate] = field(default_factory=list)
    length: int = 0


@dataclass
class _Counter:
    """`gap` is the steps since a goal last held. Past `longest` it reads as never."""

    register: Gate
    gap: Gate
    longest: int = 0


class Memory:
    """Before the first step every flag was false, and every number unknown."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._lines: dict[Gate, _Line] = {}
        self._chains: dict[Gate, list[Gate]] = {}
        self._counters: dict[tuple[Gate, Gate], _Counter] = {}
        self._latches: dict[tuple[Gate, Gate], Gate] = {}
        self._steps: Gate | None = None
        self._oldest = 0

    def _register(self, initial: Gate, bounds: Bounds, *sources: Gate) -> Gate:
        shared = not any(source.reads & Reads.OWN for source in sources)
        return self._circuit.register(initial, bounds, shared)

    def feedback(self, initial: Gate, bounds: Bounds, update: Callable[[Gate], Gate]) -> Gate:
        """A running value: at each step, `update` of what it was at the step before."""
        register = self._circuit.register(initial, bounds)
        current = update(register)
        self._circuit.connect(register, current)
        return current

    def previous(self, gate: Gate, initial: Gate) -> Gate:
        register = self._register(initial, gate.bounds.joined(initial.bounds), gate)
        self._circuit.connect(register, gate)
        return register

    def exists(self, age: int) -> Gate:
        """Whether there was a step so many steps ago."""
        circuit = self._circuit
        if age == 0:
            return circuit.true
        self._steps = self._steps or self._register(circuit.false, Bounds(0, _NEVER, True, True))
        self._oldest = max(self._oldest, age)
        return circuit.less(circuit.constant(age - 1), self._steps)

    def flag(self, flag: Gate, age: int) -> Gate:
        """The flag as it was so many steps ago."""
        circuit = self._circuit
        if age == 0 or flag is circuit.false:
            return flag
        if flag is circuit.true:
            return self.exists(age)
        line = self._lines.setdefault(flag, _Line())
        line.length = max(line.length, age)
        while len(line.words) * _BITS < age:
            line.words.append(self._register(circuit.false, Bounds(0, 1, False, True), flag))
        word, place = divmod(age - 1, _BITS)
        return circuit.bit(line.words[word], place + 1)

    def number(self, gate: Gate, age: int) -> Gate:
        """The number as it was so many steps ago. Before the first step, a constant is still itself."""
        if gate.op is Op.CONSTANT:
            return gate
        chain = self._chains.setdefault(gate, [gate])
        while len(chain) <= age:
            chain.append(self.previous(chain[-1], self._circuit.unknown))
        return chain[age]

    def since(self, through: Gate, goal: Gate, low: int, high: int | None) -> Gate:
        """`through since[low, high] goal`, for flags."""
        circuit = self._circuit
        if high is not None and high < low:
            return circuit.false
        if low:
            broken = self.since(circuit.true, circuit.negate(through), 0, low - 1)
            earlier = self.since(through, goal, 0, None if high is None else high - low)
            return circuit.both(circuit.negate(broken), self.flag(earlier, low))
        if high == 0 or goal.op is Op.CONSTANT:
            return goal
        if high is None:
            return self._latch(through, goal)
        counter = self._counter(through, goal)
        counter.longest = max(counter.longest, high)
        return circuit.less(counter.gap, circuit.constant(high + 1))

    def _latch(self, through: Gate, goal: Gate) -> Gate:
        circuit = self._circuit
        if (through, goal) not in self._latches:
            self._latches[through, goal] = self.feedback(
                circuit.false, FLAG, lambda held: circuit.either(goal, circuit.both(through, held))
            )
        return self._latches[through, goal]

    def _counter(self, through: Gate, goal: Gate) -> _Counter:
        circuit = self._circuit
        if (through, goal) not in self._counters:
            never = circuit.constant(_NEVER)
            register = self._register(never, Bounds(1, _NEVER, True, True), through, goal)
            gap = circuit.select(goal, circuit.false, circuit.select(through, register, never))
            self._counters[through, goal] = _Counter(register, gap)
        return self._counters[through, goal]

    def count(self, flag: Gate, low: int, high: int) -> Gate:
        """At how many of the steps from `low` to `high` ago the flag held."""
        circuit = self._circuit
        if high < low:
            return circuit.false
        register = self._register(circuit.false, Bounds(0, high - low, True, True), flag)
        count = circuit.add(register, self.flag(flag, low))
        circuit.connect(register, circuit.subtract(count, self.flag(flag, high)))
        return count

    def close(self) -> None:
        circuit = self._circuit
        if self._steps:
            circuit.longest[self._steps] = self._oldest
            later = circuit.add(self._steps, circuit.true)
            circuit.connect(self._steps, circuit.minimum(later, circuit.constant(self._oldest)))
        for counter in self._counters.values():
            circuit.longest[counter.register] = counter.longest
            matters = circuit.less(counter.gap, circuit.constant(counter.longest))
            later = circuit.add(counter.gap, circuit.true)
            circuit.connect(counter.register, circuit.select(matters, later, circuit.constant(_NEVER)))
        for entering, line in self._lines.items():
            for place, word in enumerate(line.words):
                kept = circuit.digits[word] = min(_BITS, line.length - place * _BITS)
                pushed = circuit.floor(circuit.scale(circuit.add(word, entering), 2.0 ** (kept - 1)))
                circuit.connect(word, circuit.scale(pushed, 2.0**-kept))
                entering = circuit.bit(word, _BITS)
