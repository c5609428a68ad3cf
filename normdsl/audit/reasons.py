"""Why a formula is true, false or unknown at a step, in words, from the evaluator's own results."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from normdsl.diagnostics import counted
from normdsl.evaluate.batch import bits, domains, slices
from normdsl.evaluate.batch.bits import Floats
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.evaluate.batch.readings import UNLIMITED, Readings
from normdsl.evaluate.batch.relations import Spans
from normdsl.language import build, core, dates, printer
from normdsl.language.core import MAX_WHOLE, Node, Type, Window
from normdsl.language.lowering.terms import branches, type_of
from normdsl.language.model import Clock, Vocabulary
from normdsl.logs.histories import NO_ITEM
from normdsl.semantics import time_words, words

MOST_PARTS = 3
MOST_FACTS = 60
MOST_TUPLES = 8
_MISSING = "a value that it needs is missing"


class _Fact(NamedTuple):
    """One clause of a reason. If it opens with a formula or a term, `subject` is that as it is shown."""

    text: str
    subject: str | None = None


class Reasons:
    """Follows a formula down to the parts that decide it at a step, and states their values there."""

    def __init__(self, evaluator: Evaluator, vocabulary: Vocabulary, agent: str) -> None:
        self.evaluator = evaluator
        self.histories = evaluator.histories
        self.vocabulary = vocabulary
        self.agent = agent
        self._values: dict[Node, Floats] = {}
        self._steps: dict[tuple[Node, bool | None], bits.Indices] = {}
        self._shown: dict[Node, str] = {}
        self._held: Mapping[core.Var, float] = {}
        self._read: dict[tuple[Node, int], float] = {}

    def holding(self, values: Mapping[core.Var, float]) -> Self:
        """The same reasons, with values for some more variables."""
        inner = copy.copy(self)
        inner._held, inner._read = {**self._held, **values}, {}
        return inner

    def why(self, formula: Node, step: int) -> str:
        return "; ".join(dict.fromkeys(fact.text for fact in self._facts(formula, step, step, MOST_FACTS)))

    def holds(self, formula: Node, step: int) -> bool | None:
        value = self._at(formula, step)
        return None if math.isnan(value) else bool(value)

    def show(self, node: Node) -> str:
        if node not in self._shown:
            self._shown[node] = printer.show(node, self.vocabulary, self.histories.clock, self.agent)
        return self._shown[node]

    def time(self, step: int, instant: int | None = None) -> str:
        """A step's time as it was written, or another instant on the same clock."""
        offset = 0 if self.histories.offset is None else int(self.histories.offset[step])
        return printer.show_time(
            int(self.histories.time[step]) if instant is None else instant, self.histories.clock, offset
        )

    def actions(self, step: int) -> tuple[str, ...]:
        histories = self.histories
        flags = np.unpackbits(histories.action_bits[:, step], bitorder="little")
        names = [histories.actions[place] for place in np.flatnonzero(flags).tolist()]
        declared = tuple(shown for name in names for shown in self._with_arguments(name, step))
        if declared or histories.activity is None or histories.activity.codes[step] < 0:
            return declared
        return (histories.activity.names[histories.activity.codes[step]],)

    def _with_arguments(self, action: str, step: int) -> list[str]:
        """An action once for each of its first few tuples at a step."""
        if (tuples := self.histories.tuples.get(action)) is None:
            return [action]
        first, stop = tuples.steps.searchsorted([step, step + 1]).tolist()
        shown = [
            ", ".join(
                self._argument(action, *pair) for pair in enumerate(column[row] for column in tuples.values)
            )
            for row in range(first, min(stop, first + MOST_TUPLES))
        ]
        more = [f"and {stop - first - MOST_TUPLES:,} more"] * (stop - first > MOST_TUPLES)
        return [*dict.fromkeys(f"{action}({arguments})" for arguments in shown), *more] or [action]

    def _argument(self, action: str, position: int, value: float) -> str:
        if math.isnan(value) or value == NO_ITEM:
            return "none" if value == NO_ITEM else "_"
        # A variable of that place, so that it is shown as the norm's own variables are.
        variable = argument_variable(self.vocabulary, action, position)
        return self.holding({variable: value}).value(variable, 0) or "_"

    def value(self, term: Node, step: int) -> str | None:
        value, kind = self._at(term, step), type_of(term)
        if math.isnan(value):
            return None
        if kind is Type.TEXT:
            return printer.show_text(self.evaluator.lexicon.text(int(value)))
        if kind is Type.BOOL:
            return "true" if value else "false"
        if kind in (Type.TIME, Type.DURATION) and (days := self._by_day(term, kind, step)):
            return days
        if kind is Type.TIME and abs(value) <= MAX_WHOLE:
            is_local = any(map(is_local_time, sources_of(term)))
            return (
                printer.show_time(int(value), self.histories.clock)
                if is_local
                else self.time(step, int(value))
            )
        if kind is Type.DURATION and self.histories.clock is Clock.TIMESTAMPS:
            return printer.show_elapsed(int(value), Clock.TIMESTAMPS)
        return f"{value:.10g}"

    def _by_day(self, term: Node, kind: Type, step: int) -> str | None:
        """The values that a time or a duration stands for, if a bare date gives it more than one."""
        if not dates.reads_dates(term, self.evaluator.bare_states):
            return None
        least, greatest = (
            int(self._at(edge, step)) for edge in dates.local_range(term, self.evaluator.bare_states)
        )
        if least == greatest:
            return None
        if kind is Type.TIME and least % core.DAY == 0:
            return printer.show_date(least)
        shown = printer.show_time if kind is Type.TIME else printer.show_elapsed
        # A day's last instant reads better as the midnight that follows it.
        low, high = (shown(round(edge, -1), Clock.TIMESTAMPS) for edge in (least, greatest))
        return f"between {low} and {high}"

    def _reading(self, step: int) -> Readings:
        return Readings(
            np.array([step]), {variable: np.array([value]) for variable, value in self._held.items()}
        )

    def _at(self, node: Node, step: int) -> float:
        if isinstance(node, core.Var):
            return self._held[node]
        if node.free:
            if (node, step) not in self._read:
                self._read[node, step] = float(self.evaluator.read(node, self._reading(step))[0])
            return self._read[node, step]
        if node not in self._values:
            self._values[node] = self.evaluator.values(node)
        return float(self._values[node][step])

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
            case core.State() | core.Var() | core.Compare() | core.Like() | core.Prime():
                terms = [term for term in node.children if not isinstance(term, core.Const)] or [node]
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
            case core.Let(variable, _, core.Event() | core.Or() | core.Let()) if variable.name.startswith(
                "@argument"
            ):
                terms = [
                    part.value
                    for part in core.walk(node)
                    if isinstance(part, core.Let) and part.value.free <= node.free
                ]
                done = self._about(
                    node, f"{'is unknown' if holds is None else 'holds' if holds else 'does not hold'}{at}"
                )
                return [
                    done,
                    *(fact for term in terms for fact in self._term_facts(term, step, origin, budget // 2)),
                ]
            case core.Let() if not node.contains([core.Agents]) and not self._holds_dates(node):
                return self._let(node, step, origin, budget)
        if holds is None:
            return [self._about(node, f"is unknown{at}: {self._cause(node, step)}")]
        return [self._about(node, f"holds{at}" if holds else f"does not hold{at}")]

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
        facts = self.holding({node.variable: self._at(node.value, step)})._facts(
            node.body, step, origin, budget
        )
        held = self._about(node.variable, f"is {self.value(node.value, step) or 'missing'}")
        return facts if any(fact.subject == held.subject for fact in facts) else [*facts, held]

    def _cases(self, node: core.DataQuantifier, step: int, origin: int, budget: int) -> list[_Fact]:
        """The facts of the first few values for which the body comes out as the quantifier does."""
        holds, variable = self.holds(node, step), node.variable
        found = domains.cases(self.evaluator, node, self._reading(step).of(node), UNLIMITED).readings
        truths = self.evaluator.read(node.body, found)
        values = found.held[variable][np.isnan(truths) if holds is None else truths == holds]
        facts = []
        for value in (told := values[: min(MOST_PARTS, budget - 1)].tolist()):
            inner = self.holding({variable: value})
            body = "; ".join(
                dict.fromkeys(
                    one.text for one in inner._facts(node.body, step, origin, budget // len(told) - 1)
                )
            )
            facts.append(_Fact(f"for {self.show(variable)} = {inner.value(variable, step)}, {body}"))
        more = len(values) - len(told)
        return [*facts, *[_Fact(f"the same goes for {counted(more, 'more value')}")] * bool(told and more)]

    def _matched(self, node: core.Matched, step: int, origin: int, budget: int) -> list[_Fact]:
        holds, sometime = self.holds(node, step), core.Reach(node.window, core.TRUE, node.reply)
        if not self.holds(node.trigger, step):
            return self._facts(node.trigger, step, origin, budget)
        if not self.holds(sometime, step):
            return self._facts(sometime, step, origin, budget)
        extent = time_words.extent(node.window, self.histories.clock) + self._when(step, origin).removeprefix(
            " at"
        )
        reply, trigger = self.show(node.reply), self.show(node.trigger)
        if holds:
            return [_Fact(f"a step {extent} has `{reply}`, and no earlier `{trigger}` takes it")]
        verb = "may be" if holds is None else "is"
        taken = f"each step {extent} that has `{reply}` {verb} taken by an earlier `{trigger}`"
        is_open = self._is_open(node.window, step)
        return [_Fact(taken), *[_Fact(self._beyond_the_log(node.window, step))] * is_open]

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
        return bool(slices.is_open(self.evaluator, window, np.array([step]))[0])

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
            extent = time_words.extent(window, self.histories.clock)
            told = f"no step {extent}{'' if step == origin else f' {self.time(step)}'} has {goal}"
            nearest = self._nearest(node.goal, True, *side, window.forward)
            return _Fact(told if nearest is None else f"{told}; the nearest is {self._away(nearest, step)}")
        if self.holds(node, step):
            return self._about(node.goal, f"holds {self._away(found, step)}")
        broken = self._nearest(node.through, False, *side, window.forward)
        where = self._away(step if broken is None else broken, step)
        return self._about(node.through, f"fails {where}, short of {goal}")

    def _bounds(self, window: Window, step: int) -> tuple[int, int]:
        [first], [stop] = slices.window_at(self.evaluator, window, np.array([step]))
        return int(first), int(stop)

    def _nearest(self, formula: Node, holds: bool | None, first: int, stop: int, forward: bool) -> int | None:
        """The first or the last step of a range at which a formula has this truth."""
        if formula.free:
            sought = build.negate(core.Known(formula) if holds is None else formula) if not holds else formula
            spans = Spans(np.array([first]), np.array([stop]))
            [found] = slices.nearest(
                self.evaluator, sought, self._reading(first), spans, forward, UNLIMITED
            ).sure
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


def argument_variable(vocabulary: Vocabulary, action: str, position: int) -> core.Var:
    """A variable that stands for the values in one place of an action."""
    return core.Var(f"@{action}.{position}", vocabulary.actions[action].parameters[position].sort.type)


def sources_of(term: Node) -> set[Node]:
    """A term and the nodes under it, but for the conditions of its `if`s, which give it none of their values."""
    found, unread = set[Node](), [term]
    while unread:
        if (node := unread.pop()) not in found:
            found.add(node)
            unread += branches(node) if isinstance(node, core.If) else node.children
    return found


def is_local_time(node: Node) -> bool:
    """Whether a node gives a time as it was written, and not as an instant."""
    return isinstance(node, core.Now | core.State) and node.local
