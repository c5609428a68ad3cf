"""The unknowns of one question: an agent's role, and the time, actions and states of its steps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from normdsl.reason import smt
from normdsl.reason.history import History, Moment, Reading, Setting
from normdsl.reason.numbers import exact
from normdsl.reason.shape import joint, shape
from normdsl.reason.smt import NO, YES, Sort, Value
from normdsl.reason.solver import Script
from normdsl.semantics.core import Node, Type


@dataclass(frozen=True)
class Slot:
    """A place for a step, which the history has if `present` holds."""

    present: str
    time: str
    actions: Mapping[str, str]
    states: Mapping[str, Value]


class Signature:
    """Texts are numbered, unless a pattern has to look inside them: Z3's strings are much slower."""

    def __init__(self, script: Script, setting: Setting, formulas: Iterable[Node]) -> None:
        self.script = script
        self.setting = setting
        self.shape = joint(map(shape, formulas))
        self.actions = sorted(self.shape.actions)
        self.states = {state.name: state for state in sorted(self.shape.states, key=lambda state: state.name)}
        self.words = sorted(node.value for node in self.shape.constants if isinstance(node.value, str))
        self.text_sort: Sort = "String" if self.shape.patterns else "Int"
        self.roles = setting.roles
        self.role = script.fresh("Int")
        self.prime = script.fresh("Bool", "Int")
        script.require(f"(<= 0 {self.role} {len(self.roles) - 1})")

    def sort(self, type: Type) -> Sort:
        sorts: dict[Type, Sort] = {Type.BOOL: "Bool", Type.NUMBER: "Real", Type.TEXT: self.text_sort}
        return sorts.get(type, "Int")

    def literal(self, value: Reading, type: Type) -> Value:
        if isinstance(value, str):
            if self.text_sort == "String":
                return Value(smt.string(value), "String")
            if value not in self.words:
                self.words.append(value)
            return Value(str(self.words.index(value)), "Int")
        if type is Type.BOOL:
            return Value(YES if value else NO)
        if type is Type.NUMBER or value != int(value):
            return Value(smt.rational(exact(value)), "Real")
        return Value(smt.integer(int(value)), "Int")

    def has_role(self, names: Iterable[str]) -> str:
        return smt.either(*(f"(= {self.role} {self.roles.index(name)})" for name in names))

    def is_role(self, name: str | None) -> str:
        return self.has_role([name]) if name else YES

    def pattern(self, pattern: str) -> str:
        wild = {"*": "re.all", "?": "re.allchar"}
        parts = [wild.get(part) or f"(str.to_re {smt.string(part)})" for part in re.split(r"([*?])", pattern)]
        return f'(re.++ (str.to_re "") {" ".join(parts)})'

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
            if sort == "String":
                self.script.require(f"(str.in_re {states[name].text} {self._writable()})")
        return states

    def _writable(self) -> str:
        """The texts that a log can hold, spelt with the question's own letters and three more."""
        letters = set("".join([*self.words, *self.shape.patterns])) - {" "}
        letters |= set([letter for letter in "xyzqjkw0123456789" if letter not in letters][:3])
        letter = f"(re.union re.none {' '.join(f'(str.to_re {smt.string(one)})' for one in sorted(letters))})"
        return f'(re.++ {letter} (re.opt (re.++ (re.* (re.union {letter} (str.to_re " "))) {letter})))'

    def fixed_slot(self, step: Moment) -> Slot:
        return Slot(
            YES, smt.integer(step.time), self.fixed_actions(step.actions), self.fixed_states(step.states)
        )

    def fixed_actions(self, done: frozenset[str]) -> dict[str, str]:
        return {name: YES if name in done else NO for name in self.actions}

    def fixed_states(self, readings: Mapping[str, Reading]) -> dict[str, Value]:
        states = {}
        for name, state in self.states.items():
            value = self.literal(readings.get(name, "x" if state.type is Type.TEXT else 0), state.type)
            states[name] = value._replace(known=YES if name in readings else NO)
        return states

    def in_order(self, slots: list[Slot]) -> str:
        """Time goes on, and a carried state that has a value keeps one."""
        facts = []
        for before, after in pairwise(slots):
            facts.append(f"({'<' if self.setting.whole else '<='} {before.time} {after.time})")
            carried = (name for name, state in self.states.items() if state.carried)
            facts += (smt.implies(before.states[name].known, after.states[name].known) for name in carried)
        return smt.both(*facts)

    def history(self, slots: Iterable[Slot]) -> History:
        """The steps that the latest model puts in some free slots."""
        role = self.roles[int(self.script.value(self.role))] if self.setting.vocabulary.roles else None
        return History(role, tuple(self.moment(slot) for slot in slots if self.script.value(slot.present)))

    def done(self, slot: Slot) -> frozenset[str]:
        return frozenset(name for name, done in slot.actions.items() if self.script.value(done))

    def moment(self, slot: Slot) -> Moment:
        value = self.script.value
        states = {
            name: self._reading(name, state) for name, state in slot.states.items() if value(state.known)
        }
        return Moment(int(value(slot.time)), self.done(slot), states)

    def _reading(self, name: str, state: Value) -> Reading:
        value = self.script.value(state.text)
        if isinstance(value, Fraction):
            return int(value) if value.denominator == 1 else float(value)
        if self.states[name].type is Type.TEXT and isinstance(value, int):
            return self.words[value] if 0 <= value < len(self.words) else self._unnamed(value)
        return value

    def _unnamed(self, number: int) -> str:
        word = f"other {number}"
        while word in self.words:
            word += "_"
        return word
