"""Core formulas as English clauses, and core terms as noun phrases, in full.

A formula holds terms and a term may hold formulas, so one class says both. A negation is pushed inwards until it
can fall on a verb. Each time operator speaks of its operand from another step, which gets a name ("step S") where
the operand looks on from it, so that no "this step" has two readings.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import assert_never

from normdsl.language import build, core
from normdsl.language.analysis.guards import guards_of
from normdsl.language.core import Node, Type, Window
from normdsl.language.lowering.terms import type_of
from normdsl.language.model import Clock, Norm, Sort, Vocabulary
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.language.printer.formulas import (
    MAX_SHOWN,
    action_names,
    arguments_of,
    constant_form,
    has_default_filter,
    is_count,
    oriented,
    recalled_bool,
    top_roles,
)
from normdsl.language.printer.sugar import Ordering, member_of, nested, sort_of, with_orderings
from normdsl.semantics import phrases, time_words, words
from normdsl.semantics.phrases import NounPhrase, Phrase, being, lead, there_is, unjoinable
from normdsl.semantics.time_words import HERE
from normdsl.semantics.words import named, quoted, series

_RELATIVE = (core.Neighbour, core.Reach, core.Matched, core.Aggregate, core.Prior)
_WORKED_OUT = core.Arithmetic | core.Hour | core.Weekday
# A patient does not "do" a test, so that verb is left out.
_VERB = re.compile(r"(?!Does$|Has$|Was$)[A-Za-z][a-z]*[a-hj-rtv-z]s")


@dataclass(frozen=True)
class Speaker:
    """Speaks from the step called `here`, of the agent called `who`.

    Where a norm has `others`, each state and action says whose it is. `held` has each `let` variable's value,
    and the speaker at the place where it was held. `sorts` has the sort of each variable that has one. `given` are
    the formulas that the norm's condition has already said of this step. `in_world`, an action is done and not
    recorded, and the `shared` states are nobody's. `draws` gathers each mention of a draw, and `named_draws` are
    given a number. `wanted` is the sort of the value that a world's line gives.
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
    sorts: Mapping[core.Var, Sort | None] = field(default_factory=dict)
    given: tuple[Node, ...] = ()
    wanted: Sort | None = None
    in_world: bool = False
    shared: frozenset[str] = frozenset()
    draws: list[Node] = field(default_factory=list)
    named_draws: tuple[Node, ...] = ()

    @staticmethod
    def of(norm: Norm, vocabulary: Vocabulary) -> Speaker:
        others = core.Agents in norm.kinds
        return Speaker(vocabulary, norm.clock, others, count(), sorts=dict(norm.variables))

    def say(self, node: Node, negated: bool = False) -> Phrase:
        # Shared parts are said each time, which could take for ever.
        if next(self.said) > MAX_SHOWN:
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
            case core.Action() | core.Event():
                return self._actions([node], False, negated)
            case core.DataQuantifier():
                return self._over_data(node, negated)
            case core.Matched():
                return phrases.untrue("", self._matched(node)) if negated else self._matched(node)
            case core.Role(names):
                roles = top_roles(names, self.vocabulary)
                return self._either(self.who, [*map(words.with_article, roles)], negated)
            case core.Compare():
                return self._comparison(node, negated)
            case core.Like(operand, patterns):
                choices = series([*map(quoted, patterns)], "or")
                if len(patterns) > 1:
                    choices = f"any of {choices}"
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
            case core.Chance(_, probability):
                draw = f"a draw with a chance of {self.term(probability).operand}{self._draw_name(node)}"
                outcome = "fail" if negated else "succeed"
                return Phrase(f"{draw} {outcome}s", f"{draw} must {outcome}", plain=True, closed=True)
            case core.Linked(viewer, seen):
                return being(self.term(seen).text, f"a neighbour of {self.term(viewer).text}", negated)
            case core.LogWide(body):
                return lead("taking the steps of all agents together,", self.say(body, negated))
            case core.Let():
                return self.holding(node).say(node.body, negated)
            case core.Var() if node in self.held:
                held, speaker = self.held[node]
                phrase = speaker.say(held, negated)
                return phrase if speaker.here == self.here else lead(f"at {speaker.from_afar},", phrase)
            case (
                core.State() | core.Now() | core.AgentId() | core.Tally() | core.Prior() | core.Aggregate()
                | core.Arithmetic() | core.Apply() | core.Hour() | core.Weekday() | core.DayNumber()
                | core.If() | core.Pick() | core.Var()
            ):  # fmt: skip
                return self._is(node, "false" if negated else "true")
        assert_never(node)

    def _is(self, node: Node, what: str, negated: bool = False) -> Phrase:
        term = self.term(node)
        return being(term.text, what, negated, plain=term.simple)

    def _either(self, subject: str, choices: Sequence[str], negated: bool) -> Phrase:
        if len(choices) == 1:
            return being(subject, choices[0], negated)
        either = f"neither {series(choices, 'nor')}" if negated else f"either {series(choices, 'or')}"
        return replace(being(subject, either), negative=negated)

    def _junction(self, operands: Sequence[Node], both: bool, negated: bool) -> Phrase:
        first = operands[0]
        if action_names(operands) and self._share_words(operands):
            return self._actions(operands, both, negated)
        if not both and len(parts := with_orderings(operands, self.vocabulary, self.sorts)) < len(operands):
            said = [
                self._ordering(part, negated) if isinstance(part, Ordering) else self.say(part, negated)
                for part in parts
            ]
            return said[0] if len(said) == 1 else phrases.all_of(said) if negated else phrases.any_of(said)
        roles = [operand for operand in operands if isinstance(operand, core.Role)]
        if not both and len(roles) == len(operands):
            any_role = core.Role(tuple(dict.fromkeys(name for role in roles for name in role.names)))
            return self.say(any_role, negated)
        if not both and (values := _choices(operands)) and (subject := self.term(first.children[0])).simple:
            choices = [self._beside(value, first.children[0]).text for value in values]
            return self._either(subject.text, choices, negated)
        if not both and not negated and isinstance(first, core.Not):
            condition = self.say(first.operand)
            if not condition.items and "," not in condition.text:
                return lead(f"if {condition.text}, then", self.say(build.any_of(operands[1:])))
        if all(isinstance(operand, core.Not) for operand in operands):
            return self._junction([operand.children[0] for operand in operands], not both, not negated)
        said = [self.say(operand, negated) for operand in operands]
        return phrases.all_of(said) if both != negated else phrases.any_of(said)

    def _share_words(self, actions: Sequence[Node]) -> bool:
        """Whether one clause can say all these actions."""
        declared = [self.vocabulary.actions[name] for name in action_names(actions)]
        data = {action.parameters for action in declared} if arguments_of(actions[0]) else {()}
        return len({self._verb(action.name) for action in declared}) == len(data) == 1

    def _ordering(self, ordering: Ordering, negated: bool) -> Phrase:
        left, symbol, right, _ = ordering
        subject, other = self.term(left), self._beside(right, left)
        ranks = words.RANK if isinstance(right, core.Const) else words.RANK_OF_TERMS
        relation = ranks[words.OPPOSITE[symbol] if negated else symbol]
        return being(subject.text, relation + other.text, plain=subject.simple and other.simple)

    def _beside(self, term: Node, other: Node) -> NounPhrase:
        """A term that is compared with another, whose sort it may be a member of."""
        member = member_of(sort_of(other, self.vocabulary, self.sorts), term)
        return self.term(term) if member is None else NounPhrase(named(member))

    def _over_data(self, node: core.DataQuantifier, negated: bool) -> Phrase:
        quantifiers = nested(node)
        inner, body = self._ranging(quantifiers), quantifiers[-1].body
        values = series([inner.term(one.variable).text for one in quantifiers], "and") + self._among(
            quantifiers
        )
        if negated and isinstance(body, core.Not):
            return lead(f"for every {values},", inner.say(body.operand))
        return there_is(f"{'no' if negated else 'some'} {values} for which", inner.say(body))

    def _ranging(self, quantifiers: Sequence[core.DataQuantifier]) -> Speaker:
        """The speaker inside these quantifiers."""
        sorts = {one.variable: self.vocabulary.open_sorts[one.sort] for one in quantifiers}
        held = {variable: value for variable, value in self.held.items() if variable not in sorts}
        return replace(self, sorts={**self.sorts, **sorts}, held=held)

    def _among(self, quantifiers: Sequence[core.DataQuantifier]) -> str:
        """Where the values come from, unless the formula's own actions say so."""
        if all(map(guards_of, quantifiers)):
            return ""
        return f" in {self.who}'s history" if self.others else " in this history"

    def _matched(self, node: core.Matched) -> Phrase:
        inner, naming = self.at_another_step(node.reply)
        rival, rival_naming = inner.at_another_step(node.trigger)
        step = f"{time_words.steps('some', node.window, self.clock, self.here)}{naming}"
        earlier = "an earlier step" if self.here == HERE else f"a step before {self.here}"
        free = f"(one not already matched to {earlier}{rival_naming} at which {rival._clause(node.trigger)})"
        reply = inner.say(node.reply)
        is_plain = reply.plain and not naming and not reply.negative
        reply = reply.then(f"at {step} {free}") if is_plain else lead(f"at {step} {free},", reply)
        if (
            self.here == HERE
            and not self.named_agents
            and set(build.conjuncts(node.trigger)) <= set(self.given)
        ):
            return reply
        return phrases.all_of([self.say(node.trigger), reply])

    def _verb(self, action: str) -> str | None:
        """An action's verb, if it reads as one."""
        verb = self.vocabulary.actions[action].verb
        if verb != action and _VERB.fullmatch(verb):
            return verb.lower()
        return "does" if self.in_world else None

    def _done(
        self,
        names: Sequence[str],
        what: str,
        negated: bool = False,
        plural: bool = False,
        modal: str = "must",
    ) -> Phrase:
        """With the actions' verb if it reads as one, and else as "recorded", whose duty takes the `modal`."""
        verbs = set(map(self._verb, names))
        if len(verbs) == 1 and (verb := verbs.pop()):
            return phrases.doing(self.who, verb, what, negated)
        recorded = f"recorded for {self.who}" if self.others else "recorded"
        return being(what, recorded, negated, verb="are" if plural else "is", modal=modal)

    def _sort(self, names: Sequence[str]) -> str | None:
        sorts = (sort for sort, members in self.vocabulary.sorts.items() if set(members) == set(names))
        return next(map(named, sorts), None) if len(names) > phrases.MOST_IN_A_LINE else None

    def _actions(self, actions: Sequence[Node], both: bool, negated: bool) -> Phrase:
        names = action_names(actions)
        return self._with_arguments(self._bare_actions(names, both, negated), actions[0])

    def _with_arguments(self, done: Phrase, action: Node) -> Phrase:
        """An argument is told by its sort, or by its column if the action has that sort twice."""
        if not isinstance(action, core.Event):
            return done
        parameters = self.vocabulary.actions[action.name].parameters
        said = []
        for parameter, argument in zip(parameters, action.arguments, strict=True):
            if argument is None:
                continue
            sort, member = parameter.sort, member_of(parameter.sort, argument)
            value = self.term(argument).operand if member is None else named(member)
            if [one.sort for one in parameters].count(sort) > 1 or sort.name.startswith("{"):
                said.append(f"{value} as the {words.state_noun(parameter.column)}")
            elif argument in self.held:
                said.append(f"{value} as the {named(sort.name)}")
            else:
                said.append(f"{named(sort.name)} {value}" if isinstance(argument, core.Const) else value)
        data = f" with {series(said, 'and')}"
        is_short = len(said) == 1 and "(" not in data
        return replace(done, text=done.text + data, must=done.must + data, closed=done.closed and is_short)

    def _bare_actions(self, names: Sequence[str], both: bool, negated: bool) -> Phrase:
        objects, sort = [*map(named, names)], self._sort(names)
        if len(names) == 1:
            return self._done(names, objects[0], negated)
        if both:
            together = self._done(names, series(objects, "and"), negated, plural=True)
            needs_word = negated or not self._verb(names[0])
            return together.then("together") if needs_word else Phrase(together.text, together.must)
        if not negated:
            return unjoinable(self._done(names, f"some {sort}" if sort else series(objects, "or")))
        none = self._done(names, f"no {sort}" if sort else f"none of {series(objects, 'or')}", modal="may")
        return replace(none, negative=True, closed=bool(sort))

    def _comparison(self, node: core.Compare, negated: bool) -> Phrase:
        if recalled_bool(node):
            return self._is(node.left, "false" if negated else "true")
        left, symbol, right = oriented(node, negated)
        match left, symbol, right:
            case core.Arithmetic("mod", whole, core.Const(2)), "=" | "!=", core.Const(0 | 1 as rest):
                return self._is(whole, "odd" if rest else "even", negated)
            case core.Arithmetic("mod", whole, core.Const() as divisor), "=" | "!=", core.Const(0):
                return self._is(whole, words.multiple_of(self.term(divisor).text), negated)
            case core.Tally(cases), _, core.Const(int(amount)) if (
                symbol != "!="
                and (names := action_names(cases))
                and (not arguments_of(cases[0]) or self._share_words(cases))
            ):
                among = f"of {series([*map(named, names)], 'and')}"
                among = (
                    f"{'kind' if amount == 1 else 'kinds'} of {sort}"
                    if (sort := self._sort(names))
                    else among
                )
                done = self._done(names, f"{words.how_many(symbol, amount)} {among}", plural=amount != 1)
                return unjoinable(self._with_arguments(done, cases[0]))
            case _, "<" | ">=", _ if isinstance(left, _WORKED_OUT) and not isinstance(
                right, core.Const | _WORKED_OUT
            ):
                left, symbol, right = right, ">" if symbol == "<" else "<=", left
        subject, other = self._beside(left, right), self._beside(right, left)
        relation = (words.TIME_ORDER if type_of(left) is Type.TIME else words.ORDER)[symbol]
        if not relation and isinstance(right, core.Const) and right.type is Type.DATE:
            relation = "on "
        if not relation and not isinstance(right, core.Const):
            relation = "the same as "
        return being(
            subject.text, relation + other.text, symbol == "!=", plain=subject.simple and other.simple
        )

    def at_another_step(
        self, *formulas: Node, always_named: bool = False, pronoun: str = "it"
    ) -> tuple[Speaker, str]:
        """The speaker there, and words that name the step if the formulas look on from it."""
        if not always_named and not any(map(_looks_on, formulas)):
            return replace(self, here="that step"), ""
        name = f"step S{self.named_steps + 1 if self.named_steps else ''}"
        return replace(self, here=name, named_steps=self.named_steps + 1), f" (call {pronoun} {name})"

    def _neighbour(self, node: core.Neighbour, negated: bool) -> Phrase:
        window, operand = node.window, node.operand
        far, step = (
            time_words.distance(window, self.clock),
            time_words.adjacent_step(window.forward, self.here),
        )
        if not far and isinstance(operand, core.Reach) and operand.window == Window(window.forward):
            return self.say(core.Reach(window, operand.through, operand.goal), negated)
        inner, naming = self.at_another_step(operand)
        body = inner.say(operand)
        if far:
            far = f"{far} away" if window.low else far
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
            steps = time_words.steps("any" if body.negative else "every" if negated else "some", *where)
            return body.then(f"at {steps}")
        if negated and not isinstance(goal, core.Not):
            return self._never(window, naming, inner.say(goal))
        return lead(f"at {time_words.steps('every' if negated else 'some', *where)}{naming},", body)

    def _never(self, window: Window, naming: str, phrase: Phrase) -> Phrase:
        if window.strict or window.low:
            return there_is(
                f"{time_words.steps('no', window, self.clock, self.here)}{naming} at which", phrase
            )
        return phrases.untrue(f"at {time_words.steps('any', window, self.clock, self.here)}{naming} ", phrase)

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
        return lead(f"at {time_words.steps('some', window, self.clock, self.here)}{naming},", both)

    def other(self, roles: tuple[str, ...]) -> tuple[Speaker, str]:
        """The speaker for an agent of a role, and the noun that brings that agent in."""
        role, number = named(top_roles(roles, self.vocabulary)[0]), self.named_agents + 1
        who = f"{role} no. {number}" if number > 1 else f"that {role}"
        return replace(
            self, who=who, named_agents=number
        ), f"{role} (call them {who})" if number > 1 else role

    def holding(self, node: core.Let) -> Speaker:
        sorts = {**self.sorts, node.variable: sort_of(node.value, self.vocabulary, self.sorts)}
        return replace(self, held={**self.held, node.variable: (node.value, self)}, sorts=sorts)

    @property
    def from_afar(self) -> str:
        return "the step being judged" if self.here == HERE else self.here

    def term(self, node: Node) -> NounPhrase:
        if next(self.said) > MAX_SHOWN:
            return NounPhrase("…")
        match node:
            case core.Const(str(text)):
                member = member_of(self.wanted, node)
                return NounPhrase(quoted(text) if member is None else named(member))
            case core.Const(int(amount), Type.DURATION):
                return NounPhrase(time_words.length(amount, Clock.TIMESTAMPS))
            case core.Const():
                return NounPhrase(_literal(node))
            case core.State():
                return NounPhrase(self._state(node))
            case core.Now():
                return NounPhrase("the time")
            case core.AgentId():
                return NounPhrase(self.who)
            case core.Var(name) if node not in self.held:
                sort = self.sorts.get(node)
                return NounPhrase(f"{named(sort.name)} {name}" if sort else name)
            case core.Var():
                value, holder = self.held[node]
                term = holder.term(value)
                if holder.here == self.here or isinstance(value, core.AgentId):
                    return term
                return NounPhrase(f"{term.operand} at {holder.from_afar}", False)
            case core.Let():
                return self.holding(node).term(node.body)
            case core.Arithmetic(symbol, left, right):
                return NounPhrase(
                    f"{self.term(left).operand} {OPERATORS[symbol].english} {self.term(right).operand}",
                    False,
                )
            case core.Apply(name, arguments):
                function, operands = FUNCTIONS[name], [self.term(argument).operand for argument in arguments]
                return NounPhrase(function.filled(function.english, operands), False)
            case core.Hour(time) | core.Weekday(time) | core.DayNumber(time):
                of = "" if isinstance(time, core.Now) else f" of {self.term(time).operand}"
                return NounPhrase(words.calendar_term(node) + of, not of)
            case core.Prior(operand):
                inner, naming = self.at_another_step(operand)
                return NounPhrase(
                    f"{inner._fetched(operand)} at the {time_words.adjacent_step(False, self.here)}{naming}",
                    False,
                )
            case core.Tally(cases):
                return NounPhrase(
                    f"the number of these that hold ({'; '.join(self.say(c).inline for c in cases)})", False
                )
            case core.If():
                # It is always in brackets, or its condition could be taken for the whole clause's.
                return NounPhrase(f"({self._branches(node)})")
            case core.Pick(_, options):
                among = series([*map(self._fetched, options)], "and")
                return NounPhrase(f"a random pick from {among}{self._draw_name(node)}", False)
            case core.Aggregate():
                return NounPhrase(self._aggregate(node), False)
            case core.Agents("count", roles, body):
                inner, person = self.other(roles)
                whom = f"for whom, at that time, {inner._clause(body)}"
                return NounPhrase(f"the number of agents in the role {person} {whom}", False)
            case core.DataQuantifier("count", variable, body=body):
                inner = self._ranging([node])
                which = f"{inner.term(variable).text}{self._among([node])} for which {inner._clause(body)}"
                return NounPhrase(f"the number of different values of {which}", False)
            case core.LogWide(body) if not core.is_formula(body):
                return NounPhrase(f"{self.term(body).operand} over the steps of all agents together", False)
            case (
                core.Action() | core.Role() | core.Not() | core.And() | core.Or() | core.Known() | core.Compare()
                | core.Like() | core.Prime() | core.Neighbour() | core.Reach() | core.Agents() | core.LogWide()
                | core.Chance() | core.Linked() | core.Event() | core.DataQuantifier() | core.Matched()
            ):  # fmt: skip
                return NounPhrase(f"whether {self._clause(node)}", False)
        assert_never(node)

    def _branches(self, node: core.If) -> str:
        first = f"{self.term(node.then).operand} if {self._clause(node.condition)}"
        if isinstance(node.otherwise, core.If) and next(self.said) <= MAX_SHOWN:
            return f"{first}, or else {self._branches(node.otherwise)}"
        return f"{first}, and otherwise {self.term(node.otherwise).operand}"

    def _draw_name(self, draw: Node) -> str:
        self.draws.append(draw)
        return f" (draw no. {self.named_draws.index(draw) + 1})" if draw in self.named_draws else ""

    def _state(self, state: core.State) -> str:
        noun = words.state_noun(state.name)
        if self.others and state.name not in self.shared:
            return f"{self.who}'s latest {noun}" if state.carried else f"{self.who}'s {noun}"
        return f"the latest {noun}" if state.carried else noun

    def _fetched(self, node: Node) -> str:
        """A term that is read at other steps, where a bool is held as a tally of one."""
        is_bool = isinstance(node, core.Tally) and len(node.operands) == 1
        return self.term(node.children[0] if is_bool else node).operand

    def _clause(self, formula: Node) -> str:
        phrase = self.say(formula)
        return phrase.inline if phrase.closed or phrase.items else f"({phrase.text})"

    def _aggregate(self, node: core.Aggregate) -> str:
        inner, each = self.at_another_step(node.operand, node.where, pronoun="each")
        period = time_words.period(node.window, self.clock, self.here)
        if is_count(node):
            where = "" if node.where is core.TRUE else f" at which {inner._clause(node.where)}"
            return f"the number of steps {period}{each}{where}"
        value = inner._fetched(node.operand)
        of = "of " if value.startswith(("the ", "that ", "(")) else ""
        aggregate = f"the {words.AGGREGATES[node.function]} {of}{value} {period}"
        if has_default_filter(node):
            return f"{aggregate} over steps{each}" if each else aggregate
        return f"{aggregate} over the steps{each} at which {inner._clause(node.where)}"


def _looks_on(formula: Node) -> bool:
    """Whether a formula reads other steps, or holds a value for them. An argument is held only for its action."""
    return formula.contains(_RELATIVE) or (
        formula.contains([core.Let])
        and any(
            isinstance(node, core.Let) and not node.variable.name.startswith("@argument")
            for node in core.walk(formula)
        )
    )


def _literal(constant: core.Const) -> str:
    """A number, a bool, a date or a time as the language writes it, but with no quotes."""
    return "".join(token.content or token.text for token in constant_form(constant).tokens)


def _choices(formulas: Sequence[Node]) -> list[Node]:
    """The values, if the formulas are what `x in {...}` was lowered to."""
    equal = [one for one in formulas if isinstance(one, core.Compare) and one.operator == "="]
    values = [one.right for one in equal if one.left is equal[0].left and isinstance(one.right, core.Const)]
    return [*values] if len(values) == len(formulas) else []
