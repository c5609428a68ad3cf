"""From core formulas and terms to gates.

A node is compiled for an *age*: its value so many steps ago, as far as the steps up to now settle it. That turns a
look ahead into a look back (pastification). Once a node has waited for all the steps that it reads, its value is
final, and an older one is read from a delay line.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import assert_never

from normdsl.game.compiler import quantifiers, temporal
from normdsl.game.compiler.memory import Memory
from normdsl.game.compiler.reading import THIS_AGENT, Held, Truth, as_number
from normdsl.game.compiler.windows import Unplayable, Windows
from normdsl.game.gates import Bounds, Circuit, Gate, Op
from normdsl.game.interpreter import FUNCTION_NUMBERS
from normdsl.game.setting import NO_ROLE, Setting
from normdsl.language import core
from normdsl.language.core import Node
from normdsl.language.model import matcher
from normdsl.language.operators import OPERATORS


@dataclass
class Draw:
    """A `chance` or a `pick`. A planner may list its outcomes in place of sampling `uniform`.

    A pick has equally likely `options`. A chance has none, and is true where `uniform` is under its probability. One
    that reads a `let` variable may have several `probabilities`, or be `recalled` at later steps.
    """

    uniform: Gate
    shared: bool
    options: int
    probabilities: dict[Gate, None] = field(default_factory=dict)
    recalled: bool = False


@dataclass
class Inputs:
    """What all the formulas of one game read. `shared_sites` are the draws that are made once for everyone."""

    circuit: Circuit
    setting: Setting
    windows: Windows
    words: Mapping[str, int]
    shared_sites: frozenset[int]
    states: dict[str, Gate] = field(default_factory=dict)
    draws: dict[int, Draw] = field(default_factory=dict)


class Formulas:
    """Compiles the formulas of one norm, or of the world. Call `memory.close` after the last."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.circuit, self.setting, self.windows = inputs.circuit, inputs.setting, inputs.windows
        self.memory = Memory(inputs.circuit)
        self._compiled: dict[tuple[Node, int, Held], Truth | Gate] = {}
        self._untils: dict[Node, temporal.Until] = {}

    def truth(self, node: Node, age: int, held: Held = ()) -> Truth:
        result = self._read(node, age, held)
        if isinstance(result, Truth):
            return result
        circuit = self.circuit
        return Truth(circuit.or_else(result, circuit.false), circuit.or_else(result, circuit.true))

    def value(self, node: Node, age: int, held: Held = ()) -> Gate:
        result = self._read(node, age, held)
        return as_number(self.circuit, result) if isinstance(result, Truth) else result

    def has_role(self, names: tuple[str, ...]) -> Gate:
        circuit, roles = self.circuit, self.setting.roles
        places = [place for place, role in enumerate(roles) if role in names]
        if len(places) == len(roles):
            return circuit.true
        return circuit.either(*(circuit.equal(circuit.role(len(roles)), circuit.constant(k)) for k in places))

    def _read(self, node: Node, age: int, held: Held) -> Truth | Gate:
        self.circuit.spend()
        key = (node, age, tuple(pair for pair in held if pair[0] in node.free))
        if key not in self._compiled:
            wait = self.windows.wait(node)
            is_final = age > wait and not node.free and not isinstance(node, _TIMELESS)
            self._compiled[key] = self._delayed(node, wait, age - wait) if is_final else self._compile(*key)
        return self._compiled[key]

    def _delayed(self, node: Node, wait: int, delay: int) -> Truth | Gate:
        if not core.is_formula(node):
            return self.memory.number(self.value(node, wait), delay)
        return Truth(
            *(
                side if side.op is Op.CONSTANT else self.memory.flag(side, delay)
                for side in self.truth(node, wait)
            )
        )

    def _compile(self, node: Node, age: int, held: Held) -> Truth | Gate:
        circuit = self.circuit
        match node:
            case core.Const(value):
                return circuit.constant(self._inputs.words[value] if isinstance(value, str) else value)
            case core.Action(name):
                return circuit.action(self.setting.actions.index(name))
            case core.Role(names):
                return circuit.unknown if self.setting.roles == (NO_ROLE,) else self.has_role(names)
            case core.State(name):
                return self._state(name)
            case core.Now():
                return self.windows.time(age)
            case core.AgentId():
                return circuit.constant(THIS_AGENT)
            case core.Var():
                return dict(held)[node]
            case core.Let():
                return self._let(node, age, held)
            case core.Not(operand):
                true, possible = self.truth(operand, age, held)
                return Truth(circuit.negate(possible), circuit.negate(true))
            case core.And(operands) | core.Or(operands):
                join = circuit.both if isinstance(node, core.And) else circuit.either
                parts = [self.truth(operand, age, held) for operand in operands]
                return Truth(join(*(part.true for part in parts)), join(*(part.possible for part in parts)))
            case core.Known(operand):
                known = circuit.known(self.value(operand, age, held))
                return Truth(known, circuit.either(known, self._is_to_come(operand, age)))
            case core.Compare() | core.Like() | core.Prime():
                values = [self.value(child, age, held) for child in node.children]
                holds, known = self._test(node, values), circuit.both(*map(circuit.known, values))
                return Truth(holds, circuit.either(holds, circuit.negate(known)))
            case core.Arithmetic() | core.Apply() | core.Hour() | core.Weekday() | core.DayNumber():
                return self._calculate(node, tuple(self.value(child, age, held) for child in node.children))
            case core.Tally(operands):
                return circuit.sum(self.value(operand, age, held) for operand in operands)
            case core.If(condition, then, otherwise):
                truth = self.truth(condition, age, held)
                chosen = circuit.select(
                    truth.true, self.value(then, age, held), self.value(otherwise, age, held)
                )
                return circuit.select(circuit.equal(*truth), chosen, circuit.unknown)
            case core.Chance():
                return self._chance(node, age, held)
            case core.Pick():
                return self._pick(node, age, held)
            case core.Neighbour():
                return temporal.neighbour(self, node, age, held)
            case core.Reach(window) if window.forward:
                return self._untils.setdefault(node, temporal.Until(self, node)).truth(age, held)
            case core.Reach():
                return temporal.since(self, node, age, held)
            case core.Prior(operand):
                earlier = self.value(operand, age + 1, held)
                return circuit.select(self.memory.exists(age + 1), earlier, circuit.unknown)
            case core.Aggregate():
                return temporal.aggregate(self, node, age, held)
            case core.Agents(function):
                true, possible = quantifiers.count(self, node, age, held)
                if function == "count":
                    return as_number(circuit, Truth(true, possible))
                return Truth(circuit.less(circuit.false, true), circuit.less(circuit.false, possible))
            case core.Linked(viewer, seen):
                return quantifiers.linked(self, self.value(viewer, age, held), self.value(seen, age, held))
            case core.LogWide(body):  # Everyone has a step at every time.
                return self._read(body, age, held)
            case core.Event() | core.DataQuantifier() | core.Matched():
                raise AssertionError("`check_norms` refuses these in a norm, and lowering does in a world")
        assert_never(node)

    def _let(self, node: core.Let, age: int, held: Held) -> Truth | Gate:
        tests = (part for part in core.walk(node.body) if isinstance(part, core.Known))
        inner = tuple((dict(held) | {node.variable: self.value(node.value, age, held)}).items())
        waits = self._is_to_come(node.value, age)
        if waits is self.circuit.false or not any(node.variable in test.free for test in tests):
            return self._read(node.body, age, inner)
        # `known` would take a value that is still to come for a missing one.
        return self.circuit.select(waits, self.circuit.unknown, self.value(node.body, age, inner))

    def _is_to_come(self, node: Node, age: int) -> Gate:
        """Whether later steps may yet give it a value. What has none at the last step is missing, as in a log."""
        circuit = self.circuit
        return circuit.negate(self.windows.is_last) if age < self.windows.wait(node) else circuit.false

    def _state(self, name: str) -> Gate:
        if name not in self._inputs.states:
            advice = (
                f"give it a line in a `world`, such as `own {name} = ...`, or have it drawn: "
                "`states = {urgent: 0.3, load: [1, 2]}`"
            )
            raise Unplayable(
                f"reads the state `{name}`, which is neither in the world nor in `states`", advice
            )
        return self._inputs.states[name]

    def _test(self, node: core.Compare | core.Like | core.Prime, operands: list[Gate]) -> Gate:
        circuit = self.circuit
        if isinstance(node, core.Prime):
            return circuit.prime(operands[0])
        if isinstance(node, core.Like):
            pattern = matcher(node.patterns)
            fitting = (code for word, code in self._inputs.words.items() if pattern.match(word))
            return circuit.either(*(circuit.equal(operands[0], circuit.constant(code)) for code in fitting))
        left, right = operands
        if node.exact or (left.bounds.whole and right.bounds.whole):
            return circuit.equal(left, right) if node.operator == "=" else circuit.less(left, right)
        close = circuit.close(left, right)
        return (
            close if node.operator == "=" else circuit.both(circuit.less(left, right), circuit.negate(close))
        )

    def _calculate(self, node: core.Calculation, operands: tuple[Gate, ...]) -> Gate:
        circuit, windows = self.circuit, self.windows
        match node:
            case core.Arithmetic("+" | "-" | "*" as symbol):
                return {"+": circuit.add, "-": circuit.subtract, "*": circuit.multiply}[symbol](*operands)
            case core.Arithmetic("mod", _, core.Const(int(divisor))) if divisor > 0:
                return windows.remainder(operands[0], divisor)
            case core.Arithmetic(symbol):
                whole = OPERATORS[symbol].keeps_whole and all(gate.bounds.whole for gate in operands)
                return circuit.call(FUNCTION_NUMBERS[symbol], operands, Bounds(whole=whole))
            case core.Apply(function):
                if function not in FUNCTION_NUMBERS:
                    raise Unplayable(f"calls `{function}`, which a game cannot work out", "do without it")
                return circuit.call(FUNCTION_NUMBERS[function], operands, Bounds())
            case core.Hour():
                return windows.remainder(windows.quotient(operands[0], core.HOUR), 24)
            case core.Weekday():
                return circuit.add(windows.remainder(windows.days_from_monday(operands[0]), 7), circuit.true)
            case core.DayNumber(_, days):
                return windows.day_number(operands[0], days)
        assert_never(node)

    def _draw(self, site: int, options: int) -> Draw:
        draws, shared = self._inputs.draws, site in self._inputs.shared_sites
        if site not in draws:
            draws[site] = Draw(self.circuit.draw(len(draws), shared), shared, options)
        return draws[site]

    def _chance(self, node: core.Chance, age: int, held: Held) -> Truth:
        circuit, draw = self.circuit, self._draw(node.site, 0)
        probability = self.value(node.probability, age, held)
        draw.probabilities[probability] = None
        draw.recalled |= age > 0
        holds = circuit.less(self.memory.number(draw.uniform, age), probability)
        return Truth(holds, circuit.either(holds, circuit.negate(circuit.known(probability))))

    def _pick(self, node: core.Pick, age: int, held: Held) -> Gate:
        circuit, options = self.circuit, [self.value(option, age, held) for option in node.options]
        uniform = self.memory.number(self._draw(node.site, len(options)).uniform, age)
        chosen = options[-1]
        for place in reversed(range(len(options) - 1)):
            falls_here = circuit.less(uniform, circuit.constant((place + 1) / len(options)))
            chosen = circuit.select(falls_here, options[place], chosen)
        return chosen


# These need no delay line: they never change, or are worked out for any age.
_TIMELESS = (core.Const, core.Role, core.AgentId, core.Now)
