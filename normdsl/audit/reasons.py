"""Why a formula is true, false or unknown at a step, in words, from the evaluator's own results."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from normdsl.audit.values import Values
from normdsl.diagnostics import counted
from normdsl.evaluate.batch import bits, domains, temporal
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.nearest import nearest
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.evaluate.batch.readings import UNLIMITED
from normdsl.evaluate.batch.relations import Spans
from normdsl.evaluate.batch.support import is_rigid
from normdsl.language import build, core, dates, printer
from normdsl.language.analysis.guards import guards_of
from normdsl.language.core import Node, Window
from normdsl.language.model import Vocabulary
from normdsl.semantics import time_words, words

MOST_PARTS = 3
MOST_FACTS = 60
_MISSING = "a value that it needs is missing"


class _Fact(NamedTuple):
    """One clause of a reason. If it opens with a formula or a term, `subject` is that as it is shown."""

    text: str
    subject: str | None = None


class Reasons(Values):
    """Follows a formula down to the parts that decide it at a step, and states their values there."""

    def __init__(self, evaluator: Evaluator, vocabulary: Vocabulary, agent: str) -> None:
        super().__init__(evaluator, vocabulary, agent)
        self._steps: dict[tuple[Node, bool | None], bits.Indices] = {}
        self._told: frozenset[core.Var] = frozenset()

    def bound(self, values: Mapping[core.Var, float]) -> Self:
        """The reasons for one binding, whose values the caller states."""
        inner = self.holding(values)
        inner._told = self._told.union(values)
        return inner

    def why(self, formula: Node, step: int) -> str:
        return "; ".join(dict.fromkeys(fact.text for fact in self._facts(formula, step, step, MOST_FACTS)))

    def _facts(self, node: Node, step: int, origin: int, budget: int) -> list[_Fact]:
        """What makes a formula come out as it does at `step`, told from the step `origin` in some `budget` of facts."""
        holds, at = self.holds(node, step), self._when(step, origin)
        match node:
            case core.Not(core.DataQuantifier() as quantifier) | (core.DataQuantifier() as quantifier):
                if facts := self._cases(quantifier, step, origin, budget):
                    return facts
            case core.Not(operand) if node not in (build.FIRST, build.LAST):
                return self._facts(operand, step, origin, budget)
            case core.And(operands) | core.Or(operands) if budget > 1:
                deciding = [operand for operand in operands if self.holds(operand, step) is holds]
                names = [printer.show_name(part.name) for part in deciding if isinstance(part, core.Action)]
                if len(names) == len(deciding):
                    return [_Fact(words.done(names, negated=not holds) + at)]
                told = deciding[:MOST_PARTS]
                return [
                    fact for part in told for fact in self._facts(part, step, origin, budget // len(told))
                ]
            case core.Action(name):
                return [_Fact(words.done([printer.show_name(name)], negated=not holds) + at)]
            case core.Role():
                roles = self.histories.roles
                role = "missing" if holds is None or not roles else roles.names[roles.codes[step]]
                return [_Fact(words.role_is(role) + at)]
            case core.Compare() | core.Like() | core.Prime() if (
                node.free and node.free <= self._told and is_rigid(node)
            ):
                return [self._truth(node, step, origin)]
            case core.State() | core.Var() | core.Compare() | core.Like() | core.Prime():
                terms = [
                    one for one in node.children if not isinstance(one, core.Const) and one not in self._told
                ]
                terms = terms or [node]
                return [
                    fact
                    for term in terms
                    for fact in self._term_facts(term, step, origin, budget // len(terms))
                ]
            case core.Known(operand):
                return [self._about(operand, f"is {self.value(operand, step) or 'missing'}{at}")]
            case core.Reach() | core.Neighbour() if holds is None:
                return self._unsettled(node, step, origin, budget)
            case core.Reach():
                return [self._reach(node, step, origin)]
            case core.Neighbour():
                return self._neighbour(node, step, origin, budget)
            case core.Matched():
                return self._matched(node, step, origin, budget)
            case core.Event() if holds is None:
                return [self._about(node, f"is unknown{at}: an argument is missing")]
            case core.Let() if not node.contains([core.Agents]) and not self._holds_dates(node):
                return self._let(node, step, origin, budget)
        return [self._truth(node, step, origin)]

    def _truth(self, formula: Node, step: int, origin: int) -> _Fact:
        holds, at = self.holds(formula, step), self._when(step, origin)
        if holds is None:
            return self._about(formula, f"is unknown{at}: {self._cause(formula, step)}")
        return self._about(formula, f"holds{at}" if holds else f"does not hold{at}")

    def _about(self, node: Node, predicate: str) -> _Fact:
        subject = self.show(node)
        return _Fact(f"`{subject}` {predicate}", subject)

    def _when(self, step: int, origin: int) -> str:
        return "" if step == origin else f" at {self.time(step)}"

    def _holds_dates(self, node: core.Let) -> bool:
        """Such a `let` is evaluated with further variables, which its parts as written do not name."""
        bare = self.evaluator.bare_states
        return dates.by_day(node, bare) is not dates.by_day(node, frozenset()) if bare else False

    def _let(self, node: core.Let, step: int, origin: int, budget: int) -> list[_Fact]:
        """The facts of the body, and the variable's value unless one of them is about it."""
        if node.variable.is_implicit:
            inner = [one for one in core.walk(node) if isinstance(one, core.Let) and one.variable.is_implicit]
            terms = (one.value for one in inner if one.value.free <= node.free)
            told = (fact for term in terms for fact in self._term_facts(term, step, origin, budget // 2))
            return [self._truth(node, step, origin), *told]
        body = self.holding({node.variable: self._at(node.value, step)})
        facts = body._facts(node.body, step, origin, budget)
        held = self._about(node.variable, f"is {self.value(node.value, step) or 'missing'}")
        return facts if any(fact.subject == held.subject for fact in facts) else [*facts, held]

    def _cases(self, node: core.DataQuantifier, step: int, origin: int, budget: int) -> list[_Fact]:
        """The facts of the first few values for which the body comes out as the quantifier does."""
        holds, variable = self.holds(node, step), node.variable
        found = domains.cases(self.evaluator, node, self._reading(step).of(node), UNLIMITED).readings
        truths = self.evaluator.read(node.body, found)
        values = found.held[variable][np.isnan(truths) if holds is None else truths == holds]
        if not len(truths) and holds is False:
            return self._no_cases(node, step, origin)
        told, facts = values[: min(MOST_PARTS, budget - 1)].tolist(), []
        for value in told:
            inner = self.bound({variable: value})
            own = dict.fromkeys(
                one.text for one in inner._facts(node.body, step, origin, budget // len(told) - 1)
            )
            facts.append(
                _Fact(f"for {self.show(variable)} = {inner.value(variable, step)}, {' and '.join(own)}")
            )
        if told and (more := len(values) - len(told)):
            facts.append(_Fact(f"the same goes for {counted(more, 'more value')}"))
        return facts

    def _no_cases(self, node: core.DataQuantifier, step: int, origin: int) -> list[_Fact]:
        """That no action gives the variable a value, if that is so."""
        sought = build.any_of(guard.formula(node.free) for guard in guards_of(node) or ())
        is_absent = sought is not core.FALSE and self.holds(sought, step) is False
        return self._facts(sought, step, origin, MOST_PARTS) if is_absent else []

    def _matched(self, node: core.Matched, step: int, origin: int, budget: int) -> list[_Fact]:
        holds, sometime = self.holds(node, step), core.Reach(node.window, core.TRUE, node.reply)
        if not self.holds(node.trigger, step):
            return self._facts(node.trigger, step, origin, budget)
        if not self.holds(sometime, step):
            return self._facts(sometime, step, origin, budget)
        extent = self._extent(node.window, step, origin)
        reply, trigger = self.show(node.reply), self.show(node.trigger)
        if holds:
            return [_Fact(f"a step {extent} has `{reply}`, and no earlier `{trigger}` takes it")]
        verb = "may be" if holds is None else "is"
        taken = f"each step {extent} that has `{reply}` {verb} taken by an earlier `{trigger}`"
        if self._is_open(node.window, step):
            return [_Fact(taken), _Fact(self._beyond_the_log(node.window, step))]
        return [_Fact(taken)]

    def _term_facts(self, term: Node, step: int, origin: int, budget: int) -> list[_Fact]:
        value, at = self.value(term, step), self._when(step, origin)
        if isinstance(term, core.If) and budget > 1:
            reason = self._facts(term.condition, step, origin, budget // 2)
            if (holds := self.holds(term.condition, step)) is None:
                return reason
            branch = term.then if holds else term.otherwise
            if isinstance(branch, core.Const):
                return [self._about(term, f"is {value}{at}"), *reason]
            return [*self._term_facts(branch, step, origin, budget // 2), *reason]
        if value is not None:
            return [self._about(term, f"is {value}{at}")]
        if isinstance(term, core.State):
            return [
                self._about(term, f"has not been recorded yet{at}" if term.carried else f"is missing{at}")
            ]
        if isinstance(term, core.Calculation | core.Tally):
            for part in term.children:
                if math.isnan(self._at(part, step)):
                    facts = self._facts if core.is_formula(part) else self._term_facts
                    return facts(part, step, origin, budget)
            return [self._about(term, f"has no finite value{at}")]
        return [self._about(term, f"is unknown{at}: {self._cause(term, step)}")]

    def _cause(self, node: Node, step: int) -> str:
        if isinstance(node, core.Aggregate) and self._is_open(node.window, step):
            return self._beyond_the_log(node.window, step)
        if node.contains([core.Reach, core.Neighbour, core.Matched]):
            closed = OutsideLog(closed=True)
            settled = self.evaluator.kept(
                closed, lambda: Evaluator(self.histories, closed, self.evaluator.lexicon)
            )
            if not math.isnan(settled.read(node, self._reading(step))[0]):
                return "it depends on steps that the log does not have yet"
        return _MISSING

    def _is_open(self, window: Window, step: int) -> bool:
        return bool(temporal.is_open(self.evaluator, window, np.array([step]))[0])

    def _beyond_the_log(self, window: Window, step: int) -> str:
        if not window.forward:
            return "the window reaches back before the extract's start"
        if window.high is None:
            return "the history may still go on"
        return f"the deadline has not come when the log ends, at {self.time(step, self.histories.end)}"

    def _unsettled(
        self, node: core.Reach | core.Neighbour, step: int, origin: int, budget: int
    ) -> list[_Fact]:
        window = node.window
        first, stop = self._bounds(Window(window.forward, 0, window.high, window.strict), step)
        if isinstance(node, core.Neighbour) and first < stop:
            return self._facts(node.operand, step + (1 if window.forward else -1), origin, budget)
        if self._is_open(window, step):
            return [_Fact(self._beyond_the_log(window, step))]
        for part, within in zip(
            node.children[::-1], (self._bounds(window, step), (first, stop)), strict=False
        ):
            if (found := self._nearest(part, None, *within, window.forward)) is not None:
                return self._facts(part, found, origin, budget)
        return [_Fact(_MISSING)]

    def _neighbour(self, node: core.Neighbour, step: int, origin: int, budget: int) -> list[_Fact]:
        forward = node.window.forward
        adjacent, other = time_words.direction(forward).adjacent, step + 1 if forward else step - 1
        if other not in range(*self._bounds(Window(forward), step)):
            return [_Fact(f"there is no {adjacent} step")]
        if other not in range(*self._bounds(node.window, step)):
            extent = time_words.extent(node.window, self.histories.clock)
            return [_Fact(f"the {adjacent} step is {self._away(other, step)}, not {extent}")]
        if node.operand is core.TRUE:
            return [_Fact(f"there is a {adjacent} step")]
        return self._facts(node.operand, other, origin, budget)

    def _reach(self, node: core.Reach, step: int, origin: int) -> _Fact:
        window, goal = node.window, f"`{self.show(node.goal)}`"
        found = self._nearest(node.goal, True, *self._bounds(window, step), window.forward)
        side = self._bounds(Window(window.forward, strict=window.strict), step)
        if found is None:
            told = f"no step {self._extent(window, step, origin)} has {goal}"
            closest = self._nearest(node.goal, True, *side, window.forward)
            return _Fact(told if closest is None else f"{told}; the nearest is {self._away(closest, step)}")
        if self.holds(node, step):
            return self._about(node.goal, f"holds {self._away(found, step)}")
        broken = self._nearest(node.through, False, *side, window.forward)
        where = self._away(step if broken is None else broken, step)
        return self._about(node.through, f"fails {where}, short of {goal}")

    def _extent(self, window: Window, step: int, origin: int) -> str:
        return time_words.extent(window, self.histories.clock, None if step == origin else self.time(step))

    def _bounds(self, window: Window, step: int) -> tuple[int, int]:
        [first], [stop] = temporal.window_at(self.evaluator, window, np.array([step]))
        return int(first), int(stop)

    def _nearest(self, formula: Node, holds: bool | None, first: int, stop: int, forward: bool) -> int | None:
        """The first or the last step of a range at which a formula has this truth."""
        if formula.free:
            sought = build.negate(core.Known(formula) if holds is None else formula) if not holds else formula
            spans = Spans(np.array([first]), np.array([stop]))
            [found] = nearest(self.evaluator, sought, self._reading(first), spans, forward, UNLIMITED).sure
            return int(found) if first <= found < stop else None
        if (formula, holds) not in self._steps:
            values = self.evaluator.values(formula)
            self._steps[formula, holds] = np.flatnonzero(
                np.isnan(values) if holds is None else values == holds
            )
        steps = self._steps[formula, holds]
        inside = steps[slice(*steps.searchsorted([first, stop]))]
        return int(inside[0 if forward else -1]) if len(inside) else None

    def _away(self, other: int, step: int) -> str:
        if other == step:
            return "at this step"
        elapsed = abs(int(self.histories.time[other] - self.histories.time[step]))
        order = time_words.direction(other > step).order
        if elapsed == 0:
            return f"at the same time, in {'a' if other > step else 'an'} {order} row"
        return f"{printer.show_elapsed(elapsed, self.histories.clock)} {order}, at {self.time(other)}"
