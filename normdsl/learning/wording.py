"""A name and a plain sentence for a learnt rule."""

from __future__ import annotations

import re
from itertools import count

from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Vocabulary, fold
from normdsl.language.printer import forms
from normdsl.language.printer.formulas import form_of
from normdsl.language.printer.literals import is_plain_name
from normdsl.learning.rules import Rule, RuleKind, disjuncts
from normdsl.learning.steps import Steps
from normdsl.semantics.brief import BriefSpeaker, topic


class Wording:
    """A sentence pattern for each kind of rule. The words for its formulas come from `semantics.brief`."""

    def __init__(self, vocabulary: Vocabulary, steps: Steps) -> None:
        self._speaker = BriefSpeaker(
            vocabulary, steps.histories.clock, in_steps=bool((steps.gaps() == 1).all())
        )
        self._taken = {*vocabulary.actions, *vocabulary.roles, *vocabulary.states}

    def name(self, rule: Rule) -> str:
        """An identifier that no declaration and no earlier call has."""
        target, topics = _either(rule.target), "_".join(map(topic, rule.parts))
        words = {
            RuleKind.DO: f"{target}_when_{topics}" if topics else f"always_{target}",
            RuleKind.AVOID: f"no_{target}_when_{topics}",
            RuleKind.DEADLINE: f"{target}_after_{topics}",
            RuleKind.BAN: f"no_{target}_after_{topics}",
            RuleKind.ONLY: f"{target}_needs_{topic(rule.requirement)}",
        }[rule.kind]
        stem = rule.norm.name if rule.norm else re.sub(r"[\W_]+", "_", fold(words)).strip("_")
        stem = stem if is_plain_name(stem) else "norm_" + re.sub(r"\W", "", stem, flags=re.ASCII)
        name = next(new for n in count(1) if (new := f"{stem}_{n}" if n > 1 else stem) not in self._taken)
        self._taken.add(name)
        return name

    def title(self, rule: Rule) -> str:
        if rule.norm:
            return rule.norm.title or self._as_written(rule)
        target, reach = " and ".join(map(_either, build.conjuncts(rule.target))), rule.reach
        high = reach.window.high if reach else None
        within = "" if high is None else f" within {self._speaker.length(high)}"
        if rule.kind is RuleKind.ONLY:
            if reach:
                return f"{target} is preceded by {topic(reach.goal)}{within}"
            return f"{target} only when {self._speaker.clause(rule.requirement)}"
        if rule.kind is RuleKind.DO and rule.parts == (build.FIRST,):
            return f"{target} comes first"
        if not reach:
            when = self._speaker.when(rule.parts) or " at every step"
            return f"No {target}{when}" if rule.kind is RuleKind.AVOID else f"{target}{when}"
        first, *rest = rule.parts
        if rule.parts == (build.FIRST,) and high is None:
            return f"{target} {'never' if rule.kind is RuleKind.BAN else 'at least once'}"
        if rule.kind is RuleKind.BAN and rule.parts == (rule.target,) and high is None:
            return f"{target} at most once"
        if first is build.FIRST or isinstance(first, core.Action):
            cause, when = topic(first) if first is not build.FIRST else "the start", self._speaker.when(rest)
        else:
            cause, when = "a step", self._speaker.when(rule.parts)
        if rule.kind is RuleKind.BAN:
            return f"No {'further ' if first is rule.target else ''}{target}{within} after {cause}{when}"
        return f"{target} {'is repeated' if first is rule.target else f'follows {cause}'}{within}{when}"

    def _as_written(self, rule: Rule) -> str:
        vocabulary, clock = self._speaker.vocabulary, self._speaker.clock
        return forms.implies(
            form_of(rule.condition, vocabulary, clock), form_of(rule.requirement, vocabulary, clock)
        ).text


def _either(target: Node) -> str:
    return " or ".join(map(topic, disjuncts(target)))
