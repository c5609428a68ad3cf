"""Polarity analysis: whether doing an action can only help to keep a norm, can only hurt, or can do either.

An action's sign flips under each negation, and it has both signs under an operator that is not monotone. The
analysis may give a sign that has no effect, but never leaves one out. That makes two reductions of the search for
conflicts sound. An action with one sign in all norms can be fixed, as by the pure literal rule of SAT solvers. And
norms that do not compete for anything can be searched in separate groups.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations

from normdsl.language import core
from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.solver.footprint import breach, footprint, is_count

# Ties the norms that want further steps to those that such steps can hurt.
_FURTHER_STEPS = object()


@dataclass
class Polarity:
    """What helps to keep one norm.

    `signs` has an action with True if doing it can help, and with False if it can hurt. `signs_now` leaves out
    what is only ever read at earlier steps. A norm `wants_steps` if a further step can help. Its
    `deadlines` are the forward windows in which any one step will do.
    """

    signs: set[tuple[str, bool]] = field(default_factory=set)
    signs_now: set[tuple[str, bool]] = field(default_factory=set)
    wants_steps: bool = False
    deadlines: set[core.Window] = field(default_factory=set)


@lru_cache(maxsize=1 << 14)
def polarity(violation: Node) -> Polarity:
    found = Polarity()
    seen: set[tuple[Node, bool, bool]] = set()
    todo = [(violation, False, False)]
    while todo:
        entry = todo.pop()
        if entry in seen:
            continue
        seen.add(entry)
        node, helps, past = entry
        if isinstance(node, core.Action):
            found.signs.add((node.name, helps))
            if not past:
                found.signs_now.add((node.name, helps))
        if isinstance(node, core.Neighbour | core.Reach):
            found.wants_steps |= helps and node.window.forward
            past = not node.window.forward and (past or node.window.strict)
        if isinstance(node, core.Reach) and helps and node.window.forward:
            found.deadlines.add(node.window)
        past |= isinstance(node, core.Prior)
        todo += ((child, helps == same, past) for child, same in _directions(node))
    return found


def _directions(node: Node) -> Iterable[tuple[Node, bool]]:
    """Each child with True if it may raise the node when it rises, and with False if it may lower it."""
    match node:
        case core.Not(operand):
            return [(operand, False)]
        case core.Compare("<", left, right, _):
            return [(left, False), (right, True)]
        case core.Let(_, value, body):
            return [(value, True), (value, False), (body, True)]
    counts = (isinstance(node, core.Tally) or is_count(node)) and not node.free
    never_unknown = not footprint(node).partial and not footprint(node).states
    if isinstance(node, core.And | core.Or | core.Neighbour | core.Reach) or (counts and never_unknown):
        return [(child, True) for child in node.children]
    return [(child, same) for child in node.children for same in (True, False)]


def wants_steps(norms: Iterable[Norm]) -> bool:
    return any(polarity(breach(norm)).wants_steps for norm in norms)


def _signs(norms: Sequence[Norm]) -> list[set[tuple[str, bool]]]:
    """For each norm, its signs for the actions that are still to be chosen."""
    polarities = [polarity(breach(norm)) for norm in norms]
    return [one.signs for one in polarities] if wants_steps(norms) else [one.signs_now for one in polarities]


def pure_actions(norms: Sequence[Norm]) -> dict[str, bool]:
    """The actions that it never hurts to do, as True, and those that it never helps to do, as False."""
    signs = set().union(*_signs(norms))
    actions = {name for norm in norms for name in footprint(breach(norm)).actions}
    return {name: (name, True) in signs for name in actions if not {(name, True), (name, False)} <= signs}


def independent_groups(norms: Sequence[Norm]) -> Iterator[list[Norm]]:
    """Groups of two or more, such that the norms of any smallest conflict are all in one.

    Ways to go on that keep each group can be merged into one that keeps all, as long as no action has opposite
    signs in two groups, no two set one state, and the steps that one adds cannot hurt another.
    """
    pure, more_steps = pure_actions(norms), wants_steps(norms)
    ties: list[set[Hashable]] = [{name for name, _ in signs if name not in pure} for signs in _signs(norms)]
    if more_steps:
        sensitive = [hurt_by_idle_steps(breach(norm)) for norm in norms]
        for norm, own, is_sensitive in zip(norms, ties, sensitive, strict=True):
            own |= footprint(breach(norm)).states
            if is_sensitive or (any(sensitive) and wants_steps([norm])):
                own.add(_FURTHER_STEPS)
    for group in connected_components(ties):
        members = [norms[index] for index in group]
        if len(members) > 1:
            yield from [members] if len(members) == len(norms) else independent_groups(members)


def likely_sets(norms: Sequence[Norm]) -> Iterator[Sequence[Norm]]:
    """Parts of a group in which conflicts are likeliest.

    They are the independent groups among the norms that want no steps, the pairs that give an action opposite signs,
    and the norms that are tied by actions alone.
    """
    yield from (
        group
        for group in independent_groups([one for one in norms if not wants_steps([one])])
        if len(group) < len(norms)
    )
    signs, pure = _signs(norms), pure_actions(norms)
    opposite = [{(name, not helps) for name, helps in own} for own in signs]
    for first, second in combinations(range(len(norms)), 2):
        if not signs[first].isdisjoint(opposite[second]) and wants_steps(
            pair := (norms[first], norms[second])
        ):
            yield pair
    groups = connected_components([{name for name, _ in own if name not in pure} for own in signs])
    yield from ([norms[index] for index in group] for group in groups if 2 < len(group) < len(norms))


def connected_components(ties: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """The indices of some sets, in groups that share an element, directly or through others."""
    holders: dict[Hashable, list[int]] = {}
    for index, own in enumerate(ties):
        for tie in own:
            holders.setdefault(tie, []).append(index)
    groups, seen = [], set()
    for start in range(len(ties)):
        if start in seen:
            continue
        group = [start]
        seen.add(start)
        for index in group:
            others = {other for tie in ties[index] for other in holders.pop(tie, ())} - seen
            seen |= others
            group += others
        groups.append(sorted(group))
    return groups


@lru_cache(maxsize=1 << 14)
def hurt_by_idle_steps(violation: Node) -> bool:
    """Whether putting in a later step with no actions might break a norm."""
    # Each node's value at such a step, or None where that depends on more.
    idle: dict[Node, bool | None] = {}
    for node in core.walk(violation):
        parts = [idle[child] for child in node.children]
        idle[node] = None
        match node:
            case core.Action():
                idle[node] = False
            case core.Const(bool(value), _):
                idle[node] = value
            case core.Not():
                idle[node] = None if parts[0] is None else not parts[0]
            case core.And() | core.Or():
                deciding = isinstance(node, core.Or)
                idle[node] = deciding if deciding in parts else None if None in parts else not deciding
            case core.Neighbour(core.Window(False, 0, None), core.TRUE):
                idle[node] = True
            case core.Neighbour() | core.Prior():
                return True
            case core.Reach() if parts != [True, False]:
                return True
            case core.Aggregate(where=where) if idle[where] is not False:
                return True
    return idle[violation] is not False
