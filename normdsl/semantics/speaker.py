"""Core formulas as English phrases."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import assert_never

from normdsl.language import build, core, printer
from normdsl.language.core import Node, Type, Window
from normdsl.language.lowering.terms import type_of
from normdsl.language.model import Clock, Norm, Vocabulary
from normdsl.semantics import phrases
from normdsl.semantics.phrases import HERE, Phrase, being, lead, named, quoted, series, there_is, unjoinable
from normdsl.semantics.term_phrases import Term, say_term

_RELATIVE = (core.Neighbour, core.Reach, core.Aggregate, core.Prior, core.Let)
_WORKED_OUT = core.Arithmetic | core.Hour | core.Weekday
# A patient does not "do" a test, so that verb is left out.
_VERB = re.compile(r"(?!Does$|Has$|Was$)[A-Za-z][a-z]*[a-hj-rtv-z]s")
_ORDER = {"<": "less than ", "<=": "at most ", ">": "more than ", ">=": "at least ", "=": "", "!=": ""}
_TIME_ORDER = _ORDER | {"<": "before ", "<=": "no later than ", ">": "after ", ">=": "no earlier than "}
_COUNT_ORDER = _ORDER | {"<": "fewer than ", "=": "exactly "}


@dataclass(frozen=True)
class Speaker:
    """Speaks from the step called `here`, of the agent called `who`.

    Where a norm has `others`, each state and action says whose it is. `held` has each `let` variable's value,
    and the speaker at the place where it was held.
    """

    vocabulary: Vocabulary
    clock: Clock | None
    others: bool
    said: Iterator[int]
    here: str = HERE
    who: str = "the agent"
    named_steps: int = 0
    named_agents: int = 0
    held: Mapping[Node, tuple[Node, Speaker]] = field(default_factory=dict)

    @staticmethod
    def of(norm: Norm, vocabulary: Vocabulary) -> Speaker:
        others = core.Agents in norm.kinds
        return Speaker(vocabulary, norm.clock, others, count())

    def say(self, node: Node, negated: bool = False) -> Phrase:
        # Shared parts are said each time, which could take for ever.
        if next(self.said) > printer.MAX_SHOWN:
            return Phrase("…", "…")
        if core.Not(node) in (build.FIRST, build.LAST):
            end = "first" if core.Not(node) is build.FIRST else "last"
            return being(self.here, f"the {end} of its history", not negated)
        match node:
            case core.Not(operand):
                return self.say(operand, not negated)
            case core.Const(value) if value != negated:
                return Phrase("anything at all happens", "nothing is required")
            case core.Const():
                return Phrase("the impossible happens", "the norm is breached")
            case core.And(operands) | core.Or(operands):
                return self._junction(operands, isinstance(node, core.And), negated)
            case core.Action():
                return self._actions([node.name], False, negated)
            case core.Role(names):
                roles = printer.top_roles(names, self.vocabulary)
                return self._either(self.who, [*map(phrases.with_article, roles)], negated)
            case core.Compare():
                return self._comparison(node, negated)
            case core.Like(operand, patterns):
                choices = "any of " * (len(patterns) > 1) + series([*map(quoted, patterns)], "or")
                return unjoinable(phrases.doing(self.term(operand).operand, "matches", choices, negated))
            case core.Prime(operand):
                return self._is(operand, "a prime number", negated)
            case core.Known(operand):
                return self._is(operand, "missing" if negated else "known")
            case core.Neighbour():
                return self._neighbour(node, negated)
            case core.Reach(window, core.TRUE, goal):
                return self._sometime(window, goal, negated)
            case core.Reach():
                return self._until(node, negated)
            case core.Agents(_, roles_of_other, body):
                inner, person = self.other(roles_of_other)
                if negated and isinstance(body, core.Not):
                    return lead(f"for every {person} at that time,", inner.say(body.operand))
                return there_is(
                    f"{'no' if negated else 'some'} {person} for whom, at that time,", inner.say(body)
                )
            case core.LogWide(body):
                return lead("taking the steps of all agents together,", self.say(body, negated))
            case core.Let():
                return self.holding(node).say(node.body, negated)
            case core.Var():
                held, speaker = self.held[node]
                phrase = speaker.say(held, negated)
                return phrase if speaker.here == self.here else lead(f"at {speaker.from_afar},", phrase)
            case (
                core.State() | core.Now() | core.AgentId() | core.Tally() | core.Prior() | core.Aggregate()
                | core.Arithmetic() | core.Apply() | core.Hour() | core.Weekday() | core.DayNumber()
            ):  # fmt: skip
                return self._is(node, "false" if negated else "true")
        assert_never(node)

    def _is(self, node: Node, what: str, negated: bool = False) -> Phrase:
        term = self.term(node)
        return being(term.text, what, negated, plain=term.simple)

    def _either(self, subject: str, choices: Sequence[str], negated: bool) -> Phrase:
        if len(choices) == 1:
            return being(subject, choices[0], negated)
        words = f"neither {series(choices, 'nor')}" if negated else f"either {series(choices, 'or')}"
        return replace(being(subject, words), negative=negated)

    def _junction(self, operands: Sequence[Node], both: bool, negated: bool) -> Phrase:
        first = operands[0]
        if (names := _action_names(operands)) and len(set(map(self._verb, names))) == 1:
            return self._actions(names, both, negated)
        if not both and all(isinstance(operand, core.Role) for operand in operands):
            roles = dict.fromkeys(name for operand in operands for name in operand.fields[0])
            return self.say(core.Role(tuple(roles)), negated)
        if not both and (values := _choices(operands)) and (subject := self.term(first.children[0])).simple:
            return self._either(subject.text, [self.term(value).text for value in values], negated)
        if not both and not negated and isinstance(first, core.Not):
            condition = self.say(first.operand)
            if not condition.items and "," not in condition.text:
                return lead(f"if {condition.text}, then", self.say(build.any_of(operands[1:])))
        if all(isinstance(operand, core.Not) for operand in operands):
            return self._junction([operand.children[0] for operand in operands], not both, not negated)
        parts = [self.say(operand, negated) for operand in operands]
        return phrases.all_of(parts) if both != negated else phrases.any_of(parts)

    def _verb(self, action: str) -> str | None:
        """An action's verb, if it reads as one."""
        verb = self.vocabulary.actions[action].verb
        return verb.lower() if verb != action and _VERB.fullmatch(verb) else None

    def _done(self, names: Sequence[str], what: str, negated: bool = False, plural: bool = False) -> Phrase:
        verbs = set(map(self._verb, names))
        if len(verbs) == 1 and (verb := verbs.pop()):
            return phrases.doing(self.who, verb, what, negated)
        recorded = f"recorded for {self.who}" if self.others else "recorded"
        return being(what, recorded, negated, verb="are" if plural else "is")

    def _sort(self, names: Sequence[str]) -> str | None:
        sorts = (sort for sort, members in self.vocabulary.sorts.items() if set(members) == set(names))
        return next(map(named, sorts), None) if len(names) > phrases.MOST_IN_A_LINE else None

    def _actions(self, names: Sequence[str], both: bool, negated: bool) -> Phrase:
        words, sort = [*map(named, names)], self._sort(names)
        if len(names) == 1:
            return self._done(names, words[0], negated)
        if both:
            together = self._done(names, series(words, "and"), negated, plural=True)
            needs_word = negated or not self._verb(names[0])
            return together.then("together") if needs_word else Phrase(together.text, together.must)
        if not negated:
            return unjoinable(self._done(names, f"some {sort}" if sort else series(words, "or")))
        none = self._done(names, f"no {sort}" if sort else f"none of {series(words, 'or')}")
        must = (
            none.must if self._verb(names[0]) else none.must.replace(" must be recorded", " may be recorded")
        )
        return replace(none, must=must, negative=True, closed=bool(sort))

    def _comparison(self, node: core.Compare, negated: bool) -> Phrase:
        if printer.recalled_bool(node):
            return self._is(node.left, "false" if negated else "true")
        left, symbol, right = printer.oriented(node, negated)
        match left, symbol, right:
            case core.Arithmetic("mod", whole, core.Const(2)), "=" | "!=", core.Const(0 | 1 as rest):
                return self._is(whole, "odd" if rest else "even", negated)
            case core.Arithmetic("mod", whole, core.Const() as divisor), "=" | "!=", core.Const(0):
                return self._is(whole, f"a multiple of {self.term(divisor).text}", negated)
            case core.Tally(cases), _, core.Const(int(amount)) if symbol != "!=" and _action_names(cases):
                names = _action_names(cases)
                among = f"of {series([*map(named, names)], 'and')}"
                among = f"kind{'s' * (amount != 1)} of {sort}" if (sort := self._sort(names)) else among
                return unjoinable(
                    self._done(names, f"{_COUNT_ORDER[symbol]}{amount} {among}", plural=amount != 1)
                )
            case _, "<" | ">=", _ if isinstance(left, _WORKED_OUT) and not isinstance(
                right, core.Const | _WORKED_OUT
            ):
                left, symbol, right = right, ">" if symbol == "<" else "<=", left
        subject, other = self.term(left), self.term(right)
        relation = (_TIME_ORDER if type_of(left) is Type.TIME else _ORDER)[symbol]
        if not relation and isinstance(right, core.Const) and right.type is Type.DATE:
            relation = "on "
        if not relation and not isinstance(right, core.Const):
            relation = "the same as "
        return being(
            subject.text, relation + other.text, symbol == "!=", plain=subject.simple and other.simple
        )

    def at_another_step(self, *formulas: Node, always_named: bool = False) -> tuple[Speaker, str]:
        """The speaker there, and words that name the step if the formulas look on from it."""
        if not always_named and not any(formula.contains(_RELATIVE) for formula in formulas):
            return replace(self, here="that step"), ""
        name = f"step S{self.named_steps + 1 if self.named_steps else ''}"
        return replace(self, here=name, named_steps=self.named_steps + 1), f" (call it {name})"

    def adjacent(self, forward: bool) -> str:
        if self.here == HERE:
            return "very next step" if forward else "previous step"
        return f"step just {'after' if forward else 'before'} {self.here}"

    def _neighbour(self, node: core.Neighbour, negated: bool) -> Phrase:
        window, operand = node.window, node.operand
        far, step = phrases.distance(window, self.clock), self.adjacent(window.forward)
        if not far and isinstance(operand, core.Reach) and operand.window == Window(window.forward):
            return self.say(core.Reach(window, operand.through, operand.goal), negated)
        inner, naming = self.at_another_step(operand)
        body = inner.say(operand)
        if far:
            far += " away" * bool(window.low)
            met = lead(f"the {step}{naming} is {far}, and at it", body)
            met = replace(met, must=f"the {step}{naming} must be {far}, and at it {body.must}")
        elif not body.plain or body.negative or naming:
            met = lead(f"there is a {step}{naming}, and at it", body)
            met = replace(met, must=f"there must be a {step}{naming}, and at it {body.must}")
        elif negated:
            return lead(f"at the {step}, if there is one,", inner.say(operand, negated))
        else:
            return body.then(f"at the {step}")
        return phrases.untrue("", met) if negated else met

    def _sometime(self, window: Window, goal: Node, negated: bool) -> Phrase:
        inner, naming = self.at_another_step(goal)
        body, where = inner.say(goal, negated), (window, self.clock, self.here)
        if body.plain and not naming and (negated or not body.negative):
            steps = phrases.steps("any" if body.negative else "every" if negated else "some", *where)
            return body.then(f"at {steps}")
        if negated and not isinstance(goal, core.Not):
            return self._never(window, naming, inner.say(goal))
        return lead(f"at {phrases.steps('every' if negated else 'some', *where)}{naming},", body)

    def _never(self, window: Window, naming: str, phrase: Phrase) -> Phrase:
        if window.strict or window.low:
            return there_is(f"{phrases.steps('no', window, self.clock, self.here)}{naming} at which", phrase)
        return phrases.untrue(f"at {phrases.steps('any', window, self.clock, self.here)}{naming} ", phrase)

    def _until(self, node: core.Reach, negated: bool) -> Phrase:
        window = node.window
        there, naming = self.at_another_step(always_named=True)
        inner, own_naming = there.at_another_step(node.through)
        way = f"step between {self.from_afar} and {there.here}"
        if not window.strict:
            way += " (the former counts, and the latter does not)"
        through = inner.say(node.through)
        if through.plain and not own_naming:
            through = through.then(f"at {'any' if through.negative else 'every'} {way}")
        else:
            through = lead(f"at every {way}{own_naming},", through)
        both = phrases.all_of([there.say(node.goal), through])
        if negated:
            return self._never(window, naming, both)
        return lead(f"at {phrases.steps('some', window, self.clock, self.here)}{naming},", both)

    def other(self, roles: tuple[str, ...]) -> tuple[Speaker, str]:
        """The speaker for an agent of a role, and the noun that brings that agent in."""
        role, number = named(printer.top_roles(roles, self.vocabulary)[0]), self.named_agents + 1
        who = f"{role} no. {number}" if number > 1 else f"that {role}"
        return replace(
            self, who=who, named_agents=number
        ), f"{role} (call them {who})" if number > 1 else role

    def holding(self, node: core.Let) -> Speaker:
        return replace(self, held={**self.held, node.variable: (node.value, self)})

    @property
    def from_afar(self) -> str:
        return "the step being judged" if self.here == HERE else self.here

    def term(self, node: Node) -> Term:
        return say_term(self, node)


def _action_names(formulas: Sequence[Node]) -> list[str]:
    """Empty unless they are all actions."""
    names = [formula.name for formula in formulas if isinstance(formula, core.Action)]
    return names if len(names) == len(formulas) else []


def _choices(formulas: Sequence[Node]) -> list[Node]:
    """The values, if the formulas are what `x in {...}` was lowered to."""
    equal = [one for one in formulas if isinstance(one, core.Compare) and one.operator == "="]
    values = [one.right for one in equal if one.left is equal[0].left and isinstance(one.right, core.Const)]
    return [*values] if len(values) == len(formulas) else []
