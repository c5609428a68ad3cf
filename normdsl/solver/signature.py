"""The unknowns of one question: an agent's role, and the time, actions and states of its steps.

`Signature` declares them, and decodes a model of them into a `Trace`. It also fixes the linter's assumptions: an
agent has one role, a step may have any set of actions, and a state has a value at every step unless one of the
question's formulas asks whether it is `known`. That of a closed sort is one of its members.

Times are integers and numbers are reals. A role is its index in `roles`. Texts are integers too: a word that the
question mentions is its index in `words`, and any other integer is some other text.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, pairwise

from normdsl.language import dates
from normdsl.language.core import DAY, MAX_WHOLE, Node, Type
from normdsl.language.model import fold, matcher
from normdsl.solver import smt
from normdsl.solver.footprint import footprint, joint
from normdsl.solver.history import Domain, Reading, Trace, TraceStep
from normdsl.solver.numbers import exact
from normdsl.solver.patterns import covers, is_wild, overlap, spell
from normdsl.solver.session import Script
from normdsl.solver.smt import FALSE, TRUE, Sort, Term, Value

_BLANK: Mapping[Type, Reading] = {Type.BOOL: False, Type.NUMBER: 0, Type.TEXT: "x", Type.TIME: 0}


@dataclass(frozen=True)
class Slot:
    """A place for a step, which the history has if `present` holds."""

    present: Term
    time: Term
    actions: Mapping[str, Term]
    states: Mapping[str, Value]


class Signature:
    """The symbols for the actions and states that some formulas mention."""

    def __init__(self, script: Script, domain: Domain, formulas: Iterable[Node]) -> None:
        self.script = script
        self.domain = domain
        self.footprint = joint(map(footprint, formulas))
        self.actions = sorted(self.footprint.actions)
        self.states = {
            state.name: state for state in sorted(self.footprint.states, key=lambda state: state.name)
        }
        times = [name for name, state in self.states.items() if state.type is Type.TIME]
        # The states that may be bare dates, and for the name of each one's flag, the state.
        self.bare_states = frozenset(() if domain.whole else times)
        self.bare_flags = {dates.bare_flag(name).name: name for name in times}
        self.words: list[str] = []
        # A pattern with no wildcard matches one text, but several ids.
        loose = (one for one in sorted(self.footprint.patterns) if is_wild(one) or domain.id_states)
        self.patterns = {one: script.function("Bool", "Int") for one in loose}
        self._variants: dict[int, int] = {}
        self.roles = domain.roles
        self.role = script.fresh("Int")
        self.prime = script.function("Bool", "Int")
        script.require(smt.le(0, self.role, len(self.roles) - 1))

    def sort(self, type: Type) -> Sort:
        return "Bool" if type is Type.BOOL else "Real" if type is Type.NUMBER else "Int"

    def literal(self, value: Reading, type: Type) -> Value:
        if isinstance(value, str):
            return Value(self._word(value))
        if type is Type.BOOL:
            return Value(smt.boolean(value))
        if type is Type.NUMBER or value != int(value):
            return Value(smt.rational(exact(value)))
        return Value(smt.integer(int(value)))

    def has_role(self, names: Iterable[str]) -> Term:
        return smt.or_(*(smt.eq(self.role, self.roles.index(name)) for name in names))

    def is_role(self, name: str | None) -> Term:
        return self.has_role([name]) if name else TRUE

    def _word(self, word: str) -> Term:
        if word not in self.words:
            for pattern, function in self.patterns.items():
                matches = smt.boolean(matcher([pattern]).match(fold(word)))
                self.script.require(smt.eq(function(len(self.words)), matches))
            self.words.append(word)
        return smt.integer(self.words.index(word))

    def like(self, text: Term, pattern: str) -> Term:
        return self.patterns[pattern](text) if pattern in self.patterns else smt.eq(text, self._word(pattern))

    def is_text(self, state: str, text: Term) -> Term:
        """What holds of any value of a text state.

        It is a member of its sort, if that is closed. Otherwise it matches the patterns that all texts do, and of
        two patterns one may exclude or include the other.
        """
        if members := self.domain.members(state):
            return smt.or_(*(smt.eq(text, self._word(member)) for member in members))
        facts = [self.like(text, one) for one in self.patterns if covers(one, "?*")]
        for first, second in combinations(self.patterns, 2):
            one, other = self.like(text, first), self.like(text, second)
            facts.append(TRUE if overlap(first, second) else smt.not_(smt.and_(one, other)))
            facts.append(smt.implies(other, one) if covers(first, second) else TRUE)
            facts.append(smt.implies(one, other) if covers(second, first) else TRUE)
        return smt.and_(*facts)

    def free_slot(self, present: Term, fixed: Mapping[str, bool] | None = None) -> Slot:
        """A step that may be anything, but for the actions that are `fixed`."""
        return Slot(present, self.script.fresh("Int"), self.free_actions(fixed), self._free_states())

    def free_actions(self, fixed: Mapping[str, bool] | None = None) -> dict[str, Term]:
        given = {name: smt.boolean(done) for name, done in (fixed or {}).items()}
        return {name: given.get(name) or self.script.fresh("Bool") for name in self.actions}

    def _free_states(self) -> dict[str, Value]:
        states = {}
        for name, state in self.states.items():
            known = self.script.fresh("Bool") if name in self.footprint.optional else TRUE
            states[name] = Value(self.script.fresh(self.sort(state.type)), known)
            if state.type is Type.TEXT:
                self.script.require(self.is_text(name, states[name].term))
                for pattern in self.patterns:
                    self.script.constant(self.like(states[name].term, pattern))
        for flag, name in self.bare_flags.items():
            midnight = FALSE if self.domain.whole else smt.eq(smt.mod(states[name].term, DAY), 0)
            self.script.require(smt.implies(states[flag].term, midnight))
        return states

    def fixed_slot(self, step: TraceStep) -> Slot:
        return Slot(
            TRUE, smt.integer(step.time), self.fixed_actions(step.actions), self.fixed_states(step.states)
        )

    def fixed_actions(self, done: frozenset[str]) -> dict[str, Term]:
        return {name: smt.boolean(name in done) for name in self.actions}

    def fixed_states(self, readings: Mapping[str, Reading]) -> dict[str, Value]:
        states = {}
        for name, state in self.states.items():
            value = self.literal(readings.get(name, self._blank(name, state.type)), state.type)
            states[name] = Value(value.term, smt.boolean(name in readings or name in self.bare_flags))
        return states

    def _blank(self, state: str, type: Type) -> Reading:
        return next(iter(self.domain.members(state)), _BLANK[type])

    def in_order(self, slots: list[Slot]) -> Term:
        """Time goes on, and a carried state that has a value keeps one."""
        facts = []
        for before, after in pairwise(slots):
            facts.append((smt.lt if self.domain.whole else smt.le)(before.time, after.time))
            carried = (name for name, state in self.states.items() if state.carried)
            facts += (smt.implies(before.states[name].known, after.states[name].known) for name in carried)
        return smt.and_(*facts)

    def read_trace(self, slots: Iterable[Slot], usual: TraceStep | None = None) -> Trace:
        """The steps that the latest model puts in some free slots.

        The actions and states that the question does not mention are as in the `usual` step, or else blank.
        """
        usual = usual or TraceStep(0)
        role = self.roles[int(self.script.value(self.role))] if self.domain.vocabulary.roles else None
        actions = usual.actions - self.footprint.actions
        states = {
            name: usual.states.get(name, self._blank(name, state.type))
            for name, state in self.domain.vocabulary.states.items()
            if name not in self.states
        }
        steps = (self.read_step(slot) for slot in slots if self.script.value(slot.present))
        return Trace(
            role,
            tuple(TraceStep(one.time, one.actions | actions, {**states, **one.states}) for one in steps),
        )

    def read_actions(self, slot: Slot) -> frozenset[str]:
        return frozenset(name for name, done in slot.actions.items() if self.script.value(done))

    def read_step(self, slot: Slot) -> TraceStep:
        value = self.script.value
        states = {
            name: self._reading(name, state) for name, state in slot.states.items() if value(state.known)
        }
        return TraceStep(int(value(slot.time)), self.read_actions(slot), states)

    def _reading(self, name: str, state: Value) -> Reading:
        value = self.script.value(state.term)
        if isinstance(value, Fraction):
            return int(value) if value.denominator == 1 or abs(value) > MAX_WHOLE else float(value)
        if self.states[name].type is not Type.TEXT:
            return value
        if 0 <= value < len(self.words):
            return self.words[value]
        matched = [
            one
            for one in self.patterns
            if self.script.value(self.script.constant(self.like(state.term, one)))
        ]
        variant = self._variants.setdefault(value, len(self._variants))
        return spell(matched, [*self.patterns, *self.words], variant)
