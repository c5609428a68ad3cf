"""Which rules could imply or contradict each other, by their shapes. It spares the solver nearly every question."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import permutations

from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.learning.rules import Rule, RuleKind, actions_in, disjuncts, same_step


def may_imply(rules: Mapping[str, Rule]) -> Iterator[list[str]]:
    """Small groups, in the given order, in which a rule may follow from the others.

    They push one action the same way from a shared cause, or one rule is a short cut along a chain of two.
    """
    groups: set[frozenset[str]] = set()
    for (name, one), (other_name, other) in permutations(rules.items(), 2):
        if one.kind.raises != other.kind.raises or actions_in(one.target).isdisjoint(
            actions_in(other.target)
        ):
            continue
        if one.norm or other.subjects <= one.subjects:
            groups.add(frozenset([name, other_name]))
        for link_name, link in rules.items():
            follows = link.kind.raises if one.kind.raises else link.kind is RuleKind.ONLY
            chained = actions_in(link.target) & _causes(other) and _causes(link) & _causes(one)
            if follows and chained and _length(link) + _length(other) <= _length(one):
                groups.add(frozenset([name, other_name, link_name]))
    yield from sorted([name for name in rules if name in group] for group in groups)


def may_clash(rules: Mapping[str, Rule]) -> dict[str, list[str]]:
    """For each rule that forbids an action, those that ask for it of the same role.

    Every conflict has such a pair: otherwise doing all that is asked for, and nothing else, would keep every rule.
    """
    clashes: dict[str, list[str]] = {}
    for (name, one), (other_name, other) in permutations(rules.items(), 2):
        forbids, asks = not one.kind.raises or _is_mixed(one), other.kind.raises or _is_mixed(other)
        if (
            forbids
            and asks
            and actions_in(one.target) & actions_in(other.target)
            and not _other_roles(one, other)
        ):
            clashes.setdefault(name, []).append(other_name)
    return clashes


def may_join(name: str, rules: Mapping[str, Rule], clashes: Mapping[str, list[str]]) -> list[str]:
    """The rules that may be in a smallest conflict with one that forbids an action.

    Beside those that ask for the action, they are the rules that close a way out: they forbid an alternative or a
    prerequisite, or ask for a trigger at the step itself.
    """
    joined = [name, *clashes[name]]
    for member in joined:
        rule = rules[member]
        ways_out = actions_in(rule.requirement) if rule.kind is RuleKind.ONLY else set()
        if rule.kind.raises and len(actions_in(rule.target)) > 1:
            ways_out = actions_in(rule.target) - actions_in(rules[name].target)
        triggers = same_step(rule)
        for other_name, other in rules.items():
            closing = actions_in(other.target).intersection(triggers if other.kind.raises else ways_out)
            if closing and other_name not in joined:
                joined.append(other_name)
    return joined[1:]


def _causes(rule: Rule) -> set[Node]:
    return actions_in(rule.requirement if rule.kind is RuleKind.ONLY else rule.condition)


def _length(rule: Rule) -> float:
    high = rule.reach.window.high if rule.reach else 0
    return float("inf") if high is None else high


def _is_mixed(rule: Rule) -> bool:
    """A target such as a count may be met by doing an action or by leaving it."""
    return not all(
        isinstance(one, core.Action) for part in build.conjuncts(rule.target) for one in disjuncts(part)
    )


def _other_roles(one: Rule, other: Rule) -> bool:
    """Whether two rules about a single step are for different roles. A role may change within a window."""
    ours, theirs = (
        {n for part in r.parts if isinstance(part, core.Role) for n in part.names} for r in (one, other)
    )
    return bool(ours and theirs and ours.isdisjoint(theirs)) and not (one.reach or other.reach)
