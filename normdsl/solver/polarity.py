"""Which norms can be in a conflict together, read off the way each leans on actions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations

from normdsl.language import core
from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.solver.footprint import breach, footprint, is_count


@dataclass
class Leaning:
    """How a norm is kept.

    `pulls` has an action with True if doing it can help, and with False if it can hurt. `pulls_now` leaves out
    what is only ever read at earlier steps. A norm `wants_steps` if a further step can help.
    """

    pulls: set[tuple[str, bool]] = field(default_factory=set)
    pulls_now: set[tuple[str, bool]] = field(default_factory=set)
    wants_steps: bool = False


@lru_cache(maxsize=1 << 14)
def leaning(violation: Node) -> Leaning:
    found = Leaning()
    seen: set[tuple[Node, bool, bool]] = set()
    todo = [(violation, False, False)]
    while todo:
        node, helps, past = entry = todo.pop()
        if entry in seen:
            continue
        seen.add(entry)
        if isinstance(node, core.Action):
            found.pulls.add((node.name, helps))
            if not past:
                found.pulls_now.add((node.name, helps))
        if isinstance(node, core.Neighbour | core.Reach):
            found.wants_steps |= helps and node.window.forward
            past = not node.window.forward and (past or node.window.strict)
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
    return any(leaning(breach(norm)).wants_steps for norm in norms)


def _pulls(norms: Sequence[Norm]) -> list[set[tuple[str, bool]]]:
    """For each norm, how it leans on the actions that are still to be chosen."""
    leanings = [leaning(breach(norm)) for norm in norms]
    return [one.pulls for one in leanings] if wants_steps(norms) else [one.pulls_now for one in leanings]


def best_choices(norms: Sequence[Norm]) -> dict[str, bool]:
    """The actions that it never hurts to do, as True, and those that it never helps to do, as False."""
    pulls = set().union(*_pulls(norms))
    actions = {name for norm in norms for name in footprint(breach(norm)).actions}
    return {name: (name, True) in pulls for name in actions if not {(name, True), (name, False)} <= pulls}


def rivals(norms: Sequence[Norm]) -> Iterator[list[Norm]]:
    """Groups of two or more, such that the norms of any smallest conflict are all in one.

    Ways to go on that keep each group can be merged into one that keeps all, as long as no action is pulled
    both ways by two groups, no two set one state, and the steps that one adds cannot hurt another.
    """
    settled, more_steps = best_choices(norms), wants_steps(norms)
    ties: list[set[Hashable]] = [
        {name for name, _ in pulls if name not in settled} for pulls in _pulls(norms)
    ]
    if more_steps:
        minding = [_minds_steps(breach(norm)) for norm in norms]
        for norm, own, minds in zip(norms, ties, minding, strict=True):
            own |= footprint(breach(norm)).states
            if minds or (any(minding) and wants_steps([norm])):
                own.add(Ellipsis)
    for group in connected(ties):
        members = [norms[place] for place in group]
        if len(members) > 1:
            yield from [members] if len(members) == len(norms) else rivals(members)


def likely_sets(norms: Sequence[Norm]) -> Iterator[Sequence[Norm]]:
    """Parts of a group in which conflicts are likeliest.

    They are the rivals among the norms that want no steps, the pairs that pull an action in opposite ways, and
    the norms that are tied by actions alone.
    """
    yield from (
        group for group in rivals([one for one in norms if not wants_steps([one])]) if len(group) < len(norms)
    )
    pulls, settled = _pulls(norms), best_choices(norms)
    opposite = [{(name, not helps) for name, helps in own} for own in pulls]
    for first, second in combinations(range(len(norms)), 2):
        if not pulls[first].isdisjoint(opposite[second]) and wants_steps(
            pair := (norms[first], norms[second])
        ):
            yield pair
    groups = connected([{name for name, _ in own if name not in settled} for own in pulls])
    yield from ([norms[place] for place in group] for group in groups if 2 < len(group) < len(norms))


def connected(ties: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """The places, in groups that share a tie, directly or through others."""
    holders: dict[Hashable, list[int]] = {}
    for place, own in enumerate(ties):
        for tie in own:
            holders.setdefault(tie, []).append(place)
    groups, seen = [], set()
    for start in range(len(ties)):
        group = [] if start in seen else [start]
        seen.add(start)
        for place in group:
            others = {other for tie in ties[place] for other in holders.pop(tie, ())} - seen
            seen |= others
            group += others
        groups += [sorted(group)] if group else []
    return groups


def _minds_steps(violation: Node) -> bool:
    """Whether putting in a later step with no actions might break a norm."""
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
