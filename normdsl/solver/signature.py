"""The unknowns of one question: an agent's role, and the time, actions and states of its steps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, pairwise

from normdsl.language import dates
from normdsl.language.core import DAY, MAX_WHOLE, Node, Type
from normdsl.language.model import matcher
from normdsl.solver import smt
from normdsl.solver.footprint import footprint, joint
from normdsl.solver.history import Domain, Reading, Trace, TraceStep
from normdsl.solver.numbers import exact
from normdsl.solver.patterns import covers, is_wild, overlap, spell
from normdsl.solver.session import Script
from normdsl.solver.smt import NO, YES, Sort, Value

_BLANK: Mapping[Type, Reading] = {Type.BOOL: False, Type.NUMBER: 0, Type.TEXT: "x", Type.TIME: 0}


@dataclass(frozen=True)
class Slot:
    """A place for a step, which the history has if `present` holds."""

    present: str
    time: str
    actions: Mapping[str, str]
    states: Mapping[str, Value]


class Signature:
    """Texts are numbers: a known word has its place in `words`, and any other number is some other text."""

    def __init__(self, script: Script, setting: Domain, formulas: Iterable[Node]) -> None:
        self.script = script
        self.setting = setting
        self.shape = joint(map(footprint, formulas))
        self.actions = sorted(self.shape.actions)
        self.states = {state.name: state for state in sorted(self.shape.states, key=lambda state: state.name)}
        times = [name for name, state in self.states.items() if state.type is Type.TIME]
        # The states that may be bare dates, and for the name of each one's flag, the state.
        self.bare_states = frozenset(() if setting.whole else times)
        self.bare_flags = {dates.bare_flag(name).name: name for name in times}
        self.words: list[str] = []
        self.patterns = {
            one: script.fresh("Bool", "Int") for one in sorted(self.shape.patterns) if is_wild(one)
        }
        self._variants: dict[int, int] = {}
        self.roles = setting.roles
        self.role = script.fresh("Int")
        self.prime = script.fresh("Bool", "Int")
        script.require(f"(<= 0 {self.role} {len(self.roles) - 1})")

    def sort(self, type: Type) -> Sort:
        return "Bool" if type is Type.BOOL else "Real" if type is Type.NUMBER else "Int"

    def literal(self, value: Reading, type: Type) -> Value:
        if isinstance(value, str):
            return Value(self._word(value), "Int")
        if type is Type.BOOL:
            return Value(YES if value else NO)
        if type is Type.NUMBER or value != int(value):
            return Value(smt.rational(exact(value)), "Real")
        return Value(smt.integer(int(value)), "Int")

    def has_role(self, names: Iterable[str]) -> str:
        return smt.either(*(f"(= {self.role} {self.roles.index(name)})" for name in names))

    def is_role(self, name: str | None) -> str:
        return self.has_role([name]) if name else YES

    def _word(self, word: str) -> str:
        if word not in self.words:
            for pattern, function in self.patterns.items():
                matches = YES if matcher([pattern]).match(word) else NO
                self.script.require(f"(= ({function} {len(self.words)}) {matches})")
            self.words.append(word)
        return str(self.words.index(word))

    def like(self, text: str, pattern: str) -> str:
        return (
            f"({self.patterns[pattern]} {text})" if is_wild(pattern) else f"(= {text} {self._word(pattern)})"
        )

    def is_text(self, text: str) -> str:
        """What the patterns that any text matches have to do with each other."""
        facts = [self.like(text, one) for one in self.patterns if covers(one, "?*")]
        for first, second in combinations(self.patterns, 2):
            one, other = self.like(text, first), self.like(text, second)
            facts.append(YES if overlap(first, second) else smt.negate(smt.both(one, other)))
            facts.append(smt.implies(other, one) if covers(first, second) else YES)
            facts.append(smt.implies(one, other) if covers(second, first) else YES)
        return smt.both(*facts)

    def free_slot(self, present: str, fixed: Mapping[str, bool] | None = None) -> Slot:
        """A step that may be anything, but for the actions that are `fixed`."""
        return Slot(present, self.script.fresh("Int"), self.free_actions(fixed), self._free_states())

    def free_actions(self, fixed: Mapping[str, bool] | None = None) -> dict[str, str]:
        given = {name: YES if done else NO for name, done in (fixed or {}).items()}
        return {name: given.get(name) or self.script.fresh("Bool") for name in self.actions}

    def _free_states(self) -> dict[str, Value]:
        states = {}
        for name, state in self.states.items():
            known = self.script.fresh("Bool") if name in self.shape.optional else YES
            sort = self.sort(state.type)
            states[name] = Value(self.script.fresh(sort), sort, known)
            if state.type is Type.TEXT:
                self.script.require(self.is_text(states[name].text))
                for pattern in self.patterns:
                    self.script.constant(self.like(states[name].text, pattern))
        for flag, name in self.bare_flags.items():
            midnight = NO if self.setting.whole else f"(= (mod {states[name].text} {DAY}) 0)"
            self.script.require(smt.implies(states[flag].text, midnight))
        return states

    def fixed_slot(self, step: TraceStep) -> Slot:
        return Slot(
            YES, smt.integer(step.time), self.fixed_actions(step.actions), self.fixed_states(step.states)
        )

    def fixed_actions(self, done: frozenset[str]) -> dict[str, str]:
        return {name: YES if name in done else NO for name in self.actions}

    def fixed_states(self, readings: Mapping[str, Reading]) -> dict[str, Value]:
        states = {}
        for name, state in self.states.items():
            value = self.literal(readings.get(name, _BLANK[state.type]), state.type)
            states[name] = value._replace(known=YES if name in readings or name in self.bare_flags else NO)
        return states

    def in_order(self, slots: list[Slot]) -> str:
        """Time goes on, and a carried state that has a value keeps one."""
        facts = []
        for before, after in pairwise(slots):
            facts.append(f"({'<' if self.setting.whole else '<='} {before.time} {after.time})")
            carried = (name for name, state in self.states.items() if state.carried)
            facts += (smt.implies(before.states[name].known, after.states[name].known) for name in carried)
        return smt.both(*facts)

    def history(self, slots: Iterable[Slot], usual: TraceStep | None = None) -> Trace:
        """The steps that the latest model puts in some free slots.

        The actions and states that the question does not mention are as in the `usual` step, or else blank.
        """
        usual = usual or TraceStep(0)
        role = self.roles[int(self.script.value(self.role))] if self.setting.vocabulary.roles else None
        actions = usual.actions - self.shape.actions
        states = {
            name: usual.states.get(name, _BLANK[state.type])
            for name, state in self.setting.vocabulary.states.items()
            if name not in self.states
        }
        steps = (self.moment(slot) for slot in slots if self.script.value(slot.present))
        return Trace(
            role,
            tuple(TraceStep(one.time, one.actions | actions, {**states, **one.states}) for one in steps),
        )

    def done(self, slot: Slot) -> frozenset[str]:
        return frozenset(name for name, done in slot.actions.items() if self.script.value(done))

    def moment(self, slot: Slot) -> TraceStep:
        value = self.script.value
        states = {
            name: self._reading(name, state) for name, state in slot.states.items() if value(state.known)
        }
        return TraceStep(int(value(slot.time)), self.done(slot), states)

    def _reading(self, name: str, state: Value) -> Reading:
        value = self.script.value(state.text)
        if isinstance(value, Fraction):
            return int(value) if value.denominator == 1 or abs(value) > MAX_WHOLE else float(value)
        if self.states[name].type is not Type.TEXT:
            return value
        if 0 <= value < len(self.words):
            return self.words[value]
        matched = [
            one
            for one in self.patterns
            if self.script.value(self.script.constant(self.like(state.text, one)))
        ]
        variant = self._variants.setdefault(value, len(self._variants))
        return spell(matched, [*self.patterns, *self.words], variant)
