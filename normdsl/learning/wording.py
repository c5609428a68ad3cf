"""A name and a plain sentence for a learnt rule."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import count

from normdsl.diagnostics import counted
from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Clock, Vocabulary, fold
from normdsl.language.printer import function_name, show, show_elapsed, show_name
from normdsl.learning.rules import Rule, RuleKind, conjuncts, disjuncts
from normdsl.learning.steps import Steps

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Wording:
    def __init__(self, vocabulary: Vocabulary, steps: Steps) -> None:
        self._vocabulary, self._clock = vocabulary, steps.histories.clock
        self._unit = "step" if (steps.gaps() == 1).all() else "time unit"
        self._taken = {*vocabulary.actions, *vocabulary.roles, *vocabulary.states}

    def name(self, rule: Rule) -> str:
        """No two calls give the same."""
        target, topics = _either(rule.target), "_".join(map(_topic, rule.parts))
        words = {
            RuleKind.DO: f"{target}_when_{topics}" if topics else f"always_{target}",
            RuleKind.AVOID: f"no_{target}_when_{topics}",
            RuleKind.DEADLINE: f"{target}_after_{topics}",
            RuleKind.BAN: f"no_{target}_after_{topics}",
            RuleKind.ONLY: f"{target}_needs_{_topic(rule.requirement)}",
        }[rule.kind]
        stem = rule.norm.name if rule.norm else re.sub(r"[\W_]+", "_", fold(words)).strip("_")
        stem = stem if show_name(stem) == stem else "norm_" + re.sub(r"\W", "", stem, flags=re.ASCII)
        name = next(new for n in count(1) if (new := f"{stem}_{n}" if n > 1 else stem) not in self._taken)
        self._taken.add(name)
        return name

    def title(self, rule: Rule) -> str:
        if rule.norm:
            return rule.norm.title or f"{self._shown(rule.condition)} -> {self._shown(rule.requirement)}"
        target, reach = " and ".join(map(_either, conjuncts(rule.target))), rule.reach
        high = reach.window.high if reach else None
        within = "" if high is None else f" within {self._length(high)}"
        if rule.kind is RuleKind.ONLY:
            if reach:
                return f"{target} is preceded by {_topic(reach.goal)}{within}"
            return f"{target} only when {self._clause(rule.requirement)}"
        if rule.kind is RuleKind.DO and rule.parts == (build.FIRST,):
            return f"{target} comes first"
        if not reach:
            when = self._when(rule.parts) or " at every step"
            return f"{'No ' * (rule.kind is RuleKind.AVOID)}{target}{when}"
        first, *rest = rule.parts
        if rule.parts == (build.FIRST,) and high is None:
            return f"{target} {'never' if rule.kind is RuleKind.BAN else 'at least once'}"
        if rule.kind is RuleKind.BAN and rule.parts == (rule.target,) and high is None:
            return f"{target} at most once"
        if first is build.FIRST or isinstance(first, core.Action):
            cause, when = _topic(first) if first is not build.FIRST else "the start", self._when(rest)
        else:
            cause, when = "a step", self._when(rule.parts)
        if rule.kind is RuleKind.BAN:
            return f"No {'further ' * (first is rule.target)}{target}{within} after {cause}{when}"
        return f"{target} {'is repeated' if first is rule.target else f'follows {cause}'}{within}{when}"

    def _when(self, parts: Iterable[Node]) -> str:
        clauses = " and ".join(map(self._clause, parts))
        return clauses and f" when {clauses}"

    def _clause(self, part: Node) -> str:
        if part is build.FIRST:
            return "the history starts"
        negated = isinstance(part, core.Not)
        no = "no " * negated
        match build.negate(part) if negated else part:
            case core.Action(name):
                return f"there is {no}{name}"
            case core.Role(names):
                return f"the role is {' or '.join(names)}"
            case core.Neighbour(_, (core.Action() | core.Not(core.Action())) as done):
                return f"the previous step had {'no ' * isinstance(done, core.Not)}{_topic(done)}"
            case core.Neighbour(_, test):
                return self._count(test)
            case core.Reach(core.Window(high=int(high)), _, goal):
                return f"there was {no}{_topic(goal)} in the last {self._length(high)}"
            case core.Compare("=", core.Arithmetic("mod", core.Now(), core.Const(period)), core.Const(0)):
                return f"t is a multiple of {period}"
            case core.Compare("=", core.Weekday(), core.Const(int(day))):
                return f"it is {_DAYS[day - 1]}"
            case core.And((core.Not(core.Compare("<", term, start)), core.Compare("<", _, stop))):
                return f"the {_topic(term)} is from {self._shown(start)} up to {self._shown(stop)}"
            case core.Compare("<", core.Weekday(), core.Const(6)):
                return "it is the weekend" if negated else "it is a weekday"
        return re.sub(r"\ba\.|(?<=hour)\(t\)", "", self._shown(part))

    def _count(self, test: Node) -> str:
        """A test of a count, as it stood at the previous step."""
        bound = "at least" if isinstance(test, core.Not) else "fewer than"
        match build.negate(test) if isinstance(test, core.Not) else test:
            case core.Compare("<", core.Tally(), core.Const(number)):
                return f"the previous step had {bound} {number} actions"
            case core.Compare(
                "<", core.Aggregate(_, core.Window(high=int(high)), _, done), core.Const(number)
            ):
                return f"{_topic(done)} was lately done {bound} {number} times in {self._length(high)}"
        return f"previous {self._shown(test)}"

    def _length(self, length: int) -> str:
        if self._clock is Clock.TIMESTAMPS:
            return show_elapsed(length, self._clock)
        return counted(length, self._unit)

    def _shown(self, formula: Node) -> str:
        return show(formula, self._vocabulary, self._clock)


def _either(target: Node) -> str:
    return " or ".join(map(_topic, disjuncts(target)))


def _topic(node: Node) -> str:
    """The word for what a formula is about."""
    match node:
        case build.FIRST:
            return "start"
        case core.Action(name) | core.State(name):
            return name
        case core.Role(names):
            return names[0]
        case core.Tally():
            return "count"
        case core.Prime():
            return "prime"
        case core.Const():
            return ""
        case core.Hour() | core.Weekday() | core.DayNumber():
            return function_name(node)
    if isinstance(node, core.Arithmetic) and isinstance(node.right, core.Const):
        return f"every {node.right.value}"
    return " ".join(dict.fromkeys(filter(None, map(_topic, node.children))))
